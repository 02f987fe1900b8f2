//! Finds the pairs of accesses in a trace that nothing orders.
//!
//! The first pass wants witnesses, so any wait that may run counts as one. Where it finds a hazard within a warp, a
//! second pass lists what a rewrite must order, and counts only the waits that are sure to run.

mod blocks;
mod overlap;
mod sources;
mod suspects;
mod updates;
mod witnesses;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use self::overlap::Overlaps;
use super::domain::{Algebra, Literal, Sym, Threads};
use super::merge::HazardIndex;
use super::shapes::Attempt;
use super::trace::{self, Access, Action, Cover, Memory, Position, Scope, Trace, Wait};
use super::{Facts, Hazard, Reach, Side, Witness};
use crate::source::Span;

/// How many earlier accesses each one is held against.
const WINDOW: usize = 160;
/// How many more a rewrite's search looks at. Past any of these limits no fix is safe.
const MOST_LOOKBACK: usize = 4000;
const MOST_HAZARDS: usize = 3000;
const MOST_PAIRS: usize = 200_000;

pub struct Finder<'r, 'u> {
    pub trace: &'r Trace<'u>,
    pub algebra: &'r Algebra,
    pub attempt: Attempt,
    pub launch: Option<Span>,
    pub is_library: bool,
    /// Some wait is paired.
    pub has_pairs: bool,
    pub overlaps: Overlaps,
    pub users: OnceCell<FxHashMap<Sym, Threads>>,
    pub conditions: RefCell<FxHashMap<Sym, Vec<Literal>>>,
    pub noted: HazardIndex,
    /// `None` where the trace stops short.
    pub live_readers: Option<&'r OnceCell<Vec<Threads>>>,
    pub facts: &'r mut Facts,
}

/// Two threads that show a hazard.
type Pair = (usize, usize);

impl Finder<'_, '_> {
    pub fn find(&mut self) {
        let accesses = &self.trace.accesses;
        let mut regions: BTreeMap<Sym, Vec<usize>> = accesses
            .iter()
            .filter(|access| access.action != Action::Read)
            .map(|access| (access.region, Vec::new()))
            .collect();
        for (time, access) in accesses.iter().enumerate() {
            regions.entry(access.region).and_modify(|times| times.push(time));
        }
        for (region, times) in &regions {
            self.for_each_pair(times, false, Self::witness);
            match self.trace.regions[region].memory {
                Memory::Global if !self.is_library => self.find_between_blocks(times),
                Memory::Shared => {
                    let finals = self.final_reads(times);
                    self.find_after_atomics(times, &finals);
                    self.find_by_source(times, &finals);
                }
                _ => {}
            }
        }
        self.trace.retries.iter().for_each(|&(write, read)| self.witness_retry(write, read));
        if !self.facts.hazards.iter().any(|hazard| hazard.warp_memory && matches!(hazard.reach, Reach::Lanes(_))) {
            return;
        }
        for (region, times) in &regions {
            let this = &self.trace.regions[region];
            let may_alias = |other: &Sym| {
                let that = &self.trace.regions[other];
                other == region || this.memory == that.memory && (this.mixed || that.mixed)
            };
            if times.iter().any(|&time| self.is_warp_memory(&accesses[time], &accesses[time])) {
                let times: Vec<usize> = (0..accesses.len()).filter(|&time| may_alias(&accesses[time].region)).collect();
                self.for_each_pair(&times, true, Self::suspect);
            }
        }
    }

    /// Visits the pairs with a write among them and no barrier between them.
    fn for_each_pair(&mut self, times: &[usize], only_sure: bool, visit: fn(&mut Self, usize, usize)) {
        let Trace { accesses, waits, .. } = self.trace;
        let barriers: Vec<&Wait> = waits
            .iter()
            .filter(|wait| {
                matches!(wait.cover, Cover::Grid | Cover::Block) || wait.cover == Cover::Perhaps && !only_sure
            })
            .collect();
        let trace = self.trace;
        let kind_of = |time: usize| {
            let access = &accesses[time];
            (
                trace.text(access.position),
                std::ptr::from_ref(access.loc),
                access.writes(),
                access.address,
                access.active,
            )
        };
        let (mut writes, mut seen) = (Vec::new(), FxHashSet::default());
        for (at, &second) in times.iter().enumerate() {
            let access = &accesses[second];
            let earlier = &barriers[..barriers.partition_point(|wait| wait.time <= second)];
            let barrier = earlier
                .iter()
                .rev()
                .take(WINDOW)
                .find(|wait| self.counts(wait, access, access, only_sure))
                .map_or(0, |wait| wait.time);
            if access.writes() {
                writes.push(second);
            }
            let others = if access.writes() { &times[..=at] } else { &writes[..] };
            let others = &others[others.partition_point(|&first| first < barrier)..];
            let (far, near) = others.split_at(others.len().saturating_sub(WINDOW));
            for &first in near.iter().rev().chain(far.iter().rev().take(if only_sure { MOST_LOOKBACK } else { 0 })) {
                let other = &accesses[first];
                if !only_sure
                    && other.address.sym != access.address.sym
                    && other.extremes.is_none()
                    && access.extremes.is_none()
                {
                    continue;
                }
                // The trips of a loop repeat the same pair, and the nearest has the fewest waits between.
                let is_waited =
                    waits.get(waits.partition_point(|wait| wait.time <= first)).is_some_and(|wait| wait.time <= second);
                let common = self.trace.text(self.trace.common(other.position, access.position));
                let kind =
                    FxBuildHasher.hash_one((kind_of(first), kind_of(second), common, is_waited, first == second));
                if seen.insert(kind) && !self.algebra.exclusive(other.active, access.active) {
                    visit(self, first, second);
                }
            }
            if self.facts.hazards.len() >= MOST_HAZARDS
                || seen.len() > MOST_PAIRS
                || only_sure && far.len() > MOST_LOOKBACK
            {
                self.facts.functions.values_mut().for_each(|function| function.incomplete = true);
                return;
            }
        }
    }

    /// Whether the wait runs when both accesses do: surely, or else possibly.
    fn counts(&self, wait: &Wait, first: &Access, second: &Access, surely: bool) -> bool {
        let is_given =
            |literal| [first, second].iter().any(|access| self.algebra.literals(access.active).contains(literal));
        match surely {
            true => self.algebra.literals(wait.active).iter().all(is_given),
            false => {
                !self.algebra.exclusive(wait.active, first.active)
                    && !self.algebra.exclusive(wait.active, second.active)
            }
        }
    }

    fn waits_between(&self, first: usize, second: usize, surely: bool) -> Vec<&Wait<'_>> {
        let Trace { accesses, waits, .. } = self.trace;
        let (a, b) = (&accesses[first], &accesses[second]);
        let before = |time: usize| waits.partition_point(|wait| wait.time <= time);
        let between = &waits[before(first)..before(second)];
        let mut ordering = Vec::from_iter(
            between.iter().filter(|wait| self.counts(wait, a, b, surely) && !(surely && wait.cover == Cover::Perhaps)),
        );
        if self.has_pairs && self.algebra.disjoint(a.active, b.active) {
            // The arms run side by side, so what orders two accesses is that one has passed more of the paired syncs.
            let is_passed =
                |access: &Access, wait: &Wait| wait.paired && self.algebra.implies(access.active, wait.active);
            let [ours, theirs] = [(a, first), (b, second)].map(|(access, time)| {
                Vec::from_iter(waits[..before(time)].iter().filter(|wait| is_passed(access, wait)))
            });
            ordering.retain(|wait| ours.is_empty() || !is_passed(b, wait));
            ordering.extend(ours.iter().skip(theirs.len()).chain(theirs.iter().skip(ours.len())));
        }
        ordering
    }

    fn covers(&self, wait: &Wait, (a, b): Pair) -> bool {
        let waiters = self.algebra.threads(wait.active);
        match wait.cover {
            Cover::Grid | Cover::Block | Cover::Perhaps => true,
            _ if !wait.paired && (!waiters.contains(a) || !waiters.contains(b)) => false,
            Cover::Tile(size) => a / size == b / size,
            Cover::Mask(mask) => {
                a / 32 == b / 32 && (!mask.is_known() || self.algebra.at(mask, a) >> (b % 32) & 1 == 1)
            }
        }
    }

    fn is_warp_memory(&self, a: &Access, b: &Access) -> bool {
        a.volatile || b.volatile || self.trace.regions[&a.region].memory != Memory::Global
    }

    fn describe(&self, a: &Access, b: &Access, (t, u): Pair) -> Witness {
        let shape = self.attempt.shape;
        let text =
            format!("in {}, thread {t} {} the element that thread {u} then {}", shape.describe(), verb(a), verb(b));
        let reach = shape.words(*self.algebra.threads(b.active));
        let racers = vec![(t as u32, a.action != Action::Read), (u as u32, b.action != Action::Read)];
        Witness { text, block: shape.extents, reach, racers, ..Witness::default() }
    }

    fn report(&mut self, first: usize, second: usize, reach: Reach, witness: Option<Witness>) {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        let (a_path, b_path) = (self.trace.path(a.position), self.trace.path(b.position));
        let shared = a_path.iter().zip(&b_path).take_while(|(x, y)| x.0 == y.0).count();
        let common = &a_path[..shared];
        let Some((_, function)) = trace::functions(common).next_back() else { return };
        let body = common.iter().rposition(|(_, scope)| matches!(scope, Scope::Call(..))).map_or(0, |call| call + 1);
        let carried_by = match (common.last(), a_path.get(shared), b_path.get(shared)) {
            (Some((_, Scope::Statement(looped))), Some((_, Scope::Trip)), Some((_, Scope::Trip))) => Some(**looped),
            _ => None,
        };
        let hazard = Hazard {
            function: function.key,
            first: side(a, &a_path, body),
            second: side(b, &b_path, body),
            carried_by,
            reach,
            warp_memory: self.is_warp_memory(a, b),
            memory: self.trace.regions[&a.region].name.clone(),
            witness,
            calls: trace::calls(common),
            launch: self.launch,
        };
        self.facts.note_hazard(&mut self.noted, hazard);
    }
}

fn verb(access: &Access) -> &'static str {
    match access.action {
        Action::Read => "reads",
        Action::Write(_) => "writes",
        Action::Atomic(_) => "updates",
    }
}

/// The access as the function sees it whose scopes start at `body`.
fn side(access: &Access, path: &[(Position, Scope)], body: usize) -> Side {
    let (mut statement, mut expr) = (*access.loc, *access.loc);
    for (_, scope) in &path[body..] {
        match *scope {
            Scope::Statement(loc) => statement = *loc,
            Scope::Trip => {}
            Scope::Call(call, _) => {
                expr = call.copied().unwrap_or(expr);
                break;
            }
        }
    }
    let access_function = trace::functions(path).next_back().map_or(statement, |(_, function)| function.key);
    Side { statement, expr, access: *access.loc, access_function, write: access.action != Action::Read }
}
