//! Likely meanings for what library code leaves open. They give witnesses, never proofs.

use super::Shape;
use crate::builtins;
use crate::ir::{BinaryOp, Expr, ExprKind, Function, Intrinsic, Members, Node, Operation, Storage, Unit, VarId};
use crate::warp::WARP_SIZE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Lane,
    Warp,
    Thread,
}

/// The last part of a qualified name, in lower case and without underscores or the `k` of `kWarpSize`.
fn plain(name: &str) -> String {
    let last = name.rsplit([':', '.']).next().unwrap_or(name);
    let last = last.strip_prefix('k').filter(|rest| rest.starts_with(char::is_uppercase)).unwrap_or(last);
    last.strip_prefix("m_").unwrap_or(last).replace('_', "").to_lowercase()
}

pub fn meaning_of_variable(name: &str) -> Option<Meaning> {
    let name = plain(name);
    let stem = ["index", "idx", "id"].into_iter().find_map(|suffix| name.strip_suffix(suffix));
    match (name.as_str(), stem) {
        ("lane" | "idinwarp" | "warplane" | "warptid", _) | (_, Some("lane" | "warplane")) => Some(Meaning::Lane),
        ("wid", _) | (_, Some("warp")) => Some(Meaning::Warp),
        ("tx" | "lineartid" | "thid", _) | (_, Some("t" | "thread" | "localthread")) => Some(Meaning::Thread),
        _ => None,
    }
}

pub fn names_block_size(name: &str) -> bool {
    let name = plain(name);
    let name = name.strip_suffix('x').unwrap_or(&name);
    matches!(
        name,
        "blocksize"
            | "blockdim"
            | "blockthreads"
            | "threads"
            | "numthreads"
            | "nthreads"
            | "threadsperblock"
            | "ctasize"
            | "ctathreads"
            | "nt"
            | "tpb"
    )
}

pub fn constant(name: &str, shape: Shape) -> Option<i64> {
    match plain(name).as_str() {
        "warpsize" | "warpthreads" | "threadsperwarp" | "logicalwarpthreads" | "warpwidth" | "subwarpsize"
        | "subwarpsizev" => Some(WARP_SIZE as i64),
        "logwarpsize" | "logwarpthreads" | "log2warpsize" => Some(5),
        "itemsperthread" | "elementsperthread" | "elemsperthread" | "valuesperthread" | "vt" => Some(4),
        "blockdimy" | "dimy" => Some(shape.extents[1].into()),
        "blockdimz" => Some(shape.extents[2].into()),
        "dimx" => Some(shape.extents[0].into()),
        _ => names_block_size(name).then_some(shape.extents[0].into()),
    }
}

/// The `T` of the standard library's `is_same<T, half>::value` or `is_same_v<T, half>`.
pub fn compared_type(name: &str) -> Option<&str> {
    let (template, arguments) = name.split_once('<')?;
    let is_comparison = matches!(template.rsplit(':').next()?.trim(), "is_same" | "is_same_v");
    Some(arguments.split_once(',')?.0.trim()).filter(|_| is_comparison)
}

/// Whether a block's size of that name is compared with more than any block's side, so that it is no side itself.
pub fn counts_all_threads(unit: &Unit, function: &Function, name: &str) -> bool {
    if !names_block_size(name) || plain(name).ends_with('x') {
        return false;
    }
    let mut is_compared = false;
    Node::Stmt(&function.body).walk_exprs(&mut |expr| {
        if let ExprKind::Binary(BinaryOp::Ge | BinaryOp::Gt, size, bound) = &expr.kind
            && let (&ExprKind::Var(size), &ExprKind::Int(bound)) = (&size.bare().kind, &bound.bare().kind)
        {
            is_compared |= &*unit[size].name == name && bound > WARP_SIZE as i64;
        }
    });
    is_compared
}

/// Whether the function makes a tile of that size.
pub fn sizes_tile(function: &Function, param: VarId) -> bool {
    let mut is_size = false;
    Node::Stmt(&function.body).walk_exprs(&mut |expr| {
        if let ExprKind::Call(call) = &expr.kind
            && call
                .bodiless_name()
                .and_then(|name| builtins::of_group(name))
                .is_some_and(|row| row.is(builtins::Meaning::Tile))
        {
            is_size |= call.template_args.iter().flatten().any(|size| names(size, param));
        }
    });
    is_size
}

/// Whether the function calls itself and works at a distance of `1 << param`, as one step of a tree does.
pub fn counts_steps(unit: &Unit, function: &Function, param: VarId) -> bool {
    let (mut recurs, mut shifts) = (false, false);
    Node::Stmt(&function.body).walk_exprs(&mut |expr| match &expr.kind {
        ExprKind::Call(call) => recurs |= *call.callee.name(unit) == function.name,
        ExprKind::Binary(BinaryOp::Shl, one, count) => {
            shifts |= matches!(one.bare().kind, ExprKind::Int(1)) && names(count, param)
        }
        _ => {}
    });
    recurs && shifts
}

pub fn names(expr: &Expr, var: VarId) -> bool {
    matches!(expr.bare().kind, ExprKind::Var(named) if named == var)
}

/// The constant that the function tests some expression to be equal to, where `is_subject` picks the expression.
pub fn tested_value(function: &Function, is_subject: impl Fn(&Expr) -> bool) -> Option<i64> {
    let mut tested = None;
    Node::Stmt(&function.body).walk(&mut |node| {
        if let Node::Expr(Expr { kind: ExprKind::Binary(BinaryOp::Eq, subject, value), .. }) = node
            && let ExprKind::Int(value) = value.bare().kind
            && is_subject(subject.bare())
        {
            tested = tested.max(Some(value));
        }
    });
    tested
}

/// The function stores to `p[i]` and touches `p[i + k]`, `p[i - k]` or `p[i ^ k]` of a volatile or shared `p`.
pub fn indexes_neighbours(unit: &Unit, function: &Function, param: VarId) -> bool {
    let (mut stored, mut neighbours) = (Vec::new(), Vec::new());
    let element = |expr: &'_ Expr| match &expr.kind {
        ExprKind::Index { base, index } => match base.bare().kind {
            ExprKind::Var(array) if unit[array].volatile || unit[array].storage == Storage::Shared => {
                Some((array, index.bare().clone()))
            }
            _ => None,
        },
        _ => None,
    };
    Node::Stmt(&function.body).walk(&mut |node| {
        let Node::Expr(expr) = node else { return };
        if let ExprKind::Assign { target, .. } = &expr.kind {
            stored.extend(element(target).filter(|(_, index)| names(index, param)).map(|(array, _)| array));
        } else if let Some((
            array,
            Expr { kind: ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::BitXor, left, _), .. },
        )) = element(expr)
        {
            neighbours.extend(names(&left, param).then_some(array));
        }
    });
    stored.iter().any(|array| neighbours.contains(array))
}

/// The function shuffles or votes on the parameter, so lanes do not agree on it.
pub fn is_exchanged(function: &Function, param: VarId) -> bool {
    let mut exchanged = false;
    Node::Stmt(&function.body).walk(&mut |node| {
        if let Node::Expr(Expr { kind: ExprKind::Call(call), .. }) = node
            && let Some(intrinsic) = call.bodiless_name().and_then(|name| Intrinsic::named(name))
            && intrinsic.operation != Operation::Sync
            && let Some(operand) = call.args.get(usize::from(intrinsic.members == Members::Mask))
        {
            exchanged |= names(operand, param);
        }
    });
    exchanged
}
