//! What a file is, by its name and its first bytes.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

const MAIN_ENDINGS: &str = "cu c cc cpp cxx c++ hip";
const HEADER_ENDINGS: &str = "cuh h hh hpp hxx h++ inl inc cuinl tcc tpp ipp txx icc hcu";
const CUDA_ENDINGS: &str = "cu cuh cuinl hcu";
/// A build fills these in, and compiles the result.
const TEMPLATE_ENDINGS: &str = "in j2 jinja jinja2 tmpl template tpl mako erb mustache m4";
/// Programs in these languages hand CUDA to NVRTC or nvcc as strings.
const LANGUAGE_ENDINGS: &str = "py pyx ipynb rs go java jl js ts lua m rb pl cs scala r";
/// Files that quote CUDA which nobody compiles, and common kinds of data.
const OTHER_ENDINGS: &str = "md rst txt tex htm html xml json yml yaml toml dox adoc org pyi sh f f90 cmake mk am ac \
    patch diff orig rej bak old log snap sarif ptx ll cl csv tsv dat bin raw png jpg jpeg gif bmp pgm ppm svg pdf doc \
    docx zip gz o a so lib dll exe sln vcxproj vcproj filters";

pub(super) fn ends_in(path: &Path, endings: &str) -> bool {
    path.extension().is_some_and(|ending| endings.split(' ').any(|known| ending.eq_ignore_ascii_case(known)))
}

/// Whether a compiler would be run on the file.
pub fn is_main_file(path: &Path) -> bool {
    ends_in(path, MAIN_ENDINGS)
}

/// Whether its name says C, C++, CUDA or HIP.
pub fn is_source(path: &Path) -> bool {
    is_main_file(path) || ends_in(path, HEADER_ENDINGS)
}

/// As `a.cu` and `a.cu.in` are.
pub(super) fn is_named_cuda(path: &Path) -> bool {
    ends_in(path, CUDA_ENDINGS) || is_template(path) && ends_in(&path.with_extension(""), CUDA_ENDINGS)
}

pub(super) fn is_template(path: &Path) -> bool {
    ends_in(path, TEMPLATE_ENDINGS) || ends_in(path, "txt") && ends_in(&path.with_extension(""), CUDA_ENDINGS)
}

pub(super) fn is_other_language(path: &Path) -> bool {
    ends_in(path, LANGUAGE_ENDINGS)
}

/// Whether its name says that it is not compiled as it stands.
pub(super) fn is_other_kind(path: &Path) -> bool {
    is_template(path) || is_other_language(path) || ends_in(path, OTHER_ENDINGS)
}

/// Whether a file of an unknown kind defines a device function near its start.
pub(super) fn looks_like_cuda(path: &Path) -> bool {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?m-u)^[ \t]*(?:template\s*<[^;{}]*>\s*)?(?:[\w"]+ +)*__(?:global|device)__\s[^;{}]*\)\s*\{"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mut start = Vec::new();
    let is_backup = path.as_os_str().as_encoded_bytes().ends_with(b"~");
    !is_backup
        && !is_other_kind(path)
        && std::fs::File::open(path).and_then(|file| file.take(64 << 10).read_to_end(&mut start)).is_ok()
        && !start.starts_with(b"#!")
        && !start.contains(&0)
        && DEFINITION.is_match(&start)
}
