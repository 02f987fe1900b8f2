//! Removed fields of `cudaDeviceProp` and `cudaPointerAttributes`.

use bstr::ByteSlice;

use super::place::{Place, has_word, leads_expression};
use super::repair::{Fix, Header, Refusal};
use super::tree::{Tree, local_declarator};
use crate::project::lexer::Kind;

/// The first token of the object whose field is read here.
fn object_of<'a>(tree: &Tree<'a>, field: Place<'a>, step: &str) -> Result<Place<'a>, Refusal> {
    let refusal = |reason: &str| Refusal::new(reason, step);
    let Some(object) = field.chain_start() else { return Err(refusal("the object before it is not plain to see")) };
    let is_operand =
        object.at >= 2 && (matches!(object.peek(-2), b")" | b"]") || object.tokens[object.at - 2].kind != Kind::Punct);
    if object.peek(-1) == b"&" && (!is_operand || leads_expression(object.peek(-2))) {
        return Err(refusal("its address is taken"));
    }
    // A read elsewhere must then see what was written, and not the device's own value.
    for &file in tree.visible(field.file.id).iter() {
        let is_write = |place: &Place| place.text() == field.text() && place.is_member() && place.is_written();
        if !tree.file_mentions(file, &field.text().to_str_lossy()) {
            continue;
        }
        for write in tree.file(file).words().into_iter().filter(is_write) {
            let target = write.to(write.at.saturating_sub(2)).chain_name().and_then(|name| tree.declaration(name));
            if target.is_none_or(|it| it.is_of("cudaDeviceProp") || it.is_of("cudaPointerAttributes")) {
                return Err(refusal("the program also writes this field"));
            }
        }
    }
    Ok(object)
}

pub fn attribute<'a>(tree: &Tree<'a>, field: Place<'a>, attribute: &str, step: &str) -> Result<Fix, Refusal> {
    let (file, object) = (field.file, object_of(tree, field, step)?);
    if field.function_head().iter().any(|token| token.is("__device__") || token.is("__global__")) {
        return Err(Refusal::new("device code reads it from a copy of the properties", step));
    }
    let reason = format!("Asks the same device for `{attribute}`.");
    if let Some((query, device)) = sole_query(tree, field, object) {
        let statement = query.statement_start();
        let indent = file.bytes[file.line_start(statement.start()) as usize..statement.start() as usize].to_str_lossy();
        let (name, newline) = (field.text().to_str_lossy(), file.line_end());
        if let Some(next_line) = file.next_line(query.tokens[query.statement_end()].end()) {
            let asking = format!("cudaDeviceGetAttribute(&{name}, {attribute}, {device});");
            let lines = file.insert(next_line, format!("{indent}int {name} = 0;{newline}{indent}{asking}{newline}"));
            return Ok(Fix::new(vec![lines, file.replace(object.start()..field.start(), "")], reason));
        }
    }
    let is_in_c = |id| tree.project.path(id).extension().is_some_and(|ending| ending == "c");
    let needs_address = field.peek(-1) == b"." && tree.project.includers(file.id).into_iter().any(is_in_c);
    let opening = format!("legacyDeviceAttribute({}", if needs_address { "&" } else { "" });
    let access = field.tokens[field.at - 2].end()..field.token().end();
    let edits = vec![file.insert(object.start(), opening), file.replace(access, format!(", {attribute})"))];
    Ok(Fix::new(edits, reason).needing(Header::Calls, object.span()))
}

/// The `cudaGetDeviceProperties(&object, device)` that alone fills a local variable, with its `device`, if a variable
/// that is declared after it reaches the field and can take the field's name.
fn sole_query<'a>(tree: &Tree<'a>, field: Place<'a>, object: Place<'a>) -> Option<(Place<'a>, String)> {
    let is_variable = object.at + 2 == field.at && field.peek(-1) == b"." && field.in_body();
    let declarator = local_declarator(object).filter(|name| is_variable && name.in_body() && name.peek(1) == b";")?;
    let mut queries = Vec::new();
    for place in field.extent().map(|at| field.to(at)) {
        let takes_name = place.text() == field.text() && !place.is_member();
        if takes_name || matches!(place.text(), b"goto" | b"switch") {
            return None;
        }
        if place.text() == object.text() && place.at != declarator.at && place.peek(1) != b"." {
            queries.push(place);
        }
    }
    let [filled] = queries[..] else { return None };
    let query = filled.to(filled.at.checked_sub(3)?);
    let is_query = query.text() == b"cudaGetDeviceProperties" && filled.peek(-1) == b"&" && filled.peek(3) == b")";
    let statement = query.statement_start();
    let leading = &query.tokens[statement.at..query.at];
    let is_unconditional = statement.token().opens_line
        && !leading
            .iter()
            .any(|token| leads_expression(token.text) || matches!(token.text, b"?" | b"&&" | b"||" | b":"))
        && query.tokens[query.at..query.statement_end()].iter().all(|token| !token.is("{"));
    let arms = field.file.arms_at(field.start());
    let is_always_compiled = field.file.arms_at(query.start()).iter().all(|arm| arms.contains(arm));
    // A lambda between the two would have to capture the new variable.
    let between = query.tokens.get(query.statement_end()..field.at)?;
    let may_capture = between.windows(2).any(|pair| pair[0].is("]") && matches!(pair[1].text, b"(" | b"{"));
    let device = filled.peek(2).to_str_lossy().into_owned();
    let is_plain = !has_word(leading, &device) && !may_capture && tree.macros(field.file.id, field.text()).is_empty();
    (is_query && is_unconditional && is_always_compiled && is_plain && query.block_reaches(field))
        .then_some((query, device))
}

/// `template` has an `@` for each place of the object.
pub fn expression<'a>(tree: &Tree<'a>, field: Place<'a>, template: &str, step: &str) -> Result<Fix, Refusal> {
    const QUERY: &str = "cudaPointerGetAttributes";
    let (file, object) = (field.file, object_of(tree, field, step)?);
    let tokens = &field.tokens[object.at..field.at];
    let calls = tokens.windows(2).any(|pair| pair[0].is_word() && pair[1].is("("));
    if template.matches('@').count() > 1
        && (calls || tokens.iter().any(|token| matches!(token.text, b"++" | b"--" | b"=")))
    {
        return Err(Refusal::new("the object would be worked out twice", step));
    }
    let text = template.as_bytes().replace("@", &file.bytes[object.start() as usize..field.start() as usize]);
    let reason = format!("Works out `{}` from the fields that are left.", field.text().to_str_lossy());
    let mut fix = Fix::new(vec![file.replace(object.start()..field.token().end(), text)], reason);
    // Code that reads these fields was written when the query failed for memory that CUDA did not know.
    if template.contains("@type") && !tree.file_mentions(file.id, "cudaMemoryTypeUnregistered") {
        for query in file.words() {
            if query.token().is(QUERY) && query.peek(1) == b"(" && tree.is_compiled(file.id, query.start()) {
                fix.edits.push(query.renamed("legacyPointerGetAttributes"));
                fix.needs.push((Header::Calls, query.span()));
            }
        }
    }
    Ok(fix)
}
