//! Decides which file an `#include` means, with no build system to ask.

use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

/// Headers of the C and C++ libraries and of the toolkit. A tree's file of such a name is some other thing, or a copy
/// that would clash with the model.
const SYSTEM: &str = "assert.h complex.h ctype.h errno.h fcntl.h fenv.h float.h inttypes.h limits.h locale.h malloc.h \
    math.h memory.h pthread.h signal.h stdarg.h stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h strings.h time.h \
    unistd.h wchar.h windows.h omp.h builtin_types.h cooperative_groups.h cuComplex.h cuda.h cuda_bf16.h cuda_fp16.h \
    cuda_fp8.h cuda_runtime.h cuda_runtime_api.h device_atomic_functions.h device_functions.h \
    device_launch_parameters.h driver_types.h host_defines.h math_constants.h math_functions.h mma.h \
    sm_20_intrinsics.h sm_30_intrinsics.h sm_32_intrinsics.h sm_35_intrinsics.h texture_types.h vector_functions.h \
    vector_types.h";

pub fn is_system(spelled: &str) -> bool {
    !spelled.contains(['.', '/'])
        || spelled.starts_with("sys/")
        || spelled.starts_with("cooperative_groups/")
        || SYSTEM.split(' ').any(|name| name == spelled)
}

/// Libraries that come with the toolkit. The model stands for them unless the tree has its own copy.
pub fn is_toolkit_library(spelled: &str) -> bool {
    ["cub/", "thrust/", "cuda/", "nv/", "crt/"].iter().any(|folder| spelled.starts_with(folder))
}

/// `folder/spelled`, with `.` and `..` taken out.
pub(super) fn joined(folder: &Path, spelled: &str) -> PathBuf {
    let mut path = folder.to_path_buf();
    for component in Path::new(&spelled.replace('\\', "/")).components() {
        match component {
            Component::ParentDir => drop(path.pop()),
            Component::CurDir => {}
            other => path.push(other),
        }
    }
    path
}

/// The paths of a tree's files, by file name in lower case: trees from Windows are careless of case.
#[derive(Debug, Default)]
pub(super) struct Listing {
    by_name: FxHashMap<String, Vec<PathBuf>>,
}

impl Listing {
    pub fn insert(&mut self, path: PathBuf) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        self.by_name.entry(name).or_default().push(path);
    }

    /// Of the files whose path ends as spelled, the one nearest to the includer.
    pub fn nearest(&self, includer: &Path, spelled: &str) -> Option<&Path> {
        let parts: Vec<&str> = spelled
            .rsplit(['/', '\\'])
            .filter(|part| !part.is_empty())
            .take_while(|part| !matches!(*part, "." | ".."))
            .collect();
        let ends_as_spelled = |path: &&PathBuf| {
            let mut components = path.iter().rev();
            parts.iter().all(|part| components.next().is_some_and(|component| component.eq_ignore_ascii_case(part)))
        };
        let candidates = self.by_name.get(&parts.first()?.to_lowercase())?.iter().filter(ends_as_spelled);
        let distance = |path: &&PathBuf| {
            let shared = path.iter().zip(includer).take_while(|(ours, theirs)| ours == theirs).count();
            (!path.ends_with(parts[0]), std::cmp::Reverse(shared), path.iter().count())
        };
        candidates.filter(|path| *path != includer).min_by_key(distance).map(PathBuf::as_path)
    }
}
