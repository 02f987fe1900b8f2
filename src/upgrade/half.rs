//! CUDA 8's `__float2half_rn` and `__half2float`, which kept a half's bits in an `unsigned short`.
//!
//! Today's functions of those names take and give a `__half`, which converts to and from an integer by value. So the
//! old code compiles again as soon as any header brings in `cuda_fp16.h`, and then stores 0.25 as 0.

use super::place::{Place, has_word};
use super::repair::{Fix, Header, Refusal};
use super::tree::Tree;
use crate::project::lexer::Token;

const TO_HALF: &[u8] = b"__float2half_rn";

/// Whether this call is the old one: its half is declared as an integer, or its unit cannot know `__half` at all.
pub fn holds_bits<'a>(tree: &Tree<'a>, call: Place<'a>) -> bool {
    let is_converted = call.peek(-2) == b"__half_as_ushort" || call.peek(2) == b"__ushort_as_half";
    if is_converted {
        return false;
    }
    let ty = if call.text() == TO_HALF { destination_type(tree, call) } else { operand_type(tree, call) };
    if ty.iter().any(names_half) {
        return false;
    }
    ty.iter().any(names_integer) || !may_know_half(tree, call)
}

fn names_half(token: &Token) -> bool {
    matches!(token.text, b"half" | b"__half" | b"half2" | b"__half2" | b"Half")
}

fn names_integer(token: &Token) -> bool {
    let name = token.text.strip_prefix(b"make_").unwrap_or(token.text);
    let scalar = name.strip_suffix(b"_t").unwrap_or(name);
    let digits = scalar.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    matches!(&scalar[..scalar.len() - digits], b"short" | b"ushort" | b"unsigned" | b"int" | b"uint")
}

/// Any header outside the tree may bring it in, but for those of the C and C++ libraries and CUDA's basic ones.
fn may_know_half(tree: &Tree, call: Place) -> bool {
    const WITHOUT_HALF: &str = "assert.h float.h limits.h math.h stddef.h stdint.h stdio.h stdlib.h string.h time.h \
        unistd.h sys/time.h cuda.h cuda_runtime.h cuda_runtime_api.h device_functions.h device_launch_parameters.h \
        math_constants.h math_functions.h vector_types.h vector_functions.h";
    let may_bring =
        |header: &str| header.contains(['.', '/']) && !WITHOUT_HALF.split_whitespace().any(|it| it == header);
    // A header that nothing in the tree includes counts on what its users include first.
    let is_in_unit = |file| tree.project.path(file).extension().is_some_and(|ending| ending == "cu");
    let from = call.file.id;
    !tree.project.includers(from).into_iter().any(is_in_unit)
        || tree.mentions(from, "__half")
        || tree.outside_headers(tree.visible(from).iter().copied()).into_iter().any(may_bring)
}

/// The declared type of the value that ends at `last`. A fetch has that of its texture, and `.x` that of its vector.
fn type_of<'a>(tree: &Tree<'a>, last: Place<'a>) -> Vec<Token<'a>> {
    let Some(mut name) = last.chain_name() else { return Vec::new() };
    if name.is_member() && matches!(name.text(), b"x" | b"y" | b"z" | b"w") && name.at >= 2 {
        let of_vector = type_of(tree, name.to(name.at - 2));
        if of_vector.iter().any(|token| names_integer(token) || names_half(token)) {
            return of_vector;
        }
    }
    if name.text().starts_with(b"tex") && name.peek(1) == b"(" {
        name = name.to(name.at + 2);
    }
    let Some(declared) = tree.declaration(name) else { return Vec::new() };
    // `template <int N> T get()` gives no `int`.
    declared.ty.into_iter().skip_while(|token| token.is("template")).collect()
}

fn operand_type<'a>(tree: &Tree<'a>, call: Place<'a>) -> Vec<Token<'a>> {
    let Some(end) = call.call_end() else { return Vec::new() };
    let operand = &call.tokens[call.at + 2..end];
    // A cast says more than the declaration does.
    if operand.iter().any(names_half) || has_word(operand, "short") || has_word(operand, "ushort") {
        return operand.to_vec();
    }
    let last = call.to(end - 1);
    let is_whole = last.chain_start().is_some_and(|start| start.at == call.at + 2 + usize::from(call.peek(2) == b"*"));
    if is_whole { type_of(tree, last) } else { Vec::new() }
}

fn destination_type<'a>(tree: &Tree<'a>, call: Place<'a>) -> Vec<Token<'a>> {
    match call.peek(-1) {
        b"=" if call.at >= 2 => type_of(tree, call.to(call.at - 2)),
        b"return" => call.function_head().iter().rev().take_while(|token| !token.is(">")).copied().collect(),
        b"(" | b"," => {
            let callee = call.open_bracket("(", ")").and_then(|open| open.at.checked_sub(1));
            callee.map(|at| call.tokens[at]).filter(|name| name.text.starts_with(b"make_")).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

pub fn fix<'a>(tree: &Tree<'a>, call: Place<'a>, step: String) -> Result<Fix, Refusal> {
    if let Some(name) = ["half", "half2"].into_iter().find(|name| tree.is_own(call, name.as_bytes())) {
        return Err(Refusal::new(format!("`cuda_fp16.h` would clash with the project's own `{name}`"), step));
    }
    let (file, close) = (call.file, call.tokens[call.call_end().expect("it has one argument")]);
    let opening = match call.text() {
        TO_HALF => call.renamed("__half_as_ushort(__float2half_rn"),
        _ => call.renamed("__half2float(__ushort_as_half"),
    };
    let edits = vec![opening, file.replace(close.start..close.end(), "))")];
    Ok(Fix::new(edits, "Keeps the half as its bits, which `__half` would convert by value.")
        .needing(Header::Toolkit("cuda_fp16.h"), call.span()))
}
