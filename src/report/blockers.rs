//! What the summaries say of the build: the list that ends an upgrade, and the line that points a plain run to one.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::Report;
use super::text::{BOLD, count, printable};
use crate::target::Toolkit;

const MOST_PLACES_LISTED: usize = 4;

/// A finding that is left, and that does not compile.
pub struct Blocker {
    /// `path:line`
    pub place: String,
    pub rule: &'static str,
    pub message: String,
    /// Why it is not fixed.
    pub reason: String,
    pub step: String,
}

fn newest_toolkit(report: &Report) -> Toolkit {
    Toolkit::of(*report.settings.targets.last().expect("there is always a target"))
}

pub fn list(report: &Report, blockers: &[Blocker]) -> String {
    let (toolkit, older) = (newest_toolkit(report), report.pass.old_blockers);
    if blockers.is_empty() && older == 0 {
        return format!("Nothing that warpmend knows of still blocks the build with CUDA {toolkit}.\n");
    }
    let total = count(blockers.len() + older, "place");
    let mut out = format!("{BOLD}Still blocks the build with CUDA {toolkit}: {total}{BOLD:#}\n{}", causes(blockers));
    if older > 0 {
        let _ = writeln!(out, "  {} did not compile at the upgrade's start either", count(older, "place"));
        out += "    to do: give an older `--from-toolkit` or `--from-arch`\n";
    }
    out
}

/// Each cause once, with its first places. No cause is left out.
fn causes(blockers: &[Blocker]) -> String {
    let mut groups = BTreeMap::<_, Vec<&Blocker>>::new();
    for blocker in blockers {
        groups.entry((blocker.rule, &blocker.reason, &blocker.step)).or_default().push(blocker);
    }
    let mut out = String::new();
    for ((rule, reason, step), group) in groups {
        let is_alike = group.iter().all(|other| other.message == group[0].message);
        let what = if is_alike { &group[0].message } else { rule };
        let mut lines = Vec::from_iter(group.iter().map(|it| it.place.as_str()));
        lines.dedup();
        let mut places = lines[..lines.len().min(MOST_PLACES_LISTED)].join(", ");
        if lines.len() > MOST_PLACES_LISTED {
            let _ = write!(places, " and {} more", lines.len() - MOST_PLACES_LISTED);
        }
        let _ = writeln!(out, "  {}", printable(&format!("{what}: {reason}")));
        let _ = writeln!(out, "    where: {}\n    to do: {}", printable(&places), printable(step));
    }
    out
}

/// For a run without the upgrade's rules. It is empty if they would find nothing that stops the build.
pub fn hint(report: &Report) -> String {
    let places = report.pass.unreported_removals(report.settings);
    if places == 0 {
        return String::new();
    }
    format!(
        "CUDA {} has removed what this tree uses in {}; add `--from-toolkit OLD_VERSION` to list and fix that.\n",
        newest_toolkit(report),
        count(places, "place")
    )
}
