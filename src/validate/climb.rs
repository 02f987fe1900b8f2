//! Seeks inputs that get to more of a kernel, where the usual ones leave most of an edit unrun.
//!
//! It changes a few things at a time: an argument, a field, or what fills an array. A change is kept if the run still
//! ends well and gets at least as far. Only the new text is run for that, in lock step and with no search for races.

use super::inputs::{Dice, Input, Inputs};
use super::trial::world_for;
use crate::exec::{self, Knob, Program, Schedule, Settings};

const MOST_TRIES: usize = 400;
/// The operations that one run may take, and that all may.
const RUN_BUDGET: u64 = 60_000;
const BUDGET: u64 = 2_500_000;

/// A run that ends well beats any that does not.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    ends_well: bool,
    has_output: bool,
    operations: usize,
}

struct Scouted {
    input: Input,
    score: Score,
    knobs: Vec<Knob>,
}

pub struct Climb {
    best: Scouted,
    /// What to go back to, if the original has no result on the best.
    sound: Option<Scouted>,
    tries: usize,
    steps: u64,
    dice: Dice,
}

/// Also gives the steps that it took.
fn scout(program: &Program, input: Input) -> (Scouted, u64) {
    let mut world = world_for(&[program], &input);
    let run = exec::run(program, &mut world, &input.grid, Settings::new(Schedule::LockStep, 0, RUN_BUDGET));
    let operations = run.reached.iter().filter(|ran| **ran).count();
    let score = Score { ends_well: run.stop.is_none(), has_output: !run.written.is_empty(), operations };
    (Scouted { input, score, knobs: world.knobs }, run.steps + 500)
}

impl Climb {
    pub fn new(program: &Program, start: Input) -> Climb {
        let (best, steps) = scout(program, start);
        Climb { best, sound: None, tries: 0, steps, dice: Dice(0) }
    }

    /// The next input that gets further than all before it.
    pub fn next(&mut self, program: &Program, inputs: &Inputs) -> Option<Input> {
        while self.tries < MOST_TRIES && self.steps < BUDGET {
            self.tries += 1;
            // A launch with constants may be a dummy that only instantiates a template.
            let keeps_launch = self.best.score.has_output || self.tries < MOST_TRIES / 8;
            let input = inputs.varied(&self.best.input, &self.best.knobs, keeps_launch, program, &mut self.dice);
            let (tried, steps) = scout(program, input);
            self.steps += steps;
            let is_further = tried.score > self.best.score && tried.score.ends_well;
            if is_further {
                self.sound = Some(std::mem::replace(&mut self.best, tried));
                return Some(self.best.input.clone());
            }
            if tried.score >= self.best.score {
                self.best = tried;
            }
        }
        None
    }

    /// The last input showed nothing, so the search goes on from the one before it.
    pub fn step_back(&mut self) {
        if let Some(earlier) = self.sound.take().filter(|earlier| earlier.score.ends_well) {
            self.best = earlier;
        }
    }
}
