//! Statements from tokens.

use crate::frontend::lower::body::Body;
use crate::frontend::text::{DEEPEST, Run};
use crate::ir::{Asm, Expr, ExprKind, Loop, LoopForm, Stmt, StmtKind, TypeId};
use crate::project::lexer::Kind;

/// The characters of a string literal.
fn unescape(literal: &str) -> String {
    let (prefix, rest) = literal.split_once('"').unwrap_or_default();
    if prefix.ends_with('R') {
        return rest
            .split_once('(')
            .and_then(|(_, rest)| rest.rsplit_once(')'))
            .map_or("", |(inner, _)| inner)
            .to_owned();
    }
    let mut characters = rest.strip_suffix('"').unwrap_or(rest).chars();
    let mut text = String::new();
    while let Some(character) = characters.next() {
        match if character == '\\' { characters.next().map(Err) } else { Some(Ok(character)) } {
            Some(Err('n')) => text.push('\n'),
            Some(Err('t')) => text.push('\t'),
            Some(Err('\n' | '\r')) | None => {}
            Some(Ok(plain) | Err(plain)) => text.push(plain),
        }
    }
    text
}

impl Body<'_, '_, '_> {
    /// `run` is one whole statement.
    pub fn recover_statement(&mut self, run: Run) -> Stmt {
        let text = self.text;
        let is_simple = text.is(run.end.wrapping_sub(1), ";") && !run.is_empty();
        let oracle = &self.oracle().sound;
        let whole = oracle.get(&run).filter(|node| node.cursor.is_statement());
        if let Some(node) = whole.or_else(|| {
            oracle.get(&(run.start..run.end.wrapping_sub(1))).filter(|node| is_simple && node.cursor.is_expression())
        }) {
            return self.stmt(node);
        }
        self.depth += 1;
        let kind = if self.depth < DEEPEST { self.read_statement(run.clone()) } else { None };
        self.depth -= 1;
        let loc = text.statement_loc(run.clone());
        kind.map_or_else(|| self.lost_statement(loc, Some(run)), |kind| Stmt { loc, kind })
    }

    fn sub_statement(&mut self, start: usize) -> Stmt {
        self.scoped(|body| body.recover_statement(start..body.text.after_statement(start)))
    }

    fn read_statement(&mut self, run: Run) -> Option<StmtKind> {
        let (text, start) = (self.text, run.start);
        let inner = start..run.end - usize::from(text.is(run.end.checked_sub(1)?, ";"));
        Some(match text.get(start) {
            "{" => self.scoped(|body| body.read_block(text.inside(start, "{").unwrap_or(start + 1..run.end))),
            "try" => self.sub_statement(start + 1).kind,
            "if" | "switch" => self.scoped(|body| body.read_branch(start))?,
            "for" | "while" | "do" => StmtKind::Loop(self.scoped(|body| body.read_loop(start))?.into()),
            "break" => StmtKind::Break,
            "continue" => StmtKind::Continue,
            "goto" if inner.len() == 2 => StmtKind::Goto(text.get(start + 1).into()),
            "return" => StmtKind::Return((inner.len() > 1).then(|| self.recover_expression(start + 1..inner.end))),
            "asm" | "__asm" | "__asm__" => self.asm(run)?,
            "#" | "else" => return None,
            _ if inner.is_empty() => StmtKind::Empty,
            keyword => match text.after_label(start).filter(|&body| body <= run.end) {
                Some(body) => {
                    let value = (keyword == "case").then(|| self.recover_expression(start + 1..body - 1));
                    let body = self.recover_statement(body..run.end).into();
                    if matches!(keyword, "case" | "default") {
                        StmtKind::Case { value, body }
                    } else {
                        StmtKind::Label { name: keyword.into(), body }
                    }
                }
                None if self.is_declaration(start) => StmtKind::Decl(self.read_declaration(inner)?),
                // With no `;`, it is a macro that may stand for the head of a loop or an `if`.
                None if inner == run && text.is(run.end, "{") => return None,
                None => StmtKind::Expr(self.recover_expression(inner)),
            },
        })
    }

    fn read_block(&mut self, inside: Run) -> StmtKind {
        let (mut statements, mut at) = (Vec::new(), inside.start);
        while at < inside.end {
            let end = self.text.after_statement(at).clamp(at + 1, inside.end);
            statements.push(self.recover_statement(at..end));
            at = end;
        }
        StmtKind::Block(statements)
    }

    /// The declaration in a condition, if it is one, and the value that is tested.
    fn read_condition(&mut self, run: Run) -> Option<(Option<Stmt>, Expr)> {
        if self.text.find(run.clone(), "=").is_none() || !self.is_declaration(run.start) {
            return Some((None, self.recover_expression(run)));
        }
        let (loc, declarators) = (self.text.loc(run.clone()), self.read_declaration(run)?);
        let value = self.make(loc, TypeId::UNKNOWN, ExprKind::Var(declarators.first()?.var));
        Some((Some(Stmt { loc, kind: StmtKind::Decl(declarators) }), value))
    }

    fn read_branch(&mut self, start: usize) -> Option<StmtKind> {
        let text = self.text;
        let header = text.header(start)?;
        let semicolon = text.find(header.clone(), ";");
        let init = semicolon.map(|end| self.recover_statement(header.start..end + 1));
        let (variable, cond) = self.read_condition(semicolon.map_or(header.start, |end| end + 1)..header.end)?;
        let (init, then) = (init.or(variable).map(Box::new), Box::new(self.sub_statement(header.end + 1)));
        if text.is(start, "switch") {
            return Some(StmtKind::Switch { init, value: cond, body: then });
        }
        let next = text.after_statement(header.end + 1);
        let otherwise = text.is(next, "else").then(|| Box::new(self.sub_statement(next + 1)));
        Some(StmtKind::If { init, cond, then, otherwise, constant: text.is(start + 1, "constexpr") })
    }

    fn read_loop(&mut self, start: usize) -> Option<Loop> {
        let text = self.text;
        if text.is(start, "do") {
            let header = text.header(text.after_statement(start + 1))?;
            let body = self.sub_statement(start + 1);
            return Some(Loop {
                form: LoopForm::DoWhile,
                init: None,
                cond: Some(self.recover_expression(header)),
                step: None,
                body,
                iteration: None,
            });
        }
        let header = text.header(start)?;
        let (form, init, cond, step) = if text.is(start, "while") {
            let (variable, cond) = self.read_condition(header.clone())?;
            let (init, cond) = self.loop_condition(variable, cond)?;
            (LoopForm::While, init, Some(cond), None)
        } else if let Some(first) = text.find(header.clone(), ";") {
            let second = text.find(first + 1..header.end, ";")?;
            let init = (first > header.start).then(|| self.recover_statement(header.start..first + 1));
            let [cond, step] = [first + 1..second, second + 1..header.end]
                .map(|run| (!run.is_empty()).then(|| self.recover_expression(run)));
            (LoopForm::For, init, cond, step)
        } else {
            let colon = text.find(header.clone(), ":")?;
            let range = self.recover_expression(colon + 1..header.end);
            let init = Stmt {
                loc: text.loc(header.start..colon),
                kind: StmtKind::Decl(self.read_declaration(header.start..colon)?),
            };
            (LoopForm::Range, Some(init), Some(range), None)
        };
        Some(Loop { form, init, cond, step, body: self.sub_statement(header.end + 1), iteration: None })
    }

    pub fn asm(&mut self, run: Run) -> Option<StmtKind> {
        let text = self.text;
        let inside = text.inside(text.find(run, "(")?, "(")?;
        let mut sections = [Vec::new(), Vec::new()];
        let (mut template, mut literals, mut section) = (String::new(), Vec::new(), 0);
        let (mut constraints, mut clobbers_memory) = (Vec::new(), false);
        for at in text.outer(inside) {
            match (text.get(at), section) {
                (":", _) => section += 1,
                ("::", _) => section += 2,
                (literal, 0) if text.kind(at) == Some(Kind::String) => {
                    template += &unescape(literal);
                    literals.push(text.tokens[at].spelled());
                }
                (_, 0) => return None,
                ("(", 1 | 2) => {
                    constraints.push(unescape(text.get(at - 1)));
                    sections[section - 1].push(self.recover_expression(text.inside(at, "(")?));
                }
                ("\"memory\"", 3) => clobbers_memory = true,
                _ => {}
            }
        }
        let [outputs, inputs] = sections;
        Some(StmtKind::Asm(Asm { text: template, literals, outputs, inputs, constraints, clobbers_memory }))
    }
}
