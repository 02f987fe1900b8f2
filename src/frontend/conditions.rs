//! Which macros a build can change, by `-D` or by taking another arm of an `#if`.

use crate::project::Project;
use crate::project::lexer::{Key, Kind, Lexer, Token};
use crate::project::scan::{Branch, Define, Scan, is_predefined};
use crate::source::{FileId, Span};
use crate::warp::{MOST_THREADS, WARP_SIZE};

/// How far one macro is followed into the next.
const DEEPEST: usize = 4;

/// The arms that hold a definition, but for an include guard.
fn arms_round<'p>(project: &'p Project, file: FileId, define: &'p Define) -> impl Iterator<Item = &'p Branch> {
    let scan = project.scan(file);
    let holds = |branch: &&Branch| (branch.directive.end..branch.end).contains(&define.at.start);
    scan.branches.iter().filter(holds).filter(move |branch| !is_include_guard(project, file, scan, branch))
}

fn is_include_guard(project: &Project, file: FileId, scan: &Scan, branch: &Branch) -> bool {
    let first = scan.defines.get(scan.defines.partition_point(|define| define.at.start < branch.directive.end));
    match (&Vec::from_iter(Lexer::new(project.text(file, &branch.directive)))[..], first) {
        ([_, keyword, name], Some(first)) => keyword.is("ifndef") && project.text(file, &first.at) == name.text,
        _ => false,
    }
}

/// Whether every build gives a test in `file` one outcome, since the source alone defines each of its macros.
/// The tokens start with the directive's keyword.
pub fn is_settled(project: &Project, file: FileId, test: &[Token]) -> bool {
    let names = test.iter().skip(1).filter(|token| token.is_word() && !token.is("defined"));
    let files = project.closure(file);
    names.map(|name| Key::of(name.text)).all(|name| is_fixed(project, &files, name, DEEPEST))
}

fn is_fixed(project: &Project, files: &[FileId], name: Key, depth: usize) -> bool {
    let all = files.iter().flat_map(|&file| project.scan(file).defines.iter().map(move |define| (file, define)));
    let [(file, only)] = Vec::from_iter(all.filter(|(_, define)| define.name == name))[..] else { return false };
    arms_round(project, file, only).next().is_none()
        && only.mentions.iter().all(|inner| depth > 0 && is_fixed(project, files, *inner, depth - 1))
}

/// The number that a definition stands for, if that may count threads and another build may give it another.
pub fn changeable_size(project: &Project, definition: Span) -> Option<u32> {
    let size = number_in(project.sources.get(definition.file).map(|_| project.sources.bytes(definition))?)?;
    let may_count_threads = size.is_power_of_two() || size.is_multiple_of(WARP_SIZE as u32);
    if !may_count_threads || !(2..=MOST_THREADS as u32).contains(&size) {
        return None;
    }
    let (file, scan) = (definition.file, project.scan(definition.file));
    let own = scan.define_at(definition.start)?;
    let words = |branch: &Branch| Lexer::new(project.text(file, &branch.directive));
    // A default of a whole warp stands for the hardware's width, which no build changes.
    let is_default = size != WARP_SIZE as u32
        && arms_round(project, file, own).flat_map(words).any(|word| Key::of(word.text) == own.name);
    // The same goes for the 64 of other makers' hardware.
    let is_wider_warp = |twin: &Define| {
        let with_earlier = |last| std::iter::successors(Some(last), |it: &&Branch| Some(&scan.branches[it.previous?]));
        let mut tested = arms_round(project, file, twin).flat_map(with_earlier).flat_map(words);
        size == WARP_SIZE as u32
            && number_in(project.text(file, &twin.at)).is_none_or(|other| other == 2 * size)
            && tested.any(|word| is_predefined(word.text) && !word.is("__CUDA_ARCH__"))
    };
    // Host code is compiled without `__CUDA_ARCH__`, so a launch may get a twin in this very build.
    let is_twin = |other: &Define| {
        other.name == own.name
            && number_in(project.text(file, &other.at)) != Some(size)
            && arms_round(project, file, other).next().is_some()
            && !is_wider_warp(other)
    };
    (is_default || scan.defines.iter().any(is_twin)).then_some(size)
}

/// The text starts with the macro's name.
fn number_in(definition: &[u8]) -> Option<u32> {
    let mut body = Lexer::new(definition).skip(1).filter(|token| !token.is("(") && !token.is(")"));
    let number = body.next().filter(|token| token.kind == Kind::Number && body.next().is_none())?;
    str::from_utf8(number.text).ok()?.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok()
}
