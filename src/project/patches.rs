//! Edits of equal length that turn CUDA's own syntax into plain C++, so that every offset outside them holds.
//!
//! `k<T><<<grid, block>>>(x)` becomes `$L(grid, block), k<T>(x)`. The shape then survives an error in the arguments,
//! and a launch from device code parses too.

use std::ops::Range;

use super::lexer::{Key, Lexer, Token, closing, is_shouted, opening};

/// The function of the model that stands for `<<<...>>>`.
pub const CONFIGURE: &str = "$L";

#[derive(Clone, Debug)]
pub struct Patch {
    pub start: u32,
    pub bytes: Vec<u8>,
    /// Text that changed its place: where it is now, and where it starts in the file.
    pub moves: Vec<(Range<u32>, u32)>,
}

impl Patch {
    /// Where a range of the patched text is in the file, if the patch moved it.
    pub fn origin(&self, range: Range<u32>) -> Option<Range<u32>> {
        let (now, start) = self.moves.iter().find(|(now, _)| now.start <= range.start && range.end <= now.end)?;
        Some(range.start - now.start + start..range.end - now.start + start)
    }

    /// Makes a macro's name one that nothing defines.
    pub(super) fn undefined(name: &Token) -> Patch {
        Patch { start: name.start, bytes: [b"$", &name.text[1..]].concat(), moves: Vec::new() }
    }

    pub(super) fn blank(range: Range<u32>) -> Patch {
        Patch { start: range.start, bytes: vec![b' '; range.len()], moves: Vec::new() }
    }
}

pub(super) fn opens_launch(tokens: &[Token], at: usize) -> bool {
    tokens[at].is("<<")
        && tokens.get(at + 1).is_some_and(|next| next.is("<"))
        && at > 0
        && !tokens[at - 1].is("operator")
}

/// The first `>` of the `>>>` that ends a configuration.
fn configuration_end(tokens: &[Token], open: usize) -> Option<usize> {
    let closes = |at: usize| {
        tokens.get(at..at + 3).is_some_and(|three| three.iter().all(|token| token.is(">")))
            && !tokens.get(at + 3).is_some_and(|next| next.is(">"))
    };
    (open..tokens.len().min(open + 512)).take_while(|&at| !tokens[at].is(";")).find(|&at| closes(at))
}

/// The first token of the kernel expression that ends just before `end`.
fn kernel_start(tokens: &[Token], end: usize) -> Option<usize> {
    let is_name = |at: usize| {
        tokens[at].is_word() && !matches!(tokens[at].text, b"if" | b"else" | b"do" | b"for" | b"while" | b"return")
    };
    let mut at = end.checked_sub(1)?;
    loop {
        while matches!(tokens[at].text, b">" | b")" | b"]") {
            let open = opening(tokens, at)?;
            match open.checked_sub(1) {
                Some(before) if is_name(before) || matches!(tokens[before].text, b">" | b"]") => at = before,
                _ => return Some(open),
            }
        }
        if !is_name(at) {
            return None;
        }
        at -= usize::from(at > 0 && tokens[at - 1].is("template"));
        if at < 2 || !matches!(tokens[at - 1].text, b"::" | b"##" | b"." | b"->") {
            return Some(at);
        }
        if !is_name(at - 2) && !tokens[at - 2].is(">") {
            return Some(at - 1);
        }
        at -= 2;
    }
}

/// Where the body of a macro starts. The tokens start with its name.
pub(super) fn body_start(tokens: &[Token]) -> usize {
    let has_parameters = tokens.get(1).is_some_and(|open| open.is("(") && open.start == tokens[0].end());
    if has_parameters { closing(tokens, 1).map_or(tokens.len(), |close| close + 1) } else { 1 }
}

/// The same, if the body is a configuration and nothing else.
pub(super) fn configuration_start(tokens: &[Token]) -> Option<usize> {
    let open = body_start(tokens);
    let opens = open < tokens.len() && opens_launch(tokens, open);
    (opens && configuration_end(tokens, open + 2)? + 3 == tokens.len()).then_some(open)
}

/// Puts each use of such a macro before its kernel: `k CONFIG(1, 32)(x)` becomes `CONFIG(1, 32) k(x)`.
pub(super) fn of_configuring_macros(bytes: &[u8], macros: &[Key]) -> Vec<Patch> {
    let tokens: Vec<_> = Lexer::new(bytes).collect();
    let text = |range: Range<u32>| &bytes[range.start as usize..range.end as usize];
    let opens_call = |at: usize| tokens.get(at).is_some_and(|token| token.is("("));
    let swap = |name: usize| {
        let close = opens_call(name + 1).then(|| closing(&tokens, name + 1))??;
        let last = if opens_call(close + 1) { close } else { name };
        let first = kernel_start(&tokens, name)?;
        let before = |steps: usize| first.checked_sub(steps).map(|at| &tokens[at]);
        // Neither the keyword of a directive nor the name of a macro is a kernel.
        if before(1).is_some_and(|token| token.opens_directive() || token.is("define")) {
            return None;
        }
        let (start, used) = (tokens[first].start, tokens[name].start..tokens[last].end());
        let (kernel, gap) = (start..tokens[name - 1].end(), tokens[name - 1].end()..used.start);
        let bytes = [text(used.clone()), text(gap), text(kernel.clone())].concat();
        let moves =
            vec![(start..start + used.len() as u32, used.start), (used.end - kernel.len() as u32..used.end, start)];
        Some(Patch { start, bytes, moves })
    };
    (0..tokens.len()).filter(|&at| macros.contains(&Key::of(tokens[at].text))).filter_map(swap).collect()
}

fn launch(bytes: &[u8], tokens: &[Token], open: usize, in_macro: bool) -> Option<Patch> {
    let close = configuration_end(tokens, open + 2)?;
    let text = |range: Range<u32>| &bytes[range.start as usize..range.end as usize];
    let (brackets, end) = (tokens[open].start, tokens[close + 2].end());
    let configuration = text(tokens[open + 1].end()..tokens[close].start);
    if in_macro && configuration_start(tokens) == Some(open) {
        let mut call = [CONFIGURE.as_bytes(), b"(", configuration, b"),"].concat();
        call.resize((end - brackets) as usize, b' ');
        return Some(Patch { start: brackets, bytes: call, moves: Vec::new() });
    }
    // With no kernel in sight, that is called with no known shape.
    let kernel = kernel_start(tokens, open).filter(|&start| !in_macro || start > 0);
    let Some(start) = kernel.map(|at| tokens[at].start) else {
        let keep_lines = |&byte: &u8| if matches!(byte, b'\\' | b'\r' | b'\n') { byte } else { b' ' };
        return Some(Patch {
            start: brackets,
            bytes: text(brackets..end).iter().map(keep_lines).collect(),
            moves: Vec::new(),
        });
    };
    let mut moved = [CONFIGURE.as_bytes(), b"(", configuration, b"),", text(start..brackets)].concat();
    moved.resize((end - start) as usize, b' ');
    let shape = start + 3..start + 3 + configuration.len() as u32;
    let kernel = shape.end + 2..shape.end + 2 + brackets - start;
    Some(Patch { start, bytes: moved, moves: vec![(shape, tokens[open + 1].end()), (kernel, start)] })
}

/// Plain C++ has no place for `__device__` after a lambda's captures.
fn lambda_qualifiers(tokens: &[Token], close: usize, patches: &mut Vec<Patch>) {
    let is_qualifier = |token: &&Token| {
        token.is_word() && (matches!(token.text, b"__device__" | b"__host__") || is_shouted(token.text))
    };
    let count = tokens[close + 1..].iter().take_while(is_qualifier).count();
    if count == 0 || tokens.get(close + 1 + count).is_some_and(|next| !matches!(next.text, b"(" | b"{" | b"mutable")) {
        return;
    }
    let Some(open) = opening(tokens, close).filter(|&open| open > 0 && !tokens[open + 1].is("[")) else { return };
    let before = &tokens[open - 1];
    let is_subscript = (before.is_word() && !before.is("return") && open > 1) || before.is("]");
    if !is_subscript {
        patches.extend(tokens[close + 1..][..count].iter().map(|token| Patch::blank(token.start..token.end())));
    }
}

/// `in_macro` says that the tokens are a macro's name and body.
pub(super) fn find(bytes: &[u8], tokens: &[Token], in_macro: bool, patches: &mut Vec<Patch>) {
    // The model's meaning of these keywords must stand, so a project's own definitions get another name.
    if let Some(name) = tokens.first().filter(|name| in_macro && matches!(name.text, b"__shared__" | b"__constant__")) {
        patches.push(Patch { start: name.start, bytes: b"_$".to_vec(), moves: Vec::new() });
    }
    for (at, token) in tokens.iter().enumerate() {
        if token.is("]") {
            lambda_qualifiers(tokens, at, patches);
        } else if opens_launch(tokens, at) {
            patches.extend(launch(bytes, tokens, at, in_macro));
        }
    }
}
