//! Interprets each kernel for a whole block at once. It opens no file. `docs/analysis.md` gives the method.

mod borrows;
mod domain;
mod exits;
mod facts;
mod family;
mod guesses;
mod hazards;
mod interpret;
mod judged;
mod liveness;
mod merge;
mod pairing;
mod probes;
mod roots;
mod runs;
mod shapes;
mod survey;
mod trace;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::facts::*;
pub use self::judged::Judged;
pub use self::merge::merge;
use self::roots::Root;
use self::runs::Runner;
use self::survey::Survey;
use crate::ir::{FunctionId, Space, Templating, Unit};
use crate::source::Loc;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Block shapes that the configuration states, for all kernels and by kernel name. They count as proved.
    pub shapes: Vec<[u32; 3]>,
    pub kernel_shapes: BTreeMap<String, Vec<[u32; 3]>>,
    /// The user vouches that blocks are whole warps, for all kernels and by kernel name.
    pub whole_warps: bool,
    pub whole_warp_kernels: BTreeSet<String>,
}

/// The facts of a unit, before those of its library code are weighed against other units' calls.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UnitFacts {
    launched: Facts,
    /// For each function that nothing in the unit reaches, by its key.
    alone: Vec<(Loc, Facts)>,
    /// Every site, reached or not, and the functions that hold them.
    listed: Facts,
    /// Functions that a dependent call may mean, though it was not followed into them.
    doubtful: BTreeSet<Loc>,
    pub judged: Judged,
}

/// Whether a parameter or field of this name is taken for the number of a thread, lane or warp.
pub fn names_thread(name: &str) -> bool {
    guesses::meaning_of_variable(name).is_some()
}

/// Needs a deep stack: 256 MiB is enough for any IR that the frontend lowers.
pub fn analyze(unit: &Unit, options: &Options) -> UnitFacts {
    let survey = Survey::of(unit);
    let mut runner = Runner::new(unit, &survey, options);
    let launched = runner.facts_of_all(roots::launched(unit));
    let mut result = UnitFacts { launched, listed: listed_sites(unit, &survey), ..UnitFacts::default() };
    result.launched.settle();
    let mut reached: BTreeSet<Loc> = result.launched.functions.keys().copied().collect();
    let mut instantiated = BTreeSet::new();
    for id in roots::candidates(unit, &survey) {
        let key = unit[id].key;
        let is_instance = unit[id].templating == Templating::Instance;
        if survey[id].uses.site && !is_instance && unit[id].space != Space::Kernel {
            runner.probe_narrow_widths(id, &mut result.launched);
        }
        // A call that was only guessed to mean it says little about its true callers.
        let is_doubtful = runner.doubtful.contains(&key) && !is_instance;
        if reached.contains(&key) && !is_doubtful && !(is_instance && instantiated.contains(&key)) {
            continue;
        }
        let facts = runner.facts_of(&Root::alone(id));
        reached.extend(facts.functions.keys());
        instantiated.extend(is_instance.then_some(key));
        result.alone.push((key, facts));
    }
    for &key in &runner.sampled {
        let runs = result.alone.iter_mut().map(|(_, facts)| facts).chain([&mut result.launched]);
        runs.for_each(|facts| facts.suppose_alike(key));
    }
    result.doubtful = runner.doubtful;
    result.judged = Judged::of(unit, &survey, result.alone.iter().map(|(_, facts)| facts).chain([&result.launched]));
    result
}

fn listed_sites(unit: &Unit, survey: &Survey) -> Facts {
    let mut facts = Facts::default();
    for (function, id) in unit.functions.iter().zip((0..).map(FunctionId)) {
        for site in &survey[id].sites {
            facts.functions.entry(function.key).or_insert_with(|| FunctionFacts::of(function));
            facts.note_site(site.loc, SiteFacts::unreached(site, function.key));
        }
    }
    facts
}
