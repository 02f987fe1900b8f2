//! Runs one root for one block shape, with all threads in lock step.
//!
//! Both arms of a branch run, each for its own set of threads. A write holds for the set that made it, so no state is
//! ever forked or joined. The run checks each site as it passes, and leaves a trace of its accesses.

mod accesses;
mod active_mask;
mod aliases;
mod assembly;
mod assembly_memory;
mod builtins;
mod calls;
mod closures;
mod collectives;
mod construction;
mod dispatch;
mod entry;
mod expressions;
mod flow;
mod footprints;
mod garbage;
mod libraries;
mod lifetimes;
mod loops;
mod multiples;
mod participation;
mod places;
mod ranges;
mod respelling;
mod statements;
mod store;
mod summaries;
mod undecided;
mod value;

use rustc_hash::{FxHashMap, FxHashSet};

use self::flow::{Flow, Jump, Step};
use self::store::{Slot, Store};
use self::value::{Place, Value};
use super::domain::{Active, Algebra, Int, Sym, Tables, Threads};
use super::roots::Root;
use super::survey::Survey;
use super::trace::{Access, Position, Scope, Trace};
use super::{Control, Facts, FunctionFacts, Shape};
use crate::assumption::Assumption;
use crate::ir::{Function, FunctionId, Name, Shuffle, Space, Unit, VarId};
use crate::source::Loc;

/// After this many statements, loops and calls are summarised as soon as they can be.
const COARSE_STEPS: usize = 20_000;
/// After this many, the run ends and what it did not reach is listed as unanalyzed.
const MOST_STEPS: usize = 300_000;

pub struct Run<'u> {
    pub facts: Facts,
    pub trace: Trace<'u>,
    pub algebra: Algebra,
    pub exhausted: bool,
    pub work: usize,
    /// It read a `bool` template parameter that has no value.
    pub met_flags: bool,
    /// A shared array was indexed past its end, so the shape is not one that the code is used with.
    pub overflowed: bool,
    /// Functions that a dependent call may mean, besides the one that was followed.
    pub doubtful: Vec<Loc>,
}

struct Frame<'u> {
    id: FunctionId,
    function: &'u Function,
    this: Option<Place>,
    result: Slot,
    labels: Vec<&'u Name>,
}

struct Interpreter<'u> {
    unit: &'u Unit,
    survey: &'u Survey,
    root: &'u Root,
    shape: Shape,
    algebra: Algebra,
    store: Store<'u>,
    trace: Trace<'u>,
    facts: Facts,
    flow: Flow,
    steps: Vec<Step<'u>>,
    jumps: Vec<Jump<'u>>,
    frames: Vec<Frame<'u>>,
    aliases: FxHashMap<Slot, aliases::Alias>,
    multiples: multiples::Multiples,
    lifetimes: lifetimes::Lifetimes<'u>,
    position: Position,
    /// `threadIdx`, `blockIdx`, `blockDim` and `gridDim`, by axis.
    coordinates: [[Int; 3]; 4],
    rank: Int,
    globals: FxHashMap<VarId, Value>,
    dynamic_shared: Option<Sym>,
    constants: FxHashMap<Name, Int>,
    /// How often each region has been written, and how many waits there have been.
    versions: FxHashMap<Sym, u32>,
    /// Keyed by the address of the `Loc`, which is cheaper to hash.
    control: FxHashMap<*const Loc, (&'u Loc, Control)>,
    conditions: FxHashMap<*const Loc, (&'u Loc, super::Uniformity)>,
    entered: FxHashSet<(FunctionId, *const Loc)>,
    /// Whether a site was sound, by the step that led there and its mask.
    checked: FxHashMap<(*const Loc, Option<usize>, Int), bool>,
    shuffle_sources: FxHashMap<(Shuffle, Int, usize), Int>,
    /// Shuffles from absent lanes: who was active, who is there in the witness, and what to report if the value is used.
    absent_reads: Vec<(Active, Threads, super::Defect)>,
    slots: Vec<garbage::Slots<'u>>,
    guessed_overloads: Vec<Loc>,
    active_mask: Option<active_mask::ActiveMask<'u>>,
    loose_votes: Vec<active_mask::LooseVote>,
    /// Regions that were indexed through a type of unknown size, so that offsets there are not in bytes.
    unscaled: FxHashSet<Sym>,
    /// The asynchronous copies that nobody has waited for.
    copies: Vec<Access<'u>>,
    /// By a tile's size, that of the tile which it was cut from. 0 if there are several.
    tile_parents: FxHashMap<usize, usize>,
    followed: summaries::Followed,
    met_flags: bool,
    polling: bool,
    /// Counts sites and accesses to shared or volatile memory, which make a loop worth unrolling.
    interest: usize,
    executed: usize,
    overflowed: bool,
}

pub fn run<'u>(unit: &'u Unit, survey: &'u Survey, root: &'u Root, shape: Shape, tables: Tables) -> Run<'u> {
    let mut trace = Trace::default();
    let position = trace.enter(None, Scope::Call(None, &unit[root.function]));
    let mut interpreter = Interpreter {
        unit,
        survey,
        root,
        shape,
        algebra: Algebra::new(tables),
        store: Store::default(),
        trace,
        facts: Facts::default(),
        flow: Flow::EVERYONE,
        steps: Vec::new(),
        jumps: Vec::new(),
        frames: Vec::new(),
        aliases: FxHashMap::default(),
        multiples: multiples::Multiples::NONE,
        lifetimes: Default::default(),
        position,
        coordinates: Default::default(),
        rank: Int::ZERO,
        globals: FxHashMap::default(),
        dynamic_shared: None,
        constants: FxHashMap::default(),
        versions: FxHashMap::default(),
        control: FxHashMap::default(),
        conditions: FxHashMap::default(),
        entered: FxHashSet::default(),
        checked: FxHashMap::default(),
        shuffle_sources: FxHashMap::default(),
        absent_reads: Vec::new(),
        slots: Vec::new(),
        guessed_overloads: Vec::new(),
        active_mask: None,
        loose_votes: Vec::new(),
        unscaled: FxHashSet::default(),
        copies: Vec::new(),
        tile_parents: FxHashMap::default(),
        followed: Default::default(),
        met_flags: false,
        polling: false,
        interest: 0,
        executed: 0,
        overflowed: false,
    };
    interpreter.run_root();
    interpreter.finish()
}

impl<'u> Interpreter<'u> {
    /// Statements, with the symbols that they made: some make hundreds.
    fn work(&self) -> usize {
        self.executed + self.algebra.symbols() / 4
    }

    fn exhausted(&self) -> bool {
        self.work() > MOST_STEPS
    }

    fn is_coarse(&self) -> bool {
        self.work() > COARSE_STEPS
    }

    fn frame(&self) -> &Frame<'u> {
        self.frames.last().expect("the root's frame lasts for the whole run")
    }

    fn function_facts(&mut self, function: &Function) -> &mut FunctionFacts {
        self.facts.functions.entry(function.key).or_insert_with(|| FunctionFacts::of(function))
    }

    /// Nothing may be proved about the running function or its callers.
    #[track_caller]
    fn mark_incomplete(&mut self) {
        log::trace!("facts are missing in `{}`: see {}", self.frame().function.name, std::panic::Location::caller());
        for function in self.frames.iter().map(|frame| frame.function).collect::<Vec<_>>() {
            self.function_facts(function).incomplete = true;
        }
    }

    fn suppose(&mut self, assumption: Assumption) {
        let root = &self.unit[self.root.function];
        self.function_facts(root).suppositions.insert(assumption);
    }

    fn finish(mut self) -> Run<'u> {
        let (exhausted, work) = (self.exhausted(), self.work());
        let root = &self.unit[self.root.function];
        let suppositions = self.function_facts(root).suppositions.clone();
        for facts in self.facts.functions.values_mut() {
            facts.shapes.insert(self.shape);
            facts.kernels.extend((root.space == Space::Kernel).then(|| root.name.clone()));
            facts.suppositions.extend(suppositions.iter().cloned());
            facts.incomplete |= exhausted;
        }
        self.control.into_values().for_each(|(loc, control)| self.facts.note_control(*loc, control));
        self.conditions.into_values().for_each(|(loc, uniformity)| self.facts.note_condition(*loc, uniformity));
        Run {
            facts: self.facts,
            trace: self.trace,
            algebra: self.algebra,
            exhausted,
            work,
            met_flags: self.met_flags,
            overflowed: self.overflowed,
            doubtful: self.guessed_overloads,
        }
    }
}
