//! Runs a root for each of its shapes, and turns the traces into facts.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::domain::Tables;
use super::family::{self, Family};
use super::hazards::{self, Subject};
use super::interpret::{self, Run};
use super::roots::Root;
use super::shapes::{self, Attempt, Shapes};
use super::survey::{Site, Survey};
use super::{Defect, Facts, Fault, FunctionFacts, Options, Shape, SiteFacts, borrows, exits, liveness, pairing};
use crate::assumption::AssumptionId;
use crate::ir::{Function, FunctionId, Launch, Unit};
use crate::source::Loc;
use crate::warp::WARP_SIZE;

/// Tables are kept for the next run until they hold this many numbers.
const MOST_CACHED_NUMBERS: usize = 4 << 20;

/// Once a template has taken this many steps, its other instances run only if they are launched in a new shape.
const MOST_WORK: usize = 30_000;
/// A fix must suit every instance, so a template that needs one may take longer.
const MOST_WORK_FOR_A_FIX: usize = 300_000;

type Block = [Option<u32>; 3];

pub struct Runner<'u> {
    pub(super) unit: &'u Unit,
    pub(super) survey: &'u Survey,
    options: &'u Options,
    tables: FxHashMap<u32, Tables>,
    /// For each root as written: the work of its runs so far, and the blocks of their launches.
    spent: FxHashMap<Loc, (usize, BTreeSet<Block>)>,
    met_flags: bool,
    /// The roots whose families have been run, each with its launch's block and the code that it reached.
    families: BTreeSet<(Loc, Block, u64)>,
    /// The roots with something to fix.
    faulty: BTreeSet<Loc>,
    /// The functions that hold their faults.
    mended: BTreeSet<Loc>,
    /// An extent of one of these sizes may come from a macro that another build defines otherwise.
    changeable_sizes: BTreeSet<u32>,
    pub doubtful: BTreeSet<Loc>,
    /// Roots of which some instances were left out.
    pub sampled: BTreeSet<Loc>,
}

impl<'u> Runner<'u> {
    pub fn new(unit: &'u Unit, survey: &'u Survey, options: &'u Options) -> Self {
        Runner {
            unit,
            survey,
            options,
            tables: FxHashMap::default(),
            spent: FxHashMap::default(),
            met_flags: false,
            families: BTreeSet::new(),
            faulty: BTreeSet::new(),
            mended: BTreeSet::new(),
            changeable_sizes: unit.macros.iter().filter_map(|known| known.changeable_size).collect(),
            doubtful: BTreeSet::new(),
            sampled: BTreeSet::new(),
        }
    }

    pub fn facts_of(&mut self, root: &Root) -> Facts {
        let key = self.unit[root.function].key;
        let most = if self.faulty.contains(&key) { MOST_WORK_FOR_A_FIX } else { MOST_WORK };
        if self.spent.get(&key).is_some_and(|(spent, shapes)| *spent > most && shapes.contains(&root.block)) {
            self.sampled.insert(key);
            return Facts::default();
        }
        self.met_flags = false;
        let mut facts = self.in_each_shape(root);
        if family::needs_fix(&facts) {
            self.faulty.insert(key);
            self.mended.extend(facts.hazards.iter().map(|hazard| hazard.function));
            self.mended.extend(facts.defects.iter().filter_map(|it| Some(facts.sites.get(&it.site)?.function)));
        }
        // A flag that picks between two layouts hides the addresses of both, so one instance is tried too.
        if self.met_flags && self.survey[root.function].uses.warp_memory {
            facts.absorb(&self.in_each_shape(&Root { flags_off: true, ..root.clone() }));
        }
        self.probe(root, &mut facts);
        facts
    }

    pub(super) fn in_each_shape(&mut self, root: &Root) -> Facts {
        match shapes::of(self.unit, self.survey, root, self.options) {
            Shapes::Proved(shapes) => {
                // Host code that picks a template's argument and the block together seems to allow every pairing.
                let is_smaller = |launch: &Launch| {
                    launch.block != root.block
                        && launch.block.iter().zip(root.block).all(|(own, other)| own.is_some() && *own <= other)
                };
                let has_smaller = self.unit.launches.iter().any(|launch| {
                    launch.kernel == root.function && launch.template_args == root.template_args && is_smaller(launch)
                });
                let runs = shapes.into_iter().map(|shape| self.run(root, Attempt { shape, attested: true }));
                let runs = runs.filter(|(_, overflowed)| !(has_smaller && *overflowed)).map(|(facts, _)| facts);
                let join = |mut all: Facts, run: Facts| {
                    all.absorb(&run);
                    all
                };
                let facts = runs.reduce(join).unwrap_or_default();
                let block = root.block.map(|extent| extent.filter(|extent| !self.changeable_sizes.contains(extent)));
                let is_open = block != root.block && self.is_for_fix(root, &facts);
                if is_open { self.with_family(&Root { block, ..root.clone() }, facts) } else { facts }
            }
            Shapes::Guessed(attempts) => {
                let mut first = None;
                for attempt in attempts {
                    let (facts, overflowed) = self.run(root, attempt);
                    if !overflowed {
                        let facts = self.retry_smaller(root, attempt, facts);
                        return self.with_family(root, facts);
                    }
                    first.get_or_insert(facts);
                }
                self.with_family(root, first.unwrap_or_default())
            }
        }
    }

    /// Whether the run holds something to mend, or code that is mended for another run's sake.
    fn is_for_fix(&self, root: &Root, facts: &Facts) -> bool {
        family::needs_fix(facts) || self.faulty.contains(&self.unit[root.function].key) || self.meets_fix(facts)
    }

    fn meets_fix(&self, facts: &Facts) -> bool {
        facts.functions.keys().any(|key| self.mended.contains(key))
    }

    /// The facts of each root. One that came before the fault in its code was known is run again, with its family.
    pub fn facts_of_all(&mut self, roots: Vec<Root>) -> Facts {
        let (mut all, mut guessed) = (Facts::default(), Vec::new());
        for root in roots {
            let facts = self.facts_of(&root);
            match facts.functions.values().any(|function| function.rests_on_guess) && facts.skipped.is_empty() {
                true => guessed.push((root, facts)),
                false => all.absorb(&facts),
            }
        }
        for (root, facts) in guessed {
            let again = self.is_for_fix(&root, &facts).then(|| self.facts_of(&root));
            all.absorb(&again.filter(|again| !again.functions.is_empty()).unwrap_or(facts));
        }
        all
    }

    /// Adds the other shapes to the facts of a guessed one, if a fix will need them and the budget allows.
    fn with_family(&mut self, root: &Root, mut facts: Facts) -> Facts {
        if !self.is_for_fix(root, &facts) || !facts.skipped.is_empty() {
            facts.functions.values_mut().for_each(|function| function.rests_on_guess = true);
            return facts;
        }
        let function = &self.unit[root.function];
        let family = Family {
            axes: self.survey[root.function].uses.thread,
            most_threads: function.launch_bound,
            whole_warps: self.options.whole_warps || self.options.whole_warp_kernels.contains(&*function.name),
        };
        // Another instance that runs the same code has shown what the shape does to it.
        let reached = family::code_reached(&facts);
        if self.families.insert((function.key, root.block, reached)) {
            // The family does not count against the other instances of a template.
            let spent = self.spent.get(&function.key).cloned();
            let (has_hazards, mut is_steered) = (!facts.hazards.is_empty(), false);
            for shape in family.ragged(root) {
                is_steered |= self.run_for_fix(root, shape, &mut facts) != reached;
            }
            for shape in family.usual(root).into_iter().filter(|_| is_steered && has_hazards) {
                self.run_for_fix(root, shape, &mut facts);
            }
            self.spent.extend(spent.map(|spent| (function.key, spent)));
        }
        if family.whole_warps {
            facts.suppose_everywhere(AssumptionId::WholeWarps);
        }
        facts
    }

    /// Gives `code_reached` of the run.
    fn run_for_fix(&mut self, root: &Root, shape: Shape, facts: &mut Facts) -> u64 {
        let (other, overflowed) = self.run(root, Attempt { shape, attested: false });
        let reached = family::code_reached(&other);
        family::heed(facts, other, shape, overflowed);
        reached
    }

    /// A guard that lets just the first 128 threads through is idle if the block has 128, so that size is tried too.
    fn retry_smaller(&mut self, root: &Root, attempt: Attempt, facts: Facts) -> Facts {
        let barriers =
            facts.defects.iter().filter(|defect| matches!(defect.fault, Fault::SplitBarrier | Fault::BarrierAfterExit));
        let whole_warps = |defect: &Defect| {
            let warps = defect.witness.reach.iter().take_while(|&&lanes| lanes == !0).count();
            (warps > 1 && defect.witness.reach[warps..].iter().all(|&lanes| lanes == 0)).then_some(32 * warps as u32)
        };
        match barriers.filter_map(whole_warps).max() {
            Some(threads) if !attempt.attested && attempt.shape.extents[1..] == [1, 1] => {
                self.run(root, Attempt { shape: Shape { extents: [threads, 1, 1], proved: false }, ..attempt }).0
            }
            _ => facts,
        }
    }

    /// Also gives whether a shared array overflowed.
    pub(super) fn run(&mut self, root: &Root, attempt: Attempt) -> (Facts, bool) {
        let threads = attempt.shape.threads();
        let tables = self.tables.remove(&threads).unwrap_or_else(|| Tables::new(threads as usize));
        let Run { mut facts, mut trace, algebra, exhausted, work, met_flags, overflowed, doubtful } =
            interpret::run(self.unit, self.survey, root, attempt.shape, tables);
        let (spent, shapes) = self.spent.entry(self.unit[root.function].key).or_default();
        *spent += work;
        self.met_flags |= met_flags;
        shapes.insert(root.block);
        let is_library = root.is_library(self.unit);
        log::debug!("ran `{}` in {attempt:?}, in {work} steps", self.unit[root.function].name);
        trace.log(&algebra);
        pairing::settle_numbered(&mut facts, &mut trace, &algebra);
        pairing::settle(&mut facts, &mut trace);
        let live_readers = OnceCell::new();
        exits::weigh(&mut facts, &trace, &algebra);
        let readers = Some(&live_readers).filter(|_| !exhausted);
        hazards::find(
            Subject { trace: &trace, algebra: &algebra, attempt, root, is_library, live_readers: readers },
            &mut facts,
        );
        let is_wanted = !facts.hazards.is_empty() && !exhausted;
        let readers = is_wanted.then(|| live_readers.get_or_init(|| liveness::live_readers(&trace, &algebra)));
        borrows::note(&trace, &algebra, &mut facts, readers.map_or(&[], Vec::as_slice));
        if exhausted {
            let reason =
                format!("the analysis of `{}` ran past its budget of statements", self.unit[root.function].name);
            facts.skip(self.unit, self.survey, root.function, &reason);
            // The sites of a callee that it got to were judged, as they are where a long run follows a call only once.
            let key = self.unit[root.function].key;
            facts.skipped.retain(|place, _| facts.sites.get(place).is_none_or(|site| site.function == key));
        }
        self.doubtful.extend(doubtful);
        if algebra.tables.numbers_held() < MOST_CACHED_NUMBERS {
            self.tables.insert(threads, algebra.tables);
        }
        (facts, overflowed)
    }
}

impl Facts {
    /// Lists a function, and the sites in it and in all that it may call, as not analysed.
    pub(super) fn skip(&mut self, unit: &Unit, survey: &Survey, id: FunctionId, reason: &str) {
        if self.skipped.insert(unit[id].key, reason.to_owned()).is_some_and(|known| known == reason) {
            return;
        }
        for function in survey.closure(id) {
            self.skipped.extend(survey[function].sites.iter().map(|site| (site.loc, reason.to_owned())));
        }
    }
}

impl FunctionFacts {
    pub(super) fn of(function: &Function) -> FunctionFacts {
        FunctionFacts {
            name: function.name.clone(),
            span: function.span,
            incomplete: function.hidden_code.is_some(),
            hidden_code: function.hidden_code,
            ..FunctionFacts::default()
        }
    }
}

impl SiteFacts {
    pub(super) fn unreached(site: &Site, function: Loc) -> SiteFacts {
        SiteFacts {
            intrinsic: site.intrinsic,
            name: site.name.clone(),
            function,
            in_ptx: site.in_ptx,
            control: None,
            reach: WARP_SIZE as u8,
            width: None,
            callers: None,
            mask: None,
            active_mask: None,
            example: None,
        }
    }
}
