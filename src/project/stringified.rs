//! Text that a macro turns into a string or drops, so that it never becomes code.

use super::Project;
use super::lexer::{Key, Lexer, Token, closing};
use crate::source::{FileId, Span};

/// How many macros may hand the text on.
const DEEPEST: usize = 4;

impl Project {
    /// For the token that starts at this place, in a declaration or function.
    pub fn is_stringified(&self, place: Span) -> bool {
        let Some(item) = self.scan(place.file).item_at(place.start) else { return false };
        let before = Vec::from_iter(Lexer::new(self.text(place.file, &(item.at.start..place.start))));
        self.ends_in_lost_argument(&before, &self.closure(place.file), DEEPEST)
    }

    /// Whether the token after these is in an argument that its macro loses. `files` hold the macros.
    fn ends_in_lost_argument(&self, before: &[Token], files: &[FileId], depth: usize) -> bool {
        // For each open bracket, the name before it and the argument that it has got to.
        let mut open: Vec<(Key, usize)> = Vec::new();
        for pair in before.windows(2) {
            match pair[1].text {
                b"(" => open.push((Key::of(pair[0].text), 0)),
                b")" => drop(open.pop()),
                b"," => open.last_mut().into_iter().for_each(|(_, argument)| *argument += 1),
                _ => {}
            }
        }
        depth > 0 && open.into_iter().any(|(name, argument)| self.loses(name, argument, files, depth - 1))
    }

    /// Whether the name is a macro, and each of its definitions loses that argument.
    fn loses(&self, name: Key, argument: usize, files: &[FileId], depth: usize) -> bool {
        let mut definitions = Vec::new();
        for &file in files {
            let named = self.scan(file).defines.iter().filter(|define| define.name == name);
            definitions.extend(named.map(|define| Vec::from_iter(Lexer::new(self.text(file, &define.at)))));
        }
        let loses_it = |tokens: &Vec<Token>| {
            let Some((parameter, body)) = parameter_and_body(tokens, argument) else { return false };
            let mut uses = (0..body.len()).filter(|&at| body[at].text == parameter);
            uses.all(|at| at > 0 && body[at - 1].is("#") || self.ends_in_lost_argument(&body[..at], files, depth))
        };
        !definitions.is_empty() && definitions.iter().all(loses_it)
    }
}

/// The name by which a macro's body knows an argument. `tokens` start at the macro's name.
fn parameter_and_body<'t, 'a>(tokens: &'t [Token<'a>], argument: usize) -> Option<(&'a [u8], &'t [Token<'a>])> {
    let [name, open, ..] = tokens else { return None };
    let close = (open.is("(") && open.start == name.end()).then(|| closing(tokens, 1))??;
    let parameters = Vec::from_iter(tokens[2..close].split(|token| token.is(",")));
    let first = parameters.get(argument).or(parameters.last())?.first()?;
    Some((if first.is_word() { first.text } else { b"__VA_ARGS__" }, &tokens[close + 1..]))
}
