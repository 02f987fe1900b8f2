//! Gives a function one more parameter, with a default for the callers that need no change.

use super::draft::Draft;
use super::inactive::inactive_in;
use super::syntax::{Arguments, CallEdit, Lexed, Patch, Text, text, words};
use super::twins::skipped_twins;
use super::warp::FULL_MASK;
use super::{Attempt, Edit, Refusal};
use crate::ir::{self, Call, Expr, ExprKind, Function, Name, Role, Space, Templating, Type, Unit, VarId};
use crate::project::lexer::Key;
use crate::project::outline::Item;
use crate::source::{Loc, Sources, Span};

/// The `)` of the parameter list that follows `name`, and the token before it.
fn end_of_parameters(sources: &Sources, name: Span) -> Option<(Span, &[u8], Span)> {
    let mut tokens = sources.tokens(Span { end: u32::MAX, ..name });
    let mut open = tokens.find(|token| token.is("("))?;
    if sources.bytes(name).starts_with(b"operator") {
        open = tokens.find(|token| token.is("("))?;
    }
    match sources.tokens_to_close(open.span, false)[..] {
        [.., before, close] => Some((before.span, before.text, close.span)),
        _ => None,
    }
}

/// The text that adds a parameter, and what it replaces.
fn addition(sources: &Sources, name: Span, parameter: &str) -> Option<(Span, String)> {
    let (before, text, close) = end_of_parameters(sources, name)?;
    Some(match text {
        b"(" => (close, format!("{parameter})")),
        b"void" => (Span { end: close.end, ..before }, format!("{parameter})")),
        b"..." => return None,
        _ => (close, format!(", {parameter})")),
    })
}

pub fn is_specialisation(sources: &Sources, function: &Function) -> bool {
    let head: Vec<_> = sources.tokens(function.span).take(3).map(|token| token.text).collect();
    head == [&b"template"[..], b"<", b">"]
}

/// Whether a pointer or a template's parameter leads to the function, whose type must then stay.
fn is_called_indirectly(draft: &Draft) -> bool {
    let (function, program) = (draft.function, draft.program);
    let has_other_name = |(call, caller): (Loc, Loc)| {
        let mut found = false;
        for (_, caller) in program.copies(caller).iter().take(1) {
            ir::Node::Stmt(&caller.body).walk_exprs(&mut |expr| {
                if let ExprKind::Call(made) = &expr.kind
                    && expr.loc == call
                    && made.name_loc.in_macro.is_none()
                {
                    found |=
                        words(draft.speller.sources.bytes(made.name_loc.span)).all(|it| it != function.name.as_bytes());
                }
            });
        }
        found
    };
    !function.name.starts_with("operator")
        && function.role != Role::Lambda
        && program.callers(function.key).any(has_other_name)
}

/// Whether a call with one more argument than `function` now takes could mean either of the two.
fn would_compete((unit, function): (&Unit, &Function), (other_unit, other): (&Unit, &Function)) -> bool {
    let count = function.params.len();
    let class = |unit: &Unit, function: &Function| function.owner.map(|owner| unit[owner].name.clone());
    let kind = |unit: &'_ Unit, param: VarId| {
        let ty = if let Type::Reference(referent) = unit[unit[param].ty] { referent } else { unit[param].ty };
        match unit[ty] {
            Type::Int { .. } | Type::Float { .. } => Some("number".into()),
            Type::Pointer(_) => Some("pointer".into()),
            Type::Record(record) if unit[record].trivial => Some(unit[record].name.clone()),
            _ => None::<Name>,
        }
    };
    let differs = |(ours, theirs): (&VarId, &VarId)| {
        kind(unit, *ours).zip(kind(other_unit, *theirs)).is_some_and(|(ours, theirs)| ours != theirs)
    };
    // An output parameter is an exact match for its own arguments, and takes no flag or mask.
    let takes_number = |extra: &VarId| {
        let is_output = matches!(other_unit[other_unit[*extra].ty], Type::Reference(_)) && !other_unit[*extra].is_const;
        !is_output && kind(other_unit, *extra).is_none_or(|it| &*it == "number")
    };
    other.role != Role::Lambda
        && class(unit, function) == class(other_unit, other)
        && other.params.get(count).is_some_and(takes_number)
        && other.params[count + 1..].iter().all(|param| other_unit[*param].default.is_some())
        && !function.params.iter().zip(&other.params).any(differs)
}

/// Whether the text of a default argument means the same in the caller.
fn can_be_copied(draft: &Draft, callee: &Function, default: Span) -> bool {
    let project = draft.program.input.project;
    let has_namesake = |word: &[u8]| {
        let items = project.closure(draft.unit.main).into_iter().flat_map(|file| &project.scan(file).items);
        let declares = |item: &&Item| item.name == Key::of(word) || item.also_declares.contains(&Key::of(word));
        items.filter(declares).filter(|item| !item.is_function || item.body.is_some()).nth(1).is_some()
    };
    let is_global = |word: &[u8]| {
        let is_hidden = draft.effects.variables.keys().any(|var| draft.unit[*var].name.as_bytes() == word);
        matches!(word, b"true" | b"false" | b"nullptr" | b"NULL" | b"warpSize")
            || draft.unit.macros.iter().any(|known| known.name.as_bytes() == word)
            || (callee.templating, callee.role) == (Templating::Plain, Role::Free) && !is_hidden && !has_namesake(word)
    };
    words(draft.speller.sources.bytes(default)).all(is_global)
}

/// `name` is empty for a parameter that is not used.
pub fn add_parameter(draft: &mut Draft, ty: &'static str, name: &str, default: &'static str) -> Attempt<()> {
    let (function, sources) = (draft.function, draft.speller.sources);
    let refusal = || {
        Refusal::new(
            format!("`{}` must be told which threads take part, and cannot take another parameter", function.name),
            "pass that in by hand, or call it from every thread",
        )
    };
    let is_operator = function.name.starts_with("operator") && &*function.name != "operator()";
    let is_variadic =
        sources.tokens(Span { end: function.body.loc.span.start, ..function.span }).any(|token| token.is("..."));
    let head = Span { start: function.key.span.end, end: function.body.loc.span.start, ..function.span };
    let has_optional_parameter = inactive_in(draft.unit, function).any(|region| head.contains(region));
    if function.space == Space::Kernel
        || has_optional_parameter
        || matches!(function.role, Role::Constructor | Role::Destructor)
        || is_operator
        || is_variadic
        || function.is_virtual
        || is_called_indirectly(draft)
        || function.declared_apart
        || draft.program.namesakes(function).any(|other| would_compete((draft.unit, function), other))
    {
        return Err(refusal());
    }
    let copies = draft.program.copies(function.key).iter();
    let prototypes: std::collections::BTreeSet<_> = copies.flat_map(|(_, copy)| &copy.declarations).collect();
    let (plain, defaulted) = (format!("{ty} {name}"), format!("{ty} {name}").trim_end().to_owned() + " = " + default);
    let own_name = function.key.in_macro.unwrap_or(function.key.span);
    // A specialisation has the defaults of its template.
    let defaulted = if is_specialisation(sources, function) { plain.trim_end().to_owned() } else { defaulted };
    let own = if prototypes.is_empty() { &defaulted } else { &plain };
    draft.added_parameters.push((ty, default));
    let (span, own) = addition(sources, own_name, own).ok_or_else(refusal)?;
    if function.key.in_macro.is_some() {
        draft.outside.push(Edit { span, text: own.into_bytes() });
    } else {
        draft.speller.patch(Patch { span, usage: None, text: text![own] })?;
    }
    // Another build's definition may ignore a mask, but it would let threads through that a flag keeps out.
    for twin in skipped_twins(sources, draft.unit, function) {
        let ignored = if prototypes.is_empty() { format!("{ty} = {default}") } else { ty.to_owned() };
        let (span, text) = addition(sources, twin, &ignored).filter(|_| default == FULL_MASK).ok_or_else(|| {
            let reason = format!("`{}` must take a flag, and has a second definition for another build", function.name);
            Refusal::new(reason, "make the same change by hand in both")
        })?;
        draft.outside.push(Edit { span, text: text.into_bytes() });
    }
    if prototypes.len() > 1 {
        return Err(refusal());
    }
    for prototype in prototypes {
        let named =
            sources.tokens(*prototype).find(|token| function.name.as_bytes() == token.text || token.is("operator"));
        let (span, text) = named.and_then(|name| addition(sources, name.span, &defaulted)).ok_or_else(refusal)?;
        draft.outside.push(Edit { span, text: text.into_bytes() });
    }
    Ok(())
}

/// Makes `edit` to a call, and passes parameter `index` of `callee`, or its new one, after the defaults before it.
/// `edit` may wrap those too.
pub fn pass_argument<'a>(
    draft: &mut Draft<'a>,
    (expr, call): (&'a Expr, &'a Call),
    (callee, index): (Loc, Option<usize>),
    mut edit: CallEdit<'a>,
    argument: Text<'a>,
) -> Attempt<()> {
    let unnamed =
        || Refusal::new("a call leaves out an argument whose default cannot be copied", "write that argument out");
    let &(unit, function) = draft.program.copies(callee).first().ok_or_else(unnamed)?;
    let defaults = |(unit, function): (&Unit, &Function)| {
        let skipped = function.params.iter().take(index.unwrap_or(usize::MAX)).skip(call.args.len());
        let spans = skipped.map(|param| unit[*param].default.as_deref().map(|default| default.loc.span));
        let copied = |span: Span| can_be_copied(draft, function, span).then(|| draft.speller.sources.bytes(span));
        spans.map(|span| copied(span?)).collect::<Option<Vec<_>>>()
    };
    let copied = defaults((unit, function)).ok_or_else(unnamed)?;
    // In another instance, the call may reach a function with other defaults.
    let mut others = draft.program.callees(draft.unit, expr).into_iter().map(|key| draft.program.copies(key).first());
    if others.any(|other| other.is_some_and(|other| defaults(*other).as_ref() != Some(&copied))) {
        return Err(unnamed());
    }
    for (default, index) in copied.into_iter().zip(call.args.len()..) {
        let wrap = edit.wraps.iter().position(|wrap| wrap.0 == index).map(|at| edit.wraps.remove(at));
        let (_, before, after) = wrap.unwrap_or_default();
        edit.added.push((call.args.len(), text![before, default, after]));
    }
    edit.added.push((call.args.len(), argument));
    Arguments::of(&draft.speller, expr, call)?.edit(&mut draft.speller, edit)
}
