//! The built-in headers. No header of the machine is ever read, so results are the same everywhere.

use std::fmt::Write;
use std::sync::LazyLock;

use crate::builtins;
use crate::project::{Flags, Job};
use crate::source::FileId;
use crate::target::{Features, Target};

/// Stands for every built-in text in a span.
pub const FILE: FileId = FileId(0, 0);

/// The headers, with the functions of the table of built-ins declared at each line that asks for them.
pub static PRELUDE: LazyLock<String> = LazyLock::new(|| {
    let headers = [
        include_str!("c.h"),
        include_str!("cuda.h"),
        include_str!("standard.h"),
        include_str!("libraries.h"),
        include_str!("upgraded.h"),
    ];
    let mut text = String::new();
    for line in headers.iter().flat_map(|header| header.split_inclusive('\n')) {
        match line.trim().strip_prefix("// builtins: ") {
            Some(scope) => text += &builtins::declared_in(scope),
            None => text += line,
        }
    }
    text
});

/// What a header of each library holds. The first is for every other header that the tree lacks.
///
/// Like the real one, the header of cooperative groups is an error inside `extern "C"` or a function.
pub const LIBRARY_HEADERS: [&str; 8] = [
    "",
    "namespace cooperative_groups { using namespace ::__groups; template <class> struct __probe; }",
    "namespace cub { using namespace ::__cub; }",
    "namespace thrust { using namespace ::__thrust; }",
    "namespace cuda { using namespace ::__cuda; namespace std { using namespace ::std; } }",
    "namespace nvcuda { namespace wmma { using namespace ::__wmma; } }",
    include_str!("cutlass.h"),
    include_str!("hip.h"),
];

/// The index into `LIBRARY_HEADERS` for a header that the tree lacks.
pub fn library_header(spelled: &str) -> usize {
    let starts: [&[&str]; _] =
        [&["cooperative_groups"], &["cub/"], &["thrust/"], &["cuda/"], &["mma.h"], &["cutlass/", "cute/"], &["hip/"]];
    starts.iter().position(|starts| starts.iter().any(|start| spelled.starts_with(start))).map_or(0, |at| at + 1)
}

/// The macros that nvcc would predefine for the target, then those of the job.
pub fn definitions(job: &Job, target: Target, has_driver_header: bool) -> String {
    let (major, minor) = (u32::from(target.toolkit.0), u32::from(target.toolkit.1));
    let version = major * 1000 + minor * 10;
    let standard = match job.flags.dialect.unwrap_or(17) {
        3 => 199711,
        11 => 201103,
        14 => 201402,
        17 => 201703,
        _ => 202002,
    };
    let mut text = format!(
        "#define __cplusplus {standard}L\n#define CUDA_DOUBLE_MATH_FUNCTIONS 1\n\
         #define __CUDACC_VER_MAJOR__ {major}\n#define __CUDACC_VER_MINOR__ {minor}\n#define __CUDACC_VER_BUILD__ 0\n\
         #define __CUDA_API_VER_MAJOR__ {major}\n#define __CUDA_API_VER_MINOR__ {minor}\n\
         #define CUDART_VERSION {version}\n#define __CUDART_API_VERSION {version}\n"
    );
    if has_driver_header {
        let _ = writeln!(text, "#define CUDA_VERSION {version}");
    }
    if major < 9 {
        let _ = writeln!(text, "#define __CUDACC_VER__ {}", major * 10000 + minor * 100);
    }
    text += &architecture_macros(target);
    for definition in job.flags.defines.iter().chain(&job.supposed) {
        let _ = writeln!(text, "{}", Flags::directive(definition));
    }
    for name in &job.flags.undefines {
        let _ = writeln!(text, "#undef {}\n", name.replace(['\n', '\r'], " "));
    }
    text
}

fn architecture_macros(target: Target) -> String {
    let (sm, arch) = (target.arch, u32::from(target.arch) * 10);
    let mut text = format!(
        "#define __CUDA_ARCH__ {arch}\n#define __CUDA_ARCH_LIST__ {arch}\n\
         #define __CUDA_ARCH_HAS_FEATURE__(feature) __CUDA_ARCH_FEAT_##feature\n"
    );
    if target.features == Features::All {
        let _ = writeln!(text, "#define __CUDA_ARCH_FEAT_SM{sm}_ALL 1");
    }
    if target.toolkit < (12, 9) {
        return text;
    }
    let in_family = format!("(n) * 10 <= {arch} && {arch} < (n) * 10 + 100");
    let kinds = [("SPECIFIC", Features::All, format!("(n) == {sm}")), ("FAMILY_SPECIFIC", Features::Family, in_family)];
    for (kind, least, test) in kinds {
        if target.features >= least {
            let _ = writeln!(text, "#define __CUDA_ARCH_{kind}__ {arch}\n#define __CUDA_HAS_ARCH_{kind}(n) ({test})");
        } else {
            let _ = writeln!(text, "#define __CUDA_HAS_ARCH_{kind}(n) 0");
        }
    }
    text
}
