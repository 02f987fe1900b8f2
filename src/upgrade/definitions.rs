//! Functions of the project's own that today's nvcc refuses as they stand.

use bstr::ByteSlice;

use super::place::{Place, has_word, words};
use super::repair::{Fix, Refusal};
use super::tree::Tree;
use super::version_tests::Stage;
use crate::project::outline::Item;
use crate::project::scan::Signs;

/// The function that is defined under this name, outside every class, namespace and template.
fn global_definition(name: Place<'_>) -> Option<&Item> {
    let item = name.item().filter(|item| item.body.is_some() && item.name_at.contains(&name.start()))?;
    let is_global = item.class.is_none() && name.file.is_between_declarations(item.at.start);
    (is_global && !has_word(name.function_head(), "template")).then_some(item)
}

/// Whether this defines a built-in's overload, whose first parameter has the type `first`, where nvcc has its own.
pub fn repeats_built_in(tree: &Tree, name: Place, first: &str, from_sm: u16) -> bool {
    let Some(parameter) = name.arguments().and_then(|all| all.first().cloned()) else { return false };
    let is_seen = |stage| tree.is_compiled_by(tree.target, name.file.id, name.start(), stage);
    global_definition(name).is_some_and(|item| item.signs.any(Signs::DEVICE))
        && words(&name.tokens[parameter.start..parameter.end - 1]) == first
        && tree.macros(name.file.id, name.text()).is_empty()
        && (is_seen(Stage::Host) || is_seen(Stage::Device) && tree.target.arch >= from_sm)
}

/// Keeps such a definition for the builds in which `condition` holds. Its body must look like the usual stand-in.
pub fn guard(name: Place, condition: &str, made_of: &[String], step: &str) -> Result<Fix, Refusal> {
    let (file, item) = (name.file, name.item().expect("it is a definition"));
    let body = file.code_in(item.body.as_ref().expect("it is a definition"));
    let is_called = |at: usize| body[at].is_word() && body[at + 1].is("(");
    let callees =
        Vec::from_iter((0..body.len() - 1).filter(|&at| is_called(at)).map(|at| body[at].text.to_str_lossy()));
    let is_plumbing = |callee: &str| {
        matches!(callee, "while" | "if" | "return" | "asm" | "volatile" | "make_int2")
            || callee.contains("_as_")
            || callee.starts_with("__") && callee.contains("int") && callee.contains("double")
    };
    let mut others = callees.iter().filter(|callee| !is_plumbing(callee)).peekable();
    if others.peek().is_none() || !others.all(|callee| made_of.iter().any(|known| known == callee)) {
        return Err(Refusal::new("it may do something else than the built-in does", step));
    }
    let (start, newline) = (file.line_start(item.at.start), file.line_end());
    let has_own_lines = file.bytes[start as usize..item.at.start as usize].trim().is_empty()
        && file.arms_at(item.at.start) == file.arms_at(item.at.end);
    let Some(end) = file.next_line(item.at.end).filter(|_| has_own_lines) else {
        return Err(Refusal::new("it shares a line or an `#if` with other code", step));
    };
    let edits =
        vec![file.insert(start, format!("#if {condition}{newline}")), file.insert(end, format!("#endif{newline}"))];
    Ok(Fix::new(edits, format!("Leaves `{}` to the toolkit, which now has it.", name.text().as_bstr())))
}

/// An operator on CUDA's vectors that names no execution space, and that calls nothing but their `make_` functions.
pub fn is_unmarked_operator(name: Place) -> bool {
    let Some(item) = global_definition(name) else { return false };
    let is_vector = |word: &[u8]| {
        let scalar = word.strip_prefix(b"u").unwrap_or(word).split_last().filter(|(size, _)| b"234".contains(size));
        scalar.is_some_and(|(_, scalar)| matches!(scalar, b"float" | b"double" | b"int" | b"short" | b"char"))
    };
    let body = name.file.code_in(item.body.as_ref().expect("it is a definition"));
    let is_plain =
        |word: &[u8]| matches!(word, b"inline" | b"static" | b"const" | b"void" | b"bool" | b"&") || is_vector(word);
    let signature = name.file.code_in(&(name.start()..body[0].start));
    let mut calls = body.windows(2).filter(|pair| pair[0].is_word() && pair[1].is("("));
    name.function_head().iter().all(|token| is_plain(token.text))
        && signature.iter().any(|token| is_vector(token.text))
        && calls.all(|pair| pair[0].text.starts_with(b"make_") || pair[0].is("return"))
}

pub fn mark_for_device(name: Place) -> Fix {
    let start = name.item().expect("it is a definition").at.start;
    Fix::new(vec![name.file.insert(start, "__host__ __device__ ")], "Compiles the operator for the device too.")
}
