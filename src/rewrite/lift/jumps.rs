//! Replaces jumps by flags and branches, so that a thread that would have jumped stays with its group.

use super::classes::can_start_empty;
use super::split::check_whole;
use crate::analysis::Uniformity;
use crate::ir::{Role, Stmt, StmtKind, Type};
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{
    Body, Jump, Kind, Label, NameId, Node, Precedence, Test, Text, TypeName, result_type, text,
};
use crate::rewrite::{Attempt, Refusal};
use crate::source::Span;

/// The removal of all jumps of one kind from some statements.
pub struct Deferral<'a> {
    pub jump: Jump,
    /// True until the thread has jumped. It is made when it is first needed.
    pub flag: Option<NameId>,
    /// Holds what a `return` returned.
    pub result: Option<NameId>,
    /// The group that agrees on the flag.
    pub agree: Uniformity,
    /// Later source that uses what the statements declare.
    pub beyond: Option<Span>,
    /// Whether a statement holds a site that should pair with one in the code that its jump skips.
    pub pairs: Option<fn(&Draft<'a>, &Node<'a>) -> bool>,
}

impl<'a> Deferral<'a> {
    pub fn new(jump: Jump) -> Self {
        Self { jump, flag: None, result: None, agree: Uniformity::Block, beyond: None, pairs: None }
    }

    pub fn flag(&mut self, draft: &mut Draft<'a>) -> NameId {
        let stem = if self.jump == Jump::Break { "running" } else { "active" };
        *self.flag.get_or_insert_with(|| draft.fresh(stem))
    }

    /// For jumps to the end of the statements. Declares the flag if one is needed.
    pub fn remove_all(self, draft: &mut Draft<'a>, nodes: Vec<Node<'a>>) -> Attempt<Vec<Node<'a>>> {
        self.remove_and_declare(draft, nodes, false).map(|(nodes, _)| nodes)
    }

    /// `observed` is whether later code reads the flag.
    pub fn remove_and_declare(
        mut self,
        draft: &mut Draft<'a>,
        mut nodes: Vec<Node<'a>>,
        observed: bool,
    ) -> Attempt<(Vec<Node<'a>>, Self)> {
        let Some(first) = nodes.iter().position(|node| node.exits_by(&self.jump)) else { return Ok((nodes, self)) };
        let mut rest = nodes.split_off(first);
        let at = rest[0].span;
        if let Some(test) = self.bare_guard(draft, &rest[0]).filter(|_| observed) {
            // `if (c) return;` needs no more than `active = !c`.
            let guard = rest.remove(0);
            let constant = !rest.iter().any(|node| node.exits_by(&self.jump));
            let value = test.negated().text(&draft.speller, Precedence::Assignment);
            let flag = self.flag(draft);
            self.agree = self.agree.min(guard.agree());
            let inner = guard.bodies().flat_map(|body| &body.nodes).filter_map(|node| draft.comments_of(node));
            let inner: Vec<_> = inner.collect();
            nodes.push(Node::local(flag, TypeName::builtin("bool"), Some(value), constant, at).replacing(&guard));
            nodes.extend(inner);
            nodes.extend(self.skip(draft, rest, true, self.beyond)?);
            return Ok((nodes, self));
        }
        let mut rest = self.remove(draft, rest, observed, self.beyond)?;
        if let Some(flag) = self.flag {
            let declaration = Node::local(flag, TypeName::builtin("bool"), Some(text!["true"]), false, at).movable();
            nodes.push(match rest.first_mut() {
                Some(next) => declaration.leading(next),
                None => declaration,
            });
        }
        nodes.extend(rest);
        Ok((nodes, self))
    }

    /// The test of an `if` that does nothing but jump.
    fn bare_guard(&self, draft: &Draft<'a>, node: &Node<'a>) -> Option<Test<'a>> {
        let Kind::If(branch) = &node.kind else { return None };
        let [Node { kind: Kind::Jump { jump, value, .. }, .. }] = &branch.then.nodes[..] else { return None };
        // With no variable for it, a value is evaluated later, unless it is a call that returns nothing.
        let is_bare = *jump == self.jump && (value.is_none() || self.result.is_none() && !returns_nothing(draft));
        (is_bare && branch.otherwise.is_none() && !branch.rigid).then(|| branch.test.clone())
    }

    pub fn remove(
        &mut self,
        draft: &mut Draft<'a>,
        mut nodes: Vec<Node<'a>>,
        observed: bool,
        beyond: Option<Span>,
    ) -> Attempt<Vec<Node<'a>>> {
        let Some(index) = nodes.iter().position(|node| node.exits_by(&self.jump)) else { return Ok(nodes) };
        let mut rest = nodes.split_off(index + 1);
        let mut node = nodes.remove(index);
        let agree = node.exits().into_iter().filter(|exit| exit.0 == self.jump).map(|exit| exit.1).min();
        self.agree = self.agree.min(agree.unwrap_or(Uniformity::Block));
        if matches!(node.kind, Kind::Jump { .. }) {
            check_whole(&rest)?;
            nodes.extend(self.instead_of(draft, &node, observed));
            return Ok(nodes);
        }

        let pairs = self.pairs.is_some_and(|pairs| pairs(draft, &node));
        if let Kind::If(branch) = &mut node.kind
            && (pairs || !observed)
            && !rest.is_empty()
            && !branch.rigid
            && branch.then.last_jump() == Some(&self.jump)
            && !branch.otherwise.iter().flat_map(|body| &body.nodes).any(Node::declares)
        {
            check_whole(&rest)?;
            node.span.end = rest.iter().map(|next| next.span.end).fold(node.span.end, u32::max);
            let otherwise = branch.otherwise.get_or_insert_default();
            otherwise.nodes.append(&mut rest);
            otherwise.beyond = beyond;
        }
        let inner_observed = observed || !rest.is_empty();
        let is_breakable = matches!(node.kind, Kind::Loop(_) | Kind::Switch(_));
        for body in node.bodies_mut() {
            if is_breakable {
                self.leave(draft, body);
            } else {
                let beyond = body.beyond;
                body.nodes = self.remove(draft, std::mem::take(&mut body.nodes), inner_observed, beyond)?;
            }
        }
        nodes.extend(without_empty_arm(draft, node));
        nodes.extend(self.skip(draft, rest, observed, beyond)?);
        Ok(nodes)
    }

    /// `rest`, for the threads that have not jumped.
    pub fn skip(
        &mut self,
        draft: &mut Draft<'a>,
        rest: Vec<Node<'a>>,
        observed: bool,
        beyond: Option<Span>,
    ) -> Attempt<Option<Node<'a>>> {
        let Some(at) = rest.first().map(|first| first.span) else { return Ok(None) };
        check_whole(&rest)?;
        let (test, agree) = (Test::Flag(self.flag(draft)), self.agree);
        let body = Body { beyond, ..Body::of(self.remove(draft, rest, observed, beyond)?) };
        Ok(Some(Node::guarded(test, agree, body, at)))
    }

    fn instead_of(&mut self, draft: &mut Draft<'a>, node: &Node<'a>, observed: bool) -> Vec<Node<'a>> {
        let Kind::Jump { value, flag, .. } = &node.kind else { return Vec::new() };
        let mut nodes = Vec::new();
        match (value.clone(), self.result) {
            (Some(value), Some(result)) => nodes.push(Node::assignment(result, value, node.span)),
            (Some(value), None) if returns_nothing(draft) => nodes.push(Node::simple(text![value, ";"], node.span)),
            _ => {}
        }
        if observed && (flag.is_none() || *flag != self.flag) {
            nodes.push(Node::assignment(self.flag(draft), "false", node.span));
        }
        match nodes.first_mut() {
            Some(first) => *first = first.clone().replacing(node),
            None => nodes.extend(draft.comments_of(node)),
        }
        nodes
    }

    /// Inside a loop or a `switch`, the jump clears its flag and breaks out.
    fn leave(&mut self, draft: &mut Draft<'a>, body: &mut Body<'a>) {
        for mut node in std::mem::take(&mut body.nodes) {
            if !node.exits_by(&self.jump) {
                body.nodes.push(node);
                continue;
            }
            let (flag, at) = (self.flag(draft), Span { start: node.span.end, ..node.span });
            let out = Node::new(Kind::Jump { jump: Jump::Break, value: None, flag: Some(flag) }, at);
            if matches!(node.kind, Kind::Jump { .. }) {
                body.nodes.extend(self.instead_of(draft, &node, true));
                body.nodes.push(out);
                continue;
            }
            node.bodies_mut().for_each(|inner| self.leave(draft, inner));
            let is_breakable = matches!(node.kind, Kind::Loop(_) | Kind::Switch(_));
            body.nodes.push(node);
            if is_breakable {
                body.nodes.push(Node::guarded(Test::Flag(flag).negated(), self.agree, Body::of(vec![out]), at));
            }
        }
    }

    /// Declares the variable for the value of a `return`.
    pub fn declare_result(&mut self, draft: &mut Draft<'a>, at: Span) -> Attempt<Option<Node<'a>>> {
        if self.jump != Jump::Return || returns_nothing(draft) {
            return Ok(None);
        }
        let ty = result(draft)?;
        let (name, zero) = (*self.result.insert(draft.fresh("result")), ty.zero());
        Ok(Some(Node::local(name, ty, Some(zero), false, at).movable()))
    }

    /// The jump itself, for the threads that have put it off. `value` is what they return if `result` does not hold it.
    pub fn resume(&mut self, draft: &mut Draft<'a>, value: Option<Text<'a>>, at: Span) -> Node<'a> {
        let jump = Node::jump(self.jump.clone(), self.result.map(Text::from).or(value), at);
        Node::guarded(Test::Flag(self.flag(draft)).negated(), self.agree, Body::of(vec![jump]), at)
    }
}

pub fn returns_nothing(draft: &Draft) -> bool {
    let mut has_value = false;
    crate::ir::Node::Stmt(&draft.function.body).walk(&mut |node| {
        has_value |= matches!(node, crate::ir::Node::Stmt(Stmt { kind: StmtKind::Return(Some(_)), .. }));
    });
    match draft.unit[draft.function.result] {
        // It is yet to be deduced.
        Type::Unknown => !has_value && !draft.function.damaged,
        ref known => matches!(known, Type::Void),
    }
}

pub fn result<'a>(draft: &Draft<'a>) -> Attempt<TypeName<'a>> {
    let class = draft.unit.class_of(draft.function.result);
    let needs_constructor =
        class.is_some_and(|class| class.has_destructor || !can_start_empty(draft.program.sema(draft.unit), class));
    let mut returned = draft.function.result;
    crate::ir::Node::Stmt(&draft.function.body).walk(&mut |node| match node {
        crate::ir::Node::Stmt(Stmt { kind: StmtKind::Return(Some(value)), .. })
            if draft.function.role == Role::Lambda =>
        {
            returned = value.ty
        }
        _ => {}
    });
    let scalar = || {
        crate::rewrite::syntax::scalar_type(&draft.unit[returned]).map(|name| {
            // A lambda's returns must all have one type.
            TypeName::Spelled { before: text![name, " "], after: text![], zero: text!["(", name, ")0"] }
        })
    };
    result_type(&draft.speller, draft.function).or_else(scalar).filter(|_| !needs_constructor).ok_or_else(|| {
        Refusal::new(
            "a `return` must wait for the sync, and its value cannot be kept in a variable",
            "move the `return` below the sync, and guard the work between the two",
        )
    })
}

/// An `if` whose first arm was only a jump becomes the opposite test.
fn without_empty_arm<'a>(draft: &Draft<'a>, mut node: Node<'a>) -> Vec<Node<'a>> {
    let is_blank = |body: &Body| body.nodes.iter().all(|node| matches!(node.kind, Kind::Comment(_)));
    let Kind::If(branch) = &mut node.kind else { return vec![node] };
    branch.otherwise.take_if(|body| body.nodes.is_empty());
    if !is_blank(&branch.then) || branch.rigid {
        return vec![node];
    }
    let mut nodes = std::mem::take(&mut branch.then.nodes);
    match branch.otherwise.take() {
        Some(otherwise) => (branch.then, branch.test, branch.head) = (otherwise, branch.test.clone().negated(), None),
        None if branch.test.exprs().into_iter().all(|expr| draft.effects.is_pure(expr)) => {
            return draft.comments_of(&node).into_iter().chain(nodes).collect();
        }
        None => {}
    }
    nodes.push(node);
    nodes
}

/// Replaces the forward `goto`s that part `group` and skip a statement that `matters`.
pub fn remove_gotos<'a>(
    draft: &mut Draft<'a>,
    body: &mut Body<'a>,
    group: Uniformity,
    matters: &dyn Fn(&Draft<'a>, &Node<'a>) -> bool,
) -> Attempt<()> {
    let mut index = 0;
    while let Some(node) = body.nodes.get(index) {
        index += 1;
        let Kind::Label(Label::Named(name)) = &node.kind else { continue };
        let (jump, label) = (Jump::Goto(name.clone()), index - 1);
        let parts = |node: &Node| node.exits().iter().any(|exit| exit.0 == jump && exit.1 < group);
        if body.nodes[label..]
            .iter()
            .rposition(parts)
            .is_some_and(|last| body.nodes[label..=label + last].iter().any(|node| matters(draft, node)))
        {
            return Err(Refusal::new(
                "a `goto` makes a loop that threads leave at different times",
                "write it as a `while` loop",
            ));
        }
        let first = body.nodes[..label].iter().position(parts);
        if first.is_none_or(|first| !body.nodes[first..label].iter().any(|node| matters(draft, node))) {
            continue;
        }
        let mut after = body.nodes.split_off(label);
        let beyond = Some(Span { start: after[0].span.start, ..draft.function.span });
        let deferral = Deferral { beyond, ..Deferral::new(jump.clone()) };
        body.nodes = deferral.remove_all(draft, std::mem::take(&mut body.nodes))?;
        let sources = draft.speller.sources;
        let Jump::Goto(name) = &jump else { continue };
        let total = crate::rewrite::syntax::words(sources.bytes(draft.function.span))
            .filter(|word| *word == name.as_bytes())
            .count();
        let skipped = Span { start: body.nodes.first().map_or(0, |first| first.span.start), ..after[0].span };
        if total
            == crate::rewrite::syntax::words(sources.bytes(skipped)).filter(|word| *word == name.as_bytes()).count()
        {
            let label = after.remove(0);
            body.nodes.extend(draft.comments_of(&label));
        }
        index = body.nodes.len();
        body.nodes.append(&mut after);
    }
    Ok(())
}
