//! The places that name a reference's type: variables, parameters and aliases.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::{BY_HAND, refusal};
use crate::project::build_files;
use crate::project::lexer::closing;
use crate::rewrite::Edit;
use crate::upgrade::place::{Place, has_word};
use crate::upgrade::repair::{Fix, Header, Refusal};
use crate::upgrade::tree::{Tree, macro_parameters};

/// Whether a name is declared as a reference, or as a pointer to one.
pub fn is_reference<'a>(tree: &Tree<'a>, name: Place<'a>) -> bool {
    let Some(declared) = tree.declaration(name) else { return false };
    let is_template =
        declared.ty.windows(2).any(|pair| matches!(pair[0].text, b"texture" | b"surface") && pair[1].is("<"));
    is_template || declared.is_of("textureReference")
}

/// Renames the types and follows their aliases. Gives the names of the variables.
pub fn rewrite<'a>(
    tree: &Tree<'a>,
    types: Vec<(Place<'a>, String)>,
    all_words: &[Place<'a>],
    fix: &mut Fix,
) -> Result<Vec<Place<'a>>, Refusal> {
    let (mut pending, mut variables, mut aliases) = (types, Vec::new(), BTreeSet::new());
    while let Some((ty, mut new_text)) = pending.pop() {
        let last = ty.to(ty.template_end().unwrap_or(ty.at));
        match role(tree, ty, last)? {
            Role::Other => {}
            Role::Alias(alias) => {
                let is_use = |word: &&Place| {
                    let is_declaration = word.names_macro() || word.span() == alias.span();
                    word.text() == alias.text() && !is_declaration && !word.is_member()
                };
                for word in all_words.iter().filter(is_use) {
                    if tree.visible(alias.file.id).contains(&word.file.id) && aliases.insert(word.span()) {
                        pending.push((*word, String::from_utf8_lossy(word.text()).into_owned()));
                    }
                }
            }
            Role::Variables => {
                if !matches!(ty.peek(-1), b"__device__" | b"__constant__") {
                    match ty.peek(-1) {
                        b"struct" | b"::" => {
                            fix.edits.push(ty.file.insert(ty.tokens[ty.at - 1].start, "__constant__ "))
                        }
                        _ => new_text.insert_str(0, "__constant__ "),
                    }
                }
                fix.edits.extend(sharing(tree, ty)?);
                variables.extend(declarators(tree, last, fix)?);
                fix.needs.push((Header::Textures, ty.span()));
            }
        }
        if new_text.as_bytes() != ty.text() {
            fix.edits.push(ty.renamed(new_text));
        }
    }
    Ok(variables)
}

/// The edit of an `extern` before the type. Units share a `__constant__` variable only if they are linked for the device.
fn sharing<'a>(tree: &Tree<'a>, ty: Place<'a>) -> Result<Option<Edit>, Refusal> {
    const OPTIONS: [&str; 6] =
        ["-rdc", "-dc", "--device-c", "relocatable-device-code", "SEPARABLE_COMPILATION", "-dlink"];
    let mut leading = (ty.statement_start().at..ty.at).map(|at| ty.to(at));
    let Some(keyword) = leading.find(|it| it.text() == b"extern" && !it.peek(1).starts_with(b"\"")) else {
        return Ok(None);
    };
    let mut scripts = tree.project.sources.iter().filter(|(_, file)| build_files::kind(&file.path).is_some());
    if !scripts.any(|(_, file)| OPTIONS.iter().any(|option| file.bytes.contains_str(option))) {
        let step = "build with `-rdc=true`, or drop `extern` and bind in the unit that reads; then run warpmend again";
        return Err(refusal(tree, keyword, "an `extern` reference needs relocatable device code", step));
    }
    Ok(Some(keyword.renamed("LEGACY_EXTERN")))
}

enum Role<'a> {
    Variables,
    Alias(Place<'a>),
    /// A pointer, a C++ reference, a template's argument, or a copy in device code.
    Other,
}

/// What the type from `ty` to `last` does in its statement.
fn role<'a>(tree: &Tree<'a>, ty: Place<'a>, last: Place<'a>) -> Result<Role<'a>, Refusal> {
    let start = ty.statement_start();
    let leading = &ty.tokens[start.at..ty.at];
    let is_indirect = matches!(last.peek(1 + isize::from(last.peek(1) == b"const")), b"*" | b"&");
    let is_enclosed = ty.open_bracket("(", ")").is_some();
    if is_indirect {
        return Ok(Role::Other);
    }
    if has_word(leading, "typedef") && !is_enclosed && last.peek(2) == b";" {
        return Ok(Role::Alias(last.to(last.at + 1)));
    }
    if has_word(leading, "using") && ty.peek(-1) == b"=" {
        return Ok(Role::Alias(ty.to(ty.at - 2)));
    }
    if ty.define().is_some() && last.at + 1 == ty.tokens.len() {
        return match macro_parameters(ty) {
            None => Ok(Role::Alias(ty.to(2))),
            Some(_) => Err(refusal(
                tree,
                ty,
                "a macro with parameters stands for the type",
                "expand it, and run warpmend again",
            )),
        };
    }
    let declares = last.tokens.get(last.at + 1).is_some_and(|next| next.is_word());
    if !declares && !is_enclosed || matches!(ty.peek(-1), b"<") {
        return Ok(Role::Other);
    }
    let is_local =
        ty.in_body() || ty.define().is_some() && ty.open_bracket("{", "}").is_some_and(|open| open.peek(-1) == b")");
    let is_nested =
        is_enclosed || is_local || ty.item().is_some_and(|item| item.class.is_some() || item.body.is_some());
    if is_nested {
        // The variable's address tells which texture it is, and on the host a copy has another.
        let is_on_device = ty.may_be_device_code() && !(is_enclosed && !is_local && has_word(leading, "__global__"));
        let step = format!("take it by reference, or {BY_HAND}");
        return if is_on_device {
            Ok(Role::Other)
        } else {
            Err(refusal(tree, ty, "host code copies a reference", &step))
        };
    }
    if has_word(leading, "const") || !ty.text().ends_with(b"texture") && ty.text().ends_with(b"Reference") {
        return Err(refusal(tree, ty, "this is no plain reference that a kernel could read", BY_HAND));
    }
    Ok(Role::Variables)
}

/// The names after a type. A constructor's arguments move to a call, since a `__constant__` variable can take none.
fn declarators<'a>(tree: &Tree<'a>, ty_end: Place<'a>, fix: &mut Fix) -> Result<Vec<Place<'a>>, Refusal> {
    let (file, tokens) = (ty_end.file, ty_end.tokens);
    let (mut names, mut first) = (Vec::new(), ty_end.to(ty_end.at + 1));
    loop {
        let mut name = first;
        while name.peek(1) == b"##" && !name.peek(2).is_empty() {
            name = name.to(name.at + 2);
        }
        names.push(name);
        let ends = |at: usize| tokens.get(at).is_none_or(|token| token.is(";"));
        match name.peek(1) {
            b"," if !name.peek(2).is_empty() => first = name.to(name.at + 2),
            b"(" if names.len() == 1 && closing(tokens, name.at + 1).is_some_and(|close| ends(close + 1)) => {
                let spelled = String::from_utf8_lossy(&file.bytes[first.start() as usize..name.token().end() as usize]);
                let joint = if name.define().is_some() { "##" } else { "" };
                let call = format!("; static const bool {spelled}{joint}_constructed = legacyConstruct({spelled}, ");
                fix.edits.push(file.replace(name.token().end()..tokens[name.at + 1].end(), call));
                return Ok(names);
            }
            _ if ends(name.at + 1) => return Ok(names),
            _ => {
                return Err(refusal(
                    tree,
                    name,
                    "this declaration is not a plain one",
                    "declare one reference in each statement",
                ));
            }
        }
    }
}
