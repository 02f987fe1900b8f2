//! `// warpmend: allow(RULE) reason`, which silences the next statement or function, or its own if it ends a line of code.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::config::rule_named;
use crate::project::lexer::{Lexer, Token};
use crate::rules::Rule;
use crate::source::{FileId, Span};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suppression {
    pub comment: Span,
    /// What it allows, or why it is not valid. An invalid one silences nothing.
    pub rules: Result<Vec<Rule>, String>,
    pub covers: Span,
}

static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s-u)//[^\r\n]*|/\*.*?\*/").expect("the pattern is valid"));

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s-u)\A/[/*]+\s*warpmend:\s*(allow.*?)(?:\*/)?\z").expect("the pattern is valid"));

pub fn find(file: FileId, bytes: &[u8]) -> Vec<Suppression> {
    if memchr::memmem::find(bytes, b"warpmend:").is_none() {
        return Vec::new();
    }
    let (tokens, end): (Vec<_>, _) = (Lexer::new(bytes).collect(), bytes.len() as u32);
    let mut found = Vec::new();
    // Comments lie between the tokens.
    for next in 0..=tokens.len() {
        let from = tokens[..next].last().map_or(0, Token::end);
        let between = &bytes[from as usize..tokens.get(next).map_or(end, |token| token.start) as usize];
        for comment in COMMENT.find_iter(between) {
            let Some(directive) = DIRECTIVE.captures(comment.as_bytes()) else { continue };
            let comment = Span { file, start: from + comment.start() as u32, end: from + comment.end() as u32 };
            let follows_code = next > 0 && !bytes[from as usize..comment.start as usize].contains(&b'\n');
            let ends_line = tokens.get(next).is_none_or(|token| token.opens_line);
            let covers = match own_statement(&tokens[..next]).filter(|_| follows_code && ends_line) {
                Some(first) => {
                    let is_complete = tokens[next - 1].is(";") || tokens[next - 1].is("}");
                    let rest = if is_complete { None } else { statement_end(&tokens[first..]) };
                    Span { file, start: tokens[first].start, end: rest.unwrap_or(0).max(comment.start) }
                }
                None => Span { file, start: comment.end, end: statement_end(&tokens[next..]).unwrap_or(end) },
            };
            found.push(Suppression { comment, rules: allowed(&String::from_utf8_lossy(&directive[1])), covers });
        }
    }
    found
}

/// The first token of the statement that the last line of `tokens` belongs to. `None` for a directive but `#define`.
fn own_statement(tokens: &[Token]) -> Option<usize> {
    let line_start = |end: usize| tokens[..end].iter().rposition(|token| token.opens_line);
    let mut first = line_start(tokens.len())?;
    if tokens[first].opens_directive() {
        return tokens.get(first + 1)?.is("define").then_some(first);
    }
    while let Some(above) = line_start(first) {
        if tokens[above].opens_directive() || matches!(tokens[first - 1].text, b";" | b"{" | b"}" | b")") {
            break;
        }
        first = above;
    }
    // In `} else {`, the brace ends the statement before.
    Some(first + tokens[first..tokens.len() - 1].iter().take_while(|token| token.is("}")).count())
}

fn allowed(directive: &str) -> Result<Vec<Rule>, String> {
    let arguments = directive.strip_prefix("allow").and_then(|rest| rest.trim_start().strip_prefix('('));
    let (names, reason) = arguments
        .and_then(|rest| rest.split_once(')'))
        .ok_or("a suppression is written `warpmend: allow(RULE) reason`")?;
    let rules = names.split(',').map(|name| rule_named(name.trim())).collect::<Result<_, _>>()?;
    if !reason.chars().any(char::is_alphanumeric) {
        return Err("this suppression gives no reason, so it silences nothing".into());
    }
    Ok(rules)
}

/// Where the statement, function or macro definition that `tokens` start with ends.
fn statement_end(mut tokens: &[Token]) -> Option<u32> {
    let (mut depth, mut open_ifs, mut open_dos, mut started) = (0_usize, 0_usize, 0_usize, false);
    loop {
        let (token, rest) = tokens.split_first()?;
        tokens = rest;
        if token.opens_directive() {
            let (directive, rest) = tokens.split_at(tokens.iter().take_while(|token| !token.opens_line).count());
            if !started && directive.first().is_some_and(|word| word.is("define")) {
                return directive.last().map(Token::end);
            }
            tokens = rest;
            continue;
        }
        match token.text {
            b"(" | b"[" | b"{" => depth += 1,
            b")" | b"]" | b"}" if depth == 0 => return Some(token.start),
            b")" | b"]" | b"}" => depth -= 1,
            b"if" if depth == 0 => open_ifs += 1,
            b"do" if depth == 0 => open_dos += 1,
            _ => {}
        }
        started = true;
        if depth == 0 && (token.is(";") || token.is("}")) {
            match tokens.first().map(|next| next.text) {
                Some(b"else") if open_ifs > 0 => open_ifs -= 1,
                Some(b"while") if open_dos > 0 => open_dos -= 1,
                // The braces were an initialiser's.
                Some(b",") => {}
                _ => return Some(token.end()),
            }
        }
    }
}
