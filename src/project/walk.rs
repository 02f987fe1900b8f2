//! Lists a tree, and reads its sources and all that they include.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use globset::{Glob, GlobSet, GlobSetBuilder};
use regex::bytes::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::includes::{Listing, is_system, is_toolkit_library, joined};
use super::scan::Scan;
use super::{Error, Request, dialect};
use crate::source::{FileId, Sources};

pub const LARGEST_FILE: u64 = 128 << 20;

const MAIN_ENDINGS: &str = "cu c cc cpp cxx c++ hip";
const HEADER_ENDINGS: &str = "cuh h hh hpp hxx h++ inl inc cuinl tcc tpp ipp txx icc hcu";
/// Files that quote CUDA without being compiled as they stand, and common kinds of data.
const OTHER_ENDINGS: &str = "md rst txt tex htm html xml json yml yaml toml ipynb dox adoc org py pyx pyi rs go java jl \
    js ts lua m rb pl sh cs scala r f f90 cmake mk am ac in j2 jinja tmpl template patch diff orig rej bak old log snap \
    sarif ptx ll cl csv tsv dat bin raw png jpg jpeg gif bmp pgm ppm svg pdf doc docx zip gz o a so lib dll exe sln \
    vcxproj vcproj filters";

fn ends_in(path: &Path, endings: &str) -> bool {
    path.extension().is_some_and(|ending| endings.split(' ').any(|known| ending.eq_ignore_ascii_case(known)))
}

/// Whether a compiler would be run on the file.
pub(super) fn is_main_file(path: &Path) -> bool {
    ends_in(path, MAIN_ENDINGS)
}

/// Whether a file of an unknown kind defines a device function near its start.
fn looks_like_cuda(path: &Path) -> bool {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m-u)^[ \t]*(?:[\w"]+ +)*__(?:global|device)__\s[^;{}]*\)\s*\{"#).expect("the pattern is valid")
    });
    let mut start = Vec::new();
    let is_backup = path.as_os_str().as_encoded_bytes().ends_with(b"~");
    !is_backup
        && !ends_in(path, OTHER_ENDINGS)
        && std::fs::File::open(path).and_then(|file| file.take(64 << 10).read_to_end(&mut start)).is_ok()
        && !start.starts_with(b"#!")
        && !start.contains(&0)
        && DEFINITION.is_match(&start)
}

/// Which files are reported and edited.
pub(super) struct Choice<'a> {
    request: &'a Request,
    excluded: GlobSet,
}

impl<'a> Choice<'a> {
    pub fn new(request: &'a Request) -> Result<Self, Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in &request.exclude {
            let glob = Glob::new(pattern.trim_start_matches("./").trim_end_matches('/'));
            set.add(glob.map_err(|source| Error::Exclude { pattern: pattern.clone(), source })?);
        }
        let excluded = set.build().map_err(|source| Error::Exclude { pattern: request.exclude.join(", "), source })?;
        Ok(Self { request, excluded })
    }

    /// A pattern excludes a file if it matches the file or a folder above it, by name or by path from the root.
    fn excludes(&self, path: &Path) -> bool {
        let relative = path.strip_prefix(&self.request.root).unwrap_or(path);
        let by_name = |part: &Path| part.file_name().is_some_and(|name| self.excluded.is_match(name));
        !self.excluded.is_empty()
            && (relative.ancestors().any(|part| self.excluded.is_match(part) || by_name(part))
                || path.ancestors().any(|part| part.starts_with(&self.request.root) && self.excluded.is_match(part)))
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.request.paths.iter().any(|chosen| path.starts_with(chosen)) && !self.excludes(path)
    }
}

/// The files that were read.
#[derive(Default)]
pub(super) struct Tree {
    pub sources: Sources,
    pub scans: BTreeMap<FileId, Scan>,
    /// Each file by every path that led to it.
    pub by_path: FxHashMap<PathBuf, FileId>,
    pub listing: Listing,
    pub dialect: Option<u8>,
}

struct Loaded {
    canonical: PathBuf,
    bytes: Arc<[u8]>,
    scan: Scan,
}

fn load(path: &Path, is_canonical: bool) -> Result<Loaded, Error> {
    let failed = |source| Error::Read { path: path.to_path_buf(), source };
    let canonical = if is_canonical { path.to_path_buf() } else { path.canonicalize().map_err(failed)? };
    if canonical.metadata().map_err(failed)?.len() > LARGEST_FILE {
        return Err(Error::TooLarge(canonical));
    }
    let bytes: Arc<[u8]> = std::fs::read(&canonical).map_err(failed)?.into();
    Ok(Loaded { scan: Scan::of(&bytes), canonical, bytes })
}

fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let run = || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indexes.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(items.len() / 16);
    let mut results = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(run)).collect();
        let mut results = run();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Every file that git would not ignore, and whether its path is canonical.
fn list(request: &Request, choice: &Choice) -> Result<BTreeMap<PathBuf, bool>, Error> {
    let mut files = BTreeMap::new();
    let mut seen = FxHashSet::default();
    for top in std::iter::once(&request.root).chain(&request.paths) {
        if seen.contains(top) {
            continue;
        }
        top.metadata().map_err(|source| Error::Read { path: top.clone(), source })?;
        for entry in ignore::WalkBuilder::new(top).require_git(false).git_global(false).parents(false).build() {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => seen.extend([entry.into_path()]),
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) || entry.path().is_file() => {
                    files.insert(entry.path().to_path_buf(), !entry.path_is_symlink());
                }
                Err(ignore::Error::WithPath { path, err }) if choice.holds(&path) => {
                    if let Some(source) = err.into_io_error() {
                        return Err(Error::Read { path, source });
                    }
                }
                _ => {}
            }
        }
    }
    Ok(files)
}

impl Tree {
    pub fn read(request: &Request, choice: &Choice) -> Result<Tree, Error> {
        let mut tree = Tree::default();
        let files = list(request, choice)?;
        let mut wanted = Vec::new();
        for (path, &is_canonical) in &files {
            if dialect::is_build_file(path) {
                let named = std::fs::read(path).ok().and_then(|text| dialect::oldest_in(&text));
                tree.dialect = tree.dialect.into_iter().chain(named).min();
            } else if is_main_file(path)
                || ends_in(path, HEADER_ENDINGS)
                || request.paths.contains(path) && !ends_in(path, OTHER_ENDINGS)
                || looks_like_cuda(path)
            {
                wanted.push((path.clone(), is_canonical));
            }
            tree.listing.insert(path.clone());
        }
        let all_flags = || std::iter::once(&request.flags).chain(request.commands.iter().map(|(_, flags)| flags));
        let named =
            all_flags().flat_map(|flags| &flags.pre_includes).chain(request.commands.iter().map(|(file, _)| file));
        wanted.extend(
            named.filter(|path| !files.contains_key(*path) && path.is_file()).map(|path| (path.clone(), false)),
        );
        let folders: BTreeSet<&PathBuf> = all_flags().flat_map(|flags| &flags.include_dirs).collect();

        let mut tried: FxHashSet<PathBuf> = wanted.iter().map(|(path, _)| path.clone()).collect();
        while !wanted.is_empty() {
            let loaded = in_parallel(&wanted, |(path, is_canonical)| load(path, *is_canonical));
            for ((path, _), loaded) in std::mem::take(&mut wanted).into_iter().zip(loaded) {
                let Loaded { canonical, bytes, scan } = match loaded {
                    Err(error) if choice.holds(&path) => return Err(error),
                    Err(_) => continue,
                    Ok(loaded) => loaded,
                };
                for include in &scan.includes {
                    let spelled = &include.spelled;
                    let own = canonical.parent().filter(|_| !include.angled);
                    let given = folders.iter().map(|folder| folder.as_path()).filter(|folder| {
                        !is_system(spelled) && (!is_toolkit_library(spelled) || folder.starts_with(&request.root))
                    });
                    let is_found =
                        is_system(spelled) || own.is_some_and(|own| files.contains_key(&joined(own, spelled)));
                    let inferred = if is_found { None } else { tree.listing.nearest(&canonical, spelled) };
                    let places = own.into_iter().chain(given).map(|folder| joined(folder, spelled));
                    // An absolute path means the same on every machine only within the tree or a folder that was given.
                    let is_ours =
                        |place: &PathBuf| folders.iter().chain([&&request.root]).any(|top| place.starts_with(top));
                    let places = places.filter(|place| Path::new(spelled).is_relative() || is_ours(place));
                    let new = places.chain(inferred.map(Path::to_path_buf)).filter(|place| tried.insert(place.clone()));
                    wanted.extend(new.filter(|place| place.is_file()).map(|place| (place, false)));
                }
                let id = tree.sources.insert(canonical.clone(), bytes);
                tree.scans.insert(id, scan);
                tree.by_path.extend([(path, id), (canonical, id)]);
            }
        }
        Ok(tree)
    }
}
