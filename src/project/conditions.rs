//! Which tests of the preprocessor a build can sway.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Project;
use super::lexer::{Key, Kind, Lexer, Token};
use super::scan::{Branch, Define, is_predefined};
use crate::source::{FileId, Span};
use crate::warp::{MOST_THREADS, WARP_SIZE};

/// How far one macro is followed into the next.
const DEEPEST: usize = 4;

/// The tests in some files that are compiled together.
pub struct Conditions<'p> {
    project: &'p Project,
    defines: FxHashMap<Key, Vec<(FileId, &'p Define)>>,
}

impl<'p> Conditions<'p> {
    pub fn of(project: &'p Project, files: &[FileId]) -> Self {
        let mut defines = FxHashMap::<_, Vec<_>>::default();
        for &file in files {
            project.scan(file).defines.iter().for_each(|it| defines.entry(it.name).or_default().push((file, it)));
        }
        Conditions { project, defines }
    }

    /// Whether every build gives a test one outcome, since the source alone defines each of its macros. The tokens
    /// start with the directive's keyword.
    pub fn is_settled(&self, test: &[Token]) -> bool {
        let mut names = test.iter().skip(1).filter(|token| token.is_word() && !token.is("defined"));
        names.all(|name| self.is_fixed(Key::of(name.text), DEEPEST))
    }

    fn is_fixed(&self, name: Key, depth: usize) -> bool {
        let Some(&[(file, only)]) = self.defines.get(&name).map(Vec::as_slice) else { return false };
        self.project.arms_round(file, only.at.start).next().is_none()
            && only.mentions.iter().all(|inner| depth > 0 && self.is_fixed(*inner, depth - 1))
    }

    /// The `-D` options that would each turn a test in these files: a macro that is tested and nowhere defined, or the
    /// opposite of a default of 0 or 1.
    pub fn switches(&self, files: &[FileId]) -> Vec<String> {
        let (project, mut switches) = (self.project, BTreeSet::new());
        for &file in files {
            for arm in &project.scan(file).branches {
                let words = Vec::from_iter(project.words_of(file, arm).skip(2));
                if words.iter().any(|word| is_predefined(word.text)) {
                    continue;
                }
                for word in words.iter().filter(|word| word.is_word() && !word.is("defined")) {
                    let value = match self.defines.get(&Key::of(word.text)).map(Vec::as_slice) {
                        None => Some(1),
                        Some(&[(home, only)]) if project.is_default(home, only) => {
                            number_in(project.text(home, &only.at)).and_then(|default| 1u32.checked_sub(default))
                        }
                        Some(_) => None,
                    };
                    switches.extend(value.map(|value| format!("{}={value}", String::from_utf8_lossy(word.text))));
                }
            }
        }
        switches.into_iter().collect()
    }

    /// Whether some builds for one target keep a place, and others skip it.
    pub fn is_open(&self, file: FileId, offset: u32) -> bool {
        let project = self.project;
        let tests = project.arms_round(file, offset).flat_map(|arm| project.with_earlier_arms(file, arm));
        let mut tests = tests.map(|arm| Vec::from_iter(project.words_of(file, arm).skip(1)));
        tests.any(|test| !test.iter().any(|token| is_predefined(token.text)) && !self.is_settled(&test))
    }
}

impl Project {
    /// The arms that hold a place, but for an include guard.
    pub(super) fn arms_round(&self, file: FileId, offset: u32) -> impl Iterator<Item = &Branch> {
        let opened = self.scan(file).branches.iter().take_while(move |arm| arm.directive.start <= offset);
        opened.filter(move |arm| offset < arm.end && !self.is_include_guard(file, arm))
    }

    fn with_earlier_arms<'p>(&'p self, file: FileId, last: &'p Branch) -> impl Iterator<Item = &'p Branch> {
        std::iter::successors(Some(last), move |arm| Some(&self.scan(file).branches[arm.previous?]))
    }

    fn words_of(&self, file: FileId, arm: &Branch) -> Lexer<'_> {
        Lexer::new(self.text(file, &arm.directive))
    }

    fn is_include_guard(&self, file: FileId, arm: &Branch) -> bool {
        let defines = &self.scan(file).defines;
        let first = defines.get(defines.partition_point(|define| define.at.start < arm.directive.end));
        let first = first.filter(|first| first.at.start < arm.end && arm.previous.is_none());
        first.is_some_and(|first| {
            let definition = self.text(file, &first.at);
            let is_named = self.words_of(file, arm).any(|word| Key::of(word.text) == first.name);
            let is_last = self.scan(file).directives.last().is_some_and(|last| last.start == arm.end);
            let is_mark = Lexer::new(definition).count() == 1 || number_in(definition) == Some(1) && is_last;
            // A guard holds more than its own definition.
            is_named && is_mark && Lexer::new(self.text(file, &(first.at.end..arm.end))).next().is_some()
        })
    }

    /// Whether a definition is only there for builds that give none. A warp's 32 stands for the hardware.
    pub(super) fn is_default(&self, file: FileId, define: &Define) -> bool {
        let mut tested = self.arms_round(file, define.at.start).flat_map(|arm| self.words_of(file, arm));
        tested.any(|word| Key::of(word.text) == define.name) && !is_warp_size(self.text(file, &define.at))
    }

    /// The number that a definition stands for, if that may count threads and another build may give it another.
    pub fn changeable_size(&self, definition: Span) -> Option<u32> {
        let text = self.sources.get(definition.file).map(|_| self.sources.bytes(definition))?;
        let size = number_in(text).filter(|size| (2..=MOST_THREADS as u32).contains(size) && !is_warp_size(text))?;
        let (file, scan) = (definition.file, self.scan(definition.file));
        let own = scan.define_at(definition.start)?;
        // Host code is compiled without `__CUDA_ARCH__`, so a launch may get a twin in this very build.
        let is_twin = |other: &Define| {
            other.name == own.name
                && number_in(self.text(file, &other.at)) != Some(size)
                && self.arms_round(file, other.at.start).next().is_some()
        };
        (self.is_default(file, own) || scan.defines.iter().any(is_twin)).then_some(size)
    }
}

/// The text starts with the macro's name.
fn number_in(definition: &[u8]) -> Option<u32> {
    let mut body = Lexer::new(definition).skip(1).filter(|token| !token.is("(") && !token.is(")"));
    let number = body.next().filter(|token| token.kind == Kind::Number && body.next().is_none())?;
    str::from_utf8(number.text).ok()?.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok()
}

fn is_warp_size(definition: &[u8]) -> bool {
    const ENDINGS: [&str; 8] =
        ["warpsize", "warpsz", "warpwidth", "warpthreads", "perwarp", "inwarp", "wavesize", "wavefrontsize"];
    let name = Lexer::new(definition).next().map(|name| String::from_utf8_lossy(name.text).to_lowercase());
    let name = name.unwrap_or_default().replace('_', "");
    number_in(definition) == Some(WARP_SIZE as u32) && (name == "warp" || ENDINGS.iter().any(|it| name.ends_with(it)))
}
