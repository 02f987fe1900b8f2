//! Says how two versions differ, so that a reader can follow the case by hand.

use std::fmt::{self, Display, Formatter};

use super::results::{Cell, scalar_at};
use super::trial::{Complaint, Failure, Trial, Verdict};
use super::{Outcome, Pair, Tree};
use crate::exec::{Data, Fault, FaultKind, Grid, Program, Race, offset_of, region_of};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Difference {
    /// The first store or fault, and its thread.
    pub what: String,
    pub shape: String,
    pub input: String,
    /// The statement of the new text that faults or races. A wrong value has none, since its cause may lie anywhere.
    pub fault: Option<Span>,
}

impl Display for Difference {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} (with {}; {})", self.what, self.shape, self.input)
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let agreement = match self {
            Outcome::Agrees(agreement) => agreement,
            Outcome::Differs(difference) => return difference.fmt(f),
            Outcome::Doubted(reason) => return f.write_str(reason),
            Outcome::NotRun(reason) => return f.write_str(reason),
        };
        write!(
            f,
            "the same results on {} made-up input{}",
            agreement.inputs,
            if agreement.inputs == 1 { "" } else { "s" }
        )?;
        match (agreement.statements_run(), agreement.statements.len()) {
            (ran, all) if ran < all => write!(f, ", which get to {ran} of {all} edited statements"),
            _ => Ok(()),
        }
    }
}

fn extents(extents: [u32; 3], separator: &str, unused: u32) -> String {
    let used = extents.iter().rposition(|extent| *extent != unused).map_or(1, |last| last + 1);
    Vec::from_iter(extents[..used].iter().map(u32::to_string)).join(separator)
}

fn shape(grid: &Grid) -> String {
    let noun = if grid.size == [1; 3] { "block" } else { "blocks" };
    format!("{} {noun} of {} threads", extents(grid.size, "x", 1), extents(grid.block, "x", 1))
}

fn thread(rank: u32, block: [u32; 3]) -> String {
    format!("thread {rank} of block {}", extents(block, ",", 0))
}

fn data(data: Data) -> String {
    match data {
        Data::Below(limit) => format!("numbers below {limit}"),
        Data::UpTo(limit) => format!("numbers from 1 to {limit}"),
        Data::Around(limit) => format!("numbers from -{limit} to {limit}"),
        Data::Ascending(step) => format!("{step} times each index"),
        Data::Beside(mark) => format!("numbers beside {mark}"),
        Data::Permuted => "a permutation of the indices".into(),
        Data::Sparse => "mostly zeros".into(),
        Data::Wide => "numbers of any size".into(),
        Data::Zeros => "zeros".into(),
    }
}

fn input(trial: &Trial) -> String {
    let (input, mut parts) = (trial.input, Vec::new());
    parts.extend(input.choices.constants.iter().map(|(name, value)| format!("{name} = {value}")));
    for (parameter, value) in trial.before.parameters.iter().zip(&input.arguments) {
        parts.extend(value.map(|value| format!("{} = {value}", parameter.name)));
    }
    parts.extend(input.recipe.fields.iter().map(|(at, value)| format!("{value} in {}", trial.world.describe(*at))));
    let mut kinds = Vec::from_iter(input.recipe.data.iter().chain(input.recipe.arrays.values()).copied().map(data));
    kinds.dedup();
    parts.push(format!("arrays of {}", kinds.join(" or ")));
    parts.join(", ")
}

/// For the log.
pub fn summary(trial: &Trial) -> String {
    format!("{}; {}; {} steps", shape(&trial.input.grid), input(trial), trial.steps)
}

/// For the log.
pub fn verdict(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Agrees(_, true) => "agrees".into(),
        Verdict::Agrees(_, false) => "agrees, with no result".into(),
        Verdict::Differs(_) => "differs".into(),
        Verdict::Undefined(reason) => format!("undefined: {reason}"),
        Verdict::TooLarge => "runs too long".into(),
        Verdict::Unknown(reason) => format!("needs {reason}"),
    }
}

/// One version, for naming its places.
struct Side<'a> {
    tree: Tree<'a>,
    program: &'a Program,
}

impl Side<'_> {
    fn span(&self, pc: u32) -> Span {
        self.program.locs[pc as usize].span
    }

    fn place(&self, pc: u32) -> String {
        self.tree.place(self.span(pc))
    }

    fn fault(&self, fault: &Fault) -> String {
        let (who, place) = (thread(fault.thread, fault.block), self.place(fault.pc));
        match &fault.kind {
            FaultKind::Unknown(reason) => format!("{who} needs {reason} at {place}"),
            FaultKind::NoEnd => format!("{who} never gets past {place}"),
            FaultKind::Trap => format!("{who} traps at {place}"),
            FaultKind::WildAddress => format!("{who} uses a null or wild address at {place}"),
            FaultKind::OutOfBounds => format!("{who} goes out of an array's bounds at {place}"),
            FaultKind::DivisionByZero => format!("{who} divides by zero at {place}"),
            FaultKind::SplitBarrier(other) if self.place(*other) == place => {
                format!("{who} gets to the barrier at {place} through other calls than the rest")
            }
            FaultKind::SplitBarrier(other) => {
                format!("{who} waits at the barrier at {place}, and others at {}", self.place(*other))
            }
            FaultKind::ExitedBeforeBarrier => format!("{who} waits at {place} for threads that have exited"),
            FaultKind::OutsideOwnMask(mask) => format!("{who} is not in its own mask {mask:#010x} at {place}"),
            FaultKind::Deadlock(mask) => format!("{who} waits at {place} for lanes of {mask:#010x} that never come"),
            FaultKind::PartialTile(size) => format!("the block does not divide into the tiles of {size} at {place}"),
        }
    }

    fn race(&self, race: &Race, trial: &Trial) -> String {
        let cell = match self.program.objects.get(region_of(race.address) as usize) {
            Some(object) => format!("byte {} of `{}`", offset_of(race.address), object.name),
            None => format!("`{}`", trial.world.describe(race.address)),
        };
        let [(first, earlier), (second, later)] = race.sides;
        let (second, earlier, later) = (thread(second, race.block), self.place(earlier), self.place(later));
        format!("thread {first} at {earlier} and {second} at {later} race for {cell}, and the result depends on it")
    }
}

impl Difference {
    pub(super) fn new(pair: Pair, trial: &mut Trial, failure: &Failure) -> Difference {
        let new = Side { tree: pair.edits.new, program: trial.after };
        let (mut what, pc) = match failure.complaint {
            Complaint::Fault(ref fault) => (new.fault(fault), Some(fault.pc)),
            Complaint::Race(ref race) => (new.race(race, trial), Some(race.sides[1].1)),
            Complaint::Strays(address) => {
                (format!("it touches `{}`, beyond all that the original touches", trial.world.describe(address)), None)
            }
            Complaint::Wrong(cell) => (wrong(pair, trial, failure, cell), None),
            Complaint::AbsentLane(Cell::Memory(address)) => (
                format!("`{}` depends on a shuffle from a lane that takes no part", trial.world.describe(address)),
                None,
            ),
            Complaint::AbsentLane(_) => ("a call is given a shuffle from a lane that takes no part".into(), None),
        };
        if failure.is_scattered {
            what.insert_str(0, "if the lanes of a warp do not run together, ");
        }
        Difference { what, shape: shape(&trial.input.grid), input: input(trial), fault: pc.map(|pc| new.span(pc)) }
    }
}

fn wrong(pair: Pair, trial: &mut Trial, failure: &Failure, cell: Cell) -> String {
    let (old, new) =
        (Side { tree: pair.edits.old, program: trial.before }, Side { tree: pair.edits.new, program: trial.after });
    let (before, after) = (&failure.before, &failure.after);
    let address = match cell {
        Cell::Memory(address) => address,
        Cell::Effects(at) => {
            let threads = trial.input.grid.threads() as usize;
            let who = thread((at % threads) as u32, trial.input.grid.blocks[at / threads]);
            let last =
                if after.effects[at].0 == 0 { old.place(before.effects[at].1) } else { new.place(after.effects[at].1) };
            return format!("{who} makes other calls of functions that have no body in sight, as at {last}");
        }
    };
    let (scalar, name) = (scalar_at(before, after, address), trial.world.describe(address));
    let [wanted, got] = [before, after].map(|run| scalar.show(run.read(&mut trial.world, address, scalar)));
    match (after.store_at(address), before.store_at(address)) {
        (Some(store), _) => {
            let (who, place) = (thread(store.thread, store.block), new.place(store.pc));
            format!("{who} stores {got} to `{name}` at {place}, where the original leaves {wanted}")
        }
        (None, Some(store)) => {
            let (who, place) = (thread(store.thread, store.block), old.place(store.pc));
            format!("nothing stores to `{name}`, where in the original {who} stores {wanted} at {place}")
        }
        (None, None) => format!("`{name}` ends as {got}, and not as {wanted}"),
    }
}
