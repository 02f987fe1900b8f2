//! Finds libclang, and loads it.

use std::cmp::Reverse;
use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Names the library, or its folder, to clang-sys.
pub const VARIABLE: &str = "LIBCLANG_PATH";
pub const OLDEST_VERSION: u32 = 18;

/// Where pip and conda put the library, below an environment's folder.
const IN_ENVIRONMENT: [&str; 2] = ["lib*/python3*/*-packages/clang/native/libclang.so", "lib/libclang.so.13"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Libclang {
    pub path: PathBuf,
    pub version: String,
}

/// The libraries to try, best first. `None` leaves it to clang-sys, which obeys the user's variable, or else runs
/// `llvm-config` and searches many folders. That takes as long as parsing a small file, so it comes last.
pub fn candidates(program: &Path) -> Vec<Option<PathBuf>> {
    if env::var_os(VARIABLE).is_some() {
        return vec![None];
    }
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let installed_in = program.ancestors().nth(2).map(Path::to_owned);
    let mut libraries = Vec::new();
    // A relative folder, or an empty name, would be looked for in the checkout.
    for environment in installed_in.into_iter().chain(active).filter(|folder| folder.is_absolute()) {
        libraries.extend(IN_ENVIRONMENT.iter().flat_map(|pattern| matching(&environment, pattern)));
    }
    libraries.extend(of_debian());
    libraries.into_iter().map(Some).chain([None]).collect()
}

fn matching(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten()
}

/// The newest that is new enough.
fn of_debian() -> Option<PathBuf> {
    let version = |path: &Path| {
        let name = path.file_name()?.to_str()?.strip_prefix("libclang-")?;
        name.split_once(".so")?.0.parse::<u32>().ok()
    };
    let all = matching(Path::new("/usr/lib"), &format!("{}-linux-gnu/libclang-*.so*", env::consts::ARCH));
    all.filter(|path| version(path) >= Some(OLDEST_VERSION)).min_by_key(|path| Reverse(version(path)))
}

/// Loads the library for this thread.
pub fn load() -> Result<Libclang, String> {
    if !clang_sys::is_loaded() {
        clang_sys::load()?;
    }
    let path = clang_sys::get_library().map(|library| library.path().to_path_buf()).unwrap_or_default();
    if !clang_sys::clang_getClangVersion::is_loaded() {
        return Err(format!("{} is not libclang", path.display()));
    }
    // SAFETY: the function is loaded, and takes nothing.
    let version = super::string(unsafe { clang_sys::clang_getClangVersion() });
    let number = version.split("version ").nth(1).and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    if number < Some(OLDEST_VERSION) {
        return Err(format!("{} is {version}, which is too old", path.display()));
    }
    Ok(Libclang { path, version })
}
