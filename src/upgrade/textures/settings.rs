//! The fields of a reference, such as `filterMode`, which host code reads and writes.

use super::declarations::is_reference;
use crate::project::scan::Signs;
use crate::upgrade::place::{Place, leads_expression, words};
use crate::upgrade::repair::{Fix, Header};
use crate::upgrade::tree::{Tree, local_declarator, macro_parameter};

const FIELDS: &str = "normalized filterMode addressMode channelDesc sRGB maxAnisotropy mipmapFilterMode mipmapLevelBias \
    minMipmapLevelClamp maxMipmapLevelClamp disableTrilinearOptimization";

/// A call that binds, with the text of the reference.
type Bind<'a> = (Place<'a>, String);

pub fn rewrite<'a>(tree: &Tree<'a>, all_words: &[Place<'a>], binds: &[Bind<'a>], fix: &mut Fix) {
    for &field in all_words {
        if !field.is_member() || field.at < 2 || !FIELDS.split_whitespace().any(|name| field.token().is(name)) {
            continue;
        }
        let last = field.to(field.at - 2);
        let Some(first) = last.chain_start() else { continue };
        let object = words(&field.tokens[first.at..=last.at]);
        let bare = if first.text() == b"(" { object.trim_matches(['(', ')']) } else { &object };
        let own_binds: Vec<_> = binds.iter().filter(|(_, bound)| bound == bare).map(|(call, _)| *call).collect();
        if !last.chain_name().is_some_and(|name| is_texture(tree, name, &own_binds, all_words, 0)) {
            continue;
        }
        // Only a bind ever read `channelDesc`.
        let is_live = field.is_written() && field.text() != b"channelDesc" && !is_bound_next(tree, field, &own_binds);
        let (opening, access) = match is_live {
            true => ("LegacyLiveSettings(", ")->"),
            false => ("legacySettings(", ")."),
        };
        let star = if field.peek(-1) == b"->" { "*" } else { "" };
        fix.edits.push(field.file.insert(first.start(), format!("{opening}{star}")));
        fix.edits.push(field.to(field.at - 1).renamed(access));
        fix.needs.push((Header::Textures, first.span()));
    }
}

fn shares_function(one: Place, other: Place) -> bool {
    std::ptr::eq(one.tokens, other.tokens) && one.extent().contains(&other.at)
}

/// By its declaration. Where a macro or a template hides that, by a bind or a fetch, or by what a caller passes.
fn is_texture<'a>(
    tree: &Tree<'a>,
    name: Place<'a>,
    binds: &[Place<'a>],
    all_words: &[Place<'a>],
    depth: usize,
) -> bool {
    const DEEPEST_CALLER: usize = 3;
    if is_reference(tree, name) || binds.iter().any(|bind| shares_function(name, *bind)) {
        return true;
    }
    let Some((callee, index)) = open_parameter(name) else {
        let is_bound_in_sight = binds.iter().any(|bind| tree.visible(name.file.id).contains(&bind.file.id));
        let fetches =
            |word: &Place| word.text() == name.text() && word.peek(-1) == b"(" && word.peek(-2).starts_with(b"tex");
        // The scan takes `DECLARE(image);` for a declaration of something else.
        return !name.is_member()
            && tree.declaration(name).is_none()
            && (is_bound_in_sight || all_words.iter().any(fetches));
    };
    for call in all_words.iter().filter(|word| word.text() == callee.text() && word.span() != callee.span()) {
        let argument = call.arguments().and_then(|all| all.get(index).cloned()).filter(|it| !it.is_empty());
        let passed = argument.and_then(|argument| call.to(argument.end - 1).chain_name());
        if depth < DEEPEST_CALLER && passed.is_some_and(|passed| is_texture(tree, passed, &[], all_words, depth + 1)) {
            return true;
        }
    }
    false
}

/// The macro or function template of which a name is a parameter, and which one it is.
fn open_parameter(name: Place) -> Option<(Place, usize)> {
    if let Some(index) = macro_parameter(name) {
        return Some((name.to(2), index));
    }
    let declarator =
        local_declarator(name).filter(|_| name.function_head().first().is_some_and(|it| it.is("template")))?;
    let function = name.file.code_at(name.item()?.name_at.start);
    let index = function.arguments()?.iter().position(|parameter| parameter.contains(&declarator.at))?;
    Some((function, index))
}

/// Whether a bind surely takes up what is written here before any kernel is launched.
fn is_bound_next<'a>(tree: &Tree<'a>, field: Place<'a>, binds: &[Place<'a>]) -> bool {
    let later = binds.iter().filter(|bind| shares_function(field, **bind) && bind.at > field.at);
    let Some(&bind) = later.min_by_key(|bind| bind.at) else { return false };
    let statement = bind.statement_start();
    let is_in_test = bind.open_bracket("(", ")").is_some_and(|open| open.at == statement.at + 1);
    let is_guarded =
        statement.at > field.at && leads_expression(statement.text()) && statement.text() != b"return" && !is_in_test;
    let is_in_inner_block = bind.open_bracket("{", "}").is_some_and(|open| open.at > field.at);
    let may_leave_or_launch = |at: usize| {
        let place = field.to(at);
        let callees = if place.peek(1) == b"(" { tree.items(place.file.id, place.text()) } else { Vec::new() };
        matches!(place.text(), b"return" | b"goto" | b"break" | b"continue" | b"cudaLaunchKernel")
            || place.text() == b"<<" && place.peek(1) == b"<"
            || callees.iter().any(|(_, item)| item.body.is_none() || item.signs.any(Signs::LAUNCH))
    };
    !is_guarded && !is_in_inner_block && !(field.at..statement.at).any(may_leave_or_launch)
}
