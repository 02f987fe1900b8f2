//! Source lines for the page: set side by side, with the words that changed marked.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::report::text::visible;

const CONTEXT_ROWS: usize = 3;
/// A longer stretch with no mark in it keeps only its ends.
const LONGEST_PLAIN: usize = 400;
const KEPT_AT_EACH_END: usize = 120;
/// The share of their words that two lines have in common if one is an edit of the other.
const LEAST_LIKENESS: f32 = 0.5;
/// Pairing is quadratic, so the lines of a larger block stand alone.
const MOST_PAIRS_TRIED: usize = 40_000;

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Plain(String),
    Marked(String),
    /// So many characters are not shown.
    Cut(usize),
}

#[derive(Debug, Serialize)]
pub struct Line {
    number: usize,
    parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Same,
    Indented,
    Changed,
}

#[derive(Debug, Serialize)]
pub struct Row {
    kind: Kind,
    old: Option<Line>,
    new: Option<Line>,
}

/// The indices of a row's lines.
type Pair = (Option<usize>, Option<usize>);

impl Line {
    /// `marks` are byte ranges of the text, in order.
    fn new(number: usize, text: &str, marks: &[Range<usize>]) -> Line {
        let (mut line, mut done) = (Line { number, parts: Vec::new() }, 0);
        for mark in marks.iter().filter(|mark| !mark.is_empty()) {
            line.add_plain(&text[done..mark.start]);
            line.parts.push(Part::Marked(text[mark.clone()].to_owned()));
            done = mark.end;
        }
        line.add_plain(&text[done..]);
        line
    }

    fn add_plain(&mut self, text: &str) {
        let length = text.chars().count();
        if length > LONGEST_PLAIN {
            self.parts.push(Part::Plain(text.chars().take(KEPT_AT_EACH_END).collect()));
            self.parts.push(Part::Cut(length - 2 * KEPT_AT_EACH_END));
            self.parts.push(Part::Plain(text.chars().skip(length - KEPT_AT_EACH_END).collect()));
        } else if length > 0 {
            self.parts.push(Part::Plain(text.to_owned()));
        }
    }
}

fn decoded(bytes: &[u8]) -> String {
    visible(bytes.to_str_lossy().trim_start_matches('\u{feff}'))
}

/// Whole lines, of which the first has this number. The first line of `place` is marked.
pub fn excerpt(bytes: &[u8], first: usize, place: Range<usize>) -> Vec<Line> {
    let (mut lines, mut start) = (Vec::new(), 0);
    for (number, whole) in (first..).zip(bytes.lines_with_terminator()) {
        let line = whole.trim_ascii_end();
        let [from, to] = [place.start, place.end].map(|offset| offset.saturating_sub(start).min(line.len()));
        let to = if place.start < start { from } else { to.min(from + LONGEST_PLAIN) };
        let [before, marked, after] = [&line[..from], &line[from..to], &line[to..]].map(decoded);
        let mark = before.len()..before.len() + marked.len();
        lines.push(Line::new(number, &(before + &marked + &after), &[mark]));
        start += whole.len();
    }
    lines
}

/// The runs of rows that changed, each with some context. `lines_before` is for the old text and the new.
pub fn side_by_side(old: &[u8], new: &[u8], lines_before: [usize; 2]) -> Vec<Vec<Row>> {
    let [old, new] = [old, new].map(|bytes| Vec::from_iter(bytes.lines().map(|line| decoded(line.trim_ascii_end()))));
    let mut rows = Vec::new();
    for (in_old, in_new) in align(&old, &new) {
        let (kind, [old_marks, new_marks]) = match in_old.zip(in_new) {
            Some((a, b)) if old[a] == new[b] => (Kind::Same, Default::default()),
            Some((a, b)) if old[a].trim_start() == new[b].trim_start() => (Kind::Indented, Default::default()),
            Some((a, b)) => (Kind::Changed, changed_words(&old[a], &new[b])),
            None => {
                let whole =
                    |text: &String| vec![Range { start: text.len() - text.trim_start().len(), end: text.len() }];
                (Kind::Changed, [in_old.map(|a| &old[a]), in_new.map(|b| &new[b])].map(|it| it.map_or(vec![], whole)))
            }
        };
        rows.push(Row {
            kind,
            old: in_old.map(|at| Line::new(lines_before[0] + at + 1, &old[at], &old_marks)),
            new: in_new.map(|at| Line::new(lines_before[1] + at + 1, &new[at], &new_marks)),
        });
    }
    near_changes(rows)
}

fn near_changes(rows: Vec<Row>) -> Vec<Vec<Row>> {
    let is_changed = Vec::from_iter(rows.iter().map(|row| row.kind != Kind::Same));
    let mut runs = vec![Vec::new()];
    for (at, row) in rows.into_iter().enumerate() {
        let near = at.saturating_sub(CONTEXT_ROWS)..is_changed.len().min(at + CONTEXT_ROWS + 1);
        match runs.last_mut() {
            Some(run) if is_changed[near].contains(&true) => run.push(row),
            _ => runs.push(Vec::new()),
        }
    }
    runs.retain(|run| !run.is_empty());
    runs
}

/// Lines that differ only in their indentation are one line. Between those, lines are paired if they are alike.
fn align(old: &[String], new: &[String]) -> Vec<Pair> {
    let [old, new] = [old, new].map(|lines| Vec::from_iter(lines.iter().map(|line| line.trim_start())));
    let mut pairs = Vec::new();
    for op in capture_diff_slices(Algorithm::Patience, &old, &new) {
        let (tag, in_old, in_new) = op.as_tag_tuple();
        if tag == DiffTag::Equal {
            pairs.extend(in_old.map(Some).zip(in_new.map(Some)));
            continue;
        }
        let mut next = (in_old.start, in_new.start);
        let alike = most_alike(&old[in_old.clone()], &new[in_new.clone()]);
        for (a, b) in alike.into_iter().map(|(a, b)| (in_old.start + a, in_new.start + b)) {
            pairs.extend(alone(next.0..a, next.1..b).chain([(Some(a), Some(b))]));
            next = (a + 1, b + 1);
        }
        pairs.extend(alone(next.0..in_old.end, next.1..in_new.end));
    }
    pairs
}

fn alone(old: Range<usize>, new: Range<usize>) -> impl Iterator<Item = Pair> {
    old.map(|at| (Some(at), None)).chain(new.map(|at| (None, Some(at))))
}

/// The pairs, in order, whose likeness adds up to the most.
fn most_alike(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
    if old.len() * new.len() > MOST_PAIRS_TRIED {
        return Vec::new();
    }
    let [old, new] = [old, new].map(|lines| Vec::from_iter(lines.iter().map(|line| sorted_words(line))));
    // For the lines from these two on.
    let mut best = vec![vec![0.0f32; new.len() + 1]; old.len() + 1];
    for a in (0..old.len()).rev() {
        for b in (0..new.len()).rev() {
            let share = likeness(&old[a], &new[b]);
            let paired = if share >= LEAST_LIKENESS { share + best[a + 1][b + 1] } else { 0.0 };
            best[a][b] = paired.max(best[a + 1][b]).max(best[a][b + 1]);
        }
    }
    let (mut pairs, mut a, mut b) = (Vec::new(), 0, 0);
    while a < old.len() && b < new.len() {
        if best[a][b] == best[a][b + 1] {
            b += 1;
        } else if best[a][b] == best[a + 1][b] {
            a += 1;
        } else {
            pairs.push((a, b));
            (a, b) = (a + 1, b + 1);
        }
    }
    pairs
}

/// Names, runs of white space, and single signs. Together they are the whole line.
fn words(line: &str) -> Vec<&str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|\s+|.").expect("the pattern is valid"));
    WORD.find_iter(line).map(|word| word.as_str()).collect()
}

/// Most lines of code share their brackets and semicolons, so those say nothing.
fn sorted_words(line: &str) -> Vec<&str> {
    let mut words = words(line);
    words.retain(|word| !word.trim().is_empty() && !"()[];,".contains(word));
    words.sort_unstable();
    words
}

fn likeness(one: &[&str], other: &[&str]) -> f32 {
    let (mut common, mut rest) = (0, other);
    for word in one {
        rest = &rest[rest.partition_point(|known| known < word)..];
        if rest.first() == Some(word) {
            (common, rest) = (common + 1, &rest[1..]);
        }
    }
    2.0 * common as f32 / (one.len() + other.len()).max(1) as f32
}

/// The byte ranges in the old line and in the new one. Indentation is never marked.
fn changed_words(old: &str, new: &str) -> [Vec<Range<usize>>; 2] {
    let lines = [old, new].map(|line| words(line.trim_start()));
    let mut offsets = [old, new].map(|line| line.len() - line.trim_start().len());
    let mut marks = [Vec::new(), Vec::new()];
    for op in capture_diff_slices(Algorithm::Myers, &lines[0], &lines[1]) {
        for (side, range) in [op.old_range(), op.new_range()].into_iter().enumerate() {
            let start = offsets[side];
            offsets[side] += lines[side][range].iter().map(|word| word.len()).sum::<usize>();
            marks[side].extend((op.tag() != DiffTag::Equal).then_some(start..offsets[side]));
        }
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(line: &Option<Line>) -> String {
        let part = |part: &Part| match part {
            Part::Plain(text) => text.clone(),
            Part::Marked(text) => format!("<{text}>"),
            Part::Cut(length) => format!("~{length}~"),
        };
        line.iter().flat_map(|line| &line.parts).map(part).collect()
    }

    fn rows(old: &str, new: &str) -> Vec<String> {
        let rows = side_by_side(old.as_bytes(), new.as_bytes(), [0, 0]).into_iter().flatten();
        rows.map(|row| format!("{:?} {}|{}", row.kind, shown(&row.old), shown(&row.new))).collect()
    }

    #[test]
    fn a_line_stands_beside_itself_or_its_edit_and_nothing_else() {
        let old = "a = load(i);\r\nx += __shfl(x, 1);\r\nreturn;\r\n";
        let new = "if (live) {\r\n  a = load(i);\r\n  sync(all);\r\n  x += warp.shfl(x, 1);\r\n}\r\n";
        let wanted = [
            "Changed |<if (live) {>",
            "Indented a = load(i);|  a = load(i);",
            "Changed |  <sync(all);>",
            "Changed x += <__shfl>(x, 1);|  x += <warp.shfl>(x, 1);",
            "Changed <return;>|",
            "Changed |<}>",
        ];
        assert_eq!(rows(old, new), wanted);
    }

    #[test]
    fn a_long_line_is_cut_beside_its_change_and_says_so() {
        let line = |name: &str| format!("{0} {name} {0}", "é + ".repeat(500));
        let [row] = &rows(&line("before"), &line("after"))[..] else { panic!() };
        assert!(row.contains("<before>") && row.contains("<after>") && row.contains("~1761~"), "{row}");
        assert!(row.chars().count() < 1100);
    }
}
