//! Statements from sound cursors. Their tokens say which child plays which part.

use clang_sys::*;

use super::body::Body;
use super::implicit::iterator_type;
use super::tree::Node;
use crate::frontend::text::Run;
use crate::ir::{Expr, ExprKind, Loop, LoopForm, Stmt, StmtKind, TypeId};

impl<'l, 'tu> Body<'l, '_, 'tu> {
    pub fn stmt(&mut self, node: &'l Node<'tu>) -> Stmt {
        if node.cursor.is_expression() {
            let run = node.run.clone().map(|run| run.start..run.end + usize::from(self.text.is(run.end, ";")));
            return Stmt { loc: run.map_or(node.loc, |run| self.text.loc(run)), kind: StmtKind::Expr(self.expr(node)) };
        }
        let kind = match node.kind() {
            CXCursor_DeclStmt => {
                let all: Vec<_> = node.children.iter().flat_map(|child| self.declarators(child, true)).collect();
                if let Some(run) = node.run.clone() {
                    self.spell_declaration(run, &all);
                }
                Some(StmtKind::Decl(all))
            }
            CXCursor_CaseStmt | CXCursor_DefaultStmt | CXCursor_LabelStmt => self.labeled(node),
            _ => self.scoped(|body| body.other_statement(node)),
        };
        match kind {
            Some(kind) => Stmt { loc: node.loc, kind },
            None => self.lost_statement(node.loc, node.run.clone()),
        }
    }

    fn labeled(&mut self, node: &'l Node<'tu>) -> Option<StmtKind> {
        // A range of cases is a GNU extension that the IR lacks.
        let (body, before) = node.children.split_last().filter(|(_, before)| before.len() < 2)?;
        let value = before.first().map(|value| self.expr(value));
        let body = self.stmt(body).into();
        Some(match node.kind() {
            CXCursor_LabelStmt => StmtKind::Label { name: node.cursor.spelling().into(), body },
            _ => StmtKind::Case { value, body },
        })
    }

    fn other_statement(&mut self, node: &'l Node<'tu>) -> Option<StmtKind> {
        Some(match node.kind() {
            CXCursor_CompoundStmt => StmtKind::Block(node.children.iter().map(|child| self.stmt(child)).collect()),
            // Only host code has handlers, and no launch in one matters.
            CXCursor_CXXTryStmt => self.stmt(node.children.first()?).kind,
            CXCursor_IfStmt => self.if_statement(node)?,
            CXCursor_SwitchStmt => {
                let (body, head) = node.children.split_last()?;
                let written = self.header(node).and_then(|header| Some(header.start..self.text.find(header, ";")? + 1));
                let init = written.map(|run| self.recover_statement(run));
                let (variable, value) = self.condition(head)?;
                StmtKind::Switch { init: init.or(variable).map(Box::new), value, body: self.stmt(body).into() }
            }
            CXCursor_ForStmt | CXCursor_WhileStmt | CXCursor_DoStmt | CXCursor_CXXForRangeStmt => {
                StmtKind::Loop(self.loop_statement(node)?.into())
            }
            CXCursor_GotoStmt => StmtKind::Goto(node.children.first()?.cursor.spelling().into()),
            CXCursor_BreakStmt => StmtKind::Break,
            CXCursor_ContinueStmt => StmtKind::Continue,
            CXCursor_ReturnStmt => StmtKind::Return(node.children.first().map(|value| self.expr(value))),
            CXCursor_AsmStmt => self.asm(node.run.clone()?)?,
            CXCursor_NullStmt => StmtKind::Empty,
            _ => return None,
        })
    }

    fn header(&self, node: &Node) -> Option<Run> {
        self.text.header(node.run.as_ref()?.start)
    }

    /// The declaration in a condition, if there is one, and the value that is tested.
    fn condition(&mut self, head: &'l [Node<'tu>]) -> Option<(Option<Stmt>, Expr)> {
        let variable = head.iter().find(|part| part.kind() == CXCursor_VarDecl);
        let variable = variable.map(|variable| {
            let all = self.declarators(variable, true);
            if let Some(run) = variable.run.clone() {
                self.spell_declaration(run, &all);
            }
            Stmt { loc: variable.loc, kind: StmtKind::Decl(all) }
        });
        Some((variable, self.expr(head.last().filter(|value| value.cursor.is_expression())?)))
    }

    fn if_statement(&mut self, node: &'l Node<'tu>) -> Option<StmtKind> {
        let in_header = |header: Run| node.children.iter().rposition(|child| child.starts_in(&header));
        let (head, arms) = node.children.split_at_checked(self.header(node).and_then(in_header).unwrap_or(0) + 1)?;
        let init =
            head[..head.len() - 1].iter().find(|part| part.kind() != CXCursor_VarDecl).map(|init| self.stmt(init));
        let (variable, cond) = self.condition(head)?;
        let init = match (init, variable) {
            (Some(init), Some(variable)) => Some(Stmt { loc: init.loc, kind: StmtKind::Block(vec![init, variable]) }),
            (init, variable) => init.or(variable),
        };
        let mut arms = arms.iter().map(|arm| Box::new(self.scoped(|body| body.stmt(arm))));
        let (then, otherwise) = (arms.next()?, arms.next());
        let constant = node.run.as_ref().is_some_and(|run| self.text.is(run.start + 1, "constexpr"));
        Some(StmtKind::If { init: init.map(Box::new), cond, then, otherwise, constant })
    }

    fn loop_statement(&mut self, node: &'l Node<'tu>) -> Option<Loop> {
        if node.kind() == CXCursor_DoStmt {
            let [body, cond] = &node.children[..] else { return None };
            let body = self.stmt(body);
            return Some(Loop {
                form: LoopForm::DoWhile,
                init: None,
                cond: Some(self.expr(cond)),
                step: None,
                body,
                iteration: None,
            });
        }
        let (body, head) = node.children.split_last()?;
        let mut iteration = None;
        let (form, init, cond, step) = match (node.kind(), head) {
            (CXCursor_CXXForRangeStmt, [element, range]) => {
                let range = self.expr(range);
                let iterator = iterator_type(element).map(|ty| self.unit.ty(ty));
                iteration = iterator.and_then(|iterator| self.iteration(&range, iterator));
                let init = Stmt { loc: element.loc, kind: StmtKind::Decl(self.declarators(element, false)) };
                (LoopForm::Range, Some(init), Some(range), None)
            }
            (CXCursor_WhileStmt, _) => {
                let (variable, cond) = self.condition(head)?;
                let (init, cond) = self.loop_condition(variable, cond)?;
                (LoopForm::While, init, Some(cond), None)
            }
            (CXCursor_ForStmt, _) => {
                let [init, cond, step] = self.for_parts(node, head)?;
                let init = init.map(|init| self.stmt(init));
                (LoopForm::For, init, cond.map(|cond| self.expr(cond)), step.map(|step| self.expr(step)))
            }
            _ => return None,
        };
        Some(Loop { form, init, cond, step, body: self.stmt(body), iteration })
    }

    /// `while (T x = e)` declares `x` once and tests `x = e` on each trip.
    pub fn loop_condition(&mut self, mut declared: Option<Stmt>, cond: Expr) -> Option<(Option<Stmt>, Expr)> {
        let Some(Stmt { kind: StmtKind::Decl(declarators), loc }) = &mut declared else { return Some((None, cond)) };
        let (loc, declarator) = (*loc, declarators.first_mut()?);
        let (target, value) = (self.make(loc, TypeId::UNKNOWN, ExprKind::Var(declarator.var)), declarator.init.take()?);
        let assign =
            self.make(loc, TypeId::UNKNOWN, ExprKind::Assign { op: None, target: target.into(), value: value.into() });
        Some((declared, assign))
    }

    fn for_parts(&self, node: &Node, head: &'l [Node<'tu>]) -> Option<[Option<&'l Node<'tu>>; 3]> {
        if head.iter().any(|part| part.kind() == CXCursor_VarDecl) {
            return None;
        }
        if let [init, cond, step] = head {
            return Some([Some(init), Some(cond), Some(step)]);
        }
        let header = self.header(node)?;
        let first = self.text.find(header.clone(), ";")?;
        let second = self.text.find(first + 1..header.end, ";")?;
        let parts = [header.start..first, first..second, second..header.end]
            .map(|run| head.iter().find(|part| part.starts_in(&run)));
        (parts.iter().flatten().count() == head.len()).then_some(parts)
    }
}
