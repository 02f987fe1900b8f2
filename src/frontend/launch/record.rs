//! Notes each launch that the followed code makes.

use super::follow::Follower;

use super::factors::{self};
use super::value::{HALF_WARP, Ints, Value};
use crate::ir::{Callee, Expr, ExprKind, Factors, FunctionId, Launch, Space};
use crate::source::Span;

impl Follower<'_, '_> {
    pub(super) fn launch(
        &mut self,
        span: Span,
        kernel: &Expr,
        shape: [&Expr; 2],
        args: &[Expr],
        template_args: &[Option<Expr>],
    ) -> Value {
        let [grid, block] = shape.map(|extents| self.extents(extents));
        let factors: Vec<_> = args
            .iter()
            .map(|arg| factors::of(self.unit, &self.frame.definitions, &self.frame.checks, shape[1], arg))
            .collect();
        let args: Vec<_> = args.iter().map(|arg| self.value(arg).ints().known()).collect();
        let constants: Vec<_> = template_args.iter().map(|arg| self.value(arg.as_ref()?).ints().known()).collect();
        let named = if let ExprKind::Unary(_, inner) = &kernel.bare().kind { inner.bare() } else { kernel.bare() };
        match &named.kind {
            _ if self.frame.is_guest => {}
            ExprKind::Function(Callee::Unresolved { name, candidates }) if candidates.is_empty() => {
                self.unseen.push((name.clone(), named.loc))
            }
            ExprKind::Function(callee) => {
                let any_marked = callee.targets().iter().any(|target| self.unit[*target].space == Space::Kernel);
                for &target in
                    callee.targets().iter().filter(|target| !any_marked || self.unit[**target].space == Space::Kernel)
                {
                    self.record(span, target, &grid, &block, (&args, &factors), &constants);
                }
            }
            _ if let Some(targets) = self.kernel_in(kernel) => {
                for target in targets {
                    self.record(span, target, &grid, &block, (&args, &factors), &constants);
                }
            }
            _ => drop(self.value(kernel)),
        }
        Value::default()
    }

    pub(super) fn record(
        &mut self,
        span: Span,
        kernel: FunctionId,
        grids: &[[Ints; 3]],
        blocks: &[[Ints; 3]],
        (args, factors): (&[Option<i64>], &[Factors]),
        constants: &[Option<i64>],
    ) {
        let extent = |value: i64| u32::try_from(value).ok().filter(|&extent| extent > 0);
        let grid = [0, 1, 2].map(|axis| Value::Dims(grids.to_vec()).extent(axis).known().and_then(extent));
        for dim in blocks {
            // Several values of one extent are several launches. Those of two may depend on each other.
            let varying: Vec<usize> = (0..3).filter(|&axis| dim[axis].values.len() > 1).collect();
            let split = if let [axis] = varying[..] { Some(axis).filter(|&axis| dim[axis].exact) } else { None };
            for choice in split.map_or(vec![None], |axis| dim[axis].values.iter().map(|value| Some(*value)).collect()) {
                let block =
                    [0, 1, 2].map(|axis| choice.filter(|_| split == Some(axis)).or(dim[axis].known()).and_then(extent));
                let hint = |axis: usize| {
                    dim[axis].values.iter().filter_map(|value| extent(*value)).rfind(|&value| value <= 1024)
                };
                let block_hint = [0, 1, 2].map(|axis| hint(axis).filter(|_| block[axis].is_none()));
                let narrow_row = (block[0].is_none() && dim[0].values.contains(&HALF_WARP)).then_some(HALF_WARP as u32);
                self.launches.push(Launch {
                    span,
                    kernel,
                    template_args: constants.to_vec(),
                    block,
                    grid,
                    block_hint,
                    narrow_row,
                    args: args.to_vec(),
                    factors: factors.to_vec(),
                });
            }
        }
    }
}
