//! Prints a tree: unchanged statements byte for byte, and the rest in the function's own layout.

use bstr::ByteSlice;

use super::layout::{Shift, indent_at};
use super::{Body, If, Jump, Kind, Label, Layout, Lexed, Node, Precedence, Speller, Text, line_start, text};
use crate::rewrite::{Attempt, Refusal};
use crate::source::Span;

/// A new `if` of one short statement goes on one line, up to this width.
const ONE_LINE: usize = 100;

/// The new text of a function's body, which was at `span`.
pub fn print<'a>(speller: &Speller<'a>, layout: &Layout, body: &Body<'a>, span: Span) -> Attempt<Vec<u8>> {
    let file = speller.sources.get(span.file).map_or(&[][..], |file| &file.bytes);
    let closing = span.end.saturating_sub(1);
    let closes_line = line_start(file, closing) + indent_at(file, closing).len() == closing as usize;
    let indent = indent_at(file, if closes_line { closing } else { span.start });
    let mut printer = Printer { speller, layout, file, out: Vec::new() };
    printer.braced(body, Shift { from: indent, to: indent })?;
    Ok(printer.out)
}

fn is_statement(node: &Node) -> bool {
    !matches!(node.kind, Kind::Label(_) | Kind::Directives { .. })
}

struct Printer<'p, 'a> {
    speller: &'p Speller<'a>,
    layout: &'p Layout,
    file: &'a [u8],
    out: Vec<u8>,
}

impl<'a> Printer<'_, 'a> {
    fn bytes(&self, span: Span) -> &'a [u8] {
        self.speller.sources.bytes(span)
    }

    fn text(&mut self, text: &Text<'a>, shift: Shift) -> Attempt<()> {
        shift.lines(&self.speller.spell(text)?, &mut self.out);
        Ok(())
    }

    fn new_line(&mut self, indent: &[u8]) {
        self.out.extend(self.layout.newline.as_bytes());
        self.out.extend(indent);
    }

    fn is_verbatim(&self, node: &Node<'a>) -> bool {
        node.is_unchanged() && !node.any(&mut |inner| self.speller.moves_within(&inner.code()))
    }

    fn opens_line(&self, at: u32) -> bool {
        line_start(self.file, at) + indent_at(self.file, at).len() == at as usize
    }

    /// Where its code starts, after any `#pragma`.
    fn code_start(&self, node: &Node) -> u32 {
        let first = self.speller.sources.tokens(Span { end: u32::MAX, ..node.span }).next();
        first
            .filter(|_| !matches!(node.kind, Kind::Directives { .. }))
            .map_or(node.span.start, |token| token.span.start)
    }

    /// `shift` takes the owner of the body from its old indentation to its new one.
    fn braced(&mut self, body: &Body<'a>, shift: Shift) -> Attempt<()> {
        self.out.push(b'{');
        if let Some((only, closing)) = self.lone_statement_on_its_line(body) {
            self.out.extend(self.bytes(only.lead));
            self.node(only, shift, false)?;
            self.out.extend([self.bytes(closing), b"}"].concat());
            return Ok(());
        }
        if let Some(braces) = body.braces {
            self.out.extend(self.bytes(braces.opening));
        }
        let inner = self.inner_indent(body, shift);
        self.list(body, &inner, shift, &mut None)?;
        match body.braces.map(|braces| self.bytes(braces.closing)) {
            Some(closing) if closing.contains(&b'\n') => shift.lines(closing, &mut self.out),
            closing => {
                self.out.extend(closing.unwrap_or_default().trim_ascii_end());
                self.new_line(shift.to);
            }
        }
        self.out.push(b'}');
        Ok(())
    }

    /// For `{ x = y; }`, where at most an expression has changed: the statement, and the text before the `}`.
    fn lone_statement_on_its_line<'b>(&self, body: &'b Body<'a>) -> Option<(&'b Node<'a>, Span)> {
        let (Some(braces), [only @ Node { kind: Kind::Simple { .. }, .. }]) = (body.braces, &body.nodes[..]) else {
            return None;
        };
        let inside = Span { end: braces.closing.end, ..braces.opening };
        let was_alone = only.lead.start == inside.start && only.span.end == braces.closing.start;
        (was_alone && only.is_unchanged() && !self.bytes(inside).contains(&b'\n')).then_some((only, braces.closing))
    }

    /// The indentation of a statement that is still in the body that it was written in.
    fn kept_indent(&self, node: &Node, body: &Body, shift: Shift) -> Option<Vec<u8>> {
        let start = self.code_start(node);
        let is_code = !matches!(node.kind, Kind::Directives { .. });
        let at_home = is_code && node.home.is_some() && node.home == body.id && self.opens_line(start);
        at_home.then(|| shift.indent(indent_at(self.file, start))).flatten()
    }

    /// Preprocessor lines move with the statements round them.
    fn written_indent(&self, node: &Node, body: &Body) -> &'a [u8] {
        let is_neighbour =
            |it: &&Node| is_statement(it) && it.home == node.home && self.opens_line(self.code_start(it));
        match node.kind {
            Kind::Directives { .. } => {
                body.nodes.iter().find(is_neighbour).map_or(b"\0", |it| indent_at(self.file, self.code_start(it)))
            }
            _ => indent_at(self.file, self.code_start(node)),
        }
    }

    fn inner_indent(&self, body: &Body, shift: Shift) -> Vec<u8> {
        let mut statements = body.nodes.iter().filter(|node| is_statement(node));
        let kept = statements.find_map(|node| self.kept_indent(node, body, shift));
        kept.unwrap_or_else(|| [shift.to, &self.layout.step].concat())
    }

    /// `previous` is where the last statement ended, if it was printed as written.
    fn list(&mut self, body: &Body<'a>, inner: &[u8], shift: Shift, previous: &mut Option<u32>) -> Attempt<()> {
        let mut under_case = inner.to_vec();
        for (index, node) in body.nodes.iter().enumerate() {
            let verbatim = self.is_verbatim(node);
            let usual = if matches!(node.kind, Kind::Label(_) | Kind::Block(_)) { inner } else { &under_case };
            let indent = self.kept_indent(node, body, shift).unwrap_or_else(|| usual.to_vec());
            let has_models =
                || body.nodes.iter().any(|it| is_statement(it) && self.kept_indent(it, body, shift).is_some());
            if matches!(node.kind, Kind::Label(Label::Case(_))) && under_case == inner && !has_models() {
                under_case = [&indent[..], &self.layout.step].concat();
            }
            let own = Shift { from: self.written_indent(node, body), to: &indent };
            let lead = self.bytes(node.lead);
            let is_stray = index > 0 && self.bytes(node.span) == b";";
            if verbatim && (is_stray || *previous == Some(node.lead.start)) && !lead.contains(&b'\n') {
                self.out.extend(lead);
            } else {
                let opens_block = body.braces.is_some_and(|braces| braces.opening.end == node.lead.start);
                if index > 0 && lead.is_empty() && self.wraps_paragraph(node) {
                    self.new_line(b"");
                }
                self.lead(node, own, index > 0 || opens_block);
            }
            self.node(node, own, verbatim)?;
            self.out.extend(self.bytes(node.trail));
            // A statement after a branch on one line would seem to belong to it.
            *previous = (verbatim && node.bodies().next().is_none()).then_some(node.trail.end);
        }
        Ok(())
    }

    /// Whether a new branch starts with a statement that had a blank line above it, which now goes above the branch.
    fn wraps_paragraph(&self, node: &Node) -> bool {
        let first = node.bodies().next().and_then(|body| body.nodes.first()).filter(|_| node.original.is_none());
        first.is_some_and(|first| {
            let lead = self.bytes(first.lead);
            let blank = &lead[..lead.len() - lead.trim_ascii_start().len()];
            blank.find_iter("\n").count() > 1 || (lead.is_empty() && self.wraps_paragraph(first))
        })
    }

    /// The comments above a statement, and the start of its line.
    fn lead(&mut self, node: &Node, shift: Shift, keep_blank_lines: bool) {
        let lead = self.bytes(node.lead);
        let last_line = lead.rfind_byte(b'\n').map_or(0, |at| at + 1);
        let mut above = &lead[..last_line];
        let first_text = above.len() - above.trim_ascii_start().len();
        if !keep_blank_lines {
            let from = above[..first_text].rfind_byte(b'\n').unwrap_or(0);
            above = &above[from - usize::from(above[..from].ends_with(b"\r"))..];
        }
        if above.is_empty() {
            self.new_line(b"");
        } else {
            shift.lines(above, &mut self.out);
        }
        let is_directive = self.bytes(node.span).starts_with(b"#")
            && match &node.kind {
                Kind::Loop(looped) => looped.pragma.start < looped.pragma.end,
                kind => matches!(kind, Kind::Directives { .. } | Kind::Simple { .. }),
            };
        if is_directive {
            let written = indent_at(self.file, node.span.start);
            self.out.extend(shift.indent(written).filter(|_| !written.is_empty()).unwrap_or_else(|| written.to_vec()));
        } else {
            self.out.extend(shift.to);
            self.out.extend(lead[last_line..].trim_ascii_start());
        }
    }

    fn node(&mut self, node: &Node<'a>, shift: Shift, verbatim: bool) -> Attempt<()> {
        if verbatim {
            return self.text(&text![node.span], shift);
        }
        match &node.kind {
            Kind::Simple { text, .. } => self.text(text, shift),
            Kind::Comment(text) => self.text(text, Shift { from: b"", to: shift.to }),
            Kind::Local(local) => {
                let value = local.value.clone().map(|value| text![" = ", value]).unwrap_or_default();
                self.text(&text![local.ty.declare(local.name.clone(), local.constant), value, ";"], shift)
            }
            Kind::Jump { jump, value, .. } => {
                let text = match (jump, value) {
                    (Jump::Return, Some(value)) => text!["return ", value.clone(), ";"],
                    (Jump::Return, None) => text!["return;"],
                    (Jump::Break, _) => text!["break;"],
                    (Jump::Continue, _) => text!["continue;"],
                    (Jump::Goto(label), _) => text!["goto ", &**label, ";"],
                };
                self.text(&text, shift)
            }
            Kind::Label(_) | Kind::Directives { .. } => self.text(&text![node.span], shift),
            Kind::Block(body) if body.beyond.is_some() => self.expansion(body, shift),
            Kind::Block(body) => self.braced(body, shift),
            Kind::If(branch) => self.branch(branch, shift),
            Kind::Loop(looped) => {
                self.text(&text![looped.pragma, looped.head.clone()], shift)?;
                self.body(&looped.body, shift, !looped.foot.is_empty())?;
                self.text(&looped.foot, shift)
            }
            Kind::Switch(switch) => {
                self.text(&switch.head, shift)?;
                self.body(&switch.body, shift, true).map(drop)
            }
            Kind::Sync(_) => Err(Refusal::new("a sync has no group", "add the syncs by hand")),
        }
    }

    /// The statements of a macro, in its place.
    fn expansion(&mut self, body: &Body<'a>, shift: Shift) -> Attempt<()> {
        for (index, node) in body.nodes.iter().enumerate() {
            if index > 0 {
                self.new_line(shift.to);
            }
            self.node(node, shift, false)?;
        }
        Ok(())
    }

    fn branch(&mut self, branch: &If<'a>, shift: Shift) -> Attempt<()> {
        let head = branch.head.clone().unwrap_or_else(|| {
            text![self.layout.keyword("if"), branch.test.text(self.speller, Precedence::Comma), ")"]
        });
        self.text(&head, shift)?;
        let Some(otherwise) = &branch.otherwise else { return self.body(&branch.then, shift, false).map(drop) };
        let could_take_else = branch.then.nodes.iter().any(|node| node.bodies().next().is_some());
        let as_written = branch.then.nodes.iter().all(|node| self.is_verbatim(node)) && branch.before_else.is_some();
        let else_is_long = branch.before_else.is_none() && otherwise.nodes.len() > 1;
        let braced = self.body(&branch.then, shift, else_is_long || (could_take_else && !as_written))?;
        match branch.before_else.map(|span| self.bytes(span)) {
            Some(gap)
                if (braced == branch.then.braces.is_some() && (braced || gap.contains(&b'\n')))
                    || !gap.trim_ascii().is_empty() =>
            {
                shift.lines(gap, &mut self.out);
            }
            _ if braced && !self.layout.brace_on_own_line => self.out.push(b' '),
            _ => self.new_line(shift.to),
        }
        self.out.extend(b"else");
        match &otherwise.nodes[..] {
            [next @ Node { kind: Kind::If(_), .. }] if otherwise.braces.is_none() && self.has_plain_lead(next) => {
                self.out.push(b' ');
                let own = Shift { from: indent_at(self.file, next.span.start), to: shift.to };
                self.node(next, own, self.is_verbatim(next))?;
                self.out.extend(self.bytes(next.trail));
                Ok(())
            }
            _ => self.body(otherwise, shift, braced && branch.before_else.is_none()).map(drop),
        }
    }

    fn has_plain_lead(&self, node: &Node) -> bool {
        self.bytes(node.lead).trim_ascii().is_empty() && !self.bytes(node.span).starts_with(b"#")
    }

    /// The body of an `if` or a loop, after its head. Returns whether it has braces.
    fn body(&mut self, body: &Body<'a>, shift: Shift, needs_braces: bool) -> Attempt<bool> {
        if let ([only], None, false) = (&body.nodes[..], body.braces, needs_braces) {
            let (verbatim, at_home) = (self.is_verbatim(only), only.home.is_some() && only.home == body.id);
            let is_simple = match &only.kind {
                Kind::Simple { stmt, text } => {
                    !text.is_empty() && !only.declares() && (at_home || stmt.is_some() || only.original.is_none())
                }
                Kind::Jump { .. } => true,
                Kind::If(_) | Kind::Loop(_) | Kind::Switch(_) => at_home && verbatim,
                Kind::Block(inner) => at_home && verbatim && inner.nodes.len() == 1,
                _ => false,
            };
            if is_simple && (at_home || self.has_plain_lead(only)) {
                let column = self.out.len() - line_start(&self.out, self.out.len() as u32);
                let code = self.speller.spell(&only.code())?;
                let fits = column + code.len() < ONE_LINE && !code.contains(&b'\n');
                let same_line = if at_home { !self.opens_line(self.code_start(only)) } else { fits };
                if !same_line {
                    let inner = self.inner_indent(body, shift);
                    return self.list(body, &inner, shift, &mut None).map(|()| false);
                }
                self.out.extend(Some(self.bytes(only.lead)).filter(|lead| at_home && !lead.is_empty()).unwrap_or(b" "));
                self.node(only, shift, verbatim)?;
                self.out.extend(self.bytes(only.trail));
                return Ok(false);
            }
        }
        match body.braces.map(|braces| self.bytes(braces.before)) {
            Some(before) if !before.is_empty() || !self.layout.space_after_keyword => {
                shift.lines(before, &mut self.out)
            }
            _ if self.layout.brace_on_own_line && body.braces.is_none() => self.new_line(shift.to),
            _ => self.out.push(b' '),
        }
        self.braced(body, shift).map(|()| true)
    }
}
