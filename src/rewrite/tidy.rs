//! Last touches to a rewritten function: names for its new variables, and no variable left without a use.

use rustc_hash::FxHashSet;

use super::draft::Draft;
use super::syntax::{Body, Kind, Local, NameId, Node, Piece, text, words};
use crate::ir::{self, ExprKind, Stmt, StmtKind, Storage};

/// The variables that hold one step's operand. A later step may use the same one.
const SCRATCH: &[&str] = &["next", "other"];

pub fn tidy<'a>(draft: &mut Draft<'a>, body: &mut Body<'a>) {
    remove_unused(draft, body);
    join_guards(draft, body);
    name_variables(draft, body, &mut Vec::new());
    enclose_before_labels(body);
}

/// Removes the variables that only dropped expressions used.
fn remove_unused<'a>(draft: &Draft<'a>, body: &mut Body<'a>) {
    if draft.dropped.is_empty() {
        return;
    }
    for mut node in std::mem::take(&mut body.nodes) {
        node.bodies_mut().for_each(|inner| remove_unused(draft, inner));
        if is_unused(draft, &node) {
            body.nodes.extend(draft.comments_of(&node));
        } else {
            body.nodes.push(node);
        }
    }
}

fn is_unused(draft: &Draft, node: &Node) -> bool {
    let Kind::Simple { stmt: Some(Stmt { kind: StmtKind::Decl(all), loc }), .. } = node.kind else { return false };
    let [declarator] = &all[..] else { return false };
    let (variable, usage) = (&draft.unit[declarator.var], &draft.effects.variables[&declarator.var]);
    let is_dropped = |mention: &&ir::Expr| {
        draft.dropped.iter().any(|dropped| crate::ir::path_to(dropped, &|it| std::ptr::eq(it, *mention)).is_some())
    };
    let is_idle = |init: &ir::Expr| {
        let site = draft.program.facts.sites.get(&init.bare().loc);
        draft.effects.is_pure(init)
            || matches!(&init.bare().kind, ExprKind::Call(_) if site.is_some_and(|site| site.intrinsic.operation == ir::Operation::ActiveMask))
    };
    // Inactive code may name it too.
    let written = usage.scope.map_or(0, |scope| {
        words(draft.speller.sources.bytes(scope)).filter(|word| *word == variable.name.as_bytes()).count()
    });
    matches!(variable.storage, Storage::Local | Storage::Shared)
        && loc.in_macro.is_none()
        && !usage.mentions.is_empty()
        && written <= usage.mentions.len() + 1
        && usage.mentions.iter().all(is_dropped)
        && declarator.init.as_ref().is_none_or(is_idle)
        && !draft.groups.reuses(&variable.name)
}

/// `if (a) if (b) ...` as one test, where a split has left nothing else in the outer branch.
fn join_guards<'a>(draft: &Draft<'a>, body: &mut Body<'a>) {
    let is_blank = |span| draft.speller.sources.bytes(span).trim_ascii().is_empty();
    for node in &mut body.nodes {
        node.bodies_mut().for_each(|inner| join_guards(draft, inner));
        if let (Kind::If(outer), None) = (&mut node.kind, node.original)
            && let [only @ Node { kind: Kind::If(inner), original: None, .. }] = &outer.then.nodes[..]
            && outer.otherwise.is_none()
            && inner.otherwise.is_none()
            && !draft.has_comment(only)
            && outer.then.braces.is_none_or(|braces| is_blank(braces.opening) && is_blank(braces.closing))
        {
            let inner = inner.clone();
            (outer.test, outer.head) = (outer.test.clone().and(inner.test), None);
            outer.then = Body { id: None, ..inner.then };
        }
    }
}

fn new_variable(draft: &Draft, local: &Local) -> Option<NameId> {
    match local.name.0[..] {
        [Piece::Name(name)] if !draft.stems[name.0].is_empty() => Some(name),
        _ => None,
    }
}

/// Gives each new variable the first name that no visible one has.
fn name_variables<'a>(draft: &mut Draft<'a>, body: &mut Body<'a>, visible: &mut Vec<String>) {
    let outer = visible.len();
    // For each scratch variable of this body: its name, its type and the last statement that uses it.
    let mut scratch: Vec<(NameId, Vec<u8>, usize)> = Vec::new();
    let mut mentions = Vec::new();
    let mut index = 0;
    while index < body.nodes.len() {
        // A jump, or another build, may skip the declaration.
        if matches!(body.nodes[index].kind, Kind::Label(_) | Kind::Directives { .. }) {
            scratch.clear();
        }
        if let Kind::Local(local) = &body.nodes[index].kind
            && let Some(name) = new_variable(draft, local)
        {
            let stem = draft.stems[name.0];
            let mut reused = None;
            if SCRATCH.contains(&stem) && local.ty.is_spelled() {
                if mentions.is_empty() {
                    mentions = body.nodes.iter().map(|node| mentioned(draft, node)).collect();
                }
                let ty = draft.speller.spell(&local.ty.declare(text![stem], false)).unwrap_or_default();
                let last = mentions
                    .iter()
                    .rposition(|names| names.contains(draft.speller.names[name.0].as_bytes()))
                    .unwrap_or(index);
                match scratch.iter_mut().find(|known| known.1 == ty && known.2 < index) {
                    Some(known) => (reused, known.2) = (Some(known.0), last),
                    None => scratch.push((name, ty, last)),
                }
            }
            match reused {
                Some(earlier) => {
                    draft.speller.names[name.0] = draft.speller.names[earlier.0].clone();
                    let value = local.value.clone().filter(|_| !local.movable);
                    body.nodes[index].kind = match value {
                        Some(value) => Kind::Simple { text: text![name, " = ", value, ";"], stmt: None },
                        None => Kind::Comment(text![]),
                    };
                }
                None => {
                    draft.speller.names[name.0] =
                        draft.numbered(stem, &|name| visible.iter().any(|known| known == name));
                    visible.push(draft.speller.names[name.0].clone());
                }
            }
        }
        body.nodes[index].bodies_mut().for_each(|inner| name_variables(draft, inner, visible));
        index += 1;
    }
    body.nodes.retain(|node| !matches!(&node.kind, Kind::Comment(text) if text.is_empty()) || draft.has_comment(node));
    if body.beyond.is_none() {
        visible.truncate(outer);
    }
}

fn mentioned<'a>(draft: &Draft<'a>, node: &Node<'a>) -> FxHashSet<Vec<u8>> {
    let mut names = FxHashSet::default();
    draft.mentions(node, &mut names);
    names
}

/// A jump to a label may not pass an initialised variable, so new ones ahead of a label get a block that ends there.
fn enclose_before_labels(body: &mut Body) {
    body.nodes.iter_mut().flat_map(Node::bodies_mut).for_each(enclose_before_labels);
    let is_label = |node: &Node| matches!(node.kind, Kind::Label(_));
    let mut start = 0;
    while start < body.nodes.len() {
        let end = body.nodes[start..].iter().position(is_label).map(|length| start + length);
        let Some(end) = end else { break };
        let jumps = |node: &Node| node.exits().iter().any(|exit| matches!(exit.0, super::syntax::Jump::Goto(_)));
        let from = if start > 0 { Some(start) } else { body.nodes[..end].iter().position(jumps) };
        let is_new = |node: &Node| node.declares() && node.original.is_none();
        if let Some(first) = from.and_then(|from| body.nodes[from..end].iter().position(is_new).map(|at| from + at)) {
            let nodes: Vec<_> = body.nodes.drain(first..end).collect();
            let at = nodes[0].span;
            body.nodes.insert(first, Node::new(Kind::Block(Body::of(nodes)), at));
            start = first + 2;
        } else {
            start = end + 1;
        }
    }
}
