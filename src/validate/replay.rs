//! Runs one version of a kernel with independent threads, to see whether a fault that is suspected can happen.

use super::Terms;
use super::inputs::Inputs;
use super::trial::Trial;
use crate::exec::{self, Choices, FaultKind};
use crate::ir::{FunctionId, Unit};
use crate::source::Loc;

/// What the made-up inputs showed. Places are those of statements, or of the heads of branches and loops.
#[derive(Debug, Default)]
pub struct Replay {
    /// How many runs got to their end. With none, the absence of a fault says nothing.
    pub completed: usize,
    pub faults: Vec<(Loc, FaultKind)>,
    /// Each pair of accesses that nothing ordered, with whether one warp made both.
    pub races: Vec<([Loc; 2], bool)>,
    pub reached: Vec<Loc>,
}

/// `shape` serves where no launch proves the block's.
pub fn replay(unit: &Unit, kernel: FunctionId, shape: [u32; 3], input_count: usize) -> Replay {
    let terms = Terms { shapes: vec![shape], ..Terms::default() };
    let (mut inputs, mut replay) = (Inputs::new(unit, kernel, &terms), Replay::default());
    let sample = exec::lower(unit, kernel, &Choices::default());
    for number in 0..input_count {
        let input = inputs.make(number, &sample);
        let chosen = (input.choices != Choices::default()).then(|| exec::lower(unit, kernel, &input.choices));
        let program = chosen.as_ref().unwrap_or(&sample);
        let run = Trial::new(program, program, &input, &terms).run_alone();
        let loc = |pc: u32| program.locs[pc as usize];
        inputs.too_large += u32::from(run.stop.as_ref().is_some_and(|stop| stop.kind == FaultKind::NoEnd));
        replay.completed += usize::from(run.stop.is_none());
        replay.faults.extend(run.faults.into_iter().chain(run.stop).map(|fault| (loc(fault.pc), fault.kind)));
        replay.races.extend(run.races.iter().map(|race| (race.sides.map(|(_, pc)| loc(pc)), race.is_within_warp())));
        replay.reached.extend(program.locs.iter().zip(run.reached).filter(|(_, ran)| *ran).map(|(loc, _)| *loc));
    }
    replay.reached.sort_unstable();
    replay.reached.dedup();
    replay
}
