//! Forgets which threads get to some code together, and to all that it calls.

use std::collections::{BTreeMap, BTreeSet};

use super::doubts::Doubts;
use crate::analysis::{Control, Facts, Uniformity};
use crate::sema::graph::reachable;
use crate::source::{Loc, Span};

/// Stretches of text, in order, of which none overlap.
struct Cover(Vec<Span>);

impl Cover {
    fn of(spans: impl IntoIterator<Item = Span>) -> Self {
        let mut merged: Vec<Span> = Vec::new();
        for span in BTreeSet::from_iter(spans) {
            match merged.last_mut().filter(|last| last.file == span.file && span.start < last.end) {
                Some(last) => last.end = last.end.max(span.end),
                None => merged.push(span),
            }
        }
        Cover(merged)
    }

    fn holds(&self, loc: &Loc) -> bool {
        let after = self.0.partition_point(|span| (span.file, span.start) <= (loc.span.file, loc.span.start));
        self.0[..after].last().is_some_and(|span| span.contains(loc.span))
    }
}

pub fn forget_groups(facts: &mut Facts, doubts: &[Doubts]) {
    let functions = doubts.iter().flat_map(|it| &it.functions);
    let parted = Cover::of(functions.flat_map(|(_, doubt)| doubt.parted.iter().copied()));
    let (mut callees, mut entered) = (BTreeMap::<Loc, Vec<Loc>>::new(), Vec::new());
    for (key, callee) in &facts.functions {
        callee.callers.iter().for_each(|(_, caller)| callees.entry(*caller).or_default().push(*key));
        entered.extend(callee.callers.iter().any(|(call, _)| parted.holds(call)).then_some(*key));
    }
    let called = reachable(entered, |caller| callees.get(&caller).into_iter().flatten().copied());
    let affected = Cover::of(called.iter().map(|key| facts.functions[key].span).chain(parted.0));
    let uneven = doubts.iter().flat_map(|it| &it.uneven).filter(|(test, _)| affected.holds(test));
    let (tests, steered) = (Cover::of(uneven.clone().map(|it| it.0.span)), Cover::of(uneven.map(|it| it.1)));

    let sites = facts.sites.iter_mut().filter_map(|(loc, site)| Some((loc, site.control.as_mut()?)));
    for (loc, Control { within_function, together, among_live, .. }) in facts.control.iter_mut().chain(sites) {
        if steered.holds(loc) {
            *within_function = Uniformity::THREAD;
        }
        if affected.holds(loc) {
            (*together, *among_live) = (Uniformity::THREAD, Uniformity::THREAD);
        }
    }
    facts.conditions.iter_mut().filter(|(test, _)| tests.holds(test)).for_each(|(_, it)| *it = Uniformity::THREAD);
}
