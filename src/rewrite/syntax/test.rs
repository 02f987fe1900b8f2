//! Conditions that can be negated and joined, and still read as a person would write them.

use super::{NameId, Precedence, Speller, Text, operator, text};
use crate::ir::{BinaryOp, Expr, ExprKind, Type, UnaryOp, written};

#[derive(Clone, Debug)]
pub enum Test<'a> {
    Expr(&'a Expr),
    /// A `bool`. One that stands for a jump only ever goes from true to false.
    Flag(NameId),
    /// A comparison that a rewrite made.
    Comparison(Text<'a>),
    Not(Box<Test<'a>>),
    /// True if there are none.
    All(Vec<Test<'a>>),
    Any(Vec<Test<'a>>),
}

impl<'a> Test<'a> {
    pub const TRUE: Self = Test::All(Vec::new());

    pub fn is_true(&self) -> bool {
        matches!(self, Test::All(all) if all.is_empty())
    }

    pub fn negated(self) -> Self {
        match self {
            Test::Not(inner) => *inner,
            other => Test::Not(Box::new(other)),
        }
    }

    pub fn and(self, other: Self) -> Self {
        let mut all = Vec::new();
        for test in [self, other].into_iter().flat_map(|test| if let Test::All(all) = test { all } else { vec![test] })
        {
            if !all.iter().any(|known| matches!((known, &test), (Test::Flag(a), Test::Flag(b)) if a == b)) {
                all.push(test);
            }
        }
        if all.len() == 1 { all.remove(0) } else { Test::All(all) }
    }

    /// The user's expressions in it.
    pub fn exprs(&self) -> Vec<&'a Expr> {
        match self {
            Test::Expr(expr) => vec![expr],
            Test::Flag(_) | Test::Comparison(_) => Vec::new(),
            Test::Not(inner) => inner.exprs(),
            Test::All(tests) | Test::Any(tests) => tests.iter().flat_map(Test::exprs).collect(),
        }
    }

    /// For a place that converts it to `bool`.
    pub fn text(&self, speller: &Speller<'a>, place: Precedence) -> Text<'a> {
        let (text, precedence) = match self {
            Test::Expr(expr) => return text![(*expr, place)],
            Test::Flag(name) => return text![*name],
            Test::Comparison(text) => (text.clone(), Precedence::Comparison),
            Test::Not(inner) => return inner.negated_text(speller, place),
            Test::All(tests) | Test::Any(tests) if tests.len() == 1 => return tests[0].text(speller, place),
            Test::All(tests) if tests.is_empty() => return text!["true"],
            Test::All(tests) => {
                (Text::join(tests.iter().map(|test| test.text(speller, Precedence::And)), " && "), Precedence::And)
            }
            Test::Any(tests) => {
                (Text::join(tests.iter().map(|test| test.text(speller, Precedence::Bitwise)), " || "), Precedence::Or)
            }
        };
        bracketed(text, precedence, place)
    }

    /// For the `int` parameter of a vote, which would cut a float, a pointer or a long.
    pub fn predicate(&self, speller: &Speller<'a>) -> Text<'a> {
        match self {
            Test::Expr(expr) if !speller.is_truth_value(expr) => text!["bool(", *expr, ")"],
            _ => self.text(speller, Precedence::Assignment),
        }
    }

    fn negated_text(&self, speller: &Speller<'a>, place: Precedence) -> Text<'a> {
        if let Test::Expr(expr) = self
            && speller.moved_to(expr).is_none()
            && expr.loc.in_macro.is_none()
        {
            let whole = |side: &Expr| matches!(speller.unit[side.ty], Type::Int { .. } | Type::Bool | Type::Pointer(_));
            match &written(expr).kind {
                ExprKind::Unary(UnaryOp::Not, inner) if speller.is_truth_value(inner) => {
                    return text![(&**inner, place)];
                }
                ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                    let sides = vec![Test::Expr(left).negated(), Test::Expr(right).negated()];
                    return if *op == BinaryOp::Or { Test::All(sides) } else { Test::Any(sides) }.text(speller, place);
                }
                ExprKind::Binary(op, left, right) if whole(left) && whole(right) => {
                    if let Some(opposite) = opposite(*op) {
                        let (left, right) = ((&**left, Precedence::Shift), (&**right, Precedence::Shift));
                        let flipped = text![left, " ", operator(opposite).0, " ", right];
                        return bracketed(flipped, Precedence::Comparison, place);
                    }
                }
                _ => {}
            }
        }
        text!["!", self.text(speller, Precedence::Unary)]
    }
}

fn bracketed(text: Text, precedence: Precedence, place: Precedence) -> Text {
    if precedence < place { text!["(", text, ")"] } else { text }
}

fn opposite(op: BinaryOp) -> Option<BinaryOp> {
    use BinaryOp::{Eq, Ge, Gt, Le, Lt, Ne};
    [(Lt, Ge), (Ge, Lt), (Gt, Le), (Le, Gt), (Eq, Ne), (Ne, Eq)]
        .into_iter()
        .find(|pair| pair.0 == op)
        .map(|pair| pair.1)
}
