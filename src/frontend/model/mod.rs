//! The built-in headers. No header of the machine is ever read, so results are the same everywhere.

use std::fmt::Write;
use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::project::Job;
use crate::project::lexer::Lexer;
use crate::source::FileId;
use crate::target::Target;

/// Stands for every built-in text in a span.
pub const FILE: FileId = FileId(0, 0);

pub const PRELUDE: &str = concat!(include_str!("standard.h"), include_str!("cuda.h"), include_str!("libraries.h"));

/// What a header of each library holds. The first is for every other header that the tree lacks.
///
/// Like the real one, the header of cooperative groups is an error inside `extern "C"` or a function.
pub const LIBRARY_HEADERS: [&str; 5] = [
    "",
    "namespace cooperative_groups { using namespace ::__groups; template <class> struct __probe; }",
    "namespace cub { using namespace ::__cub; }",
    "namespace thrust { using namespace ::__thrust; }",
    "namespace cuda { using namespace ::__cuda; namespace std { using namespace ::std; } }",
];

/// The index into `LIBRARY_HEADERS` for a header that the tree lacks.
pub fn library_header(spelled: &str) -> usize {
    let folders = ["cooperative_groups", "cub/", "thrust/", "cuda/"];
    folders.iter().position(|folder| spelled.starts_with(folder)).map_or(0, |at| at + 1)
}

/// Whether the model has a function of this name, in any namespace or class.
pub fn has_function(name: &str) -> bool {
    static NAMES: LazyLock<FxHashSet<&[u8]>> = LazyLock::new(|| {
        let tokens: Vec<_> = Lexer::new(PRELUDE.as_bytes()).collect();
        let declared = tokens.windows(2).filter(|pair| pair[1].is("(")).map(|pair| pair[0].text);
        let generated =
            tokens.windows(3).filter(|three| three[0].text.starts_with(b"WARPMEND_")).map(|three| three[2].text);
        declared.chain(generated).collect()
    });
    let known = |name: &str| NAMES.contains(name.as_bytes());
    let is_family = ["atomic", "surf", "__builtin_"].iter().any(|prefix| name.starts_with(prefix))
        || name.starts_with("make_") && name.ends_with(['1', '2', '3', '4']);
    let is_rounded = name.starts_with("__") && ["_rn", "_rz", "_ru", "_rd"].iter().any(|suffix| name.ends_with(suffix));
    known(name) || is_family || is_rounded || name.strip_suffix('f').is_some_and(known)
}

/// The macros that nvcc would predefine for the target, then those of the job.
pub fn definitions(job: &Job, target: Target) -> String {
    let (major, minor) = (u32::from(target.toolkit.0), u32::from(target.toolkit.1));
    let (arch, version) = (u32::from(target.arch) * 10, major * 1000 + minor * 10);
    let standard = match job.flags.dialect.unwrap_or(17) {
        3 => 199711,
        11 => 201103,
        14 => 201402,
        17 => 201703,
        _ => 202002,
    };
    let mut text = format!(
        "#define __cplusplus {standard}L\n#define __CUDA_ARCH__ {arch}\n#define __CUDA_ARCH_LIST__ {arch}\n\
         #define __CUDACC_VER_MAJOR__ {major}\n#define __CUDACC_VER_MINOR__ {minor}\n#define __CUDACC_VER_BUILD__ 0\n\
         #define CUDA_VERSION {version}\n#define CUDART_VERSION {version}\n#define __CUDART_API_VERSION {version}\n"
    );
    for definition in job.flags.defines.iter().chain(&job.supposed) {
        let line = definition.replace(['\n', '\r'], " ");
        let (name, value) = line.split_once('=').unwrap_or((&line, "1"));
        let _ = writeln!(text, "#define {name} {value}\n");
    }
    for name in &job.flags.undefines {
        let _ = writeln!(text, "#undef {}\n", name.replace(['\n', '\r'], " "));
    }
    text
}
