//! Statements, as jumps. A loop's exit lies after its body, so lanes that leave early wait there for the others.

use super::{Label, Lowering, Outcome, Target, Value, refuse};
use crate::exec::layout::{Kind, Ty};
use crate::exec::number::{Scalar, lanewise};
use crate::exec::program::{Op, Reg, ZERO};
use crate::ir::{BinaryOp, Expr, Loop, LoopForm, Name, Node, Stmt, StmtKind};

const MOST_OPS: usize = 200_000;

fn holds_label(stmt: &Stmt) -> bool {
    let mut found = false;
    Node::Stmt(stmt).walk(&mut |node| {
        found |= matches!(node, Node::Stmt(Stmt { kind: StmtKind::Label { .. } | StmtKind::Case { .. }, .. }));
    });
    found
}

/// The labels of a `switch`, less those of the ones inside it.
fn collect_cases<'u>(stmt: &'u Stmt, cases: &mut Vec<(&'u Stmt, Option<&'u Expr>)>) {
    match &stmt.kind {
        StmtKind::Switch { .. } => return,
        StmtKind::Case { value, .. } => cases.push((stmt, value.as_ref())),
        _ => {}
    }
    Node::Stmt(stmt).children(&mut |child| {
        if let Node::Stmt(inner) = child {
            collect_cases(inner, cases);
        }
    });
}

impl<'u> Lowering<'u> {
    /// Runs the destructors and frees the room of whatever `lower` declares.
    pub(super) fn scoped(&mut self, lower: impl FnOnce(&mut Self) -> Outcome<()>) {
        let mark = self.used;
        self.attempt(|lowering| lowering.with_temporaries(lower));
        self.release(mark);
    }

    /// Destroys the objects that `lower` makes.
    pub(super) fn with_temporaries<T>(&mut self, lower: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let alive = self.alive.len();
        let result = lower(self)?;
        self.destroy_from(alive)?;
        self.alive.truncate(alive);
        Ok(result)
    }

    pub(super) fn statement(&mut self, stmt: &'u Stmt) {
        let outer = (self.loc, self.function);
        (self.loc, self.function) = (stmt.loc, self.frame().function);
        match &stmt.kind {
            _ if self.program.ops.len() > MOST_OPS => self.emit(Op::Unknown("more code than is run".into())),
            StmtKind::Decl(declarators) => {
                for declarator in declarators {
                    self.attempt(|lowering| lowering.declare(declarator));
                }
            }
            StmtKind::Case { body, .. } => {
                if let Some(label) = self.frame().cases.get(&std::ptr::from_ref(stmt)).copied() {
                    self.place(label);
                }
                self.statement(body);
            }
            StmtKind::Label { name, body } => {
                let label = self.named_label(name);
                self.place(label);
                self.statement(body);
            }
            _ => self.scoped(|lowering| lowering.scoped_statement(stmt)),
        }
        (self.loc, self.function) = outer;
    }

    fn scoped_statement(&mut self, stmt: &'u Stmt) -> Outcome<()> {
        match &stmt.kind {
            StmtKind::Block(stmts) => stmts.iter().for_each(|stmt| self.statement(stmt)),
            StmtKind::Expr(expr) => drop(self.expr(expr)?),
            StmtKind::If { init, cond, then, otherwise, .. } => {
                init.iter().for_each(|init| self.declare_all(init));
                self.branch(cond, then, otherwise.as_deref())?;
            }
            StmtKind::Loop(looped) if looped.form == LoopForm::Range => self.range_loop(looped)?,
            StmtKind::Loop(looped) => self.plain_loop(looped)?,
            StmtKind::Switch { init, value, body } => {
                init.iter().for_each(|init| self.declare_all(init));
                self.switch(value, body)?;
            }
            StmtKind::Goto(name) => {
                if self.alive.len() > self.frame().exit.alive {
                    return refuse("a `goto` among objects that have destructors");
                }
                let label = self.named_label(name);
                self.jump(label);
            }
            StmtKind::Break => {
                let target = self.frame().breaks.last().copied().ok_or("a `break` outside a loop")?;
                self.leave_for(target)?;
            }
            StmtKind::Continue => {
                let target = self.frame().continues.last().copied().ok_or("a `continue` outside a loop")?;
                self.leave_for(target)?;
            }
            StmtKind::Return(value) => {
                if let Some(value) = value {
                    self.with_temporaries(|lowering| lowering.give_result(value))?;
                }
                let exit = self.frame().exit;
                self.leave_for(exit)?;
            }
            StmtKind::Asm(asm) => self.assembly(asm)?,
            // A constructor runs these before its body.
            StmtKind::MemberInit { .. } | StmtKind::Empty => {}
            StmtKind::Lost(_) => return refuse("code that did not parse"),
            StmtKind::Decl(_) | StmtKind::Case { .. } | StmtKind::Label { .. } => self.statement(stmt),
        }
        Ok(())
    }

    /// The head of an `if` or a `switch`, whose names stay in scope.
    fn declare_all(&mut self, init: &'u Stmt) {
        match &init.kind {
            StmtKind::Block(stmts) => stmts.iter().for_each(|stmt| self.statement(stmt)),
            _ => self.statement(init),
        }
    }

    fn substatement(&mut self, stmt: &'u Stmt) {
        self.scoped(|lowering| {
            lowering.statement(stmt);
            Ok(())
        });
    }

    fn named_label(&mut self, name: &Name) -> Label {
        let fresh = self.label();
        *self.frame().labels.entry(name.clone()).or_insert(fresh)
    }

    fn leave_for(&mut self, target: Target) -> Outcome<()> {
        self.destroy_from(target.alive)?;
        self.jump(target.label);
        Ok(())
    }

    /// A register that is zero where the expression is false.
    pub(super) fn condition(&mut self, expr: &'u Expr) -> Outcome<Reg> {
        self.with_temporaries(|lowering| {
            let value = lowering.expr(expr)?;
            lowering.number(value, Scalar::Bool)
        })
    }

    /// The condition of a statement, whose operations count as its own and not as those of the whole statement.
    fn head(&mut self, cond: &'u Expr) -> Outcome<Reg> {
        self.loc = cond.loc;
        self.condition(cond)
    }

    fn branch(&mut self, cond: &'u Expr, then: &'u Stmt, otherwise: Option<&'u Stmt>) -> Outcome<()> {
        let condition = self.head(cond)?;
        if let Some(holds) = self.known(condition) {
            let (taken, skipped) = if holds != 0 { (Some(then), otherwise) } else { (otherwise, Some(then)) };
            if !skipped.is_some_and(holds_label) {
                taken.into_iter().for_each(|taken| self.substatement(taken));
                return Ok(());
            }
        }
        let (second, end) = (self.label(), self.label());
        self.jump_unless(condition, second);
        self.substatement(then);
        if otherwise.is_some() {
            self.jump(end);
        }
        self.place(second);
        otherwise.into_iter().for_each(|otherwise| self.substatement(otherwise));
        self.place(end);
        Ok(())
    }

    /// `start` opens each trip, and `finish` ends it. Each is given the label of the loop's exit.
    fn repeat(
        &mut self,
        body: &'u Stmt,
        start: impl FnOnce(&mut Self, Label) -> Outcome<()>,
        finish: impl FnOnce(&mut Self, Label) -> Outcome<()>,
    ) -> Outcome<()> {
        let (top, next, exit, alive) = (self.label(), self.label(), self.label(), self.alive.len());
        let trips_left = self.choices.most_trips.map(|most| {
            let most = self.constant(most.into());
            self.snapshot(most)
        });
        self.place(top);
        self.with_temporaries(|lowering| {
            start(lowering, exit)?;
            lowering.frame().breaks.push(Target { label: exit, alive });
            lowering.frame().continues.push(Target { label: next, alive });
            lowering.substatement(body);
            lowering.frame().breaks.pop();
            lowering.frame().continues.pop();
            Ok(())
        })?;
        self.place(next);
        self.with_temporaries(|lowering| finish(lowering, exit))?;
        if let Some(left) = trips_left {
            let fewer = self.compute(lanewise!(|left: u32| left.saturating_sub(1)), &[left]);
            self.emit(Op::Move { to: left, from: fewer });
            self.jump_unless(left, exit);
        }
        self.jump(top);
        self.place(exit);
        Ok(())
    }

    fn test(&mut self, cond: Option<&'u Expr>, exit: Label) -> Outcome<()> {
        if let Some(cond) = cond {
            let condition = self.head(cond)?;
            self.jump_unless(condition, exit);
        }
        Ok(())
    }

    fn plain_loop(&mut self, looped: &'u Loop) -> Outcome<()> {
        looped.init.iter().for_each(|init| self.statement(init));
        let cond = looped.cond.as_ref();
        let (before, after) = if looped.form == LoopForm::DoWhile { (None, cond) } else { (cond, None) };
        let finish = |lowering: &mut Self, exit| {
            if let Some(step) = &looped.step {
                lowering.loc = step.loc;
                lowering.expr(step)?;
            }
            lowering.test(after, exit)
        };
        self.repeat(&looped.body, |lowering, exit| lowering.test(before, exit), finish)
    }

    fn range_loop(&mut self, looped: &'u Loop) -> Outcome<()> {
        let (Some(Stmt { kind: StmtKind::Decl(declarators), .. }), Some(range)) = (&looped.init, &looped.cond) else {
            return refuse("a range loop that did not parse");
        };
        let (element, bindings) = declarators.split_first().ok_or("a range loop that did not parse")?;
        let take = |lowering: &mut Self, value: Value| {
            let own = lowering.start_as(element.var, value, true)?;
            lowering.bind(element.var, own);
            bindings.iter().try_for_each(|binding| lowering.declare(binding))
        };
        self.loc = range.loc;
        let whole = self.lvalue(range)?;
        let whole = self.pin(whole)?;
        if let Some(iteration) = &looped.iteration {
            self.bind(iteration.range, whole);
            self.statement(&iteration.start);
            let start = |lowering: &mut Self, exit| {
                lowering.test(Some(&iteration.more), exit)?;
                let value = lowering.expr(&iteration.element)?;
                take(lowering, value)
            };
            return self.repeat(&looped.body, start, |lowering, _| lowering.expr(&iteration.advance).map(drop));
        }
        let Kind::Array { length: length @ 1.., .. } = self.kind(whole.ty) else {
            return refuse("a range loop over something that is no array");
        };
        let (index, length) = (self.snapshot(ZERO), self.constant(length));
        let start = |lowering: &mut Self, exit| {
            let more = lowering.compute(lanewise!(|index: u64, length: u64| index < length), &[index, length]);
            lowering.jump_unless(more, exit);
            let value = lowering.element(whole, Value::of(Ty::LONG, index))?;
            take(lowering, value)
        };
        self.repeat(&looped.body, start, |lowering, _| {
            let next = lowering.compute(lanewise!(|index: u64| index.wrapping_add(1)), &[index]);
            lowering.write(Value::of(Ty::LONG, index), next)
        })
    }

    fn switch(&mut self, value: &'u Expr, body: &'u Stmt) -> Outcome<()> {
        self.loc = value.loc;
        let value = self.expr(value)?;
        let value = Value::of(self.decayed(value.ty), self.read(value)?);
        let (mut cases, exit) = (Vec::new(), self.label());
        collect_cases(body, &mut cases);
        let mut otherwise = exit;
        for (case, constant) in cases {
            let label = self.label();
            self.frame().cases.insert(std::ptr::from_ref(case), label);
            let Some(constant) = constant else {
                otherwise = label;
                continue;
            };
            let constant = self.expr(constant)?;
            let differs = self.binary(BinaryOp::Ne, value, constant)?;
            let differs = self.read(differs)?;
            self.jump_unless(differs, label);
        }
        self.jump(otherwise);
        let target = Target { label: exit, alive: self.alive.len() };
        self.frame().breaks.push(target);
        self.substatement(body);
        self.frame().breaks.pop();
        self.place(exit);
        Ok(())
    }
}
