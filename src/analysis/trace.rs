//! What a run did to memory, and where it waited, in lock-step order.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use smallvec::SmallVec;

use super::CallStep;
use super::domain::{Active, Algebra, Int, Literal, Sym, Threads};
use super::exits::Departure;
use crate::ir::{Function, Name};
use crate::source::Loc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Shared,
    Global,
    Constant,
    /// Behind a parameter of a function that nothing calls.
    Unplaced,
    /// What is this region in another block of the cluster.
    Remote(Sym),
}

#[derive(Clone, Debug)]
pub struct Region {
    pub name: Name,
    pub memory: Memory,
    pub bytes: Option<i64>,
    /// It was chosen from several, so it may be any other region of its memory.
    pub mixed: bool,
    /// Code that is out of sight may read it.
    pub escaped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    /// The value.
    Write(Int),
    /// `Atomic(true)` combines its operand with the old value. An exchange or a compare-and-swap does not.
    Atomic(bool),
}

#[derive(Clone, Debug)]
pub struct Access<'u> {
    pub action: Action,
    pub region: Sym,
    pub address: Int,
    /// The lowest and highest address, where an unknown index chooses between them.
    pub extremes: Option<(Int, Int)>,
    pub bytes: i64,
    pub volatile: bool,
    /// A loop's condition makes it, as a wait for another thread does.
    pub polls: bool,
    /// A library makes it for a group, and does not say which thread touches which byte.
    pub is_collective: bool,
    /// What a read gave.
    pub result: Sym,
    pub active: Active,
    pub loc: &'u Loc,
    pub position: Position,
}

impl Access<'_> {
    pub fn writes(&self) -> bool {
        matches!(self.action, Action::Write(_))
    }

    pub fn is_atomic(&self) -> bool {
        matches!(self.action, Action::Atomic(_))
    }
}

/// Whom a sync covers, among the threads that run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    Grid,
    Block,
    Tile(usize),
    /// Each lane's mask. One that is not known covers the warp.
    Mask(Int),
    /// A matrix instruction, which the lanes of a warp make as one. It promises no order, so no fix may rest on it.
    Converged,
    /// A wait at an mbarrier, a named barrier or a pipeline. It is taken to order whoever the code means it to.
    Protocol,
    /// An arrival at one, which waits for nobody.
    Signal,
    /// Code that is out of sight, which may hold a barrier.
    Perhaps,
}

impl Cover {
    pub fn is_barrier(self) -> bool {
        matches!(self, Cover::Grid | Cover::Block)
    }

    /// Whether a witness must take it to order any two threads.
    pub fn holds_block(self) -> bool {
        !matches!(self, Cover::Tile(_) | Cover::Mask(_) | Cover::Converged)
    }
}

#[derive(Clone, Debug)]
pub struct Wait<'u> {
    pub cover: Cover,
    pub active: Active,
    pub loc: &'u Loc,
    pub position: Position,
    /// How many accesses came before it.
    pub time: usize,
    /// The rest of its group waits at the same time in another arm of a branch.
    pub paired: bool,
    /// Conditions of a barrier that a witness may make false for the whole block.
    pub options: SmallVec<[Literal; 2]>,
}

/// How threads come to a barrier that has a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// `bar.sync`, at which the whole block makes one call.
    Aligned,
    /// `barrier.sync`, which each warp may reach at another.
    Unaligned,
    /// With a count of threads, and perhaps without waiting.
    Counted,
}

#[derive(Clone, Copy, Debug)]
pub struct Numbered<'u> {
    pub number: Option<i64>,
    pub kind: Arrival,
    pub active: Active,
    pub loc: &'u Loc,
}

/// One run of a statement, a trip or a call. They form a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(u32);

#[derive(Clone, Copy, Debug)]
pub enum Scope<'u> {
    Statement(&'u Loc),
    Trip,
    /// The root has no call.
    Call(Option<&'u Loc>, &'u Function),
}

#[derive(Default)]
pub struct Trace<'u> {
    pub accesses: Vec<Access<'u>>,
    pub waits: Vec<Wait<'u>>,
    /// The times of the fences.
    pub fences: Vec<usize>,
    /// A store that a retry loop reads back and compares, as indices into `accesses`.
    pub retries: Vec<(usize, usize)>,
    /// The accesses of each loop's general trip, which stands for any number of trips, in the order in which they end.
    pub repeats: Vec<Range<usize>>,
    /// Stores that are read back and compared, in a loop or not, to learn which thread's came last.
    pub elections: Vec<usize>,
    /// Values that decide something other than a store to shared memory.
    pub uses: Vec<(Int, Active)>,
    pub regions: FxHashMap<Sym, Region>,
    pub numbered: Vec<Numbered<'u>>,
    pub departures: Vec<Departure>,
    /// By the address of an element of a member array in shared memory, its index and the array's length.
    pub member_indices: FxHashMap<Int, (Int, i64)>,
    /// The threads that would index past an array if they were in the set, so that its guards must keep them out.
    pub overruns: FxHashMap<Active, Threads>,
    /// The made-up tests that pick among the functions that a call may mean.
    pub choices: BTreeSet<Sym>,
    /// What the code asserts.
    pub assertions: Vec<Literal>,
    /// Each with its parent, and a hash that all runs of the same text through the same calls share.
    scopes: Vec<(Option<Position>, Scope<'u>, u64)>,
}

#[derive(Clone, Copy)]
pub struct Checkpoint([usize; 4]);

impl<'u> Trace<'u> {
    pub fn enter(&mut self, parent: Option<Position>, scope: Scope<'u>) -> Position {
        let own = match scope {
            Scope::Statement(loc) | Scope::Call(Some(loc), _) => std::ptr::from_ref(loc),
            Scope::Trip | Scope::Call(None, _) => std::ptr::null(),
        };
        self.scopes.push((parent, scope, FxBuildHasher.hash_one((parent.map(|parent| self.text(parent)), own))));
        Position(self.scopes.len() as u32 - 1)
    }

    pub fn text(&self, position: Position) -> u64 {
        self.scopes[position.0 as usize].2
    }

    /// A hash that the runs of one access in the source share, if the same calls lead to them.
    pub fn text_of(&self, access: &Access) -> u64 {
        FxBuildHasher.hash_one((self.text(access.position), std::ptr::from_ref(access.loc), access.writes()))
    }

    /// The innermost position that holds both.
    pub fn common(&self, mut a: Position, mut b: Position) -> Position {
        while a != b {
            let later = if a.0 > b.0 { &mut a } else { &mut b };
            *later = self.scopes[later.0 as usize].0.unwrap_or(Position(0));
        }
        a
    }

    /// From the root down.
    pub fn path(&self, position: Position) -> Vec<(Position, Scope<'u>)> {
        let up = std::iter::successors(Some(position), |position| self.scopes[position.0 as usize].0);
        let mut path: Vec<_> = up.map(|position| (position, self.scopes[position.0 as usize].1)).collect();
        path.reverse();
        path
    }

    /// Writes the run out at the most verbose level, for those who work on the analysis.
    pub fn log(&self, algebra: &Algebra) {
        let who = |active| format!("{} if {:?}", algebra.threads(active).describe("thread"), algebra.literals(active));
        let mut waits = self.waits.iter().peekable();
        for (time, access) in self.accesses.iter().enumerate().take_while(|_| log::log_enabled!(log::Level::Trace)) {
            while let Some(wait) = waits.next_if(|wait| wait.time <= time) {
                log::trace!("byte {}: wait {:?}, {}", wait.loc.span.start, wait.cover, who(wait.active));
            }
            let (Region { name, memory, .. }, address) = (&self.regions[&access.region], access.address);
            let terms =
                Vec::from_iter(algebra.terms(address.sym).into_iter().map(|(term, by)| (by, term, algebra.op(term))));
            let (byte, range, changes) =
                (access.loc.span.start, algebra.range(address.without_sym()), access.action != Action::Read);
            let verb = if changes { "write" } else { "read" };
            log::trace!("byte {byte}: {verb} {memory:?} `{name}` at {range:?} + {terms:?}, {}", who(access.active));
        }
        if log::log_enabled!(log::Level::Trace) {
            self.log_symbols(algebra);
        }
    }

    /// Those of the addresses and the guards, and all that they are computed from.
    fn log_symbols(&self, algebra: &Algebra) {
        let sets = self.accesses.iter().map(|it| it.active).chain(self.waits.iter().map(|it| it.active));
        let guards = sets.flat_map(|active| algebra.literals(active)).map(|literal| literal.sym);
        let mut pending = BTreeSet::from_iter(self.accesses.iter().map(|it| it.address.sym).chain(guards));
        while let Some(sym) = pending.pop_last().filter(|&sym| sym != Sym::NONE) {
            let (traits, agreed_by) = (algebra.traits(sym), algebra.uniformity_of(sym));
            log::trace!("{sym:?} = {:?} {:?} {agreed_by:?} {:?}", traits.freedom, traits.taint, algebra.op(sym));
            pending.extend(algebra.operands(sym).iter().map(|operand| operand.sym));
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint([self.accesses.len(), self.waits.len(), self.fences.len(), self.retries.len()])
    }

    pub fn rewind(&mut self, Checkpoint([accesses, waits, fences, retries]): Checkpoint) {
        self.accesses.truncate(accesses);
        self.waits.truncate(waits);
        self.fences.truncate(fences);
        self.retries.truncate(retries);
        self.repeats.truncate(self.repeats.partition_point(|repeat| repeat.end <= accesses));
        self.elections.retain(|&store| store < accesses);
    }
}

pub fn functions<'u>(
    path: &[(Position, Scope<'u>)],
) -> impl DoubleEndedIterator<Item = (Option<&'u Loc>, &'u Function)> {
    path.iter().filter_map(|(_, scope)| match *scope {
        Scope::Call(call, function) => Some((call, function)),
        _ => None,
    })
}

pub fn calls(path: &[(Position, Scope)]) -> Vec<CallStep> {
    let steps = functions(path).zip(functions(path).skip(1));
    steps
        .filter_map(|((_, caller), (call, callee))| {
            Some(CallStep { caller: caller.key, call: *call?, callee: callee.name.clone() })
        })
        .collect()
}
