//! Makes the tree of a function from its IR and its source.

use super::{
    Body, BodyId, Braces, If, Jump, Kind, Label, Lexed, Loop, Node, Piece, Precedence, Speller, Switch, Test, Text,
    TokenKind, empty_at, text,
};
use crate::analysis::{Facts, Uniformity};
use crate::ir::{self, Expr, ExprKind, LoopForm, Stmt, StmtKind};
use crate::sema::constant::is_constant;
use crate::source::Span;

/// Statements nested deeper than this are kept whole.
const DEEPEST: usize = 64;

/// A body that has no braces of its own in the source, such as one that a macro makes, is one opaque statement.
pub fn build<'a>(speller: &mut Speller<'a>, facts: &Facts, body: &'a Stmt) -> Body<'a> {
    let mut builder = Builder { speller, facts, bodies: 0, depth: 0 };
    let block = builder.block(body, empty_at(body.loc.span));
    block.unwrap_or_else(|| Body::of(vec![builder.opaque(&[body], body.loc.span)]))
}

struct Builder<'b, 'a> {
    speller: &'b mut Speller<'a>,
    facts: &'b Facts,
    bodies: usize,
    depth: usize,
}

fn between(file_of: Span, start: u32, end: u32) -> Option<Span> {
    (start <= end).then_some(Span { start, end, ..file_of })
}

/// The expressions of a statement that are in no inner statement.
fn own_exprs(stmt: &Stmt) -> Vec<&Expr> {
    let mut exprs = Vec::new();
    ir::Node::Stmt(stmt).children(&mut |child| {
        if let ir::Node::Expr(expr) = child {
            exprs.push(expr);
        }
    });
    exprs
}

impl<'a> Builder<'_, 'a> {
    fn next_id(&mut self) -> Option<BodyId> {
        self.bodies += 1;
        Some(BodyId(self.bodies))
    }

    fn block(&mut self, stmt: &'a Stmt, before: Span) -> Option<Body<'a>> {
        let (span, StmtKind::Block(stmts)) = (stmt.loc.span, &stmt.kind) else { return None };
        let bytes = self.speller.sources.bytes(span);
        if stmt.loc.in_macro.is_some() || !bytes.starts_with(b"{") || !bytes.ends_with(b"}") {
            return None;
        }
        let stmts: Vec<_> = stmts.iter().filter(|stmt| !matches!(stmt.kind, StmtKind::MemberInit { .. })).collect();
        let opening = self.trailing_comment(Span { start: span.start + 1, end: span.end - 1, ..span });
        let (id, inside) = (self.next_id(), Span { start: opening.end, end: span.end - 1, ..span });
        let (nodes, closing) = self.list(&stmts, inside, id)?;
        Some(Body { nodes, id, braces: Some(Braces { before, opening, closing }), beyond: None })
    }

    /// The body of an `if` or a loop, which lies in `region`, and the text after it.
    fn body(&mut self, stmt: &'a Stmt, region: Span) -> Option<(Body<'a>, Span)> {
        let before = between(region, region.start, stmt.loc.span.start)?;
        if let Some(block) = self.block(stmt, before) {
            return Some((block, between(region, stmt.loc.span.end, region.end)?));
        }
        let id = self.next_id();
        let (nodes, after) = self.list(&[stmt], region, id)?;
        (nodes.len() == 1).then_some((Body { nodes, id, ..Body::default() }, after))
    }

    /// The comments from the start of `region` to the end of that line, if no code follows them there.
    fn trailing_comment(&self, region: Span) -> Span {
        let mut end = region.start;
        for token in self.speller.sources.all_tokens(region) {
            if self.speller.sources.bytes(Span { start: end, end: token.span.start, ..region }).contains(&b'\n') {
                break;
            }
            if token.kind != TokenKind::Comment {
                return empty_at(region);
            }
            end = token.span.end;
        }
        let rest = self.speller.sources.bytes(Span { start: end, ..region });
        let blanks =
            rest.iter().position(|byte| !matches!(byte, b' ' | b'\t')).filter(|&at| matches!(rest[at], b'\r' | b'\n'));
        Span { end: end + blanks.unwrap_or(0) as u32, ..region }
    }

    /// The statements that fill `region`, and the text after the last.
    fn list(&mut self, stmts: &[&'a Stmt], region: Span, home: Option<BodyId>) -> Option<(Vec<Node<'a>>, Span)> {
        let mut pending: Vec<&'a Stmt> = stmts.iter().rev().copied().collect();
        let (mut nodes, mut done) = (Vec::new(), region.start);
        while let Some(stmt) = pending.pop() {
            let mut node = match (&stmt.kind, self.macro_made(stmt, &mut pending)) {
                (_, Some((run, span))) => self.expansion(&run, span, region),
                (StmtKind::Case { value, body }, None) => {
                    self.label(Label::Case(value.as_ref()), stmt, body, &mut pending)?
                }
                (StmtKind::Label { name, body }, None) => {
                    self.label(Label::Named(name.clone()), stmt, body, &mut pending)?
                }
                _ => self.statement(stmt),
            };
            if !region.contains(node.span) {
                return None;
            }
            node.lead = self.directives(between(region, done, node.span.start)?, home, &mut nodes)?;
            node.trail = self.trailing_comment(Span { start: node.span.end, ..region });
            (node.home, done) = (home, node.trail.end);
            nodes.push(node);
        }
        let after = self.directives(Span { start: done, ..region }, home, &mut nodes)?;
        Some((nodes, after))
    }

    /// Makes a node of the preprocessor lines between two statements, and returns what follows them.
    fn directives(&self, gap: Span, home: Option<BodyId>, nodes: &mut Vec<Node<'a>>) -> Option<Span> {
        let (mut span, mut depth, mut lowest) = (None::<Span>, 0, 0);
        for token in self.speller.sources.all_tokens(gap).filter(|token| token.kind != TokenKind::Comment) {
            // Code that is in no statement was skipped, or is a macro that expands to nothing.
            let skipped = self.speller.unit.inactive.iter().any(|inactive| inactive.contains(token.span));
            let is_blank_macro = self.speller.macro_use_at(token.span).is_some() || token.is(";");
            if token.kind != TokenKind::Directive && !skipped && !is_blank_macro {
                return None;
            }
            if let Some(change) = token.conditional() {
                lowest = lowest.min(depth - i32::from(change <= 0));
                depth += change;
            }
            span = Some(Span { end: token.span.end, ..span.unwrap_or(token.span) });
        }
        let Some(span) = span else { return Some(gap) };
        let node = self.finish(Kind::Directives { depth, lowest }, span, None);
        nodes.push(Node {
            lead: Span { end: span.start, ..gap },
            trail: Span { start: span.end, ..span },
            home,
            ..node
        });
        Some(Span { start: span.end, ..gap })
    }

    fn finish(&self, kind: Kind<'a>, span: Span, stmt: Option<&Stmt>) -> Node<'a> {
        let control = stmt.and_then(|stmt| self.facts.control.get(&stmt.loc)).copied();
        let mut node = Node { span, control, original: Some(0), ..Node::new(kind, span) };
        node.original = Some(node.fingerprint());
        node
    }

    fn label(&self, label: Label<'a>, stmt: &Stmt, body: &'a Stmt, pending: &mut Vec<&'a Stmt>) -> Option<Node<'a>> {
        let colon =
            self.speller.sources.tokens(between(stmt.loc.span, stmt.loc.span.start, body.loc.span.start)?).last()?;
        pending.push(body);
        Some(self.finish(Kind::Label(label), Span { end: colon.span.end, ..stmt.loc.span }, None))
    }

    fn opaque(&self, stmts: &[&'a Stmt], span: Span) -> Node<'a> {
        let mut text = text![span];
        stmts.iter().for_each(|stmt| text.push(Piece::Holds(stmt)));
        self.finish(Kind::Simple { text, stmt: Some(stmts[0]).filter(|_| stmts.len() == 1) }, span, Some(stmts[0]))
    }

    fn statement(&mut self, stmt: &'a Stmt) -> Node<'a> {
        self.depth += 1;
        let kind = if self.depth < DEEPEST { self.kind(stmt) } else { None };
        self.depth -= 1;
        match kind {
            Some(kind) => self.finish(kind, stmt.loc.span, Some(stmt)),
            None => self.opaque(&[stmt], stmt.loc.span),
        }
    }

    fn kind(&mut self, stmt: &'a Stmt) -> Option<Kind<'a>> {
        let span = stmt.loc.span;
        let rest = |head: Span| Span { start: head.end, ..span };
        Some(match &stmt.kind {
            StmtKind::Block(_) => Kind::Block(self.block(stmt, empty_at(span))?),
            StmtKind::Expr(_) | StmtKind::Decl(_) | StmtKind::Empty => {
                Kind::Simple { text: self.speller.spliced(span, &own_exprs(stmt))?, stmt: Some(stmt) }
            }
            StmtKind::If { init, cond, then, otherwise, constant } => {
                let head = self.head(span, then)?;
                let keyword = match otherwise {
                    Some(otherwise) => {
                        let gap = between(span, then.loc.span.end, otherwise.loc.span.start)?;
                        Some(self.speller.sources.tokens(gap).last().filter(|token| token.is("else"))?.span)
                    }
                    None => None,
                };
                let then_region = Span { end: keyword.map_or(span.end, |keyword| keyword.start), ..rest(head) };
                let (then_body, before_else) = self.body(then, then_region)?;
                let otherwise = match otherwise.as_ref().zip(keyword) {
                    Some((otherwise, keyword)) => Some(self.body(otherwise, rest(keyword))?.0),
                    None => None,
                };
                Kind::If(Box::new(If {
                    test: Test::Expr(cond),
                    head: Some(self.head_text(head, init.as_deref(), &[cond])?),
                    rigid: init.is_some() || *constant,
                    init: init.as_deref().filter(|_| !constant),
                    agree: self.agreement(stmt, Some(cond), then),
                    then: then_body,
                    before_else: keyword.map(|_| before_else),
                    otherwise,
                }))
            }
            StmtKind::Loop(source) => {
                let first = self.speller.sources.tokens(span).next()?.span.start;
                let head = self.head(Span { start: first, ..span }, &source.body)?;
                let exprs: Vec<_> = source.cond.iter().chain(&source.step).collect();
                let (head_text, body_end, foot) = if source.form == LoopForm::DoWhile {
                    let end = source.body.loc.span.end;
                    (text![head], end, self.speller.spliced(Span { start: end, ..span }, &exprs)?)
                } else {
                    (self.head_text(head, source.init.as_ref(), &exprs)?, span.end, Text::default())
                };
                Kind::Loop(Box::new(Loop {
                    source,
                    pragma: Span { end: first, ..span },
                    head: head_text,
                    foot,
                    agree: self.agreement(stmt, source.cond.as_ref(), &source.body),
                    reshaped: false,
                    body: self.body(&source.body, between(span, head.end, body_end)?)?.0,
                }))
            }
            StmtKind::Switch { init, value, body } => {
                let head = self.head(span, body)?;
                Kind::Switch(Box::new(Switch {
                    head: self.head_text(head, init.as_deref(), &[value])?,
                    value,
                    rigid: init.is_some(),
                    agree: self.agreement(stmt, Some(value), stmt),
                    body: self.body(body, rest(head))?.0,
                }))
            }
            _ => return jump(stmt),
        })
    }

    /// From the start of a statement to the last token before its body.
    fn head(&self, span: Span, body: &Stmt) -> Option<Span> {
        let last = self.speller.sources.tokens(between(span, span.start, body.loc.span.start)?).last()?;
        Some(Span { end: last.span.end, ..span })
    }

    fn head_text(&mut self, head: Span, init: Option<&'a Stmt>, exprs: &[&'a Expr]) -> Option<Text<'a>> {
        let mut all = init.map(own_exprs).unwrap_or_default();
        all.extend(exprs);
        if let Some(usage) = self.speller.macro_use_at(head) {
            // The head is a macro's use, which stays until the head must change.
            all.into_iter().for_each(|expr| self.speller.mark_partial(expr));
            return (usage == head).then(|| text![head]);
        }
        self.speller.spliced(head, &all).or_else(|| self.speller.spliced(head, &init.map(own_exprs)?))
    }

    fn agreement(&self, stmt: &Stmt, cond: Option<&Expr>, body: &Stmt) -> Uniformity {
        let Some(cond) = cond.filter(|cond| !is_constant(self.speller.unit, cond)) else { return Uniformity::Block };
        let stated = self.facts.conditions.get(&cond.loc).copied().unwrap_or(Uniformity::THREAD);
        let together = |stmt: &Stmt| self.facts.control.get(&stmt.loc).map(|control| control.together);
        match (together(stmt), together(body)) {
            (Some(outside), Some(inside)) if !std::ptr::eq(stmt, body) => stated.max(outside.min(inside)),
            _ => stated,
        }
    }

    /// Where a macro use makes `stmt` and perhaps those after it: all of them, and their text.
    fn macro_made(&self, stmt: &'a Stmt, pending: &mut Vec<&'a Stmt>) -> Option<(Vec<&'a Stmt>, Span)> {
        let usage = self.speller.macro_use_at(stmt.loc.span)?;
        let past_use = between(usage, usage.end, stmt.loc.span.end).unwrap_or(empty_at(usage));
        if self.speller.sources.tokens(past_use).any(|token| !token.is(";")) {
            return None;
        }
        let (mut run, mut span) = (vec![stmt], Span { end: usage.end.max(stmt.loc.span.end), ..usage });
        while let Some(next) = pending.pop_if(|next| {
            next.loc.span.start < span.end || (next.loc.span.start == usage.end && matches!(next.kind, StmtKind::Empty))
        }) {
            span.end = span.end.max(next.loc.span.end);
            run.push(next);
        }
        let is_one_expression = matches!(run[..], [Stmt { kind: StmtKind::Expr(expr), .. }] if expr.loc.span == usage);
        (!is_one_expression).then_some((run, span))
    }

    /// A macro's statements, which are printed as the macro's use unless one of them changes.
    fn expansion(&mut self, run: &[&'a Stmt], span: Span, scope: Span) -> Node<'a> {
        match self.expanded(run, span) {
            Some(body) => {
                let beyond = Some(Span { start: span.end.min(scope.end), ..scope });
                self.finish(Kind::Block(Body { beyond, ..body }), span, Some(run[0]))
            }
            None => self.opaque(run, span),
        }
    }

    fn expanded(&mut self, stmts: &[&'a Stmt], span: Span) -> Option<Body<'a>> {
        let mut nodes = Vec::new();
        for stmt in stmts.iter().filter(|stmt| !matches!(stmt.kind, StmtKind::Empty)) {
            let kind = self.expanded_kind(stmt, span)?;
            let control = self.facts.control.get(&stmt.loc).copied();
            nodes.push(Node { span, control, ..Node::new(kind, span) });
        }
        Some(Body { nodes, id: self.next_id(), ..Body::default() })
    }

    fn expanded_body(&mut self, stmt: &'a Stmt, span: Span) -> Option<Body<'a>> {
        self.depth += 1;
        let body = match &stmt.kind {
            _ if self.depth >= DEEPEST => None,
            StmtKind::Block(stmts) => self.expanded(&stmts.iter().collect::<Vec<_>>(), span),
            _ => self.expanded(&[stmt], span),
        };
        self.depth -= 1;
        body
    }

    fn expanded_kind(&mut self, stmt: &'a Stmt, span: Span) -> Option<Kind<'a>> {
        own_exprs(stmt).into_iter().for_each(|expr| self.speller.mark_partial(expr));
        Some(match &stmt.kind {
            StmtKind::Block(_) => Kind::Block(self.expanded_body(stmt, span)?),
            StmtKind::Expr(expr) => Kind::Simple { text: text![(expr, Precedence::Comma), ";"], stmt: Some(stmt) },
            StmtKind::Decl(_) => Kind::Simple { text: self.speller.declaration(stmt)?, stmt: Some(stmt) },
            StmtKind::If { init: None, cond, then, otherwise, constant: false } => Kind::If(Box::new(If {
                test: Test::Expr(cond),
                head: None,
                rigid: false,
                init: None,
                agree: self.agreement(stmt, Some(cond), then),
                then: self.expanded_body(then, span)?,
                before_else: None,
                otherwise: match otherwise {
                    Some(otherwise) => Some(self.expanded_body(otherwise, span)?),
                    None => None,
                },
            })),
            StmtKind::Loop(source) => return self.expanded_loop(stmt, source, span),
            _ => return jump(stmt),
        })
    }

    fn expanded_loop(&mut self, stmt: &'a Stmt, source: &'a ir::Loop, span: Span) -> Option<Kind<'a>> {
        let body = self.expanded_body(&source.body, span)?;
        let clause =
            |expr: &'a Option<Expr>| expr.as_ref().map(|expr| text![(expr, Precedence::Comma)]).unwrap_or_default();
        let (head, foot) = match source.form {
            LoopForm::DoWhile
                if matches!(crate::ir::written(source.cond.as_ref()?).kind, ExprKind::Int(0))
                    && body
                        .nodes
                        .iter()
                        .all(|node| !node.exits_by(&Jump::Break) && !node.exits_by(&Jump::Continue)) =>
            {
                return Some(Kind::Block(body));
            }
            LoopForm::DoWhile => (text!["do"], text![" while (", clause(&source.cond), ");"]),
            LoopForm::While => (text!["while (", clause(&source.cond), ")"], Text::default()),
            LoopForm::For => {
                let init = match source.init.as_ref().map(|init| self.expanded_kind(init, span)) {
                    Some(Some(Kind::Simple { text, .. })) => text,
                    Some(_) => return None,
                    None => text![";"],
                };
                (text!["for (", init, " ", clause(&source.cond), "; ", clause(&source.step), ")"], Text::default())
            }
            LoopForm::Range => return None,
        };
        let agree = self.agreement(stmt, source.cond.as_ref(), &source.body);
        Some(Kind::Loop(Box::new(Loop { source, pragma: empty_at(span), head, foot, agree, reshaped: false, body })))
    }
}

fn jump(stmt: &Stmt) -> Option<Kind<'_>> {
    let (jump, value) = match &stmt.kind {
        StmtKind::Break => (Jump::Break, None),
        StmtKind::Continue => (Jump::Continue, None),
        StmtKind::Goto(label) => (Jump::Goto(label.clone()), None),
        StmtKind::Return(value) => (Jump::Return, value.as_ref().map(Text::from)),
        _ => return None,
    };
    Some(Kind::Jump { jump, value, flag: None })
}
