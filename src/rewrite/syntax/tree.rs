//! The statements of a function that is being rewritten.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{NameId, Piece, Test, Text, TypeName, text};
use crate::analysis::{Control, Uniformity};
use crate::ir::{self, Expr, Name, Stmt};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub kind: Kind<'a>,
    /// The source that it stands for. It is empty, at a neighbour, for a new statement.
    pub span: Span,
    /// The comments and blank lines before it, and the comment that ends its line.
    pub lead: Span,
    pub trail: Span,
    /// Its fingerprint as it was written. While that holds, `span` is printed as it is.
    pub original: Option<u64>,
    /// The body that it was written in.
    pub home: Option<BodyId>,
    /// Who runs it, from the analysis.
    pub control: Option<Control>,
}

#[derive(Clone, Debug)]
pub enum Kind<'a> {
    /// A statement with nothing to take apart. `stmt` is set while it is as written.
    Simple {
        text: Text<'a>,
        stmt: Option<&'a Stmt>,
    },
    Local(Local<'a>),
    /// `flag` is set on a `break` that stands for a farther jump, and has cleared that jump's flag.
    Jump {
        jump: Jump,
        value: Option<Text<'a>>,
        flag: Option<NameId>,
    },
    Label(Label<'a>),
    /// What is left of a statement that was taken out.
    Comment(Text<'a>),
    /// Preprocessor lines and the code that they skip. `depth` is the change of nesting, and `lowest` its least value.
    Directives {
        depth: i32,
        lowest: i32,
    },
    Block(Body<'a>),
    If(Box<If<'a>>),
    Loop(Box<Loop<'a>>),
    Switch(Box<Switch<'a>>),
    Sync(WarpSync),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Jump {
    Break,
    Continue,
    Return,
    Goto(Name),
}

#[derive(Clone, Debug)]
pub enum Label<'a> {
    Case(Option<&'a Expr>),
    Named(Name),
}

/// One variable's declaration, made or taken apart by a rewrite.
#[derive(Clone, Debug)]
pub struct Local<'a> {
    pub name: Text<'a>,
    pub ty: TypeName<'a>,
    pub value: Option<Text<'a>>,
    pub constant: bool,
    /// Any thread may run it, at any earlier place of its guarded region.
    pub movable: bool,
    /// It is one of the user's own variables.
    pub is_users: bool,
}

/// Identifies a body, and the pieces that it is split into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BodyId(pub usize);

#[derive(Clone, Debug, Default)]
pub struct Body<'a> {
    pub nodes: Vec<Node<'a>>,
    pub id: Option<BodyId>,
    pub braces: Option<Braces>,
    /// Set where it is no scope: later source in which its declarations are still used.
    pub beyond: Option<Span>,
}

/// The text round the statements of a block as written.
#[derive(Clone, Copy, Debug)]
pub struct Braces {
    /// Between the head and `{`.
    pub before: Span,
    /// The comment on the line of `{`.
    pub opening: Span,
    /// Between the last statement and `}`.
    pub closing: Span,
}

#[derive(Clone, Debug)]
pub struct If<'a> {
    pub test: Test<'a>,
    /// `if (...)` as written, while it still spells `test`.
    pub head: Option<Text<'a>>,
    /// The head declares something, or is `constexpr`, so that it cannot be repeated.
    pub rigid: bool,
    /// What the head of an `if` that is not `constexpr` declares or runs first.
    pub init: Option<&'a Stmt>,
    pub agree: Uniformity,
    pub then: Body<'a>,
    /// What was written before `else`.
    pub before_else: Option<Span>,
    pub otherwise: Option<Body<'a>>,
}

#[derive(Clone, Debug)]
pub struct Loop<'a> {
    pub source: &'a ir::Loop,
    /// A `#pragma` before it.
    pub pragma: Span,
    pub head: Text<'a>,
    /// The `while (...);` of a `do`.
    pub foot: Text<'a>,
    /// The group that agrees on the condition.
    pub agree: Uniformity,
    /// `head` and `foot` are no longer those of `source`.
    pub reshaped: bool,
    pub body: Body<'a>,
}

#[derive(Clone, Debug)]
pub struct Switch<'a> {
    pub head: Text<'a>,
    pub value: &'a Expr,
    pub rigid: bool,
    pub agree: Uniformity,
    pub body: Body<'a>,
}

/// A sync of lanes whose group is still to be chosen.
#[derive(Clone, Debug)]
pub struct WarpSync {
    /// The narrowest aligned group that will do.
    pub lanes: u8,
    /// The outermost arm that it must be lifted out of, because that parts the lanes that it orders.
    pub must_leave: Option<BodyId>,
    /// The widest group that gets to it together.
    pub together: u8,
}

pub fn empty_at(span: Span) -> Span {
    Span { end: span.start, ..span }
}

impl<'a> Node<'a> {
    /// A new statement that stands before the source at `at`.
    pub fn new(kind: Kind<'a>, at: Span) -> Self {
        let span = empty_at(at);
        Self { kind, span, lead: span, trail: span, original: None, home: None, control: None }
    }

    pub fn simple(text: Text<'a>, at: Span) -> Self {
        Self::new(Kind::Simple { text, stmt: None }, at)
    }

    pub fn assignment(name: NameId, value: impl Into<Text<'a>>, at: Span) -> Self {
        Self::simple(text![name, " = ", value, ";"], at)
    }

    pub fn local(name: NameId, ty: TypeName<'a>, value: Option<Text<'a>>, constant: bool, at: Span) -> Self {
        Self::new(
            Kind::Local(Local { name: text![name], ty, movable: value.is_none(), value, constant, is_users: false }),
            at,
        )
    }

    /// Marks a declaration whose value is a constant.
    pub fn movable(mut self) -> Self {
        if let Kind::Local(local) = &mut self.kind {
            local.movable = true;
        }
        self
    }

    pub fn jump(jump: Jump, value: Option<Text<'a>>, at: Span) -> Self {
        Self::new(Kind::Jump { jump, value, flag: None }, at)
    }

    /// `nodes` under a new `if`.
    pub fn guarded(test: Test<'a>, agree: Uniformity, then: Body<'a>, at: Span) -> Self {
        let spans = || then.nodes.iter().map(|node| node.span);
        let start = spans().map(|span| span.start).min().unwrap_or(at.start);
        let span = Span { start, end: spans().map(|span| span.end).max().unwrap_or(start), ..at };
        let branch = If { test, head: None, rigid: false, init: None, agree, then, before_else: None, otherwise: None };
        Self { span, ..Self::new(Kind::If(Box::new(branch)), span) }
    }

    /// Takes over the place and the comments of `old`.
    pub fn replacing(self, old: &Node) -> Self {
        Self { span: old.span, lead: old.lead, trail: old.trail, home: old.home, control: old.control, ..self }
    }

    /// Takes the comments above `next`, which it is put before.
    pub fn leading(mut self, next: &mut Node) -> Self {
        (self.lead, self.home) = (std::mem::replace(&mut next.lead, empty_at(next.span)), next.home);
        self
    }

    /// The statements that a macro's use makes, with its comments, or else the statement itself.
    pub fn without_macro(self) -> Vec<Self> {
        match self.kind {
            Kind::Block(Body { mut nodes, beyond: Some(_), .. }) if !nodes.is_empty() => {
                let last = nodes.len() - 1;
                (nodes[0].lead, nodes[last].trail) = (self.lead, self.trail);
                nodes
            }
            _ => vec![self],
        }
    }

    pub fn bodies(&self) -> impl Iterator<Item = &Body<'a>> {
        let (first, second) = match &self.kind {
            Kind::Block(body) => (Some(body), None),
            Kind::If(branch) => (Some(&branch.then), branch.otherwise.as_ref()),
            Kind::Loop(looped) => (Some(&looped.body), None),
            Kind::Switch(switch) => (Some(&switch.body), None),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Body<'a>> {
        let (first, second) = match &mut self.kind {
            Kind::Block(body) => (Some(body), None),
            Kind::If(branch) => (Some(&mut branch.then), branch.otherwise.as_mut()),
            Kind::Loop(looped) => (Some(&mut looped.body), None),
            Kind::Switch(switch) => (Some(&mut switch.body), None),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// Whether this statement or one inside it passes the test.
    pub fn any(&self, test: &mut dyn FnMut(&Node<'a>) -> bool) -> bool {
        test(self) || self.bodies().flat_map(|body| &body.nodes).any(|node| node.any(test))
    }

    pub fn for_each(&self, visit: &mut dyn FnMut(&Node<'a>)) {
        self.any(&mut |node| {
            visit(node);
            false
        });
    }

    /// The group that takes one way through it.
    pub fn agree(&self) -> Uniformity {
        match &self.kind {
            Kind::If(branch) => branch.agree,
            Kind::Loop(looped) => looped.agree,
            Kind::Switch(switch) => switch.agree,
            _ => Uniformity::Block,
        }
    }

    /// Its own code, without that of its bodies.
    pub fn code(&self) -> Text<'a> {
        fn of_test<'a>(test: &Test<'a>) -> Text<'a> {
            match test {
                Test::Expr(expr) => text![*expr],
                Test::Flag(name) => text![*name],
                Test::Comparison(text) => text.clone(),
                Test::Not(inner) => of_test(inner),
                Test::All(tests) | Test::Any(tests) => Text::join(tests.iter().map(of_test), " "),
            }
        }
        match &self.kind {
            Kind::Simple { text, .. } => text.clone(),
            Kind::Local(local) => {
                text![local.ty.declare(text![" "], false), " ", local.value.clone().unwrap_or_default()]
            }
            Kind::Jump { value, .. } => value.clone().unwrap_or_default(),
            Kind::Directives { .. } => text![self.span],
            Kind::If(branch) => branch.head.clone().unwrap_or_else(|| of_test(&branch.test)),
            Kind::Loop(looped) => text![looped.head.clone(), " ", looped.foot.clone()],
            Kind::Switch(switch) => switch.head.clone(),
            Kind::Label(_) | Kind::Comment(_) | Kind::Block(_) | Kind::Sync(_) => Text::default(),
        }
    }

    /// The jumps in it that leave it, each with the group that agrees on the tests between the two.
    pub fn exits(&self) -> Vec<(Jump, Uniformity)> {
        if let Kind::Jump { jump, .. } = &self.kind {
            return vec![(jump.clone(), Uniformity::Block)];
        }
        let mut exits = Vec::new();
        let mut least = self.agree();
        for body in self.bodies() {
            for (jump, agree) in body.exits() {
                exits.push((jump, agree.min(self.agree())));
                least = least.min(agree);
            }
        }
        let is_loop = matches!(self.kind, Kind::Loop(_));
        exits.retain(|(jump, _)| match jump {
            Jump::Break => !is_loop && !matches!(self.kind, Kind::Switch(_)),
            Jump::Continue => !is_loop,
            Jump::Return => true,
            Jump::Goto(label) => !self.any(&mut |node| node.is_label(label)),
        });
        if is_loop {
            exits.iter_mut().for_each(|exit| exit.1 = least);
        }
        exits
    }

    pub fn exits_by(&self, wanted: &Jump) -> bool {
        self.exits().iter().any(|(jump, _)| jump == wanted)
    }

    /// Whether it adds a name to the scope that it stands in.
    pub fn declares(&self) -> bool {
        match &self.kind {
            Kind::Local(_) => true,
            Kind::Simple { stmt: Some(stmt), .. } => matches!(stmt.kind, ir::StmtKind::Decl(_)),
            Kind::Simple { text, .. } => {
                text.0.iter().any(|piece| matches!(piece, Piece::Holds(Stmt { kind: ir::StmtKind::Decl(_), .. })))
            }
            Kind::Block(body) => body.beyond.is_some() && body.nodes.iter().any(Node::declares),
            _ => false,
        }
    }

    /// The expression of a statement that is only that, as written.
    pub fn expr(&self) -> Option<&'a Expr> {
        match self.kind {
            Kind::Simple { stmt: Some(Stmt { kind: ir::StmtKind::Expr(expr), .. }), .. } => Some(expr),
            _ => None,
        }
    }

    pub fn is_label(&self, name: &str) -> bool {
        matches!(&self.kind, Kind::Label(Label::Named(own)) if &**own == name)
    }

    pub fn is_unchanged(&self) -> bool {
        self.original == Some(self.fingerprint())
    }

    pub fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        self.for_each(&mut |node| {
            (node.span, node.original.is_some(), std::mem::discriminant(&node.kind)).hash(&mut hasher);
            node.bodies().for_each(|body| body.nodes.len().hash(&mut hasher));
            for piece in node.code().0 {
                match piece {
                    Piece::Literal(bytes) => bytes.hash(&mut hasher),
                    Piece::Source(span) | Piece::Expansion { body: span, .. } => span.hash(&mut hasher),
                    Piece::Expr(expr, _) | Piece::Definition(expr, _) => expr.loc.hash(&mut hasher),
                    Piece::Holds(stmt) => stmt.loc.hash(&mut hasher),
                    Piece::Name(name) => name.hash(&mut hasher),
                }
            }
        });
        hasher.finish()
    }
}

impl<'a> Body<'a> {
    pub fn of(nodes: Vec<Node<'a>>) -> Self {
        Self { nodes, ..Self::default() }
    }

    /// As `Node::exits`. Those who have jumped are missing at each later jump.
    pub fn exits(&self) -> Vec<(Jump, Uniformity)> {
        let mut together = Uniformity::Block;
        let narrow = |(jump, agree)| {
            together = together.min(agree);
            (jump, together)
        };
        self.nodes.iter().flat_map(Node::exits).map(narrow).collect()
    }

    /// Whether a jump of that kind leaves it that some of the group take and some do not.
    pub fn parts_by(&self, jump: &Jump, group: Uniformity) -> bool {
        self.exits().iter().any(|exit| exit.0 == *jump && exit.1 < group)
    }

    /// The jump that ends it.
    pub fn last_jump(&self) -> Option<&Jump> {
        match &self.nodes.last()?.kind {
            Kind::Jump { jump, .. } => Some(jump),
            Kind::Block(body) => body.last_jump(),
            _ => None,
        }
    }

    /// Another body with the same braces, for one piece of a split. The comments by the braces go to the end pieces.
    pub fn piece(&self, nodes: Vec<Node<'a>>, first: bool, last: bool) -> Self {
        let keep = |span: Span, kept: bool| if kept { span } else { empty_at(span) };
        let braces = self.braces.map(|braces| Braces {
            opening: keep(braces.opening, first),
            closing: keep(braces.closing, last),
            ..braces
        });
        Self { nodes, id: self.id, braces, beyond: None }
    }
}
