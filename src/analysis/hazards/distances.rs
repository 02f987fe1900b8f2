//! Accesses to global memory that lie one argument apart, where nothing keeps that argument from being small.
//!
//! ```cuda
//! a[t] += a[t + n];              // a race for any n below the block's size
//! if (t < n) a[t] += a[t + n];   // the guard keeps the two halves apart
//! a[t] = a[t + n] + a[t + 2*n];  // n is the length of a row, which the launch has made to fit
//! ```

use super::{Finder, Pair};
use crate::analysis::domain::{Freedom, Input, Scale, Sym, World};
use crate::analysis::trace::Access;

const MOST_ACCESSES: usize = 16;

impl Finder<'_, '_> {
    pub(super) fn find_at_distances(&mut self, times: &[usize]) {
        let Some(argument) = self.only_distance(times) else { return };
        let accesses = &self.trace.accesses;
        for (at, &second) in times.iter().enumerate() {
            for &first in &times[..at] {
                let (a, b) = (&accesses[first], &accesses[second]);
                if (a.writes() || b.writes())
                    && a.address.sym != b.address.sym
                    && !self.has_wait_between(first, second)
                    && !self.is_handed_over(first, second)
                    && let Some((pair, distance)) = self.solve(a, b, argument)
                {
                    self.report_pair([first, second], pair, &format!(", if the argument between them is {distance}"));
                }
            }
        }
    }

    /// The argument, if every address of the region is known but for it, and counts it in elements.
    fn only_distance(&self, times: &[usize]) -> Option<Sym> {
        if !self.attempt.shape.proved || times.len() > MOST_ACCESSES {
            return None;
        }
        let (algebra, mut argument) = (self.algebra, None);
        for access in times.iter().map(|&time| &self.trace.accesses[time]) {
            for (term, factor) in algebra.terms(access.address.sym).into_iter().filter(|term| term.0 != access.region) {
                let is_free =
                    algebra.input(term) == Some(Input::Given) && algebra.traits(term).freedom == Freedom::Free;
                if !is_free || factor.abs() != access.bytes || *argument.get_or_insert(term) != term {
                    return None;
                }
            }
            if !algebra.literals(access.active).is_empty() {
                return None;
            }
        }
        argument
    }

    /// Two threads, and a positive value of the argument for which they collide and the kernel's assertions hold.
    fn solve(&self, a: &Access, b: &Access, argument: Sym) -> Option<(Pair, i64)> {
        let algebra = self.algebra;
        let factor = |access: &Access| {
            algebra.terms(access.address.sym).iter().find(|term| term.0 == argument).map_or(0, |term| term.1)
        };
        let ends = |access: &Access| {
            let threads = || algebra.threads(access.active).iter();
            threads().take(2).chain(threads().last())
        };
        let pairs = ends(a).flat_map(|t| ends(b).map(move |u| (t, u)));
        pairs.filter(|(t, u)| t != u).find_map(|(t, u)| {
            let gap = algebra.at(b.address, u).checked_sub(algebra.at(a.address, t))?;
            let distance = gap.checked_div(factor(a) - factor(b)).filter(|&it| it > 0 && gap % a.bytes == 0)?;
            let mut world = World::new(Scale::Huge, [0; 3]);
            world.choose(argument, distance);
            let bears_on_it = |literal: &&crate::analysis::domain::Literal| {
                algebra.atoms(literal.sym).is_none_or(|atoms| atoms.contains(&argument))
            };
            let mut assertions = self.trace.assertions.iter().filter(bears_on_it);
            let is_allowed = assertions.all(|&it| world.truth(algebra, it).is_some_and(|holds| holds.at(t) != 0));
            (is_allowed && self.collides(a, b, (t, u), &[])).then_some(((t, u), distance))
        })
    }
}
