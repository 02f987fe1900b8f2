//! Code that is spelled only when it is printed, so that later passes can still edit what is inside it.

use crate::ir::{BinaryOp, Expr, ExprKind, Notation, Stmt, UnaryOp, written};
use crate::source::Span;

/// A variable that a rewrite declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameId(pub usize);

#[derive(Clone, Debug)]
pub enum Piece<'a> {
    Literal(Vec<u8>),
    Source(Span),
    /// Part of a macro's body, as one use expands it.
    Expansion {
        body: Span,
        usage: Span,
    },
    /// Or the variable that holds its value, once it has been moved to one. It is put in brackets where it binds less
    /// tightly than its place needs.
    Expr(&'a Expr, Precedence),
    /// The expression itself, even if it has been moved.
    Definition(&'a Expr, Precedence),
    /// Prints nothing: the statement that neighbouring pieces spell.
    Holds(&'a Stmt),
    Name(NameId),
}

#[derive(Clone, Debug, Default)]
pub struct Text<'a>(pub Vec<Piece<'a>>);

/// Joins strings, spans, expressions, names and other texts.
macro_rules! text {
    () => {
        $crate::rewrite::syntax::Text::default()
    };
    ($($part:expr),* $(,)?) => {{
        let mut joined = $crate::rewrite::syntax::Text::default();
        $(joined.push($part);)*
        joined
    }};
}
pub(crate) use text;

impl<'a> Text<'a> {
    pub fn push(&mut self, more: impl Into<Text<'a>>) {
        self.0.extend(more.into().0);
    }

    pub fn join(parts: impl IntoIterator<Item = Text<'a>>, separator: &str) -> Self {
        let mut joined = Self::default();
        for (index, part) in parts.into_iter().enumerate() {
            if index > 0 {
                joined.push(separator);
            }
            joined.push(part);
        }
        joined
    }

    /// The expression itself, for the variable that it is moved to.
    pub fn definition(expr: &'a Expr) -> Self {
        text![Piece::Definition(expr, Precedence::Assignment)]
    }

    /// As an operand.
    pub fn at(self, place: Precedence) -> Self {
        match self.0[..] {
            [Piece::Expr(expr, _)] => text![(expr, place)],
            [Piece::Definition(expr, _)] => text![Piece::Definition(expr, place)],
            [Piece::Name(_)] => self,
            _ => text!["(", self, ")"],
        }
    }

    pub fn is_literally(&self, text: &str) -> bool {
        matches!(&self.0[..], [Piece::Literal(bytes)] if bytes == text.as_bytes())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

macro_rules! texts_from {
    ($($value:ident: $ty:ty => $piece:expr;)*) => {$(
        impl<'a> From<$ty> for Text<'a> {
            fn from($value: $ty) -> Self {
                Text(vec![$piece])
            }
        }
    )*};
}

texts_from! {
    piece: Piece<'a> => piece;
    literal: &str => Piece::Literal(literal.into());
    literal: String => Piece::Literal(literal.into());
    literal: &[u8] => Piece::Literal(literal.into());
    span: Span => Piece::Source(span);
    name: NameId => Piece::Name(name);
    expr: &'a Expr => Piece::Expr(expr, Precedence::Assignment);
    placed: (&'a Expr, Precedence) => Piece::Expr(placed.0, placed.1);
}

/// From the loosest to the tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Comma,
    Assignment,
    Or,
    And,
    Bitwise,
    Comparison,
    Shift,
    Sum,
    Product,
    Unary,
    Postfix,
}

impl Precedence {
    pub fn of(expr: &Expr) -> Self {
        match &written(expr).kind {
            ExprKind::Binary(op, ..) => operator(*op).1,
            ExprKind::Assign { .. } | ExprKind::Conditional { .. } | ExprKind::Lost { .. } => Self::Assignment,
            ExprKind::Unary(UnaryOp::PostIncrement | UnaryOp::PostDecrement, _) => Self::Postfix,
            ExprKind::Unary(..) | ExprKind::Cast { .. } => Self::Unary,
            ExprKind::Call(call) => match (&call.notation, &call.object) {
                (Notation::Unwritten, Some(converted)) => Self::of(converted),
                (Notation::Operator, _) => Self::Assignment,
                _ => Self::Postfix,
            },
            _ => Self::Postfix,
        }
    }
}

pub fn operator(op: BinaryOp) -> (&'static str, Precedence) {
    match op {
        BinaryOp::Add => ("+", Precedence::Sum),
        BinaryOp::Sub => ("-", Precedence::Sum),
        BinaryOp::Mul => ("*", Precedence::Product),
        BinaryOp::Div => ("/", Precedence::Product),
        BinaryOp::Rem => ("%", Precedence::Product),
        BinaryOp::Shl => ("<<", Precedence::Shift),
        BinaryOp::Shr => (">>", Precedence::Shift),
        BinaryOp::BitAnd => ("&", Precedence::Bitwise),
        BinaryOp::BitOr => ("|", Precedence::Bitwise),
        BinaryOp::BitXor => ("^", Precedence::Bitwise),
        BinaryOp::Lt => ("<", Precedence::Comparison),
        BinaryOp::Le => ("<=", Precedence::Comparison),
        BinaryOp::Gt => (">", Precedence::Comparison),
        BinaryOp::Ge => (">=", Precedence::Comparison),
        BinaryOp::Eq => ("==", Precedence::Comparison),
        BinaryOp::Ne => ("!=", Precedence::Comparison),
        BinaryOp::And => ("&&", Precedence::And),
        BinaryOp::Or => ("||", Precedence::Or),
        BinaryOp::Comma => (",", Precedence::Comma),
    }
}
