//! Whether the tokens of a tree show that a global variable is only ever read. Any use of another form may write it.

use super::Project;
use super::lexer::{Key, Lexer, Token, opening};
use crate::source::{FileId, Span};

fn is_arithmetic(text: &[u8]) -> bool {
    matches!(text, b"+" | b"-" | b"*" | b"/" | b"%" | b"<<" | b"<" | b">" | b"<=" | b">=" | b"==" | b"!=")
}

fn is_write(text: &[u8]) -> bool {
    matches!(text, b"++" | b"--") || text.ends_with(b"=") && !is_arithmetic(text)
}

/// The `(` or the last `<` of the list in which a token stands.
fn list_start(tokens: &[Token], mut at: usize) -> Option<usize> {
    loop {
        at = at.checked_sub(1)?;
        match tokens[at].text {
            b"(" => return Some(at),
            b"<" if at > 0 && tokens[at - 1].is("<<") => return Some(at),
            b")" | b"]" => at = opening(tokens, at)?,
            b";" | b"{" | b"}" | b"[" => return None,
            _ => {}
        }
    }
}

impl Project {
    fn names(&self, file: FileId, name: Key) -> bool {
        let scan = self.scan(file);
        scan.items.iter().any(|item| item.mentions(name))
            || scan.defines.iter().any(|define| define.mentions.contains(&name))
    }

    /// Whether all that `files` can mean by a callee leaves its arguments as they are.
    fn takes_copies(&self, callee: &Token, files: &[FileId]) -> bool {
        let name = Key::of(callee.text);
        let macros = files.iter().flat_map(|&file| {
            let defines = self.scan(file).defines.iter().filter(|define| define.name == name);
            defines.map(move |define| {
                let tokens: Vec<_> = Lexer::new(self.text(file, &define.at)).skip(1).collect();
                let calls = tokens.windows(2).any(|pair| pair[0].is_word() && pair[1].is("("));
                !calls && !tokens.iter().any(|token| is_write(token.text) || token.is("&") || token.is(">"))
            })
        });
        let functions = self.definitions(name).map(|id| {
            self.parameters(id).is_some_and(|parameters| !parameters.iter().any(|token| token.text.starts_with(b"&")))
        });
        let is_standard =
            || matches!(callee.text, b"dim3" | b"min" | b"max" | b"printf" | b"fprintf" | b"if" | b"switch");
        macros.chain(functions).reduce(|all, one| all && one).unwrap_or_else(is_standard)
    }

    fn is_read(&self, tokens: &[Token], at: usize, files: &[FileId]) -> bool {
        let text = |at: usize| tokens.get(at).map_or(&b""[..], |token| token.text);
        let before = |steps: usize| text(at.wrapping_sub(steps));
        let next = if text(at + 1) == b"." { at + 3 } else { at + 1 };
        let is_shifted = text(next) == b">" && text(next + 1) == b">=";
        let is_extracted = before(1) == b">" && before(2) == b">";
        if is_write(text(next)) || is_shifted || is_extracted || matches!(before(1), b"&" | b"++" | b"--" | b"::") {
            return false;
        }
        if is_arithmetic(before(1)) || is_arithmetic(text(next)) || before(1) == b"[" {
            return true;
        }
        if is_write(before(1)) {
            return !before(3).starts_with(b"&");
        }
        let start = list_start(tokens, at).filter(|&start| start > 1 && matches!(before(1), b"(" | b","));
        start.is_some_and(|start| {
            text(start) == b"<" || text(start - 2) == b"dim3" || self.takes_copies(&tokens[start - 1], files)
        })
    }

    /// `name` is where the variable is defined.
    pub fn is_never_written(&self, name: Span) -> bool {
        let (key, outside) = (Key::of(self.sources.bytes(name)), Key::of("extern"));
        let mut declaring = self.closure(name.file);
        declaring.retain(|&file| self.names(file, key));
        declaring.extend(
            self.scans
                .keys()
                .filter(|&&file| self.scan(file).items.iter().any(|item| item.mentions(key) && item.mentions(outside))),
        );
        let mut seeing: Vec<FileId> = declaring.into_iter().flat_map(|file| self.includers(file)).collect();
        seeing.sort_unstable();
        seeing.dedup();
        let files = self.closure_of(seeing);
        files.iter().filter(|&&file| self.names(file, key)).all(|&file| {
            let tokens: Vec<_> = Lexer::new(self.sources.get(file).map_or(&[], |source| &source.bytes)).collect();
            let declares = |token: &Token| {
                let item = self.scan(file).item_at(token.start).filter(|item| !item.is_function);
                (file, token.start) == (name.file, name.start)
                    || item.is_some_and(|item| item.name_at.start == token.start)
            };
            let mut mentions = tokens.iter().enumerate().filter(|(_, token)| Key::of(token.text) == key);
            mentions.all(|(at, token)| declares(token) || self.is_read(&tokens, at, &files))
        })
    }
}
