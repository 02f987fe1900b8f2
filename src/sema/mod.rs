//! What code means, answered once for every pass: what it reads and writes, what a constant is worth, who calls whom.
//!
//! The unknown may do anything. So a pass may act on the absence of an effect, and never on its presence.

pub mod constant;
mod effects;
pub mod graph;
mod outputs;
mod variables;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use self::effects::Effects;
pub use self::outputs::pointer_in;
pub use self::variables::{Usage, Usages, holders};
use crate::ir::{Function, Unit};
use crate::source::Loc;

/// Calls that nest deeper than this are unknown.
const DEEPEST_CALL: usize = 64;

/// The answers for one unit. Those about whole functions are worked out when first asked for.
pub struct Sema<'u> {
    pub unit: &'u Unit,
    unsure: BTreeSet<Loc>,
    summaries: Memo<Effects>,
    usages: Memo<Rc<Usages<'u>>>,
}

impl<'u> Sema<'u> {
    pub fn new(unit: &'u Unit) -> Self {
        Sema { unit, unsure: BTreeSet::new(), summaries: Memo::default(), usages: Memo::default() }
    }

    /// Takes the bodies of these functions for unknown.
    pub fn unsure_of(self, unsure: BTreeSet<Loc>) -> Self {
        Sema { unsure, ..self }
    }

    fn is_unknown(&self, function: &Function) -> bool {
        function.damaged || self.unsure.contains(&function.key)
    }
}

/// An answer for each function, where working one out may ask for those of its callees.
struct Memo<T> {
    known: RefCell<FxHashMap<*const Function, T>>,
    open: RefCell<Vec<*const Function>>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Memo { known: RefCell::default(), open: RefCell::default() }
    }
}

impl<T: Clone> Memo<T> {
    /// `None` if the answer rests on itself, as it does in recursion.
    fn get(&self, function: *const Function, work_out: impl FnOnce() -> T) -> Option<T> {
        if let Some(known) = self.known.borrow().get(&function) {
            return Some(known.clone());
        }
        if self.open.borrow().contains(&function) || self.open.borrow().len() > DEEPEST_CALL {
            return None;
        }
        self.open.borrow_mut().push(function);
        let answer = work_out();
        self.open.borrow_mut().pop();
        self.known.borrow_mut().insert(function, answer.clone());
        Some(answer)
    }
}
