//! Makes the bundle of a job, and learns from one parse what the next should hold.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use bstr::ByteSlice;
use rustc_hash::{FxHashMap, FxHashSet};

use super::bundle::{Bundle, BundleFile, Context, FOLDER, ScannedFunction};
use super::inert::{self, NamesThread};
use super::links::Links;
use super::lower::Lowered;
use super::model;
use super::presence::Presence;
use super::select::{Selection, Use};
use crate::project::index::ItemId;
use crate::project::scan::Scan;
use crate::project::{Job, Project};
use crate::source::{FileId, Span};
use crate::target::Target;

/// A unit with less text keeps all its declarations.
pub const FEWEST_THINNED_BYTES: usize = 32_000;

/// What an earlier parse of the same job found wanting.
#[derive(Debug, Default)]
pub struct Lessons {
    /// Headers that are named by macros.
    pub computed_headers: Vec<String>,
    /// Device code reached something that was left out.
    pub keep_more: bool,
    pub links: Links,
}

impl Lessons {
    pub fn describe(&self, project: &Project) -> String {
        let wanted = self.links.units.values().flatten().map(|&id| project.text(id.0, &project.item(id).name_at));
        let linked = BTreeSet::from_iter(wanted.map(ByteSlice::as_bstr));
        let bodies = if self.keep_more { "all" } else { "some" };
        format!("{bodies} bodies, the headers {:?} and links to {linked:?}", self.computed_headers)
    }

    /// Whether another parse would see more.
    pub fn learn(&mut self, project: &Project, job: &Job, lowered: &Lowered) -> bool {
        let headers = lowered.missing_headers.iter().filter(|spelled| !self.computed_headers.contains(spelled));
        let found = headers.filter(|spelled| {
            project.resolve(job, job.file, spelled, false).is_some() || model::library_header(spelled) > 0
        });
        let found: Vec<String> = found.cloned().collect();
        let learnt = !found.is_empty() || lowered.reached_blank && !self.keep_more;
        self.computed_headers.extend(found);
        self.keep_more |= lowered.reached_blank;
        self.links.learn(project, job, lowered) || learnt
    }
}

fn code(mut number: usize) -> String {
    let mut digits = String::new();
    loop {
        digits.extend(char::from_digit((number % 36) as u32, 36));
        number /= 36;
        if number == 0 {
            return digits;
        }
    }
}

/// Clang passes over a comment fastest, and counts columns from the last line end.
fn erase(text: &mut [u8]) {
    text.fill(b' ');
    if let [b' ', open, star, .., last_star, close, _] = text {
        [*open, *star, *last_star, *close] = *b"/**/";
    }
    text.last_mut().into_iter().for_each(|last| *last = b'\n');
    text.first_mut().into_iter().for_each(|first| *first = b'\n');
}

/// Blanks a range, but for the directives in it.
fn blank(text: &mut [u8], scan: &Scan, range: Range<u32>) {
    let mut from = range.start as usize;
    let first = scan.directives.partition_point(|directive| directive.start < range.start);
    for directive in scan.directives[first..].iter().take_while(|directive| directive.end <= range.end) {
        erase(&mut text[from..directive.start as usize]);
        from = directive.end as usize;
    }
    erase(&mut text[from..range.end as usize]);
}

/// Bytes that are not UTF-8 can only be in comments and strings, where a space does as well.
fn into_text(mut bytes: Vec<u8>) -> String {
    if memchr::memchr(0, &bytes).is_some() {
        bytes = bytes.replace("\0", " ");
    }
    String::from_utf8(bytes).unwrap_or_else(|invalid| {
        let bytes = invalid.as_bytes();
        bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), &"    "[..chunk.invalid().len()]]).collect()
    })
}

/// The files of a unit, numbered after the model's headers, with what each `#include` line means.
struct Closure {
    files: Vec<(FileId, Vec<Option<FileId>>)>,
    numbers: FxHashMap<FileId, usize>,
    /// The headers that macros name.
    computed: Vec<FileId>,
}

impl Closure {
    fn of(project: &Project, job: &Job, computed: Vec<FileId>, entries: &[FileId]) -> Closure {
        let mut pending = [&computed, entries].concat();
        let mut closure = Closure { files: Vec::new(), numbers: FxHashMap::default(), computed };
        while let Some(file) = pending.pop() {
            let is_readable = !project.scan(file).wide && !project.scan(file).failed;
            if is_readable && !closure.numbers.contains_key(&file) {
                closure.numbers.insert(file, model::LIBRARY_HEADERS.len() + closure.files.len());
                let included = project.included_in(job, file);
                pending.extend(included.iter().flatten());
                closure.files.push((file, included));
            }
        }
        closure
    }

    fn ids(&self) -> Vec<FileId> {
        self.files.iter().map(|(file, _)| *file).collect()
    }

    fn select<'p>(&self, project: &'p Project, job: &Job, wanted: &BTreeSet<ItemId>, keep_more: bool) -> Selection<'p> {
        let presence = Presence::of(project, job, &self.ids(), &self.thinned(project));
        Selection::of(project, job, &self.ids(), presence, wanted, keep_more)
    }

    /// The files that may lose declarations. One that is included in a class or function holds something else.
    fn thinned(&self, project: &Project) -> FxHashSet<FileId> {
        let mut thinned = FxHashSet::from_iter(self.ids());
        if project.bytes_of(self.ids()) < FEWEST_THINNED_BYTES {
            return FxHashSet::default();
        }
        let mut fragments = self.computed.clone();
        for (file, included) in &self.files {
            let scan = project.scan(*file);
            let inner = scan.includes.iter().zip(included).filter(|(it, _)| !scan.is_between_declarations(it.at.start));
            fragments.extend(inner.filter_map(|(_, header)| *header));
        }
        while let Some(file) = fragments.pop() {
            if thinned.remove(&file) {
                fragments.extend(self.files[self.numbers[&file] - model::LIBRARY_HEADERS.len()].1.iter().flatten());
            }
        }
        thinned
    }

    /// The place of each header's name in a file, with the text of the same length that stands for it.
    fn renamed_headers(&self, scan: &Scan, included: &[Option<FileId>]) -> impl Iterator<Item = (Range<u32>, String)> {
        scan.includes.iter().zip(included).filter_map(|(line, header)| {
            let name = format!("{:1$}", format!("\"{}\"", self.code(*header, &line.spelled)), line.at.len());
            (name.len() == line.at.len()).then(|| (line.at.clone(), name))
        })
    }

    fn file(&self, id: FileId, text: Vec<u8>) -> BundleFile {
        let name = format!("{FOLDER}/{}", self.code(Some(id), ""));
        BundleFile { id, name, text: into_text(text), ..BundleFile::default() }
    }

    fn code(&self, file: Option<FileId>, spelled: &str) -> String {
        code(file.and_then(|file| self.numbers.get(&file).copied()).unwrap_or_else(|| model::library_header(spelled)))
    }
}

impl Bundle {
    pub fn of(project: &Project, job: &Job, target: Target, lessons: &Lessons) -> Bundle {
        let alone = |(job, wanted)| Bundle::alone(project, job, target, lessons, wanted);
        let (linked, context) = (lessons.links.units.iter().map(alone).collect(), lessons.links.context.clone());
        Bundle { linked, context, ..Bundle::alone(project, job, target, lessons, &BTreeSet::new()) }
    }

    /// The unit with nothing but its directives, each on a line. `places_in_files` takes its offsets back.
    pub fn of_directives(project: &Project, job: &Job, target: Target) -> Bundle {
        Bundle::assemble(project, job, target, &Lessons::default(), |closure| {
            closure.files.iter().map(|(file, included)| directives(project, closure, *file, included)).collect()
        })
    }

    pub fn would_be_inert(project: &Project, job: &Job, names_thread: NamesThread) -> bool {
        let closure = Closure::of(project, job, Vec::new(), &entries(project, job));
        inert::is_inert(project, &closure.ids(), &closure.select(project, job, &BTreeSet::new(), false), names_thread)
    }

    /// For sorted spans that start and end in directives.
    pub fn places_in_files(project: &Project, spans: &[Span]) -> Vec<Span> {
        let mut places = Vec::new();
        for spans in spans.chunk_by(|a, b| a.file == b.file).filter(|it| project.sources.get(it[0].file).is_some()) {
            let directives = &project.scan(spans[0].file).directives;
            let mut starts = vec![0];
            for directive in directives {
                starts.push(starts[starts.len() - 1] + directive.len() as u32 + 1);
            }
            let place = |offset: u32| {
                let at = starts[..directives.len()].partition_point(|&start| start <= offset) - 1;
                directives[at].start + offset - starts[at]
            };
            places.extend(spans.iter().map(|span| Span { start: place(span.start), end: place(span.end), ..*span }));
        }
        places
    }

    fn alone(project: &Project, job: &Job, target: Target, lessons: &Lessons, wanted: &BTreeSet<ItemId>) -> Bundle {
        Bundle::assemble(project, job, target, lessons, |closure| {
            let selection = closure.select(project, job, wanted, lessons.keep_more);
            let prepared = |(file, included): &(FileId, Vec<_>)| BundleFile {
                owned: job.owned.contains(file),
                ..prepare(project, &selection, closure, *file, included)
            };
            closure.files.iter().map(prepared).collect()
        })
    }

    /// `texts` gives the project's files.
    fn assemble(
        project: &Project,
        job: &Job,
        target: Target,
        lessons: &Lessons,
        texts: impl FnOnce(&Closure) -> Vec<BundleFile>,
    ) -> Bundle {
        let entries = entries(project, job);
        let computed =
            lessons.computed_headers.iter().map(|spelled| (spelled, project.resolve(job, job.file, spelled, false)));
        let computed: Vec<_> = computed.collect();
        let closure = Closure::of(project, job, computed.iter().filter_map(|(_, file)| *file).collect(), &entries);

        let built_in = |name: &str, text: String| BundleFile {
            id: model::FILE,
            name: if name.starts_with('/') { name.to_owned() } else { format!("{FOLDER}/{name}") },
            text,
            ..BundleFile::default()
        };
        let mut files: Vec<_> =
            model::LIBRARY_HEADERS.iter().enumerate().map(|(at, text)| built_in(&code(at), text.to_string())).collect();
        files.extend(texts(&closure));
        let include = |file, spelled| format!("#include \"{FOLDER}/{}\"\n", closure.code(file, spelled));
        files.extend(computed.iter().map(|(spelled, file)| built_in(spelled, include(*file, spelled))));

        let has_driver_header = !computed.is_empty()
            || closure.files.iter().any(|(file, included)| project.may_include_driver_header(job, *file, included));
        let mut entry = model::definitions(job, target, has_driver_header);
        for file in entries {
            let _ = write!(entry, "{}", include(Some(file), ""));
        }
        Bundle {
            main: job.file,
            entry,
            files,
            supposed: job.supposed.clone(),
            linked: Vec::new(),
            context: Context::default(),
        }
    }
}

fn entries(project: &Project, job: &Job) -> Vec<FileId> {
    job.flags.pre_includes.iter().filter_map(|path| project.file_at(path)).chain([job.file]).collect()
}

fn prepare(
    project: &Project,
    selection: &Selection,
    closure: &Closure,
    file: FileId,
    included: &[Option<FileId>],
) -> BundleFile {
    let scan = project.scan(file);
    let mut text = project.sources.get(file).map(|source| source.bytes.to_vec()).unwrap_or_default();
    for patch in &scan.patches {
        text[patch.start as usize..][..patch.bytes.len()].copy_from_slice(&patch.bytes);
    }
    for (line, name) in closure.renamed_headers(scan, included) {
        text[line.start as usize..line.end as usize].copy_from_slice(name.as_bytes());
    }
    let (mut scanned_functions, mut blank_to) = (Vec::new(), 0);
    for (at, item) in scan.items.iter().enumerate() {
        if !selection.presence.has((file, at)) {
            if let Some(optional) = item.optional.as_ref().filter(|optional| optional.end > blank_to) {
                blank(&mut text, scan, item.at.start..optional.end);
                blank_to = optional.end;
            }
            continue;
        }
        let Some(body) = &item.body else { continue };
        let usage = selection.usage((file, at));
        if usage == Use::Blank {
            blank(&mut text, scan, body.start + 1..body.end - 1);
        }
        scanned_functions.push(ScannedFunction {
            at: item.at.clone(),
            name: item.name_at.clone(),
            body: body.start,
            class: item.class.clone(),
            signs: item.signs,
            usage,
            closed: selection.is_closed((file, at)),
        });
    }
    BundleFile { scanned_functions, ..closure.file(file, text) }
}

fn directives(project: &Project, closure: &Closure, file: FileId, included: &[Option<FileId>]) -> BundleFile {
    let scan = project.scan(file);
    let (mut text, mut headers) = (Vec::new(), closure.renamed_headers(scan, included).peekable());
    for directive in &scan.directives {
        let start = text.len();
        text.extend_from_slice(project.text(file, directive));
        if let Some((line, name)) = headers.next_if(|(line, _)| directive.contains(&line.start)) {
            text[start + (line.start - directive.start) as usize..][..name.len()].copy_from_slice(name.as_bytes());
        }
        text.push(b'\n');
    }
    closure.file(file, text)
}
