//! Tries one input after another on both versions of a kernel, until one differs or each edited statement has run.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Pair;
use super::climb::Climb;
use super::inputs::{Input, Inputs, USUAL_INPUTS};
use super::trial::{Complaint, Failure, Trial, Verdict};
use super::wording::{self, Difference};
use crate::exec::{self, Choices, FIRST_GLOBAL, Op, Program, region_of};
use crate::ir::{FunctionId, Name};
use crate::source::{Loc, Span};

/// Before a kernel is given up, since each input that is too large makes the next one smaller.
const FEWEST_INPUTS: usize = 3;
const MOST_INPUTS: usize = 48;
/// The operations that all runs of one kernel may take, unless nothing has been learned yet.
const BUDGET: u64 = 500_000;

/// What a new version is held to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Terms {
    /// The block shapes that the user gives, for a launch that proves none.
    pub shapes: Vec<[u32; 3]>,
    /// Where no shape is known, a block may end in part of a warp.
    pub tries_partial_warps: bool,
    /// A barrier that the original split may stay so.
    pub keeps_barriers: bool,
    /// It still counts on lock step, and so is run in lock step.
    pub keeps_lock_step: bool,
    /// Nothing in it is known to rely on lock step, so lanes that meet in global memory may do so by a made-up stride.
    pub mends_only_barriers: bool,
    /// The budget is shared among this many instances of one kernel.
    pub instances: usize,
}

/// A statement, in terms that an edit elsewhere in the file does not change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Statement {
    pub function: Name,
    /// From the start of the function, and the length of its text in a macro's body.
    place: (u32, usize),
}

#[derive(Clone, Debug, Default)]
pub struct Agreement {
    pub inputs: usize,
    /// Each edited statement that the kernel holds, with whether it ran.
    pub statements: Vec<(Statement, bool)>,
}

impl Agreement {
    fn add(&mut self, inputs: usize, statements: impl IntoIterator<Item = (Statement, bool)>) {
        self.inputs += inputs;
        self.statements.extend(statements);
        self.statements.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)));
        self.statements.dedup_by(|a, b| a.0 == b.0);
        self.statements.shrink_to_fit();
    }

    pub fn statements_run(&self) -> usize {
        self.statements.iter().filter(|(_, ran)| *ran).count()
    }

    /// Some statements are dead for the shapes that a program has. Past half, the inputs are to blame.
    fn covers_edits(&self) -> bool {
        2 * self.statements_run() >= self.statements.len()
    }
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Agrees(Agreement),
    Differs(Difference),
    /// They differ on a run that is not true to the source. Other instances that agree do not outweigh that.
    Doubted(&'static str),
    NotRun(String),
}

impl Outcome {
    /// Of a kernel's instances: a difference in any, or else the agreement of those that ran.
    pub fn of_all(outcomes: impl IntoIterator<Item = Outcome>) -> Outcome {
        let mut all: Option<Outcome> = None;
        for outcome in outcomes {
            match (&mut all, outcome) {
                (_, differs @ Outcome::Differs(_)) => return differs,
                (Some(Outcome::Agrees(joined)), Outcome::Agrees(agreement)) => {
                    joined.add(agreement.inputs, agreement.statements)
                }
                (Some(Outcome::Doubted(_)), _) | (Some(_), Outcome::NotRun(_)) => {}
                (_, outcome) => all = Some(outcome),
            }
        }
        all.unwrap_or_else(|| Outcome::NotRun("no kernel in sight gets to it".into()))
    }

    /// Agreement says little about an edit that did not run.
    pub fn if_edits_ran(self) -> Outcome {
        match self {
            Outcome::Agrees(agreement) if !agreement.covers_edits() => {
                Outcome::NotRun("no input tried gets to most of the edited statements".into())
            }
            other => other,
        }
    }
}

/// Both versions under one set of choices.
struct Lowered {
    choices: Choices,
    before: Program,
    after: Program,
    /// The edited statements of `after`, each with some operations that come from it.
    edited: Vec<(Statement, Range<usize>)>,
}

impl Lowered {
    fn new(pair: Pair, kernels: [FunctionId; 2], choices: &Choices) -> Lowered {
        let (before, after) =
            (exec::lower(pair.before, kernels[0], choices), exec::lower(pair.after, kernels[1], choices));
        let uses = pair
            .after
            .macro_uses
            .iter()
            .filter(|used| pair.edits.touch(pair.after.macros[used.definition as usize].span));
        let uses: Vec<Span> = uses.map(|used| used.span).collect();
        let is_edited = |loc: Loc| {
            pair.edits.touch(loc.span)
                || loc.in_macro.is_some_and(|body| pair.edits.touch(body))
                || uses.iter().any(|used| loc.span.contains(*used))
        };
        let (mut edited, mut pc) = (Vec::new(), 0);
        for locs in after.locs.chunk_by(|a, b| a == b) {
            let (loc, operations) = (locs[0], pc..pc + locs.len());
            pc = operations.end;
            let does_work = after.ops[operations.clone()].iter().any(|op| !matches!(op, Op::Jump(_) | Op::Exit));
            if does_work && is_edited(loc) {
                let function = &pair.after[after.functions[operations.start]];
                let in_macro = loc.in_macro.map_or(0, |body| body.range().len());
                let place = (loc.span.start.wrapping_sub(function.span.start), in_macro);
                edited.push((Statement { function: function.name.clone(), place }, operations));
            }
        }
        Lowered { choices: choices.clone(), before, after, edited }
    }
}

/// What the inputs so far have shown.
#[derive(Default)]
struct Evidence {
    agreement: Agreement,
    has_output: bool,
    steps: u64,
    unknown: Option<Name>,
    /// Why the original had no result on the last input that it had none on.
    undefined: Option<&'static str>,
    /// Why a difference that was seen may not be a real one.
    doubt: Option<&'static str>,
    /// Races within a warp, by their regions of global memory. A made-up stride would make warps collide there too.
    suspected: Vec<(u64, Difference)>,
    collisions: Vec<u64>,
}

impl Evidence {
    fn agree(&mut self, lowered: &Lowered, reached: &[bool], has_output: bool) {
        self.has_output |= has_output;
        let ran = |(statement, operations): &(Statement, Range<usize>)| {
            (statement.clone(), reached[operations.clone()].contains(&true))
        };
        self.agreement.add(1, lowered.edited.iter().map(ran));
    }

    fn is_enough(&self, tried: usize, launches: usize, terms: &Terms) -> bool {
        let (share, agreement) = (terms.instances.max(1), &self.agreement);
        if self.doubt.is_some() {
            return true;
        }
        if !self.has_output || !agreement.covers_edits() {
            return tried >= FEWEST_INPUTS && self.steps > 3 * BUDGET / share as u64;
        }
        let is_complete = agreement.statements_run() == agreement.statements.len();
        let wanted = (USUAL_INPUTS * launches.min(3) / share.min(6)).max(launches);
        // An input on which the original has no result shows nothing.
        let is_varied = 2 * agreement.inputs >= wanted;
        self.steps > BUDGET / share as u64 || tried >= if is_complete && is_varied { wanted } else { 3 * wanted }
    }

    fn wants_reach(&self) -> bool {
        let is_hopeless = self.doubt.is_some() || self.unknown.is_some() || self.steps > 12 * BUDGET;
        let counts_as_run = self.has_output && self.agreement.covers_edits();
        !is_hopeless && !counts_as_run
    }

    fn outcome(self) -> Outcome {
        if let Some((_, race)) = self.suspected.into_iter().find(|(region, _)| !self.collisions.contains(region)) {
            return Outcome::Differs(race);
        }
        let reason = match (self.unknown, self.undefined) {
            _ if let Some(doubt) = self.doubt => return Outcome::Doubted(doubt),
            _ if self.has_output && self.agreement.covers_edits() => return Outcome::Agrees(self.agreement),
            (Some(unknown), _) => format!("it needs {unknown}"),
            (_, Some(undefined)) if !self.has_output => {
                format!("the original has no result on any input tried: {undefined}")
            }
            _ if !self.has_output => "it stores no defined value on any input tried".into(),
            _ => return Outcome::Agrees(self.agreement),
        };
        Outcome::NotRun(reason)
    }
}

/// `kernels` are one kernel's ids before and after.
pub fn behaviour(pair: Pair, kernels: [FunctionId; 2], terms: &Terms) -> Outcome {
    let outcome = catch_unwind(AssertUnwindSafe(|| try_inputs(pair, kernels, terms)));
    outcome.unwrap_or_else(|_| Outcome::NotRun("warpmend has a bug that stopped the run".into()))
}

fn try_inputs(pair: Pair, kernels: [FunctionId; 2], terms: &Terms) -> Outcome {
    let (lowered, inputs) =
        (vec![Lowered::new(pair, kernels, &Choices::default())], Inputs::new(pair.before, kernels[0], terms));
    let mut search = Search { pair, kernels, terms, lowered, inputs, evidence: Evidence::default(), furthest: None };
    for number in 0..MOST_INPUTS {
        if search.evidence.is_enough(number, search.inputs.launch_count(), terms) {
            break;
        }
        let input = search.inputs.make(number, &search.lowered[0].before);
        if let Some(difference) = search.try_whole(input) {
            return Outcome::Differs(difference);
        }
    }
    search.climb().map_or_else(|| search.evidence.outcome(), Outcome::Differs)
}

/// Whether lanes race in global memory, and make the same accesses apart once a made-up argument is larger.
/// An argument that changes who runs what is a bound, and no stride.
fn is_due_to_stride(lowered: &Lowered, inputs: &Inputs, input: &Input, terms: &Terms, failure: &Failure) -> bool {
    let races = &failure.after.races;
    let is_in_global = !races.is_empty() && races.iter().all(|race| region_of(race.address) >= FIRST_GLOBAL);
    let ends_them = |input: Input| {
        let mut trial = Trial::new(&lowered.before, &lowered.after, &input, terms);
        matches!(trial.judge(), Verdict::Agrees(_, true)) && trial.original_steps == failure.before.steps
    };
    is_in_global
        && !matches!(failure.complaint, Complaint::Fault(_))
        && inputs.with_long_strides(input).into_iter().any(ends_them)
}

struct Search<'a> {
    pair: Pair<'a>,
    kernels: [FunctionId; 2],
    terms: &'a Terms,
    /// The first is the sample that inputs are made for.
    lowered: Vec<Lowered>,
    inputs: Inputs<'a>,
    evidence: Evidence,
    /// Of the inputs on which the versions agreed, the one that ran the most operations, with their number.
    furthest: Option<(usize, Input)>,
}

impl Search<'_> {
    fn try_whole(&mut self, mut input: Input) -> Option<Difference> {
        // The input is made for the original, and the new text may have gained a barrier.
        input.grid.most_warps.take_if(|_| self.lowered[0].after.has_barrier());
        let mut difference = self.try_input(&input);
        // A rewrite may rightly change a loop's trips, so a difference counts only if the whole run shows it too.
        if difference.is_some() && input.choices.most_trips.take().is_some() {
            let agreed = self.evidence.agreement.inputs;
            difference = self.try_input(&input);
            if self.evidence.agreement.inputs == agreed {
                self.evidence.doubt = Some("it is too large to run whole, and differs with its loops cut short");
            }
        }
        difference
    }

    /// Goes on with inputs that are sought, for as long as the evidence would not count as a run.
    fn climb(&mut self) -> Option<Difference> {
        if !self.evidence.wants_reach() {
            return None;
        }
        let first = || self.inputs.make(1, &self.lowered[0].before);
        let start = self.furthest.as_ref().map_or_else(first, |(_, input)| input.clone());
        let at = self.lower(&start.choices);
        let mut climb = Climb::new(&self.lowered[at].after, start);
        while self.evidence.wants_reach() {
            let (input, agreed) = (climb.next(&self.lowered[at].after, &self.inputs)?, self.evidence.agreement.inputs);
            if let Some(difference) = self.try_whole(input) {
                return Some(difference);
            }
            if self.evidence.agreement.inputs == agreed {
                climb.step_back();
            }
        }
        None
    }

    fn lower(&mut self, choices: &Choices) -> usize {
        if let Some(known) = self.lowered.iter().position(|lowered| lowered.choices == *choices) {
            return known;
        }
        let lowered = Lowered::new(self.pair, self.kernels, choices);
        self.evidence.steps += 8 * lowered.after.ops.len() as u64;
        // Code that is lowered only under some choices has open constants of its own.
        let known = &mut self.lowered[0].before.open_constants;
        for open in &lowered.before.open_constants {
            if !known.contains(open) {
                known.push(open.clone());
            }
        }
        self.lowered.push(lowered);
        self.lowered.len() - 1
    }

    fn try_input(&mut self, input: &Input) -> Option<Difference> {
        let at = self.lower(&input.choices);
        let (lowered, evidence) = (&self.lowered[at], &mut self.evidence);
        let mut trial = Trial::new(&lowered.before, &lowered.after, input, self.terms);
        let verdict = trial.judge();
        evidence.steps += trial.steps + 1000;
        log::debug!("{}: {}", wording::summary(&trial), wording::verdict(&verdict));
        evidence.collisions.append(&mut trial.collisions);
        match verdict {
            Verdict::Differs(_) if lowered.before.is_sketch || lowered.after.is_sketch => {
                evidence.doubt = Some("it has objects of a class that is not in sight, and differs on a guess at them");
            }
            Verdict::Differs(failure) if is_due_to_stride(lowered, &self.inputs, input, self.terms, &failure) => {
                evidence.undefined = Some("a made-up stride makes its lanes collide");
            }
            Verdict::Differs(failure) => {
                let difference = Difference::new(self.pair, &mut trial, &failure);
                let is_guessed =
                    self.terms.mends_only_barriers && !input.is_real_launch && input.choices.most_trips.is_none();
                match failure.complaint {
                    Complaint::Race(race)
                        if is_guessed && race.is_within_warp() && region_of(race.address) >= FIRST_GLOBAL =>
                    {
                        evidence.suspected.push((region_of(race.address), difference));
                    }
                    _ => return Some(difference),
                }
            }
            Verdict::Agrees(reached, has_output) => {
                evidence.agree(lowered, &reached, has_output);
                let operations_reached = reached.iter().filter(|ran| **ran).count();
                if has_output && self.furthest.as_ref().is_none_or(|(most, _)| *most < operations_reached) {
                    self.furthest = Some((operations_reached, input.clone()));
                    self.inputs.workable = (!input.is_real_shape).then(|| (input.grid.block, input.choices.clone()));
                }
            }
            Verdict::Undefined(reason) => evidence.undefined = Some(reason),
            Verdict::TooLarge => {
                // What it took says nothing of what a smaller one will.
                evidence.steps -= trial.steps * 3 / 4;
                evidence.undefined = Some("it runs too long");
                self.inputs.too_large += 1;
            }
            Verdict::Unknown(reason) => {
                evidence.steps += BUDGET / 4;
                evidence.unknown.get_or_insert(reason);
            }
        }
        None
    }
}
