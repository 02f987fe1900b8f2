//! Where runs start: at launches, then at kernels and device functions that nothing reaches.

use rustc_hash::FxHashMap;

use super::survey::Survey;
use crate::ir::{Factors, FunctionId, Launch, Space, Templating, Unit};
use crate::sema::graph::post_order;
use crate::source::Span;

/// A kernel that is launched in more ways than this is run with unknown arguments and grids.
const MOST_WAYS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Root {
    pub function: FunctionId,
    pub launch: Option<Span>,
    pub template_args: Vec<Option<i64>>,
    pub block: [Option<u32>; 3],
    pub block_hint: [Option<u32>; 3],
    pub grid: [Option<u32>; 3],
    pub args: Vec<Option<i64>>,
    pub factors: Vec<Factors>,
    /// Every `bool` template parameter that has no value is false.
    pub flags_off: bool,
    /// Each lane passes its own integers.
    pub lanes_differ: bool,
    pub narrow_row: Option<u32>,
}

impl Root {
    pub fn alone(function: FunctionId) -> Root {
        Root {
            function,
            launch: None,
            template_args: Vec::new(),
            factors: Vec::new(),
            block: [None; 3],
            block_hint: [None; 3],
            grid: [None; 3],
            args: Vec::new(),
            flags_off: false,
            lanes_differ: false,
            narrow_row: None,
        }
    }

    pub fn is_library(&self, unit: &Unit) -> bool {
        unit[self.function].space != Space::Kernel
    }
}

pub fn launched(unit: &Unit) -> Vec<Root> {
    let mut kinds: Vec<Vec<&Launch>> = Vec::new();
    let mut numbers = FxHashMap::default();
    for launch in &unit.launches {
        let number = *numbers
            .entry((launch.kernel, &launch.template_args, launch.block, launch.block_hint))
            .or_insert(kinds.len());
        kinds.resize_with(kinds.len().max(number + 1), Vec::new);
        if !kinds[number]
            .iter()
            .take(MOST_WAYS + 1)
            .any(|known| known.grid == launch.grid && known.args == launch.args && known.factors == launch.factors)
        {
            kinds[number].push(launch);
        }
    }
    let root = |launch: &Launch| Root {
        launch: Some(launch.span),
        template_args: launch.template_args.clone(),
        block: launch.block,
        block_hint: launch.block_hint,
        grid: launch.grid.map(|blocks| blocks.filter(|&blocks| blocks > 0)),
        args: launch.args.clone(),
        factors: launch.factors.clone(),
        narrow_row: launch.narrow_row,
        ..Root::alone(launch.kernel)
    };
    let mut roots = Vec::new();
    for ways in kinds {
        if ways.len() <= MOST_WAYS {
            roots.extend(ways.into_iter().map(root));
            continue;
        }
        let mut common = root(ways[0]);
        if ways.iter().any(|way| way.factors != common.factors) {
            common.factors.clear();
        }
        for way in ways {
            common
                .grid
                .iter_mut()
                .zip(way.grid)
                .filter(|(kept, other)| **kept != *other)
                .for_each(|(kept, _)| *kept = None);
            common
                .args
                .iter_mut()
                .enumerate()
                .filter(|(at, kept)| way.args.get(*at) != Some(kept))
                .for_each(|(_, kept)| *kept = None);
        }
        roots.push(common);
    }
    roots
}

/// The functions worth running alone, callers before their callees and instances before their patterns.
pub fn candidates(unit: &Unit, survey: &Survey) -> Vec<FunctionId> {
    let all = (0..unit.functions.len() as u32).map(FunctionId);
    let callees_first = post_order(all, |function| survey.graph.callees(function));
    let is_worth_running = |&id: &FunctionId| {
        let (function, uses) = (&unit[id], survey[id].uses);
        let names_thread = uses.thread.contains(&true)
            || function.params.iter().any(|&param| super::guesses::meaning_of_variable(&unit[param].name).is_some());
        function.owned && (function.space == Space::Kernel || uses.synchronises() || uses.memory && names_thread)
    };
    let mut candidates: Vec<FunctionId> = callees_first.into_iter().rev().filter(is_worth_running).collect();
    candidates.sort_by_key(|&id| {
        (unit[id].space != Space::Kernel, unit[id].space == Space::Kernel && unit[id].templating == Templating::Pattern)
    });
    candidates
}
