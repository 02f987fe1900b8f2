//! What a re-check has found out about the changes, and a plan with that worked in.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Change, ChangeKey, Pass};
use crate::assumption::{Assumption, AssumptionId};
use crate::rewrite::{Manual, Plan, Safety};

/// How a change was held against the original.
#[derive(Clone, Debug)]
pub struct Validation {
    /// The two texts were run, and agreed.
    pub is_run: bool,
    /// On what they agreed, or why they were not run.
    pub reason: Arc<str>,
}

impl Validation {
    pub fn of_upgrade() -> Validation {
        Validation { is_run: false, reason: "the new toolkit has no original to run it beside".into() }
    }

    /// Of a change that no re-check took.
    pub fn pending() -> Validation {
        Validation { is_run: false, reason: "it is run once its assumptions are accepted".into() }
    }
}

#[derive(Default)]
pub struct Rulings {
    /// With the reason. The flag tells a function's upgrade from its other changes.
    pub rejected: BTreeMap<(bool, ChangeKey), String>,
    /// Those that move, copy or guard the user's code, and could not be run.
    pub untested: BTreeMap<ChangeKey, Arc<str>>,
    /// Those that failed in another build, which must be assumed not to be made.
    pub bound_to_build: BTreeMap<ChangeKey, Assumption>,
    pub validations: BTreeMap<ChangeKey, Validation>,
}

impl Rulings {
    /// The same pass, in whose plan a rejected change is left to a person, and an untested one is assumed.
    pub fn amend(&self, pass: &Arc<Pass>) -> Arc<Pass> {
        if self.rejected.is_empty() && self.untested.is_empty() && self.bound_to_build.is_empty() {
            return pass.clone();
        }
        let mut plan = Plan { change_sets: Vec::new(), manual: pass.plan.manual.clone() };
        for change in Change::all_in(pass) {
            let (key, mut set) = (change.key(), change.set().clone());
            let is_upgrade = change.rule().is_upgrade();
            if let Some(reason) = self.rejected.get(&(is_upgrade, key.clone())) {
                let step = "follow the rule's guide, and test the result with `warpmend compare`";
                let manual = |finding| Manual { finding, reason: reason.clone(), step: step.into() };
                plan.manual.extend(set.findings.into_iter().map(manual));
                continue;
            }
            let untested = self.untested.get(&key).map(|reason| {
                let text = format!("the new text of `{}` is right, though it was not run: {reason}", set.function);
                AssumptionId::NotRun.that(text)
            });
            for assumption in untested.into_iter().chain(self.bound_to_build.get(&key).cloned()).filter(|_| !is_upgrade)
            {
                set.safety = Safety::Assumed(set.assumptions().cloned().chain([assumption]).collect());
            }
            plan.change_sets.push(set);
        }
        plan.manual.sort_by_key(|manual| manual.finding);
        Arc::new(Pass { plan: Arc::new(plan), ..Pass::clone(pass) })
    }

    /// Amended, and with the validations.
    pub fn restate(&self, pass: &Arc<Pass>) -> Arc<Pass> {
        let mut amended = Arc::unwrap_or_clone(self.amend(pass));
        amended.validations.extend(self.validations.clone());
        Arc::new(amended)
    }
}
