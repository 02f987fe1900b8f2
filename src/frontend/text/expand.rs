//! Expands macros over again, because libclang does not say where in a macro's body a node ends.
//!
//! Each token keeps the path by which it came. With `#define TWICE(v) v + v`, the second `x` of `TWICE(x)` has the
//! path: the use, the second `v`, the `x`. A run of tokens is written where its ends' paths part.

use std::borrow::Cow;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::preprocessed::{Inclusion, Preprocessed};
use crate::frontend::model;
use crate::project::bombs::MOST_TOKENS;
use crate::project::lexer::{self, Kind, Lexer};
use crate::source::{FileId, Span};

const DEEPEST_ARGUMENT: usize = 200;

pub type Path = SmallVec<[Span; 1]>;

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: Cow<'a, str>,
    pub path: Path,
    /// Where a loop hint before it starts.
    pub hint: Option<u32>,
    /// The definitions that made it, which may not expand it again.
    made_by: Vec<Span>,
}

impl Token<'_> {
    /// Its own text, or the outermost use that made it.
    pub fn at(&self) -> Span {
        self.path[0]
    }

    pub fn spelled(&self) -> Span {
        self.path[self.path.len() - 1]
    }

    pub fn is_plain(&self) -> bool {
        self.path.len() == 1
    }
}

pub fn join(first: &Path, last: &Path) -> Path {
    let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
    let mut path = Path::from_slice(&first[..shared]);
    if let (Some(a), Some(b)) = (first.get(shared), last.get(shared)) {
        path.push(if a.file == b.file {
            Span { start: a.start.min(b.start), end: a.end.max(b.end), ..*a }
        } else {
            *a
        });
    }
    path
}

fn token<'a>(file: FileId, text: &'a str, lexed: &lexer::Token) -> Token<'a> {
    let span = Span { file, start: lexed.start, end: lexed.end() };
    let text = text.get(span.range()).unwrap_or("?").into();
    Token { kind: lexed.kind, text, path: smallvec![span], hint: None, made_by: Vec::new() }
}

/// The model's macros, but for CUDA's own keywords, which say more as they are.
fn model_macro(name: &str) -> Option<Span> {
    static MACROS: LazyLock<FxHashMap<&[u8], Span>> = LazyLock::new(|| {
        let tokens: Vec<_> = Lexer::new(model::PRELUDE.as_bytes()).collect();
        let lines = tokens.chunk_by(|_, next| !next.opens_line).filter(|line| line.len() > 2 && line[1].is("define"));
        let kept = ["__host__", "__device__", "__global__", "__shared__", "__constant__", "__launch_bounds__"];
        let span =
            |line: &[lexer::Token]| Span { file: model::FILE, start: line[2].start, end: line[line.len() - 1].end() };
        lines.filter(|line| !kept.iter().any(|name| line[2].is(name))).map(|line| (line[2].text, span(line))).collect()
    });
    MACROS.get(name.as_bytes()).copied()
}

struct Definition<'a> {
    span: Span,
    parameters: Option<Vec<Cow<'a, str>>>,
    variadic: bool,
    body: Vec<Token<'a>>,
}

impl<'a> Definition<'a> {
    fn read(record: &Preprocessed<'a>, span: Span) -> Self {
        let text = record.text(span.file);
        let mut tokens: Vec<_> =
            Lexer::within(text.as_bytes(), span.range()).map(|lexed| token(span.file, text, &lexed)).collect();
        let takes_arguments =
            matches!(&tokens[..], [name, open, ..] if open.text == "(" && open.at().start == name.at().end);
        let close = tokens.iter().position(|token| token.text == ")").filter(|_| takes_arguments);
        let body = tokens.split_off((close.unwrap_or(0) + 1).min(tokens.len()));
        let parameters = close.map(|close| {
            let names = tokens[2..close].split(|token| token.text == ",").filter_map(<[Token]>::first);
            names.map(|name| if name.text == "..." { "__VA_ARGS__".into() } else { name.text.clone() }).collect()
        });
        Definition { span, parameters, variadic: tokens.iter().any(|token| token.text == "..."), body }
    }
}

struct Expander<'r, 'a> {
    record: &'r Preprocessed<'a>,
    inclusion: Option<Inclusion>,
    time: u32,
    made: usize,
    depth: usize,
}

impl<'a> Expander<'_, 'a> {
    fn definition(&mut self, name: &Token) -> Option<Span> {
        if name.kind != Kind::Word || self.made > MOST_TOKENS || self.depth > DEEPEST_ARGUMENT {
            return None;
        }
        // Only clang's record of the uses knows of `#undef`.
        let recorded = name.is_plain().then(|| self.record.use_at(name.at().file, self.inclusion, name.at().start));
        if let Some(Some(used)) = recorded {
            self.time = used.time;
        }
        let own = if matches!(recorded, Some(None)) { None } else { self.record.definition(&name.text, self.time) };
        own.or_else(|| model_macro(&name.text)).filter(|span| !name.made_by.contains(span))
    }

    /// Takes the arguments and their brackets off the reversed input.
    fn arguments(input: &mut Vec<Token<'a>>, definition: &Definition) -> Option<(Vec<Vec<Token<'a>>>, Path)> {
        input.last().filter(|open| open.text == "(")?;
        let mut depth = 0;
        let close = input.iter().rposition(|token| {
            depth += i32::from(token.text == "(") - i32::from(token.text == ")");
            depth == 0
        })?;
        let mut taken = input.split_off(close);
        taken.pop();
        let end = taken.remove(0).path;
        let most = if definition.variadic { definition.parameters.as_ref()?.len() } else { usize::MAX };
        let mut arguments = vec![Vec::new()];
        for token in taken.into_iter().rev() {
            depth += i32::from(token.text == "(") - i32::from(token.text == ")");
            if token.text == "," && depth == 0 && arguments.len() < most {
                arguments.push(Vec::new());
            } else {
                arguments.last_mut()?.push(token);
            }
        }
        Some((arguments, end))
    }

    fn substitute(&mut self, definition: &Definition<'a>, arguments: &[Vec<Token<'a>>], used: &Path) -> Vec<Token<'a>> {
        let argument = |name: &Token| {
            let at = definition.parameters.as_ref()?.iter().position(|parameter| *parameter == name.text)?;
            Some(arguments.get(at).map_or(&[][..], Vec::as_slice))
        };
        let is = |at: usize, text: &str| definition.body.get(at).is_some_and(|token| token.text == text);
        let mut expanded: FxHashMap<&str, Vec<Token>> = FxHashMap::default();
        let mut output: Vec<Token> = Vec::new();
        let mut left_is_empty = true;
        for (at, written) in definition.body.iter().enumerate() {
            if written.text == "##" || written.text == "#" && definition.parameters.is_some() {
                continue;
            }
            let here: Path = used.iter().copied().chain([written.at()]).collect();
            let pastes = is(at.wrapping_sub(1), "##");
            let mut piece = match argument(written) {
                None => vec![Token { path: here, ..written.clone() }],
                Some(raw) if is(at.wrapping_sub(1), "#") => {
                    let text = format!("\"{}\"", raw.iter().map(|token| &*token.text).collect::<String>());
                    vec![Token { kind: Kind::String, text: text.into(), path: here, ..written.clone() }]
                }
                Some(raw) => {
                    let mut tokens = if pastes || is(at + 1, "##") {
                        raw.to_vec()
                    } else {
                        expanded.entry(&written.text).or_insert_with(|| self.expand(raw.to_vec())).clone()
                    };
                    for token in &mut tokens {
                        let own = &token.path[(used.len() - 1).min(token.path.len() - 1)..];
                        token.path = here.iter().chain(own).copied().collect();
                    }
                    tokens
                }
            };
            let was_empty = std::mem::replace(&mut left_is_empty, piece.is_empty());
            match output.last_mut().filter(|_| pastes && !was_empty) {
                Some(comma) if comma.text == "," && piece.is_empty() => drop(output.pop()),
                Some(left) if left.text != "," && !piece.is_empty() => {
                    let right = piece.remove(0);
                    left.text = format!("{}{}", left.text, right.text).into();
                    left.path = join(&left.path, &right.path);
                }
                Some(_) => left_is_empty = false,
                None => {}
            }
            self.made += piece.len() + 1;
            output.append(&mut piece);
        }
        output
    }

    fn expand(&mut self, mut input: Vec<Token<'a>>) -> Vec<Token<'a>> {
        self.depth += 1;
        input.reverse();
        let mut output = Vec::with_capacity(input.len());
        while let Some(name) = input.pop() {
            let call = self.definition(&name).map(|span| Definition::read(self.record, span)).and_then(|definition| {
                let (arguments, end) = match definition.parameters {
                    Some(_) => Self::arguments(&mut input, &definition)?,
                    None => (Vec::new(), name.path.clone()),
                };
                Some((definition, arguments, end))
            });
            let Some((definition, arguments, end)) = call else {
                output.push(name);
                continue;
            };
            for mut token in self.substitute(&definition, &arguments, &join(&name.path, &end)).into_iter().rev() {
                token.made_by.extend(name.made_by.iter().chain([&definition.span]));
                input.push(token);
            }
            if let Some(next) = input.last_mut() {
                next.hint = name.hint.or(next.hint);
            }
        }
        self.depth -= 1;
        output
    }
}

/// Takes out each `[[attribute]]`, and each `_Pragma("...")`, which leaves a hint on the token after it.
/// A macro that no header defines goes the same way, if its name says that it is one.
fn without_pragmas(tokens: Vec<Token>) -> Vec<Token> {
    let (mut kept, mut hint) = (Vec::<Token>::with_capacity(tokens.len()), None);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(mut token) = tokens.next() {
        if token.text == "_Pragma" {
            hint = hint.or(token.hint).or(Some(token.at().start));
            tokens.find(|token| token.text == ")");
        } else if token.text == "[" && tokens.next_if(|next| next.text == "[").is_some() {
            tokens.find(|token| token.text == "]");
            tokens.next();
        } else {
            if matches!(&*token.text, "for" | "while" | "do") {
                let has_count = matches!(&kept[..], [.., open, _, close] if open.text == "(" && close.text == ")");
                let name = kept.len().checked_sub(if has_count { 4 } else { 1 });
                if let Some(name) =
                    name.filter(|&at| ["UNROLL", "PRAGMA"].iter().any(|word| kept[at].text.contains(word)))
                {
                    hint = Some(kept[name].at().start);
                    kept.truncate(name);
                }
            }
            token.hint = hint.take().or(token.hint);
            kept.push(token);
        }
    }
    kept
}

/// The tokens that the compiler saw for a span. An `#include` line is the one token `#`.
pub fn tokens<'a>(record: &Preprocessed<'a>, span: Span, inclusion: Option<Inclusion>) -> Vec<Token<'a>> {
    let text = record.text(span.file);
    let skipped = record.skipped(span.file, inclusion);
    let is_active = |lexed: &lexer::Token| {
        skipped
            .get(skipped.partition_point(|range| range.end <= lexed.start))
            .is_none_or(|range| lexed.start < range.start)
    };
    let lexed: Vec<_> = Lexer::within(text.as_bytes(), span.range()).collect();
    let (mut written, mut hint) = (Vec::with_capacity(lexed.len()), None);
    for line in lexed.chunk_by(|_, next| !next.opens_line).filter(|line| is_active(&line[0])) {
        match line {
            [hash, name, ..] if hash.is("#") && name.is("include") => written.push(token(span.file, text, hash)),
            [hash, name, word, ..] if hash.is("#") && name.is("pragma") && word.text.ends_with(b"unroll") => {
                hint = Some(hash.start);
            }
            [hash, ..] if hash.is("#") => hint = None,
            _ => written.extend(line.iter().map(|lexed| Token { hint: hint.take(), ..token(span.file, text, lexed) })),
        }
    }
    without_pragmas(Expander { record, inclusion, time: 0, made: 0, depth: 0 }.expand(written))
}
