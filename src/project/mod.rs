//! Finds the sources of a tree and chooses the translation units.

pub mod bombs;
mod dialect;
mod includes;
pub mod index;
mod jobs;
pub mod lexer;
mod linkage;
pub mod outline;
pub mod patches;
pub mod scan;
mod walk;
mod writes;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::includes::Listing;
use self::index::{Index, ItemId};
use self::lexer::{Key, Lexer};
use self::linkage::Symbols;
use self::outline::{DEEPEST, Item};
use self::scan::Scan;
use self::walk::{Choice, LARGEST_FILE, Tree};
use crate::source::{FileId, Sources, Span};

/// What the preprocessor is told besides the built-in macros.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Flags {
    pub include_dirs: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub undefines: Vec<String>,
    pub pre_includes: Vec<PathBuf>,
    /// 3, 11, 14, 17 or 20.
    pub dialect: Option<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub root: PathBuf,
    /// What is reported and edited. Canonical.
    pub paths: Vec<PathBuf>,
    pub exclude: Vec<String>,
    /// For every unit.
    pub flags: Flags,
    /// From a compile database: one entry for each configuration of a file.
    pub commands: Vec<(PathBuf, Flags)>,
}

impl Flags {
    /// These flags followed by `later`, as on one command line.
    fn then(&self, later: &Flags) -> Flags {
        Flags {
            include_dirs: [&self.include_dirs[..], &later.include_dirs].concat(),
            defines: [&self.defines[..], &later.defines].concat(),
            undefines: [&self.undefines[..], &later.undefines].concat(),
            pre_includes: [&self.pre_includes[..], &later.pre_includes].concat(),
            dialect: later.dialect.or(self.dialect),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("{} is larger than the limit of {} MiB; leave it out with --exclude", .0.display(), LARGEST_FILE >> 20)]
    TooLarge(PathBuf),
    #[error("`{pattern}` is no valid pattern to exclude: {source}")]
    Exclude { pattern: String, source: globset::Error },
    #[error("no CUDA source in {0}")]
    NoCuda(String),
}

/// One parse: a main file in one configuration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Job {
    pub file: FileId,
    pub flags: Flags,
    /// The files whose uncalled functions and launches it lowers.
    pub owned: Vec<FileId>,
    /// Macros defined only to bring hidden code into view, as `NAME` or `NAME=VALUE`.
    pub supposed: Vec<String>,
}

#[derive(Debug, Default)]
struct Graph {
    by_path: FxHashMap<PathBuf, FileId>,
    listing: Listing,
    include_dirs: Vec<PathBuf>,
    /// The files that include each file, by path.
    includers: FxHashMap<FileId, Vec<FileId>>,
    symbols: OnceLock<Symbols>,
}

#[derive(Debug)]
struct Scanned {
    scan: Scan,
    /// What each of `scan.includes` means, under the include folders of all jobs together.
    included: Vec<Option<FileId>>,
}

#[derive(Clone, Debug)]
pub struct Project {
    /// Every file that a span of the IR or of the ledger can name, but for the built-in model.
    pub sources: Sources,
    /// The files in the request's paths that are not excluded. They may lie outside the root.
    pub chosen: BTreeSet<FileId>,
    /// The barriers and warp intrinsics in `chosen`.
    pub sites: usize,
    /// The oldest C++ dialect that the compile database or a build file names.
    pub dialect: Option<u8>,
    /// What a whole run starts with. `Frontend::parse` adds jobs for the code that these leave out.
    pub jobs: Vec<Job>,
    pub index: Arc<Index>,
    /// The macros that expand past `bombs::MOST_TOKENS`.
    bombs: Arc<[Key]>,
    /// For files that are not chosen, the names of the functions that lead to chosen code.
    focus: Arc<BTreeMap<FileId, FxHashSet<Key>>>,
    scans: BTreeMap<FileId, Arc<Scanned>>,
    graph: Arc<Graph>,
}

impl Graph {
    fn resolve(&self, includer: &Path, spelled: &str, angled: bool, folders: &[PathBuf]) -> Option<FileId> {
        let within = |folder: &Path| self.by_path.get(&includes::joined(folder, spelled));
        let beside = includer.parent().filter(|_| !angled).and_then(within);
        let elsewhere = || {
            let given = folders.iter().find_map(|folder| within(folder));
            given.or_else(|| self.by_path.get(self.listing.nearest(includer, spelled)?))
        };
        beside.or_else(|| if includes::is_system(spelled) { None } else { elsewhere() }).copied()
    }

    fn scanned(&self, path: &Path, scan: Scan) -> Arc<Scanned> {
        let included =
            scan.includes.iter().map(|line| self.resolve(path, &line.spelled, line.angled, &self.include_dirs));
        Arc::new(Scanned { included: included.collect(), scan })
    }
}

impl Project {
    pub fn discover(request: &Request) -> Result<Project, Error> {
        let choice = Choice::new(request)?;
        let project = Project::of(Tree::read(request, &choice)?, request, |path| choice.holds(path));
        let in_paths = |path: &Path| request.paths.iter().any(|chosen| path.starts_with(chosen));
        // A CUDA file that is asked for by name is CUDA enough, whatever it holds.
        let is_named = |path: &Path| {
            request.paths.iter().any(|chosen| chosen == path)
                && path.extension().is_some_and(|ending| ending == "cu" || ending == "cuh")
        };
        let asked = || project.sources.iter().filter(|(_, source)| in_paths(&source.path));
        let uses_toolkit = || {
            let seen = project.closure_of(asked().map(|(file, _)| file).collect());
            seen.into_iter().any(|file| project.names_toolkit(file))
        };
        if !asked().any(|(file, source)| project.holds_cuda(file) || is_named(&source.path)) && !uses_toolkit() {
            let paths: Vec<_> = request.paths.iter().map(|path| path.display().to_string()).collect();
            return Err(Error::NoCuda(paths.join(", ")));
        }
        Ok(project)
    }

    /// Whether the file includes a header of CUDA, or names its runtime or a texture or surface reference.
    fn names_toolkit(&self, file: FileId) -> bool {
        let is_toolkit = |spelled: &str| spelled.starts_with("cuda") && includes::is_system(spelled);
        let tokens: Vec<_> = Lexer::new(self.sources.get(file).map_or(&[], |source| &source.bytes)).collect();
        self.scan(file).includes.iter().any(|line| is_toolkit(&line.spelled))
            || tokens.iter().any(|token| matches!(token.text.strip_prefix(b"cuda"), Some([b'A'..=b'Z', ..])))
            || tokens.windows(2).any(|pair| matches!(pair[0].text, b"texture" | b"surface") && pair[1].is("<"))
    }

    /// A project of files in memory, all of them chosen. The paths are absolute.
    pub fn of_texts(files: &[(&str, &[u8])]) -> Project {
        let mut tree = Tree::default();
        for &(path, bytes) in files {
            let id = tree.sources.insert(path.into(), bytes.into());
            tree.scans.insert(id, Scan::of(bytes));
            tree.by_path.insert(path.into(), id);
            tree.listing.insert(path.into());
        }
        Project::of(tree, &Request::default(), |_| true)
    }

    fn of(tree: Tree, request: &Request, is_chosen: impl Fn(&Path) -> bool) -> Project {
        let Tree { sources, mut scans, by_path, listing, dialect } = tree;
        let all_flags = || request.commands.iter().map(|(_, flags)| flags).chain([&request.flags]);
        let mut include_dirs: Vec<PathBuf> = all_flags().flat_map(|flags| flags.include_dirs.clone()).collect();
        let mut seen = FxHashSet::default();
        include_dirs.retain(|folder| seen.insert(folder.clone()));
        let mut graph = Graph { by_path, listing, include_dirs, ..Graph::default() };
        let (index, bombs) = (Index::of(&scans), bombs::find(&sources, &scans));

        let mut files: Vec<_> = sources.iter().collect();
        files.sort_by_key(|(_, source)| &source.path);
        let mut scanned = BTreeMap::new();
        for (file, source) in files {
            let entry = graph.scanned(&source.path, scans.remove(&file).unwrap_or_default());
            for &header in entry.included.iter().flatten().filter(|&&header| header != file) {
                graph.includers.entry(header).or_default().push(file);
            }
            scanned.insert(file, entry);
        }
        let mut project = Project {
            chosen: sources.iter().filter(|(_, source)| is_chosen(&source.path)).map(|(file, _)| file).collect(),
            sources,
            sites: 0,
            dialect: all_flags().filter_map(|flags| flags.dialect).chain(dialect).min(),
            jobs: Vec::new(),
            index: index.into(),
            bombs: bombs.into(),
            focus: Arc::default(),
            scans: scanned,
            graph: graph.into(),
        };
        project.scans.keys().copied().collect::<Vec<_>>().into_iter().for_each(|file| project.apply_macros(file));
        project.count_sites();
        project.plan(request);
        project
    }

    /// A file that is compiled sees the macros of what it includes. A header may see those of any header too.
    fn apply_macros(&mut self, file: FileId) {
        let Some(mut scan) =
            self.scans.get_mut(&file).and_then(Arc::get_mut).map(|entry| std::mem::take(&mut entry.scan))
        else {
            return;
        };
        let is_compiled = |file| self.direct_includers(file).is_empty() && walk::is_main_file(self.path(file));
        let related = LazyCell::new(|| {
            FxHashSet::from_iter(if is_compiled(file) { self.closure(file) } else { self.includers(file) })
        });
        self.index
            .complete(&mut scan, |definer| !is_compiled(file) && !is_compiled(definer) || related.contains(&definer));
        let bytes = self.sources.get(file).map_or(&[][..], |source| &source.bytes);
        scan.patch_launches(bytes, &self.index.configuring_macros);
        if let Some(entry) = self.scans.get_mut(&file).and_then(Arc::get_mut) {
            entry.scan = scan;
        }
    }

    fn count_sites(&mut self) {
        self.sites = self.chosen.iter().map(|&file| self.scan(file).sites.len()).sum();
    }

    /// The same project with new bytes for some files. Jobs of the original are valid for it.
    pub fn with_overlay(&self, files: impl IntoIterator<Item = (FileId, Arc<[u8]>)>) -> Project {
        let mut project = self.clone();
        for (file, bytes) in files {
            let scan = Scan::of(&bytes);
            Arc::make_mut(&mut project.index).replace(file, self.scan(file), &scan);
            project.scans.insert(file, self.graph.scanned(self.path(file), scan));
            project.sources.insert(self.path(file).to_path_buf(), bytes);
            project.apply_macros(file);
        }
        project.count_sites();
        project
    }

    pub fn scan(&self, file: FileId) -> &Scan {
        &self.scans[&file].scan
    }

    /// The name of each barrier and warp intrinsic in a file.
    pub fn site_spans(&self, file: FileId) -> impl Iterator<Item = Span> {
        self.scan(file).sites.iter().map(move |site| Span { file, start: site.start, end: site.end })
    }

    /// A job's flags for a real compiler, with the include folders that were inferred.
    pub fn flags(&self, job: &Job) -> Flags {
        let mut flags = job.flags.clone();
        flags.defines.extend(job.supposed.iter().cloned());
        for file in self.closure(job.file) {
            for (line, header) in self.scan(file).includes.iter().zip(self.included_in(job, file)) {
                let folder = header
                    .and_then(|header| self.path(header).ancestors().nth(Path::new(&line.spelled).iter().count()));
                let is_new = |folder: &&Path| {
                    (line.angled || self.path(file).parent() != Some(*folder))
                        && !flags.include_dirs.iter().any(|known| known == folder)
                };
                let folder = folder.filter(is_new).map(Path::to_path_buf);
                flags.include_dirs.extend(folder);
            }
        }
        flags
    }

    pub fn item(&self, (file, at): ItemId) -> &Item {
        &self.scan(file).items[at]
    }

    /// Why a function is too much for any parse, if it is.
    pub fn excess(&self, item: &Item) -> Option<String> {
        if item.too_deep {
            return Some(format!("this function is nested more than {DEEPEST} deep"));
        }
        let explodes = self.bombs.iter().any(|&name| item.mentions(name));
        explodes.then(|| format!("a macro here expands to more than {} million tokens", bombs::MOST_TOKENS / 1_000_000))
    }

    pub fn path(&self, file: FileId) -> &Path {
        self.sources.get(file).map_or(Path::new(""), |source| &source.path)
    }

    pub fn text(&self, file: FileId, range: &Range<u32>) -> &[u8] {
        self.sources.bytes(Span { file, start: range.start, end: range.end })
    }

    pub fn file_at(&self, path: &Path) -> Option<FileId> {
        self.graph.by_path.get(path).copied()
    }

    /// What each of a file's `#include` lines means.
    pub fn included(&self, file: FileId) -> &[Option<FileId>] {
        &self.scans[&file].included
    }

    /// What they mean under one job's include folders.
    pub fn included_in(&self, job: &Job, file: FileId) -> Vec<Option<FileId>> {
        if job.flags.include_dirs == self.graph.include_dirs {
            return self.included(file).to_vec();
        }
        self.scan(file).includes.iter().map(|line| self.resolve(job, file, &line.spelled, line.angled)).collect()
    }

    pub fn resolve(&self, job: &Job, includer: FileId, spelled: &str, angled: bool) -> Option<FileId> {
        self.graph.resolve(self.path(includer), spelled, angled, &job.flags.include_dirs)
    }

    /// Whether an item of an owned file is of use: it is chosen, or leads to chosen code.
    pub fn in_focus(&self, file: FileId, item: &Item) -> bool {
        self.focus.get(&file).is_none_or(|names| names.contains(&item.name))
    }
}
