//! Which files say how a tree is built, and the C++ dialect that they ask for.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Make,
    CMake,
    Python,
    Shell,
}

/// A pattern for the choice of a dialect. Its group is the year.
pub const DIALECT: &str =
    r#"(?:std[= :](?:c|gnu)\+\+|(?:CXX|CUDA)_STANDARD[\s=]+"?|(?:cxx|cuda)_std_)(98|03|0x|11|1y|14|1z|17|2a|20)\b"#;

pub fn kind(path: &Path) -> Option<Language> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let is_generated = path.iter().any(|folder| folder == "CMakeFiles");
    if matches!(ending, "orig" | "bak" | "old" | "rej" | "md" | "rst" | "html") || name.ends_with('~') || is_generated {
        return None;
    }
    let is_make = name.starts_with("makefile") || name.starts_with("make.") || name == "gnumakefile";
    match (name.as_str(), ending) {
        ("cmakelists.txt", _) | (_, "cmake") => Some(Language::CMake),
        ("setup.py" | "build.py" | "sconstruct" | "sconscript" | "meson.build", _) => Some(Language::Python),
        ("configure.ac" | "configure.in", _) | (_, "sh" | "bash") => Some(Language::Shell),
        (_, "mk" | "mak") => Some(Language::Make),
        (_, "c" | "cc" | "cpp" | "cu" | "h" | "py") => None,
        _ => is_make.then_some(Language::Make),
    }
}

/// 3, 11, 14, 17 or 20.
pub fn year(spelled: &[u8]) -> u8 {
    match spelled {
        b"98" | b"03" => 3,
        b"0x" | b"11" => 11,
        b"1y" | b"14" => 14,
        b"1z" | b"17" => 17,
        _ => 20,
    }
}

/// The oldest dialect that a build file names outside comments. A shell script counts only if it names nvcc.
pub(super) fn oldest_dialect(path: &Path, text: &[u8]) -> Option<u8> {
    static NAMED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?-u){DIALECT}")).expect("the pattern is valid"));
    if kind(path)? == Language::Shell && memchr::memmem::find(text, b"nvcc").is_none() {
        return None;
    }
    let code = text.split(|&byte| byte == b'\n').filter_map(|line| line.split(|&byte| byte == b'#').next());
    code.flat_map(|line| NAMED.captures_iter(line)).map(|found| year(&found[1])).min()
}
