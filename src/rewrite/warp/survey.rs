//! Finds the widest group that gets to each site together.

use rustc_hash::FxHashMap;

use super::{WARP, lanes_of};
use crate::analysis::{Control, Uniformity};
use crate::ir::{self, Space, condition_of};
use crate::rewrite::draft::Draft;
use crate::rewrite::loc_of;
use crate::rewrite::syntax::{Body, Jump, Kind, Node};
use crate::source::Loc;

#[derive(Default)]
pub struct Survey {
    pub together: FxHashMap<Loc, u8>,
}

impl<'a> Draft<'a> {
    /// The lanes that a site must wait for are those that have not left the kernel.
    pub(super) fn present(&self, control: Control) -> u8 {
        lanes_of(if self.exits_deferred { control.together } else { control.among_live })
    }

    /// The jumps out of a statement that leave part of a warp waiting for the rest.
    pub(super) fn partings(&self, exits: Vec<(Jump, Uniformity)>) -> Vec<(Jump, u8)> {
        let waits = |jump: &Jump| *jump != Jump::Return || self.function.space != Space::Kernel;
        let exits = exits.into_iter().filter(|exit| waits(&exit.0)).map(|(jump, agree)| (jump, lanes_of(agree)));
        exits.filter(|exit| exit.1 < WARP).collect()
    }

    pub(super) fn agreement(&self, cond: &ir::Expr) -> u8 {
        self.program.facts.conditions.get(&cond.loc).map_or(1, |agree| lanes_of(*agree))
    }
}

impl Survey {
    pub fn body<'a>(&mut self, draft: &Draft<'a>, body: &mut Body<'a>, entering: u8) {
        let mut together = entering;
        for index in 0..body.nodes.len() {
            let mut from_here = body.nodes[index..].iter();
            let next = from_here.find(|node| !matches!(node.kind, Kind::Sync(_)) || node.control.is_some());
            let known = next.and_then(|next| next.control).map_or(1, |control| draft.present(control));
            let node = &mut body.nodes[index];
            together = together.max(known);
            if let Kind::Sync(sync) = &mut node.kind {
                sync.together = together;
            }
            let mut inside = together.min(lanes_of(node.agree()));
            if let Kind::Loop(looped) = &node.kind {
                let leaving = draft.partings(looped.body.exits()).into_iter().filter(|exit| exit.0 != Jump::Continue);
                inside = leaving.map(|exit| exit.1).fold(inside, u8::min);
            }
            let own = if matches!(node.kind, Kind::Loop(_)) { inside } else { together };
            for root in draft.speller.roots(&node.code()) {
                self.expr(draft, root, own);
            }
            node.bodies_mut().for_each(|inner| self.body(draft, inner, inside));
            together = draft.partings(node.exits()).into_iter().map(|exit| exit.1).fold(together, u8::min);
        }
    }

    pub fn expr<'a>(&mut self, draft: &Draft<'a>, part: ir::Node<'a>, together: u8) {
        let loc = loc_of(part);
        if draft.tasks.contains_key(&loc) {
            let facts = draft.program.facts;
            let control =
                facts.sites.get(&loc).and_then(|site| site.control).or_else(|| facts.control.get(&loc).copied());
            let together = control.map_or(together, |control| draft.present(control).max(together));
            self.together.entry(loc).and_modify(|known| *known = together.min(*known)).or_insert(together);
        }
        part.children(&mut |child| match (part, child) {
            (ir::Node::Expr(parent), ir::Node::Expr(operand)) => {
                let agree = condition_of(parent, operand).map_or(WARP, |(cond, _)| draft.agreement(cond));
                if draft.speller.moved_to(operand).is_none()
                    || draft.speller.moved_to(parent) == draft.speller.moved_to(operand)
                {
                    self.expr(draft, child, together.min(agree));
                }
            }
            // Statements that could not be taken apart may hold any branch.
            (
                ir::Node::Stmt(ir::Stmt {
                    kind: ir::StmtKind::If { .. } | ir::StmtKind::Loop(_) | ir::StmtKind::Switch { .. },
                    ..
                }),
                _,
            ) => {
                self.expr(draft, child, 1);
            }
            _ => self.expr(draft, child, together),
        });
    }

    /// What the site at `part` needs, if no tile gives it that.
    pub fn lack(&self, draft: &Draft, part: ir::Node) -> Option<u8> {
        let loc = loc_of(part);
        draft
            .tasks
            .get(&loc)
            .map(|task| task.need())
            .filter(|need| self.together.get(&loc).is_some_and(|together| together < need))
    }

    /// The widest need in a statement that only a mask can meet.
    pub fn lack_in<'a>(&self, draft: &Draft<'a>, node: &Node<'a>) -> Option<u8> {
        let mut widest = None;
        node.for_each(&mut |inner| {
            if let Kind::Sync(sync) = &inner.kind {
                widest = widest.max((sync.together < sync.lanes).then_some(sync.lanes));
            }
            draft.visit_own(inner, &mut |part| widest = widest.max(self.lack(draft, part)));
        });
        widest
    }
}
