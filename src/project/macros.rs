//! Expands macros over again, because libclang does not say where in a macro's body a node ends.
//!
//! Each token keeps the path by which it came. With `#define TWICE(v) v + v`, the second `x` of `TWICE(x)` has the
//! path: the use, the second `v`, the `x`. A run of tokens is written where its ends' paths part.

use std::borrow::Cow;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::bombs::MOST_TOKENS;
use super::lexer::{self, Kind, Lexer};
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
    made_by: Option<Rc<[Span]>>,
}

impl<'a> Token<'a> {
    pub fn of(file: FileId, lexed: &lexer::Token<'a>) -> Self {
        let span = Span { file, start: lexed.start, end: lexed.end() };
        let text = str::from_utf8(lexed.text).unwrap_or("?").into();
        Token { kind: lexed.kind, text, path: smallvec![span], hint: None, made_by: None }
    }

    pub fn with_hint(self, hint: Option<u32>) -> Self {
        Token { hint, ..self }
    }

    /// Those of a span of the file `text`.
    pub fn all(text: &'a [u8], span: Span) -> Vec<Self> {
        Lexer::within(text, span.range()).map(|lexed| Token::of(span.file, &lexed)).collect()
    }

    fn made_by(&self) -> &[Span] {
        self.made_by.as_deref().unwrap_or_default()
    }

    /// Its own text, or the outermost use that made it.
    pub fn at(&self) -> Span {
        self.path[0]
    }

    pub fn spelled(&self) -> Span {
        self.path[self.path.len() - 1]
    }

    /// The token of an argument, where a parameter stands. `parameter` is the path of the use and then of that.
    fn passed_through(&self, parameter: &[Span]) -> Self {
        let own = &self.path[(parameter.len() - 2).min(self.path.len() - 1)..];
        let (path, text) = (Path::from_vec([parameter, own].concat()), self.text.clone());
        Token { kind: self.kind, text, path, hint: self.hint, made_by: self.made_by.clone() }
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

pub struct Definition<'a> {
    span: Span,
    pub parameters: Option<Vec<Cow<'a, str>>>,
    variadic: bool,
    pub body: Vec<Token<'a>>,
}

impl<'a> Definition<'a> {
    /// `span` runs from the macro's name to the end of its body, in the file `text`.
    pub fn read(text: &'a [u8], span: Span) -> Self {
        let mut tokens = Token::all(text, span);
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

/// Says which names to expand.
pub trait Macros<'a> {
    fn text(&self, file: FileId) -> &'a [u8];

    /// From the macro's name to the end of its body.
    fn definition(&mut self, name: &Token) -> Option<Span>;
}

pub fn expand<'a>(macros: impl Macros<'a>, tokens: Vec<Token<'a>>) -> Vec<Token<'a>> {
    Expander { macros, made: 0, depth: 0 }.expand(tokens)
}

/// In the storage of the longer list, which may hold a million tokens.
fn append<'a>(tokens: &mut Vec<Token<'a>>, mut more: Vec<Token<'a>>) {
    if more.len() > tokens.capacity() {
        more.splice(..0, tokens.drain(..));
        *tokens = more;
    } else {
        tokens.append(&mut more);
    }
}

struct Expander<M> {
    macros: M,
    made: usize,
    depth: usize,
}

impl<'a, M: Macros<'a>> Expander<M> {
    fn definition(&mut self, name: &Token) -> Option<Span> {
        if name.kind != Kind::Word || self.made > MOST_TOKENS || self.depth > DEEPEST_ARGUMENT {
            return None;
        }
        self.macros.definition(name).filter(|span| !name.made_by().contains(span))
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
                Some(raw) if pastes || is(at + 1, "##") => {
                    raw.iter().map(|token| token.passed_through(&here)).collect()
                }
                Some(raw) => {
                    let tokens = expanded.remove(&*written.text).unwrap_or_else(|| self.expand(raw.to_vec()));
                    // An argument may be most of the result, so its last use frees it on the way.
                    if definition.body[at + 1..].iter().any(|later| later.text == written.text) {
                        let tokens = expanded.entry(&written.text).or_insert(tokens);
                        tokens.iter().map(|token| token.passed_through(&here)).collect()
                    } else {
                        tokens.into_iter().map(|token| token.passed_through(&here)).collect()
                    }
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
            append(&mut output, piece);
        }
        output
    }

    fn expand(&mut self, mut input: Vec<Token<'a>>) -> Vec<Token<'a>> {
        self.depth += 1;
        input.reverse();
        let mut output = Vec::with_capacity(input.len());
        while let Some(name) = input.pop() {
            let call = self.definition(&name).map(|span| Definition::read(self.macros.text(span.file), span)).and_then(
                |definition| {
                    let (arguments, end) = match definition.parameters {
                        Some(_) => Self::arguments(&mut input, &definition)?,
                        None => (Vec::new(), name.path.clone()),
                    };
                    Some((definition, arguments, end))
                },
            );
            let Some((definition, arguments, end)) = call else {
                output.push(name);
                continue;
            };
            // Neighbours mostly have the same makers, and share one list.
            let (mut before, mut after) = (None, None);
            let mut made = self.substitute(&definition, &arguments, &join(&name.path, &end));
            made.reverse();
            for token in &mut made {
                if after.is_none() || before.as_ref().map(Rc::as_ptr) != token.made_by.as_ref().map(Rc::as_ptr) {
                    after = Some([token.made_by(), name.made_by(), &[definition.span]].concat().into());
                }
                before = std::mem::replace(&mut token.made_by, after.clone());
            }
            append(&mut input, made);
            output.reserve(input.len());
            if let Some(next) = input.last_mut() {
                next.hint = name.hint.or(next.hint);
            }
        }
        self.depth -= 1;
        output
    }
}
