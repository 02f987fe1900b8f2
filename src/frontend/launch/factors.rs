//! What a kernel's argument is known to be a multiple of, as in `k<<<grid, width>>>(rows * width)`.

use rustc_hash::FxHashMap;

use super::checks::Check;
use super::value::is_dim3;
use crate::ir::{BinaryOp, Expr, ExprKind, Factors, Node, Type, Unit, VarId};
use crate::sema::constant::fold;

const DEEPEST: usize = 8;

/// The variables of a function that are never written, each with its initialiser if it has one.
pub type Definitions = FxHashMap<VarId, Option<Expr>>;

struct Product {
    constant: u32,
    variables: Vec<VarId>,
    has_others: bool,
}

impl Product {
    fn of(unit: &Unit, definitions: &Definitions, expr: &Expr) -> Product {
        let mut product = Product { constant: 1, variables: Vec::new(), has_others: false };
        product.multiply(unit, definitions, expr, 0);
        product
    }

    fn multiply(&mut self, unit: &Unit, definitions: &Definitions, expr: &Expr, depth: usize) {
        if let Some(constant) = fold(unit, expr).and_then(|value| self.constant.checked_mul(value.try_into().ok()?)) {
            self.constant = constant;
            return;
        }
        match &expr.kind {
            _ if depth > DEEPEST || !matches!(unit[expr.ty], Type::Int { bytes: 4.., .. }) => self.has_others = true,
            ExprKind::Cast { value, .. } => self.multiply(unit, definitions, value, depth + 1),
            ExprKind::Binary(BinaryOp::Mul, left, right) => {
                [left, right].into_iter().for_each(|factor| self.multiply(unit, definitions, factor, depth + 1));
            }
            ExprKind::Var(variable) => match definitions.get(variable) {
                Some(Some(value)) if is_product(unit, value) => self.multiply(unit, definitions, value, depth + 1),
                Some(_) => self.variables.push(*variable),
                None => self.has_others = true,
            },
            _ => self.has_others = true,
        }
    }
}

fn is_product(unit: &Unit, expr: &Expr) -> bool {
    matches!(expr.bare().kind, ExprKind::Var(_) | ExprKind::Binary(BinaryOp::Mul, ..)) || fold(unit, expr).is_some()
}

fn extents<'e>(unit: &Unit, definitions: &'e Definitions, block: &'e Expr) -> &'e [Expr] {
    match &block.bare().kind {
        ExprKind::Var(variable) if is_dim3(unit, unit[*variable].ty) => match definitions.get(variable) {
            Some(Some(Expr { kind: ExprKind::Construct { args, .. }, .. })) => args,
            _ => &[],
        },
        ExprKind::Construct { args, .. } => args,
        _ => std::slice::from_ref(block),
    }
}

fn mentions(definitions: &Definitions, expr: &Expr, variables: &[VarId], depth: usize) -> bool {
    let mut found = false;
    Node::Expr(expr).walk_exprs(&mut |part| {
        if let ExprKind::Var(variable) = part.kind {
            let value = definitions.get(&variable).and_then(Option::as_ref).filter(|_| depth < 2);
            found |= variables.contains(&variable)
                || value.is_some_and(|value| mentions(definitions, value, variables, depth + 1));
        }
    });
    found
}

pub fn of(unit: &Unit, definitions: &Definitions, checks: &[Check], block: &Expr, arg: &Expr) -> Factors {
    let product = Product::of(unit, definitions, arg);
    let divides = |extent: &Expr| {
        let extent = Product::of(unit, definitions, extent);
        extent.constant == 1
            && !extent.has_others
            && matches!(extent.variables[..], [only] if product.variables.contains(&only))
    };
    let axis = extents(unit, definitions, block).iter().take(3).position(divides);
    let has_others = product.has_others || product.variables.len() > usize::from(axis.is_some());
    let sizes_block = product.variables.len() > 1
        && extents(unit, definitions, block).iter().any(|extent| mentions(definitions, extent, &product.variables, 0));
    let checks = checks.iter().filter(|(variable, _)| product.variables.contains(variable));
    let checked = checks.map(|&(_, modulus)| modulus).max().unwrap_or(1);
    Factors { constant: product.constant, axis, has_others, sizes_block, checked }
}
