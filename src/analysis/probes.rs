//! Further runs of a root, with values that its own code shows it to be meant for. Each keeps only what it looks for.

use super::roots::Root;
use super::runs::Runner;
use super::shapes::Attempt;
use super::{Defect, Facts, Fault, Shape, guesses};
use crate::ir::{Expr, ExprKind, FunctionId, Special, VarId};
use crate::source::Loc;
use crate::warp::WARP_SIZE;

impl Runner<'_> {
    pub(super) fn probe(&mut self, root: &Root, facts: &mut Facts) {
        self.probe_arguments(root, facts);
        if self.survey[root.function].uses.site {
            self.probe_narrow_rows(root, facts);
            self.probe_roll_calls(root, facts);
        }
    }

    /// A template that singles out a value of an unknown argument is meant to be used with it.
    fn probe_arguments(&mut self, root: &Root, facts: &mut Facts) {
        let (function, has_site) = (&self.unit[root.function], self.survey[root.function].uses.site);
        let given = |at: usize| root.template_args.get(at).copied().flatten();
        let likely = |param: VarId| {
            let is_open = guesses::constant(&self.unit[param].name, Shape { extents: [1; 3], proved: false }).is_none();
            let tested = || guesses::tested_value(function, |subject| guesses::names(subject, param));
            let tile = || guesses::sizes_tile(function, param).then_some(WARP_SIZE as i64);
            let first_step = || guesses::counts_steps(self.unit, function, param).then_some(0);
            has_site.then(|| tested().or_else(tile)).flatten().or_else(first_step).filter(|_| is_open)
        };
        let params = function.template_params.iter().enumerate();
        let template_args = Vec::from_iter(params.map(|(at, param)| given(at).or_else(|| likely((*param)?))));
        if template_args.iter().enumerate().any(|(at, arg)| *arg != given(at)) {
            let probe = self.in_each_shape(&Root { template_args, ..root.clone() });
            facts.absorb(&probe);
        }
    }

    /// Masks must fit rows that are narrower than a warp, if the host makes such rows or the code tests for them.
    fn probe_narrow_rows(&mut self, root: &Root, facts: &mut Facts) {
        if root.block[0].is_some() || !self.survey[root.function].uses.thread[1] {
            return;
        }
        let is_row_length = |subject: &Expr| {
            matches!(&subject.kind, ExprKind::Member { base, field, .. }
                if matches!(base.kind, ExprKind::Special(Special::BlockDim)) && &**field == "x")
        };
        let expects_narrow =
            |function: FunctionId| guesses::tested_value(&self.unit[function], is_row_length) == Some(WARP_SIZE as i64);
        let rows_of = |width| Attempt { shape: Shape { extents: [width, 8, 1], proved: false }, attested: false };
        if let Some(width) = root.narrow_row {
            keep(self.run(root, rows_of(width)).0, facts, |_, defect| {
                matches!(defect.fault, Fault::AbsentLanes | Fault::CallerOutsideMask)
            });
        } else if self.survey.closure(root.function).into_iter().any(expects_narrow) {
            keep(self.run(root, rows_of(8)).0, facts, leaves_out_caller);
        }
    }

    /// The same goes for a function that tests whether an argument is the size of a warp, whoever calls it.
    pub fn probe_narrow_widths(&mut self, id: FunctionId, facts: &mut Facts) {
        let function = &self.unit[id];
        let narrow = |&param: &VarId| {
            (guesses::tested_value(function, |subject| guesses::names(subject, param)) == Some(WARP_SIZE as i64))
                .then_some(8)
        };
        let args: Vec<_> = function.params.iter().map(narrow).collect();
        if args.iter().any(Option::is_some) {
            keep(self.in_each_shape(&Root { args, ..Root::alone(id) }), facts, leaves_out_caller);
        }
    }

    /// `__ballot_sync(mask, 1)` asks which lanes are there, so its library expects callers to differ on its arguments.
    fn probe_roll_calls(&mut self, root: &Root, facts: &mut Facts) {
        if !root.is_library(self.unit) {
            return;
        }
        let functions = self.survey.closure(root.function);
        let roll_calls: Vec<Loc> = functions.into_iter().flat_map(|it| &self.survey[it].roll_calls).copied().collect();
        if !roll_calls.is_empty() {
            let probe = self.in_each_shape(&Root { lanes_differ: true, ..root.clone() });
            keep(probe, facts, |_, defect| defect.fault == Fault::AbsentLanes && roll_calls.contains(&defect.site));
        }
    }
}

/// A mask that is the same for all was not computed from the width.
fn leaves_out_caller(probe: &Facts, defect: &Defect) -> bool {
    defect.fault == Fault::CallerOutsideMask && probe.sites[&defect.site].mask.is_none()
}

fn keep(mut probe: Facts, facts: &mut Facts, is_sought: impl Fn(&Facts, &Defect) -> bool) {
    let mut defects = std::mem::take(&mut probe.defects);
    defects.retain(|defect| is_sought(&probe, defect));
    if !defects.is_empty() {
        let Facts { functions, sites, control, conditions, borrows, skipped, .. } = probe;
        facts.absorb(&Facts { functions, sites, control, conditions, borrows, skipped, defects, ..Facts::default() });
    }
}
