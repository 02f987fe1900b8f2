//! Finds the sources of a tree and chooses the translation units.

pub mod bombs;
pub mod build_files;
pub mod changeable;
pub mod changes;
mod choice;
pub mod conditions;
mod files;
mod hip;
pub mod includes;
pub mod index;
mod jobs;
pub mod kinds;
pub mod lexer;
mod linkage;
pub mod macros;
pub mod optional;
pub mod outline;
pub mod patches;
pub mod scan;
mod stringified;
pub mod unread;
mod walk;
mod writes;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::choice::Choice;
use self::files::Files;
use self::hip::Hip;
use self::includes::Listing;
use self::index::{Index, ItemId};
use self::lexer::{Key, Lexer};
use self::linkage::Symbols;
use self::outline::{DEEPEST, Item};
use self::scan::Scan;
use self::unread::Unread;
use self::walk::{LARGEST_FILE, Tree};
use crate::checkout::Checkout;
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
    /// If set, only what these files and folders can affect is checked. Canonical, as far as they exist.
    pub changed: Option<Vec<PathBuf>>,
    pub exclude: Vec<String>,
    /// For every unit.
    pub flags: Flags,
    /// From a compile database: one entry for each configuration of a file.
    pub commands: Vec<(PathBuf, Flags)>,
}

impl Flags {
    /// The `#define` line for one of `defines`, and an empty line, which a final backslash would swallow.
    pub fn directive(define: &str) -> String {
        let line = define.replace(['\n', '\r'], " ");
        let (name, value) = line.split_once('=').unwrap_or((&line, "1"));
        format!("#define {name} {value}\n")
    }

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
    #[error("no CUDA source in {paths} can be checked; {}: {reason}", example.display())]
    NoneReadable { paths: String, example: PathBuf, reason: &'static str },
    #[error("every CUDA source in {0} is excluded, so nothing would be checked")]
    AllExcluded(String),
}

impl Error {
    fn reading(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
        move |source| Error::Read { path: path.to_owned(), source }
    }
}

pub const IS_HIP: &str = "this is HIP, to which CUDA's rules do not apply";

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
    /// The files that would be chosen, but that no change touches. What a change causes in them is still reported.
    pub spared: BTreeSet<FileId>,
    /// The names of all plain files in the paths, sources or not, that are neither ignored nor excluded.
    pub names: Arc<[PathBuf]>,
    /// The files in the paths that are not chosen, since they are HIP.
    pub hip: BTreeSet<FileId>,
    /// Chosen headers that a fix must not edit, since HIP compiles the same text.
    pub shared_with_hip: BTreeSet<FileId>,
    unread: Arc<[Unread]>,
    launched_unread: Arc<FxHashMap<Key, Span>>,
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

    fn included(&self, path: &Path, scan: &Scan) -> Vec<Option<FileId>> {
        scan.includes.iter().map(|line| self.resolve(path, &line.spelled, line.angled, &self.include_dirs)).collect()
    }

    fn scanned(&self, path: &Path, scan: Scan) -> Arc<Scanned> {
        Arc::new(Scanned { included: self.included(path, &scan), scan })
    }

    fn find_hip(&self, sources: &Sources, scans: &BTreeMap<FileId, Scan>) -> Hip {
        Hip::find(sources, scans, |file, source| self.included(&source.path, &scans[&file]))
    }
}

impl Project {
    pub fn discover(request: &Request) -> Result<Project, Error> {
        let (mut choice, checkout) = (Choice::new(request)?, Checkout::around(&request.root));
        let files = Files::list(request, &choice, &checkout)?;
        choice.other_worktrees.clone_from(&files.other_worktrees);
        let tree = Tree::read(request, &files, &choice, &checkout)?;
        let mut project = Project::of(tree, request, |path| choice.holds(path));
        let plain = files.listed.into_iter().filter_map(|(path, is_canonical)| is_canonical.then_some(path));
        project.names = plain.filter(|path| choice.holds(path) && !project.hip.contains(&FileId::of(path))).collect();

        let mut excluded = Vec::new();
        for (file, source) in project.sources.iter() {
            if project.hip.contains(&file) {
                log::info!("skipped {}: {IS_HIP}", source.path.display());
            } else if choice.is_in_paths(&source.path) && choice.excludes(&source.path) {
                log::info!("skipped {}: it is excluded", source.path.display());
                excluded.push(file);
            }
        }
        project.require_cuda(request, excluded)?;
        if let Some(changed) = &request.changed {
            project.narrow(changed, request);
        }
        Ok(project)
    }

    /// A run that has nothing to check must not pass.
    fn require_cuda(&self, request: &Request, excluded: Vec<FileId>) -> Result<(), Error> {
        if self.has_cuda(request, self.chosen.iter().copied().collect()) {
            return Ok(());
        }
        let paths = Vec::from_iter(request.paths.iter().map(|path| path.display().to_string())).join(", ");
        let unread = self.unread().first().map(|unread| (unread.span.file, unread.reason));
        if let Some((file, reason)) = unread.or(self.hip.first().map(|&file| (file, IS_HIP))) {
            return Err(Error::NoneReadable { paths, example: self.path(file).to_owned(), reason });
        }
        Err(if self.has_cuda(request, excluded) { Error::AllExcluded(paths) } else { Error::NoCuda(paths) })
    }

    fn has_cuda(&self, request: &Request, files: Vec<FileId>) -> bool {
        // A CUDA file that is asked for by name is CUDA enough, whatever it holds.
        let is_named = |path: &Path| request.paths.iter().any(|chosen| chosen == path) && kinds::is_named_cuda(path);
        files.iter().any(|&file| self.holds_cuda(file) || self.scan(file).failed || is_named(self.path(file)))
            || self.closure_of(files).into_iter().any(|file| self.names_toolkit(file))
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
        let Tree { sources, mut scans, by_path, listing, dialect, unread, launched_unread } = tree;
        let all_flags = || request.commands.iter().map(|(_, flags)| flags).chain([&request.flags]);
        let mut include_dirs: Vec<PathBuf> = all_flags().flat_map(|flags| flags.include_dirs.clone()).collect();
        let mut seen = FxHashSet::default();
        include_dirs.retain(|folder| seen.insert(folder.clone()));
        let mut graph = Graph { by_path, listing, include_dirs, ..Graph::default() };
        let hip = graph.find_hip(&sources, &scans);
        scans.extend(hip.only.iter().map(|&file| (file, Scan::default())));
        let is_read = |file: FileId, path: &Path| graph.by_path.get(path) == Some(&file);
        let in_paths = sources.iter().filter(|(file, source)| is_read(*file, &source.path) && is_chosen(&source.path));
        let (hip_files, chosen) = in_paths.map(|(file, _)| file).partition(|file| hip.only.contains(file));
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
            chosen,
            spared: BTreeSet::new(),
            names: Arc::default(),
            hip: hip_files,
            shared_with_hip: hip.shared,
            unread: unread.into(),
            launched_unread: launched_unread.into(),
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
        project.plan(request, BTreeSet::new());
        project
    }

    /// A file that is compiled sees the macros of what it includes. A header may see those of any header too.
    fn apply_macros(&mut self, file: FileId) {
        let Some(mut scan) =
            self.scans.get_mut(&file).and_then(Arc::get_mut).map(|entry| std::mem::take(&mut entry.scan))
        else {
            return;
        };
        let is_compiled = |file| self.direct_includers(file).is_empty() && kinds::is_main_file(self.path(file));
        let related = LazyCell::new(|| {
            FxHashSet::from_iter(if is_compiled(file) { self.closure(file) } else { self.includers(file) })
        });
        self.index
            .complete(&mut scan, |definer| !is_compiled(file) && !is_compiled(definer) || related.contains(&definer));
        let bytes = self.sources.get(file).map_or(&[][..], |source| &source.bytes);
        let scan = Scan::guarded(|| {
            self.index.keep_macro_made(&mut scan, bytes);
            scan.patch_launches(bytes, &self.index.configuring_macros);
            scan.patch_host_tests(bytes);
            scan
        });
        if let Some(entry) = self.scans.get_mut(&file).and_then(Arc::get_mut) {
            entry.included.truncate(scan.includes.len());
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
            if build_files::kind(self.path(file)).is_some() {
                project.sources.insert(self.path(file).to_path_buf(), bytes);
                project.dialect = project.oldest_dialect();
                continue;
            }
            let scan = Scan::of(&bytes);
            Arc::make_mut(&mut project.index).replace(file, self.scan(file), &scan);
            project.scans.insert(file, self.graph.scanned(self.path(file), scan));
            project.sources.insert(self.path(file).to_path_buf(), bytes);
            project.apply_macros(file);
        }
        project.count_sites();
        project
    }

    /// Whether the file is in the request's paths, and not excluded.
    pub fn is_in_scope(&self, file: FileId) -> bool {
        self.chosen.contains(&file) || self.spared.contains(&file)
    }

    /// The CUDA in the paths that no parser sees.
    pub fn unread(&self) -> Vec<Unread> {
        let mut unread = self.unread.to_vec();
        for &file in &self.chosen {
            if let Some(Range { start, end }) = self.scan(file).quoted_cuda.clone() {
                unread.push(Unread { span: Span { file, start, end }, reason: unread::IN_STRING });
            }
        }
        unread
    }

    /// A template that may launch the kernel of this name.
    pub fn unread_launch(&self, name: Key) -> Option<Span> {
        self.launched_unread.get(&name).copied()
    }

    /// Whether `cuda.h` may be among the headers of a unit: it is named, or one is whose content is unknown.
    pub fn may_include_driver_header(&self, job: &Job, file: FileId, included: &[Option<FileId>]) -> bool {
        let is_unknown = |spelled: &str| spelled == "cuda.h" || !includes::is_system(spelled);
        let mut lines = self.scan(file).includes.iter().zip(included);
        // Whoever includes a header may have included it first.
        !kinds::is_main_file(self.path(job.file))
            || job.flags.pre_includes.iter().any(|path| self.file_at(path).is_none())
            || lines.any(|(line, header)| header.is_none() && is_unknown(&line.spelled))
    }

    fn oldest_dialect(&self) -> Option<u8> {
        let named = self.sources.iter().filter_map(|(_, file)| build_files::oldest_dialect(&file.path, &file.bytes));
        named.chain(self.jobs.iter().filter_map(|job| job.flags.dialect)).min()
    }

    /// Adds an empty file that is not on disk, for a fix to fill.
    pub fn add_new_file(&mut self, path: PathBuf) {
        let file = self.sources.insert(path, Arc::default());
        self.scans.insert(file, Arc::new(Scanned { scan: Scan::default(), included: Vec::new() }));
    }

    pub fn scan(&self, file: FileId) -> &Scan {
        &self.scans[&file].scan
    }

    /// The name of each barrier and warp intrinsic in a file.
    pub fn site_spans(&self, file: FileId) -> impl Iterator<Item = Span> {
        self.scan(file).sites.iter().map(move |site| Span { file, start: site.start, end: site.end })
    }

    /// The sites that start in a span, or at an empty one.
    pub fn sites_in(&self, span: Span) -> &[Range<u32>] {
        let sites = &self.scan(span.file).sites;
        let [from, to] = [span.start, span.end.max(span.start + 1)].map(|at| sites.partition_point(|it| it.start < at));
        &sites[from..to]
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

    pub fn bytes_of(&self, files: impl IntoIterator<Item = FileId>) -> usize {
        files.into_iter().filter_map(|file| self.sources.get(file)).map(|source| source.bytes.len()).sum()
    }

    pub fn items_of<'p>(&'p self, files: &[FileId]) -> impl Iterator<Item = (ItemId, &'p Item)> {
        let of_file = |&file: &FileId| self.scan(file).items.iter().enumerate().map(move |(at, it)| ((file, at), it));
        files.iter().flat_map(of_file)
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
