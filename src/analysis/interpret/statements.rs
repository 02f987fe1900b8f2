//! Statements other than loops.

use super::Interpreter;
use super::flow::{Cause, Exit, Flow};
use super::value::Value;
use crate::analysis::domain::Int;
use crate::analysis::trace::{Cover, Scope};
use crate::ir::{BinaryOp, Declarator, Expr, ExprKind, Node, Stmt, StmtKind, Storage, Type, UnaryOp, VarId};

impl<'u> Interpreter<'u> {
    pub(super) fn execute(&mut self, stmt: &'u Stmt) {
        if self.flow.is_dead() || self.exhausted() {
            return;
        }
        self.note_control(&stmt.loc);
        if let StmtKind::Block(stmts) = &stmt.kind {
            return self.execute_block(stmts);
        }
        self.executed += 1;
        let outer = self.position;
        self.position = self.trace.enter(Some(outer), Scope::Statement(&stmt.loc));
        let (scope, temporaries) = (self.lifetimes.scope(), self.lifetimes.full_expression());
        self.perform(stmt);
        self.end_full_expression(temporaries);
        if matches!(stmt.kind, StmtKind::If { .. } | StmtKind::Loop(_) | StmtKind::Switch { .. }) {
            self.end_scope(scope);
        }
        self.position = outer;
    }

    /// Runs a statement as a part of the one that is running, such as the init statement of a loop.
    pub(super) fn perform(&mut self, stmt: &'u Stmt) {
        match &stmt.kind {
            StmtKind::Block(stmts) => self.execute_block(stmts),
            StmtKind::Decl(declarators) => declarators.iter().for_each(|declarator| self.declare(declarator)),
            StmtKind::Expr(expr) => self.discard(expr),
            StmtKind::If { init, cond, then, otherwise, .. } => {
                init.iter().for_each(|init| self.perform(init));
                let (first, second) = (|this: &mut Self| this.execute(then), otherwise.as_deref());
                self.branch(Node::Stmt(stmt), cond, first, |this| second.into_iter().for_each(|arm| this.execute(arm)));
            }
            StmtKind::Loop(looped) => self.execute_loop(looped),
            StmtKind::Switch { init, value, body } => {
                init.iter().for_each(|init| self.perform(init));
                self.execute_switch(value, body);
            }
            StmtKind::Case { body, .. } => {
                // A label inside a nested statement, as in Duff's device.
                self.mark_incomplete();
                self.execute(body);
            }
            StmtKind::Label { body, .. } => self.execute(body),
            StmtKind::Goto(label) if self.frame().labels.contains(&label) => self.mark_incomplete(),
            StmtKind::Goto(label) => self.jump(Exit::Goto(label), &stmt.loc),
            StmtKind::Break => self.jump(Exit::Break, &stmt.loc),
            StmtKind::Continue => self.jump(Exit::Continue, &stmt.loc),
            StmtKind::Return(value) => {
                if let Some(value) = value {
                    let result = self.initial_value(value, self.frame().function.result);
                    self.write_slot(self.frame().result, result);
                    *self.store.source(self.frame().result) = Some(value);
                }
                self.jump(Exit::Return, &stmt.loc);
            }
            StmtKind::MemberInit { field, value } => self.initialise_member(field.as_ref(), value),
            StmtKind::Asm(asm) => self.execute_asm(asm, &stmt.loc),
            StmtKind::Empty => {}
            StmtKind::Lost(names) => {
                self.lose(names);
                self.wait(Cover::Perhaps, &stmt.loc);
            }
        }
    }

    /// Lost code may have changed these variables in any way.
    pub(super) fn lose(&mut self, names: &[VarId]) {
        self.mark_incomplete();
        for &var in names.iter().filter(|&&var| !self.unit[var].is_const) {
            let place = self.variable(var);
            self.forget(&place);
        }
    }

    /// Gives the condition's truth value, and the results of the arms that some thread ran.
    pub(super) fn branch<T>(
        &mut self,
        whole: Node<'u>,
        cond: &'u Expr,
        then: impl FnOnce(&mut Self) -> T,
        otherwise: impl FnOnce(&mut Self) -> T,
    ) -> (Int, Option<T>, Option<T>) {
        let holds = self.test(cond);
        if !holds.is_known() && !only_chooses(whole, cond) {
            self.note_use(holds);
        }
        let (entry, first_jump) = (self.flow, self.jumps.len());
        let taken = self.narrowed(entry, holds, Cause::branch(cond, true));
        let first = self.run_arm(taken, then);
        let fails = self.algebra.not(holds);
        let skipped = self.narrowed(entry, fails, Cause::branch(cond, false));
        let second = self.run_arm(skipped, otherwise);
        self.rejoin(entry, first_jump, |_| false);
        (holds, first, second)
    }

    fn execute_block(&mut self, stmts: &'u [Stmt]) {
        let (entry, first_jump, scope) = (self.flow, self.jumps.len(), self.lifetimes.scope());
        for stmt in stmts {
            let mut labelled = stmt;
            while let StmtKind::Label { name, body } = &labelled.kind {
                self.frames.last_mut().into_iter().for_each(|frame| frame.labels.push(name));
                self.rejoin(entry, first_jump, |exit| exit == Exit::Goto(name));
                labelled = body;
            }
            self.execute(stmt);
        }
        self.end_scope(scope);
    }

    pub(super) fn declare(&mut self, Declarator { var, init }: &'u Declarator) {
        let variable = &self.unit[*var];
        if !matches!(variable.storage, Storage::Local | Storage::Param) {
            return;
        }
        let value = match (init, &self.unit[variable.ty]) {
            (Some(init), _) => self.initial_value(init, variable.ty),
            (None, &Type::Collective(group)) => Value::Collective(self.party_of(group), None),
            (None, _) => self.empty_object(variable.ty, Int::UNSET),
        };
        init.iter().for_each(|init| self.lifetimes.extend(init));
        self.bind(*var, value, init.as_ref());
        self.start_lifetime(*var);
    }

    pub(super) fn bind(&mut self, var: VarId, mut value: Value, source: Option<&'u Expr>) {
        if let Value::Pointer(place) | Value::Reference(place) = &mut value {
            place.volatile |= self.unit[var].volatile;
        }
        if let Value::Int(number) = value
            && self.survey.ignored.contains(&var)
        {
            self.note_use(number);
        }
        let slot = self.store.allocate(self.flow.active, value);
        *self.store.source(slot) = source;
        self.store.bindings.insert(var, slot);
    }

    fn execute_switch(&mut self, selector: &'u Expr, body: &'u Stmt) {
        let value = self.number(selector);
        self.note_condition(selector, value);
        self.note_use(value);
        let stmts = match &body.kind {
            StmtKind::Block(stmts) => &stmts[..],
            _ => std::slice::from_ref(body),
        };
        let labelled: Vec<_> = stmts.iter().map(labels_of).collect();
        let mut unmatched = Int::ONE;
        for label in labelled.iter().flat_map(|(labels, _)| labels).flatten() {
            let other = self.matches(value, label);
            let differs = self.algebra.not(other);
            unmatched = self.algebra.both(unmatched, differs);
        }
        let (entry, first_jump) = (self.flow, self.jumps.len());
        self.flow = Flow::NOBODY;
        for ((labels, stmt), written) in labelled.into_iter().zip(stmts) {
            if !labels.is_empty() {
                let mut enters = if self.flow.is_dead() {
                    Int::ZERO
                } else {
                    self.algebra.membership(self.flow.active, entry.active)
                };
                for label in labels {
                    let matches = label.map_or(unmatched, |label| self.matches(value, label));
                    enters = self.algebra.either(enters, matches);
                }
                self.flow = self.narrowed(entry, enters, Cause::branch(selector, true));
                if !self.flow.is_dead() {
                    self.note_control(&written.loc);
                }
            }
            self.execute(stmt);
        }
        self.rejoin(entry, first_jump, |exit| exit == Exit::Break);
    }

    fn matches(&mut self, value: Int, label: &'u Expr) -> Int {
        let label = self.number(label);
        self.algebra.binary(BinaryOp::Eq, value, label)
    }

    fn discard(&mut self, expr: &'u Expr) {
        match &expr.kind {
            ExprKind::Call(call) => {
                let result = self.call(expr, call, true);
                self.temporary(expr, result);
            }
            ExprKind::Cast { value, .. } if matches!(self.unit[expr.ty], Type::Void) => self.discard(value),
            // Only an `assert` throws a test away.
            ExprKind::Binary(BinaryOp::Eq | BinaryOp::And, ..) | ExprKind::Unary(UnaryOp::Not, _) => {
                let value = self.evaluate(expr);
                let holds = self.truth_of(&value);
                self.note_assertion(holds);
            }
            _ => drop(self.evaluate(expr)),
        }
    }
}

/// Whether the arms only compute and assign. The test then matters only to the threads whose results do.
fn only_chooses(whole: Node, cond: &Expr) -> bool {
    fn is_plain(node: Node) -> bool {
        let mut plain = match node {
            Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Block(_) | StmtKind::Expr(_) | StmtKind::Empty),
            Node::Expr(expr) => !matches!(
                expr.kind,
                ExprKind::Call(_) | ExprKind::Construct { .. } | ExprKind::Statements(_) | ExprKind::Lost { .. }
            ),
        };
        node.children(&mut |child| plain = plain && is_plain(child));
        plain
    }
    let mut plain = true;
    whole.children(&mut |arm| {
        plain = plain && (matches!(arm, Node::Expr(it) if std::ptr::eq(it, cond)) || is_plain(arm))
    });
    plain
}

/// The `case` values before a statement, `None` for `default`, and the statement itself.
fn labels_of(mut stmt: &Stmt) -> (Vec<Option<&Expr>>, &Stmt) {
    let mut labels = Vec::new();
    while let StmtKind::Case { value, body } = &stmt.kind {
        labels.push(value.as_ref());
        stmt = body;
    }
    (labels, stmt)
}
