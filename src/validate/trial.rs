//! Runs both versions of a kernel on one input.
//!
//! Most inputs take two runs: the original in lock step, and the new text with independent threads. Only if those
//! disagree, or the second one races, is the original run again to see how much of its result was defined at all:
//!
//! | Varied | What changes with it |
//! |---|---|
//! | garbage, and the order of warps and lanes | is not compared |
//! | the accesses that race between warps give garbage | makes the input one that the kernel is not meant for |
//!
//! The same trick tells a race that matters from one that does not. In `v += s[t + 16]`, the upper lanes may read a
//! slot that is being written, and then never use `v`.

use std::mem::discriminant;

use super::Terms;
use super::inputs::Input;
use super::results::{Cell, Expected, differences, has_output};
use crate::exec::{
    self, FIRST_GLOBAL, Fault, FaultKind, Kind, Op, Program, Race, Run, Schedule, Settings, World, region_of,
};
use crate::ir::Name;

/// Large, very negative and zero, so that no minimum, maximum or test hides all three.
const GARBAGE: [u8; 3] = [0x7b, 0xfb, 0];
/// The operations that one run of the original may take.
const BUDGET: u64 = 250_000;

/// What is wrong with a run of the new text.
pub enum Complaint {
    Fault(Fault),
    Wrong(Cell),
    Race(Race),
    /// It touches this address, which lies beyond all that the original touches of that array.
    Strays(u64),
    /// The cell depends on a lane that takes no part in a shuffle.
    AbsentLane(Cell),
}

pub struct Failure {
    pub complaint: Complaint,
    pub before: Run,
    pub after: Run,
    /// It shows only if the lanes of a warp do not run together.
    pub is_scattered: bool,
}

pub enum Verdict {
    /// With the operations of the new text that ran, and whether there was any result to compare.
    Agrees(Vec<bool>, bool),
    Differs(Box<Failure>),
    /// The original has no defined result on this input.
    Undefined(&'static str),
    TooLarge,
    /// A thread got to code that cannot be run.
    Unknown(Name),
}

pub struct Trial<'a> {
    pub before: &'a Program,
    pub after: &'a Program,
    pub input: &'a Input,
    pub world: World<'a>,
    pub steps: u64,
    /// Those of the original's run in lock step.
    pub original_steps: u64,
    /// The regions of global memory in which two warps of the new text raced.
    pub collisions: Vec<u64>,
    terms: &'a Terms,
    garbage: u8,
}

fn collisions(run: &Run) -> impl Iterator<Item = u64> {
    let between_warps = run.races.iter().filter(|race| !race.is_within_warp());
    between_warps.map(|race| region_of(race.address)).filter(|region| *region >= FIRST_GLOBAL)
}

/// The memory that an input gives some versions of a kernel.
pub fn world_for<'a>(versions: &[&'a Program], input: &Input) -> World<'a> {
    let mut world = World::new(input.recipe.clone());
    versions.iter().for_each(|program| world.declare(program));
    for (parameter, value) in versions[0].parameters.iter().zip(&input.arguments) {
        if let (Kind::Number(scalar), Some(value)) = (versions[0].layouts[parameter.ty], value) {
            world.set(parameter.address(), &scalar.from_i64(*value).to_le_bytes());
        }
    }
    world
}

impl<'a> Trial<'a> {
    pub fn new(before: &'a Program, after: &'a Program, input: &'a Input, terms: &'a Terms) -> Trial<'a> {
        let world = world_for(&[before, after], input);
        let garbage = GARBAGE[input.recipe.seed as usize % 2];
        Trial { before, after, input, world, steps: 0, original_steps: 0, collisions: Vec::new(), terms, garbage }
    }

    fn settings(&self, schedule: Schedule) -> Settings<'static> {
        Settings::new(schedule, self.garbage, BUDGET)
    }

    fn run(&mut self, program: &'a Program, settings: Settings) -> Run {
        let run = exec::run(program, &mut self.world, &self.input.grid, settings);
        self.steps += run.steps;
        run
    }

    pub fn judge(&mut self) -> Verdict {
        let old = self.run(self.before, self.settings(Schedule::LockStep));
        self.original_steps = old.steps;
        match old.stop.as_ref().map(|stop| &stop.kind) {
            None => {}
            Some(FaultKind::Unknown(reason)) => return Verdict::Unknown(reason.clone()),
            Some(FaultKind::NoEnd) => return Verdict::TooLarge,
            Some(_) => return Verdict::Undefined("it traps, or stores out of bounds"),
        }
        let schedule = if self.terms.keeps_lock_step { Schedule::LockStep } else { Schedule::Independent };
        let settings = Settings { budget: 20 * old.steps + BUDGET / 2, ..self.settings(schedule) };
        let (verdict, asked_who_runs) = self.hold_against(&old, settings);
        if !asked_who_runs || self.terms.keeps_lock_step || !matches!(verdict, Verdict::Agrees(..)) {
            return verdict;
        }
        match self.hold_against(&old, Settings { scattered: true, ..settings }).0 {
            Verdict::Agrees(..) => verdict,
            other => other,
        }
    }

    /// Also says whether the new text asked which lanes run together.
    fn hold_against(&mut self, old: &Run, settings: Settings) -> (Verdict, bool) {
        let new = self.run(self.after, Settings { finds_races: true, ..settings });
        let asked_who_runs = new.asked_who_runs;
        self.collisions.extend(collisions(&new));
        if let Some(Fault { kind: FaultKind::Unknown(reason), .. }) = new.stop {
            return (Verdict::Unknown(reason), false);
        }
        let is_plainly_alike = self.broken_rule(old, &new).is_none()
            && new.races.iter().all(|race| self.is_due_to_input(race))
            && !(new.read_absent_lane && self.input.is_real_launch)
            && differences(&mut self.world, old, &new).is_empty();
        if is_plainly_alike {
            return (Verdict::Agrees(new.reached, has_output(old)), asked_who_runs);
        }
        (self.investigate(old, new, settings), asked_who_runs)
    }

    /// Made-up indices send lanes to one global address, where a program's own would not.
    fn is_due_to_input(&self, race: &Race) -> bool {
        let sides = race.sides.map(|(_, pc)| pc as usize);
        let are_stores = sides.iter().all(|&pc| matches!(self.after.ops[pc], Op::Store { .. }));
        let is_scatter = are_stores && self.after.locs[sides[0]] == self.after.locs[sides[1]];
        region_of(race.address) >= FIRST_GLOBAL && race.is_within_warp() && is_scatter
    }

    /// A fault or an address that the original does not excuse.
    fn broken_rule(&self, old: &Run, new: &Run) -> Option<Complaint> {
        let had = |kind: &FaultKind| old.faults.iter().any(|fault| discriminant(&fault.kind) == discriminant(kind));
        let had_barrier_fault = had(&FaultKind::ExitedBeforeBarrier) || had(&FaultKind::SplitBarrier(0));
        let is_excused = |fault: &Fault| match fault.kind {
            FaultKind::SplitBarrier(_) | FaultKind::ExitedBeforeBarrier => {
                had_barrier_fault && (self.terms.keeps_barriers || self.terms.keeps_lock_step)
            }
            _ => had(&fault.kind),
        };
        if let Some(fault) = new.faults.iter().find(|fault| !is_excused(fault)).or(new.stop.as_ref()) {
            return Some(Complaint::Fault(fault.clone()));
        }
        let strays = new.extents.iter().filter_map(|(region, &(first, last))| {
            let &(old_first, old_last) = old.extents.get(region)?;
            if last > old_last { Some(last) } else { (first < old_first).then_some(first) }
        });
        strays.min().map(Complaint::Strays)
    }

    /// Code that splits a barrier has had several meanings, and code with masks may be meant for independent threads.
    /// The new text may keep any of them.
    fn investigate(&mut self, old: &Run, new: Run, settings: Settings) -> Verdict {
        let splits_barrier =
            old.faults.iter().any(|it| matches!(it.kind, FaultKind::SplitBarrier(_) | FaultKind::ExitedBeforeBarrier));
        let readings = [Schedule::LockStep, Schedule::Independent, Schedule::BlockStep];
        let (mut doubt, mut faint_agreement) = ("it races between warps", None);
        let mut failure: Option<(Complaint, Run, bool)> = None;
        for reading in readings.into_iter().take(if splits_barrier { 3 } else { 2 }) {
            let expected = match self.expected(reading) {
                Ok(expected) => expected,
                Err(reason) => {
                    doubt = if reading == Schedule::LockStep { reason } else { doubt };
                    continue;
                }
            };
            // A reading under which the original takes in garbage is not the one that its author meant.
            let is_faint = splits_barrier && !expected.is_whole();
            match self.complaint(&expected, &new, settings) {
                None if is_faint => faint_agreement = faint_agreement.max(Some(expected.says_something())),
                None => return Verdict::Agrees(new.reached, expected.says_something()),
                Some(complaint) if failure.as_ref().is_none_or(|(.., was_faint)| *was_faint && !is_faint) => {
                    failure = Some((complaint, expected.run, is_faint));
                }
                Some(_) => {}
            }
        }
        match failure {
            None | Some((.., true)) if let Some(has_output) = faint_agreement => {
                Verdict::Agrees(new.reached, has_output)
            }
            Some((complaint, before, _)) => {
                Verdict::Differs(Box::new(Failure { complaint, before, after: new, is_scattered: settings.scattered }))
            }
            None if self.has_only_old_races(old, &new) => Verdict::Agrees(new.reached, has_output(old)),
            None => Verdict::Undefined(doubt),
        }
    }

    /// Whether the results are the same after all, and each race is between statements that race between warps too.
    fn has_only_old_races(&mut self, old: &Run, new: &Run) -> bool {
        let crosses_warps = |race: &Race| {
            new.races.iter().any(|other| !other.is_within_warp() && other.operations() == race.operations())
        };
        self.input.is_real_shape
            && self.broken_rule(old, new).is_none()
            && new.races.iter().all(crosses_warps)
            && differences(&mut self.world, old, new).is_empty()
    }

    /// What is defined of the original's result under one schedule, or why nothing is.
    fn expected(&mut self, schedule: Schedule) -> Result<Expected, &'static str> {
        let settings = self.settings(schedule);
        let mut run = self.run(self.before, Settings { finds_races: true, ..settings });
        if run.stop.is_some() {
            return Err("it does not end");
        }
        let mut variants = Vec::new();
        for (garbage, reversed) in GARBAGE.into_iter().filter(|other| *other != settings.garbage).zip([true, false]) {
            variants.push(self.run(self.before, Settings { garbage, absent: garbage, reversed, ..settings }));
        }
        if variants.iter().any(|variant| variant.stop.is_some()) {
            return Err("it takes an address or a count from unwritten memory");
        }
        let racy = std::mem::take(&mut run.racy);
        let expected = Expected::new(&mut self.world, run, &variants);
        if !self.input.is_real_shape && !expected.is_whole() {
            return Err("its result depends on unwritten memory");
        }
        if !racy.is_empty() && self.is_spoiled_by(self.before, &expected, Settings { spoiled: Some(&racy), ..settings })
        {
            return Err("it races between warps");
        }
        Ok(expected)
    }

    /// Whether any garbage changes a defined part of the result.
    fn is_spoiled_by(&mut self, program: &'a Program, expected: &Expected, settings: Settings) -> bool {
        let budget = settings.budget.min(30 * expected.run.steps + 20_000);
        GARBAGE.into_iter().any(|garbage| {
            let run = self.run(program, Settings { garbage, absent: garbage, budget, ..settings });
            run.stop.is_some() || expected.first_wrong(&mut self.world, &run).is_some()
        })
    }

    fn complaint(&mut self, expected: &Expected, new: &Run, settings: Settings) -> Option<Complaint> {
        let broken = self.broken_rule(&expected.run, new);
        if matches!(broken, Some(Complaint::Fault(_))) {
            return broken;
        }
        if let Some(cell) = expected.first_wrong(&mut self.world, new) {
            return Some(Complaint::Wrong(cell));
        }
        // Tickets from an atomic, or garbage, may send the same code further into an array.
        if broken.is_some() && expected.is_whole() && !new.used_atomics {
            return broken;
        }
        let mut races = Vec::from_iter(new.races.iter().filter(|race| !self.is_due_to_input(race)).copied());
        // Made-up strides that make the original's warps collide in an array say nothing of that array.
        if !self.input.is_real_launch {
            races.retain(|race| !collisions(&expected.run).any(|region| region == region_of(race.address)));
        }
        if let Some(race) = races.iter().find(|race| race.is_within_warp()).or(races.first())
            && self.is_spoiled_by(self.after, expected, Settings { spoiled: Some(&new.racy.of(&races)), ..settings })
        {
            return Some(Complaint::Race(*race));
        }
        if !new.read_absent_lane || !self.input.is_real_launch || self.terms.keeps_lock_step {
            return None;
        }
        let other = self.run(self.after, Settings { absent: 0, ..settings });
        differences(&mut self.world, new, &other).first().copied().map(Complaint::AbsentLane)
    }
}
