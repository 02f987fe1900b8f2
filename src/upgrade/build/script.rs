//! A build file as statements, each with what the tests on the toolkit's version round it say.

use std::collections::BTreeSet;
use std::ops::Range;

use bstr::ByteSlice;

use super::table::{TABLE, is_architecture};
use crate::project::build_files::Language;
use crate::rewrite::Edit;
use crate::rules::{Finding, Rule};
use crate::source::{FileId, Span};
use crate::target::Toolkit;
use crate::upgrade::repair::{Fix, Refusal, Repair, finding};

/// A regular expression over bytes, compiled once.
macro_rules! pattern {
    ($($part:expr),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
            regex::bytes::Regex::new(&["(?-u)", $($part),+].concat()).expect("the pattern is valid")
        });
        &*PATTERN
    }};
}
pub(super) use pattern;

const VERSION: &str = r"(?i:(?:cuda|nvcc)\w*(?:ver|major)\w*|version\.cuda)";

pub struct Script<'a> {
    pub id: FileId,
    pub name: String,
    pub language: Language,
    pub bytes: &'a [u8],
    /// With blanks for the comments.
    pub code: Vec<u8>,
    /// Those that the toolkit may reach, and that no comment silences.
    pub statements: Vec<Statement>,
}

pub struct Statement {
    pub at: Range<usize>,
    /// It is a condition, a message, a probe or a removal, so it gives nothing to the compiler.
    pub only_mentions: bool,
    /// A test on the toolkit's version stands round it, and could not be worked out.
    pub is_undecided: bool,
    /// It is in an arm that is taken only for some GPU, as under `ifeq ($(SM),35)`.
    pub is_for_one_gpu: bool,
}

/// Whether an arm is taken, as far as the toolkit's version says.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Never,
    Undecided,
    Possibly,
    Always,
}

struct OpenIf {
    arm: Reach,
    /// What the earlier arms leave for the next.
    rest: Reach,
    indent: usize,
    names_gpu: bool,
}

impl<'a> Script<'a> {
    pub fn new(id: FileId, name: String, language: Language, bytes: &'a [u8], toolkit: Toolkit) -> Self {
        let code = without_comments(bytes, language);
        let mut script = Script { id, name, language, bytes, code, statements: Vec::new() };
        let mut open = Vec::<OpenIf>::new();
        for at in script.split() {
            let text = &script.code[at.clone()];
            let is_condition = follow_conditions(&mut open, text, language, toolkit);
            let mut reach = open.iter().map(|it| it.arm).min().unwrap_or(Reach::Always);
            let is_inline_test = !is_condition && pattern!(r"\bif\b.*", VERSION, "|", VERSION, ".*&&").is_match(text);
            reach = if is_inline_test { reach.min(Reach::Undecided) } else { reach };
            let mentions = pattern!(
                r"(?i)\A\s*(?:@?echo\b|@?printf?\b|message\s*\(|\$\((?:info|warning|error)\b|check_\w+\s*\(|try_\w+\s*\(",
                r"|list\s*\(\s*(?:remove|find|filter)|string\s*\(\s*(?:re|find))|\$\((?:filter|subst|patsubst|findstring)"
            );
            let line_before = bytes[..at.start].trim_end().lines().next_back().unwrap_or_default();
            let is_silenced = pattern!(r"#\s*warpmend:\s*allow\(build-flags\)\s*\w").is_match(line_before);
            if reach != Reach::Never && !is_silenced {
                let only_mentions = is_condition || mentions.is_match(text);
                let label = pattern!(r"\A\s*[\w|*.]+\)").find(text).filter(|_| language == Language::Shell);
                let is_for_one_gpu =
                    open.iter().any(|it| it.names_gpu) || label.is_some_and(|it| names_gpu(it.as_bytes(), true));
                let is_undecided = reach == Reach::Undecided;
                script.statements.push(Statement { at, only_mentions, is_undecided, is_for_one_gpu });
            }
        }
        script
    }

    /// A statement goes on after a backslash, and in CMake and Python while a bracket is open.
    fn split(&self) -> Vec<Range<usize>> {
        let counts_brackets = matches!(self.language, Language::CMake | Language::Python);
        let (mut statements, mut start, mut end, mut depth) = (Vec::new(), 0, 0, 0);
        for line in self.code.lines_with_terminator() {
            end += line.len();
            for byte in pattern!(r#""(?:[^"\\]|\\.)*"|'[^']*'"#).replace_all(line, b"").iter() {
                depth += i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte));
            }
            let goes_on = line.trim_end().ends_with(b"\\") || counts_brackets && depth > 0;
            if !goes_on || end == self.code.len() {
                statements.extend((!self.code[start..end].trim().is_empty()).then_some(start..end));
                (start, depth) = (end, 0);
            }
        }
        statements
    }

    pub fn text(&self, statement: &Statement) -> &[u8] {
        &self.code[statement.at.clone()]
    }

    /// The variable that a statement sets or adds to, or over which it loops.
    pub fn assigned(&self, statement: &Statement) -> Option<&[u8]> {
        let assignment = match self.language {
            Language::CMake => pattern!(r"(?i)\A\s*(?:set\s*\(|foreach\s*\(|(?:list|string)\s*\(\s*append)\s*(\w+)"),
            _ => {
                pattern!(r"\A\s*(?:(?:export|override|local|for)\s+)?(\w+)(?:\s*[:?+]*=|\s+in\s|\.(?:append|extend)\()")
            }
        };
        Some(assignment.captures(self.text(statement))?.get(1)?.as_bytes())
    }

    /// The variables that a text reads.
    pub fn read_in<'t>(&self, text: &'t [u8]) -> BTreeSet<&'t [u8]> {
        let reference = match self.language {
            Language::Python => pattern!(r#""[^"]*"|'[^']*'|\b([A-Za-z_]\w*)"#),
            _ => pattern!(r"(?:\$[({]?|\bLISTS\s+)([A-Za-z_]\w*)"),
        };
        reference.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_bytes())).collect()
    }

    pub fn replace(&self, at: Range<usize>, text: impl Into<Vec<u8>>) -> Edit {
        Edit { span: self.span(at), text: text.into() }
    }

    fn span(&self, at: Range<usize>) -> Span {
        Span { file: self.id, start: at.start as u32, end: at.end as u32 }
    }

    pub fn finding(&self, at: Range<usize>, message: String, harm: &str) -> Finding {
        Finding { function: self.name.clone(), ..finding(Rule::BuildFlags, self.span(at), message, harm.to_owned()) }
    }

    pub fn repair(&self, statement: &Statement, finding: Finding, mut outcome: Result<Fix, Refusal>) -> Repair {
        if statement.is_undecided {
            let step = "check that the test keeps it from the new toolkit, and then silence the finding";
            outcome = Err(Refusal::new("it stands under a test of the toolkit's version", step));
        }
        Repair { findings: vec![finding], title: self.name.clone(), outcome }
    }
}

pub fn is_named_like_architecture(variable: &[u8]) -> bool {
    pattern!(r"(?i)(?:\A|_|cuda|gpu)(?:arch\w*|sms?|ccs?|compute\w*|gencodes?)(?:\z|_)").is_match(variable)
}

fn without_comments(bytes: &[u8], language: Language) -> Vec<u8> {
    let comment_or_string = match language {
        Language::Make => pattern!(r"\\#|(#(?:\\\r?\n|[^\n])*)"),
        // The help of a cache entry is a comment too.
        Language::CMake => pattern!(r#"\bCACHE\s+\w+\s+("[^"]*")|"(?:[^"\\]|\\(?s:.))*"|(#\[\[(?s:.*?)\]\]|#.*)"#),
        Language::Python => pattern!(r#"(?m)^\s*("""(?s:.*?)""")|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(#.*)"#),
        Language::Shell => pattern!(r#"(?m)"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(?:^|\s)(#.*)"#),
    };
    let mut code = bytes.to_vec();
    for found in comment_or_string.captures_iter(bytes) {
        let Some(comment) = found.get(1).or(found.get(2)) else { continue };
        for byte in code[comment.range()].iter_mut().filter(|byte| !b"\r\n".contains(byte)) {
            *byte = b' ';
        }
    }
    code
}

/// Opens, moves on or closes an `if`. Says whether the statement is a part of one.
fn follow_conditions(open: &mut Vec<OpenIf>, text: &[u8], language: Language, toolkit: Toolkit) -> bool {
    let indent = text.len() - text.trim_start().len();
    let keyword = match language {
        Language::Make => pattern!(r"\A\s*(?:(ifn?(?:eq|def))|(else)|(endif))\b"),
        Language::CMake => pattern!(r"(?i)\A\s*(?:(if)|(else|elseif)|(endif))\s*\("),
        Language::Python | Language::Shell => pattern!(r"\A\s*(?:(if)|(else|elif)|(fi))\b"),
    };
    let is_one_line = language == Language::Shell && pattern!(r";\s*fi\s*\z").is_match(text);
    let found = keyword.captures(text).filter(|_| !is_one_line);
    let goes_on = found.as_ref().is_some_and(|found| found.get(2).is_some());
    if language == Language::Python {
        open.retain(|outer| outer.indent < indent + usize::from(goes_on));
    }
    let Some(found) = found else { return false };
    let rest = if found.get(1).is_some() { Reach::Always } else { open.pop().map_or(Reach::Always, |it| it.rest) };
    if found.get(3).is_none() {
        let is_last_arm = pattern!(r"(?i)\A\s*else\s*(?:\(|:|\z)").is_match(text);
        let (taken, passed) = if is_last_arm { (Reach::Always, Reach::Never) } else { decide(text, toolkit) };
        let tests_gpu = !pattern!(VERSION).is_match(text)
            && pattern!(r"\w+").find_iter(text).any(|it| is_named_like_architecture(it.as_bytes()));
        let names_gpu = names_gpu(text, tests_gpu);
        open.push(OpenIf { arm: rest.min(taken), rest: rest.min(passed), indent, names_gpu });
    }
    true
}

/// Whether a text names a GPU or its generation. A bare number does so only where `takes_numbers`.
fn names_gpu(text: &[u8], takes_numbers: bool) -> bool {
    let lower = text.to_ascii_lowercase();
    // 32 is mostly the width of the host's words.
    let is_gpu = |sm: u16| sm != 32 && (is_architecture(sm) || sm.is_multiple_of(10) && is_architecture(sm / 10));
    let mut numbers = pattern!(r"\b\d+(?:\.\d)?\b").find_iter(text).map(|it| it.as_bytes().replace(".", ""));
    pattern!(r"(?:\b|_)(?:sm|compute)_?\d\d").is_match(&lower)
        || TABLE.generations.keys().any(|name| lower.contains_str(name.to_lowercase()))
        || takes_numbers && numbers.any(|digits| digits.to_str_lossy().parse().is_ok_and(is_gpu))
}

/// Whether a condition holds, and whether it fails.
fn decide(condition: &[u8], toolkit: Toolkit) -> (Reach, Reach) {
    if !pattern!(VERSION).is_match(condition) {
        return (Reach::Possibly, Reach::Possibly);
    }
    match compare_version(condition, toolkit) {
        Some(true) => (Reach::Always, Reach::Never),
        Some(false) => (Reach::Never, Reach::Always),
        None => (Reach::Undecided, Reach::Undecided),
    }
}

/// Works out a lone comparison, such as `if(NOT CUDA_VERSION VERSION_LESS 9.0)` or `[ $NVCC_MAJOR -lt 12 ]`.
fn compare_version(condition: &[u8], toolkit: Toolkit) -> Option<bool> {
    if pattern!(r"(?i)\b(?:and|or)\b|&&.*&&|\|\||\s-[ao]\s|\]\s*&&\s*\[").is_match(condition) {
        return None;
    }
    let comparison =
        pattern!(VERSION, r#"[)}"']*\s*\\?(?:VERSION_)?([A-Z_]+|-[a-z]{2}|[<>=]=?)\s*["']?(\d+)(?:\.(\d+))?"#);
    let found = comparison.captures(condition)?;
    let number = |index| found.get(index)?.as_bytes().to_str().ok()?.parse::<u32>().ok();
    let (major, minor) = (u32::from(toolkit.0), u32::from(toolkit.1));
    let order = match (number(2)?, number(3)) {
        (other, Some(other_minor)) => (major, minor).cmp(&(other, other_minor)),
        (other @ ..20, None) => major.cmp(&other),
        (other @ 20..1000, None) => (major * 10 + minor).cmp(&other),
        (other, None) => (major * 1000 + minor * 10).cmp(&other),
    };
    let holds = match &found[1] {
        b"LESS" | b"-lt" | b"<" => order.is_lt(),
        b"LESS_EQUAL" | b"-le" | b"<=" => order.is_le(),
        b"GREATER" | b"-gt" | b">" => order.is_gt(),
        b"GREATER_EQUAL" | b"-ge" | b">=" => order.is_ge(),
        b"EQUAL" | b"STREQUAL" | b"-eq" | b"==" | b"=" => order.is_eq(),
        _ => return None,
    };
    // Make compares what `expr` or `bc` printed with 0 or 1.
    if let Some(make) = pattern!(r"\bif(n?)eq\b").captures(condition) {
        let expected = pattern!(r"\A\s*(?:else\s+)?\w+\s*\(\s*([01])\s*,|,\s*([01])\s*\)\s*\z").captures(condition)?;
        let expects_one = expected.get(1).or(expected.get(2))?.as_bytes() == b"1";
        let is_printed = pattern!(r"\b(?:expr|bc)\b").is_match(condition);
        return is_printed.then_some((holds == expects_one) == make[1].is_empty());
    }
    Some(holds != pattern!(r"(?i)\bnot\b|!\s").is_match(condition))
}
