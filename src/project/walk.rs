//! Reads the sources of a tree, and all that they include.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};

use super::choice::Choice;
use super::files::Files;
use super::includes::{Listing, is_system, is_toolkit_library, joined};
use super::lexer::Key;
use super::scan::{Scan, Signs};
use super::unread::{self, Unread};
use super::{Error, Flags, Request, build_files, kinds};
use crate::checkout::Checkout;
use crate::source::{FileId, Sources, Span};

pub const LARGEST_FILE: u64 = 128 << 20;

/// The files that were read.
#[derive(Default)]
pub(super) struct Tree {
    pub sources: Sources,
    pub scans: BTreeMap<FileId, Scan>,
    /// Each file by every path that led to it.
    pub by_path: FxHashMap<PathBuf, FileId>,
    pub listing: Listing,
    pub dialect: Option<u8>,
    /// In the paths. Their files are among the sources, with nothing in their scans.
    pub unread: Vec<Unread>,
    /// The names in the functions of templates that launch a kernel, each with such a template.
    pub launched_unread: FxHashMap<Key, Span>,
}

struct Loaded {
    canonical: PathBuf,
    bytes: Arc<[u8]>,
}

fn load(path: &Path, is_canonical: bool, checkout: &Checkout) -> Result<Loaded, Error> {
    let canonical = match is_canonical {
        true => path.to_path_buf(),
        false => checkout.admit(path, kinds::is_source).map_err(Error::reading(path))?,
    };
    if canonical.metadata().map_err(Error::reading(path))?.len() > LARGEST_FILE {
        return Err(Error::TooLarge(canonical));
    }
    Ok(Loaded { bytes: std::fs::read(&canonical).map_err(Error::reading(path))?.into(), canonical })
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

fn all_flags(request: &Request) -> impl Iterator<Item = &Flags> {
    std::iter::once(&request.flags).chain(request.commands.iter().map(|(_, flags)| flags))
}

impl Tree {
    pub fn read(request: &Request, files: &Files, choice: &Choice, checkout: &Checkout) -> Result<Tree, Error> {
        let mut tree = Tree::default();
        let mut wanted = Vec::new();
        for (path, &is_canonical) in &files.listed {
            if build_files::kind(path).is_some() {
                if let Ok(Loaded { canonical, bytes }) = load(path, is_canonical, checkout) {
                    tree.dialect = tree.dialect.into_iter().chain(build_files::oldest_dialect(path, &bytes)).min();
                    tree.add_unscanned(&canonical, bytes);
                    tree.by_path.insert(canonical.clone(), FileId::of(&canonical));
                }
            } else if kinds::is_source(path)
                || request.paths.contains(path) && !kinds::is_other_kind(path)
                || path.is_file() && kinds::looks_like_cuda(path)
            {
                wanted.push((path.clone(), is_canonical));
            }
            tree.listing.insert(path.clone());
        }
        let compiled = request.commands.iter().map(|(file, _)| file);
        for path in all_flags(request).flat_map(|flags| &flags.pre_includes).chain(compiled) {
            if !files.listed.contains_key(path) && path.is_file() {
                wanted.push((path.clone(), false));
            }
        }
        tree.read_sources(wanted, request, files, choice, checkout)?;
        tree.note_quoted(files, choice, checkout);
        tree.note_left_out(files, choice);
        Ok(tree)
    }

    fn read_sources(
        &mut self,
        mut wanted: Vec<(PathBuf, bool)>,
        request: &Request,
        files: &Files,
        choice: &Choice,
        checkout: &Checkout,
    ) -> Result<(), Error> {
        let folders: BTreeSet<&PathBuf> = all_flags(request).flat_map(|flags| &flags.include_dirs).collect();
        let mut tried: FxHashSet<PathBuf> = wanted.iter().map(|(path, _)| path.clone()).collect();
        while !wanted.is_empty() {
            let scanned = in_parallel(&wanted, |(path, is_canonical)| {
                load(path, *is_canonical, checkout).map(|file| (Scan::of(&file.bytes), file))
            });
            for ((path, _), scanned) in std::mem::take(&mut wanted).into_iter().zip(scanned) {
                let (scan, Loaded { canonical, bytes }) = match scanned {
                    Ok(scanned) => scanned,
                    Err(error) if choice.holds(&path) && path.canonicalize().is_ok_and(|it| checkout.holds(&it)) => {
                        return Err(error);
                    }
                    Err(error) => {
                        log::info!("{error}");
                        continue;
                    }
                };
                for include in &scan.includes {
                    let spelled = &include.spelled;
                    let own = canonical.parent().filter(|_| !include.angled);
                    let given = folders.iter().map(|folder| folder.as_path()).filter(|folder| {
                        !is_system(spelled) && (!is_toolkit_library(spelled) || folder.starts_with(&request.root))
                    });
                    let is_found =
                        is_system(spelled) || own.is_some_and(|own| files.listed.contains_key(&joined(own, spelled)));
                    let inferred = if is_found { None } else { self.listing.nearest(&canonical, spelled) };
                    let places = own.into_iter().chain(given).map(|folder| joined(folder, spelled));
                    // An absolute path means the same on every machine only within the tree or a folder that was given.
                    let is_ours =
                        |place: &PathBuf| folders.iter().chain([&&request.root]).any(|top| place.starts_with(top));
                    let places = places.filter(|place| Path::new(spelled).is_relative() || is_ours(place));
                    let new = places.chain(inferred.map(Path::to_path_buf)).filter(|place| tried.insert(place.clone()));
                    wanted.extend(new.filter(|place| place.is_file()).map(|place| (place, false)));
                }
                let id = self.sources.insert(canonical.clone(), bytes);
                self.scans.insert(id, scan);
                self.by_path.extend([(path, id), (canonical, id)]);
            }
        }
        Ok(())
    }

    /// Looks for CUDA in templates, and in programs of other languages.
    fn note_quoted(&mut self, files: &Files, choice: &Choice, checkout: &Checkout) {
        let may_quote = |path: &Path| kinds::is_template(path) || kinds::is_other_language(path) && choice.holds(path);
        let is_scanned = |path: &Path| self.by_path.contains_key(path) && build_files::kind(path).is_none();
        let candidates = files.listed.iter().filter(|(path, _)| may_quote(path) && !is_scanned(path));
        let found = in_parallel(&Vec::from_iter(candidates), |&(path, &is_canonical)| {
            let Loaded { bytes, .. } = load(path, is_canonical, checkout).ok()?;
            let launches = || kinds::is_template(path) && memchr::memmem::find(&bytes, b"<<<").is_some();
            let place = unread::first_device_code(&bytes).or_else(|| launches().then_some(0..0))?;
            Some((path, bytes, place))
        });
        for (path, bytes, place) in found.into_iter().flatten() {
            let span = Span { file: FileId::of(path), start: place.start, end: place.end };
            let mut reason = unread::IN_STRING;
            if kinds::is_template(path) {
                let scan = Scan::of(&bytes);
                let launchers = scan.items.iter().filter(|item| item.signs.any(Signs::LAUNCH));
                self.launched_unread.extend(launchers.flat_map(|item| &item.mentions).map(|name| (*name, span)));
                reason = unread::IN_TEMPLATE;
            }
            self.add_unscanned(path, bytes);
            self.unread.extend(choice.holds(path).then_some(Unread { span, reason }));
        }
    }

    fn note_left_out(&mut self, files: &Files, choice: &Choice) {
        let mut left_out = files.passed_over.clone();
        for (link, _) in files.listed.iter().filter(|(_, is_canonical)| !**is_canonical) {
            let Some(&file) = self.by_path.get(link) else { continue };
            let is_elsewhere = self.sources.get(file).is_some_and(|target| !choice.is_in_paths(&target.path));
            if is_elsewhere && self.scans[&file].holds_cuda() {
                left_out.insert(link.clone(), "this link leads to CUDA outside the paths; check its target too");
            }
        }
        for (path, reason) in left_out {
            // An `#include` may have brought it in after all.
            if choice.holds(&path) && self.sources.get(FileId::of(&path)).is_none() {
                self.add_unscanned(&path, Arc::default());
                self.unread.push(Unread::whole(&path, reason));
            }
        }
    }

    /// Adds a file only so that a report can name a place in it.
    fn add_unscanned(&mut self, path: &Path, bytes: Arc<[u8]>) {
        let id = self.sources.insert(path.to_owned(), bytes);
        self.scans.insert(id, Scan::default());
    }
}
