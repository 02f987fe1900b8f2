//! Wording and colours that the formats share.

use std::collections::BTreeSet;
use std::ops::Range;

use anstyle::{AnsiColor, Style};

use crate::assumption::Assumption;
use crate::driver::Validation;
use crate::rewrite::{ChangeSet, Safety};

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// "1 file", "2 files"
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "3, 5-8"
pub fn ranges(numbers: &BTreeSet<u32>) -> String {
    let range = |run: &[&u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    Vec::from_iter(Vec::from_iter(numbers).chunk_by(|a, b| **a + 1 == **b).map(range)).join(", ")
}

/// "`a`, `b`"
pub fn quoted(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// The user's text on one line, with a sign for each character that would act and not show.
pub fn visible(text: &str) -> String {
    let turns_text_round = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_obeyed = |character: char| character.is_control() && character != '\t' || turns_text_round(character);
    text.replace(is_obeyed, "\u{fffd}")
}

/// The same, with nothing that a CI runner would obey. Those of GitHub and Azure look anywhere in a line.
pub fn printable(text: &str) -> String {
    visible(text).replace("##[", "## [").replace("##vso[", "## vso[")
}

pub fn safety(set: &ChangeSet) -> &'static str {
    match set.safety {
        Safety::Safe => "safe",
        Safety::Assumed(_) => "assumed",
    }
}

pub fn validation(validation: &Validation) -> String {
    if validation.is_run { validation.reason.to_string() } else { format!("not run; {}", validation.reason) }
}

pub fn reasons(set: &ChangeSet) -> String {
    set.reasons.iter().map(|reason| reason.trim_end_matches('.')).collect::<Vec<_>>().join("; ")
}

/// With the name by which `warpmend.toml` accepts it.
pub fn assumption(assumption: &Assumption) -> String {
    format!("{} [{}]", assumption.text, assumption.id)
}

/// The whole lines that a range of bytes touches, with some more on each side.
pub fn lines_around(bytes: &[u8], range: Range<usize>, beside: usize) -> Range<usize> {
    let [start, end] = [range.start, range.end].map(|offset| offset.min(bytes.len()));
    let first = memchr::memrchr_iter(b'\n', &bytes[..start]).nth(beside).map_or(0, |at| at + 1);
    first..memchr::memchr_iter(b'\n', &bytes[end..]).nth(beside).map_or(bytes.len(), |at| end + at + 1)
}
