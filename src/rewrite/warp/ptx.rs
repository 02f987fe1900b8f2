//! Adds `.sync` and a member mask to `shfl` and `vote` in inline PTX, in place.

use bstr::ByteSlice;

use crate::ir::{Asm, Stmt, ptx};
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{Lexed, Patch, Text, Token, TokenKind, text};
use crate::rewrite::{Attempt, Refusal};
use crate::source::Span;

/// `mask` is `None` for the whole warp.
pub fn add_masks<'a>(draft: &mut Draft<'a>, stmt: &Stmt, asm: &Asm, mask: Option<Text<'a>>) -> Attempt<()> {
    let unreadable = || {
        Refusal::new("the instruction's text is not in the `asm` statement itself", "add `.sync` and a mask by hand")
    };
    if ptx::instructions(&asm.text).iter().any(|it| it.guarded && it.site().is_some_and(|site| site.1.is_legacy())) {
        return Err(Refusal::new(
            "the instruction has a predicate or follows a jump, so the lanes that run it are decided inside the PTX",
            "add `.sync`, and a mask from a ballot of that predicate",
        ));
    }
    let usage = stmt.loc.in_macro.map(|_| stmt.loc.span);
    let tokens = draft.speller.sources.tokens_to_close(stmt.loc.in_macro.unwrap_or(stmt.loc.span), false);
    let ([keyword, ..], Some(close)) = (&tokens[..], tokens.last()) else { return Err(unreadable()) };
    let mut depth = 0;
    let is_separator = |token: &&Token| {
        depth += token.nesting();
        depth == 1 && token.is_any(&[":", "::"])
    };
    let separators: Vec<_> = tokens.iter().filter(is_separator).collect();
    let colons: usize = separators.iter().map(|token| token.text.len()).sum();
    let template_end = tokens.iter().position(|token| token.is_any(&[":", "::"])).unwrap_or(tokens.len());
    let operand = match mask {
        Some(_) => format!(", %{}", asm.outputs.len() + asm.inputs.len()),
        None => ", 0xffffffff".to_owned(),
    };

    let mut patches = instruction_patches(&tokens[..template_end], &operand);
    if !keyword.is_any(&["asm", "__asm", "__asm__"]) || patches.len() != 2 * unsynced(asm.text.as_bytes()).count() {
        return Err(unreadable());
    }
    if !tokens.iter().take(2).any(|token| token.text.contains_str("volatile")) {
        patches.push((keyword.span, text![keyword.text, " volatile"]));
    }
    if let Some(mask) = mask {
        let inputs_end = separators.last().copied().filter(|_| colons == 3).unwrap_or(close);
        let separator = if asm.inputs.is_empty() { " :".repeat(2usize.saturating_sub(colons)) } else { ",".to_owned() };
        patches.push(if inputs_end.is("::") {
            (inputs_end.span, text![": \"r\"(", mask, ") :"])
        } else {
            let last = tokens.iter().rfind(|token| token.span.end <= inputs_end.span.start).ok_or_else(unreadable)?;
            let span = Span { start: last.span.end, ..inputs_end.span };
            (span, text![separator, " \"r\"(", mask, ")", draft.speller.sources.bytes(span)])
        });
    }
    patches.into_iter().try_for_each(|(span, text)| draft.speller.patch(Patch { span, usage, text }))
}

/// Where each `shfl.` and `vote.` that lacks `.sync` starts, and its length.
fn unsynced(text: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    let needs_sync = |word: &ptx::Instruction| {
        word.opcode.contains('.') && !word.has("sync") && matches!(word.stem(), "shfl" | "vote")
    };
    ptx::opcodes(text).filter(move |(_, word)| needs_sync(word)).map(|(at, word)| (at, word.stem().len() + 1))
}

/// Two patches for each instruction: one for its opcode and one for its `;`.
fn instruction_patches<'a>(template: &[Token], operand: &str) -> Vec<(Span, Text<'a>)> {
    let (mut patches, mut is_open) = (Vec::new(), false);
    for token in template.iter().filter(|token| token.kind == TokenKind::Quoted) {
        let span = |at: usize, length: usize| Span {
            start: token.span.start + at as u32,
            end: token.span.start + (at + length) as u32,
            ..token.span
        };
        let mut opcodes = unsynced(token.text).peekable();
        for at in 0..token.text.len() {
            if let Some((_, length)) = opcodes.next_if(|opcode| opcode.0 == at) {
                patches.push((span(at, length), text![&token.text[at..at + length], "sync."]));
                is_open = true;
            } else if token.text[at] == b';' && std::mem::take(&mut is_open) {
                patches.push((span(at, 1), text![operand, ";"]));
            }
        }
    }
    patches
}
