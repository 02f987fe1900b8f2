//! What a lambda takes from the function round it.

use super::body::{Binding, Body};
use crate::frontend::text::Run;
use crate::ir::{Capture, ExprKind, Node, Stmt, StmtKind, Storage, VarId};

/// The list between a lambda's square brackets.
#[derive(Default)]
pub struct CaptureList {
    written: Vec<Capture>,
    /// It opens with `=`.
    copies_by_default: bool,
    /// The variables from this one on are the lambda's own.
    first_inner: u32,
}

impl Body<'_, '_, '_> {
    /// Declares the variables that the list makes, so it comes before the body.
    pub fn read_captures(&mut self, inside: Run) -> CaptureList {
        let text = self.text;
        let mut list = CaptureList { first_inner: self.unit.unit.variables.len() as u32, ..CaptureList::default() };
        for run in self.list(inside) {
            let by_reference = text.is(run.start, "&");
            let name = run.start + usize::from(by_reference);
            if run.len() == 1 && text.is(run.start, "=") {
                list.copies_by_default = true;
            } else if text.is(run.start, "*") {
                list.written.push(Capture::Object);
            } else if run.contains(&(name + 1)) && matches!(text.get(name + 1), "=" | "(" | "{") {
                list.written.push(self.declare_capture(name..run.end, by_reference));
            } else if let Some(Binding::Var(var)) = self.lookup(text.get(name)) {
                list.written.push(if by_reference { Capture::Reference(var) } else { Capture::Copy(var) });
            }
        }
        list
    }

    /// The captures that are written, and those that the body needs.
    pub fn captures(&self, list: CaptureList, body: &Stmt) -> Vec<Capture> {
        let mut captures = list.written;
        for var in named_variables(body) {
            let is_automatic = matches!(self.unit.unit[var].storage, Storage::Local | Storage::Param);
            if is_automatic && var.0 < list.first_inner && captures.iter().all(|known| known.variable() != Some(var)) {
                captures.push(if list.copies_by_default { Capture::Copy(var) } else { Capture::Reference(var) });
            }
        }
        captures
    }
}

fn named_variables(body: &Stmt) -> Vec<VarId> {
    let mut named = Vec::new();
    Node::Stmt(body).walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Lost(names), .. }) => named.extend(names),
        Node::Stmt(_) => {}
        Node::Expr(expr) => match &expr.kind {
            ExprKind::Var(var) => named.push(*var),
            ExprKind::Lost { names, .. } => named.extend(names),
            ExprKind::Lambda { captures, .. } => named.extend(captures.iter().filter_map(Capture::variable)),
            _ => {}
        },
    });
    named
}
