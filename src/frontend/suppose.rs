//! Which macros a build would have to define for the preprocessor to keep a piece of code.

use crate::project::Project;
use crate::project::lexer::{Kind, Lexer, Token, closing};
use crate::project::scan::{Branch, is_predefined};
use crate::source::{FileId, Span};

fn split<'t, 'a>(tokens: &'t [Token<'a>], operator: &str) -> Vec<&'t [Token<'a>]> {
    let mut depth = 0;
    let at_operator = |token: &Token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0 && token.is(operator)
    };
    tokens.split(at_operator).collect()
}

/// The definitions that would give a test this outcome. Parts that no definition can sway are taken to agree.
fn solve(test: &[Token], outcome: bool, depth: usize) -> Vec<String> {
    let (either, both) = if outcome { ("||", "&&") } else { ("&&", "||") };
    let is_split = |operator| depth < 32 && split(test, operator).len() > 1;
    let parts = |operator| split(test, operator).into_iter().map(|part| solve(part, outcome, depth + 1));
    match ["||", "&&"].into_iter().find(|operator| is_split(*operator)) {
        Some(operator) if operator == either => {
            return parts(either).find(|found| !found.is_empty()).unwrap_or_default();
        }
        Some(_) => return parts(both).flatten().collect(),
        None if depth >= 32 => return Vec::new(),
        None => {}
    }
    let text = |token: &Token| String::from_utf8_lossy(token.text).into_owned();
    let is_free = |name: &Token| name.is_word() && !is_predefined(name.text);
    match test {
        [not, rest @ ..] if not.is("!") => solve(rest, !outcome, depth + 1),
        [open, inner @ .., _] if open.is("(") && closing(test, 0) == Some(test.len() - 1) => {
            solve(inner, outcome, depth + 1)
        }
        [defined, rest @ ..] if defined.is("defined") => solve(rest, outcome, depth + 1),
        [name] if outcome && is_free(name) => vec![text(name)],
        [name, operator, value]
            if outcome && is_free(name) && value.kind == Kind::Number && matches!(operator.text, b"==" | b">=") =>
        {
            vec![format!("{}={}", text(name), text(value))]
        }
        [name, operator, zero] if outcome && is_free(name) && zero.is("0") && matches!(operator.text, b"!=" | b">") => {
            vec![text(name)]
        }
        _ => Vec::new(),
    }
}

fn directive<'p>(project: &'p Project, file: FileId, branch: &Branch) -> Vec<Token<'p>> {
    Lexer::new(project.text(file, &branch.directive)).skip(1).collect()
}

/// The outermost arm that holds a place inside a skipped region, then the arms before it.
fn arms(project: &Project, place: Span, skipped: Span) -> impl Iterator<Item = &Branch> {
    let branches = &project.scan(place.file).branches;
    let own = branches.iter().find(|branch| {
        branch.directive.end > skipped.start && (branch.directive.start..branch.end).contains(&place.start)
    });
    std::iter::successors(own, |branch| branch.previous.map(|at| &branches[at]))
}

pub fn definitions_for(project: &Project, place: Span, skipped: Span) -> Option<Vec<String>> {
    let mut definitions = Vec::new();
    for (at, branch) in arms(project, place, skipped).enumerate() {
        let tokens = directive(project, place.file, branch);
        let (keyword, test) = tokens.split_first()?;
        definitions.extend(solve(test, (at == 0) != keyword.text.ends_with(b"ndef"), 0));
    }
    Some(definitions)
}

/// Whether one of the directives that skip the place is of some kind.
pub fn tests(project: &Project, place: Span, skipped: Span, is_of_kind: impl Fn(&[Token]) -> bool) -> bool {
    arms(project, place, skipped).any(|branch| is_of_kind(&directive(project, place.file, branch)))
}

/// Whether the place is skipped by a test of the compiler, the toolkit or the platform.
pub fn tests_platform(project: &Project, place: Span, skipped: Span) -> bool {
    tests(project, place, skipped, |test| test.iter().any(|token| is_predefined(token.text)))
}

/// Whether no build for the target would keep the place.
pub fn tests_target(project: &Project, place: Span, skipped: Span) -> bool {
    tests_platform(project, place, skipped)
        || tests(project, place, skipped, |test| matches!(test, [_, constant] if constant.kind == Kind::Number))
}
