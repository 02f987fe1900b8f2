//! `apply --interactive`: asks about each function's change, as `git add -p` does.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::io::{self, BufRead, IsTerminal};

use miette::{IntoDiagnostic, Result, WrapErr};

use super::console;
use crate::config::Settings;
use crate::driver::{Approved, Change};
use crate::report::Place;
use crate::report::diff::{self, Header};
use crate::report::text::{self, BOLD, CYAN, YELLOW, printable};

const HELP: &str = "\
y - make this change
n - skip it
a - make it, and all later changes of this rule that need no further assumption
q - skip it and all later ones; those that you chose are made
";

enum Answer {
    Yes,
    No,
    All,
    Quit,
}

pub fn ask(settings: &Settings, changes: &[Change]) -> Result<Approved> {
    // A function that takes several rounds has several changes, which stand or fall together.
    let (mut groups, mut positions) = (Vec::<Vec<&Change>>::new(), BTreeMap::new());
    for change in changes {
        let position = *positions.entry(change.key()).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(change);
    }
    let mut approved = Approved::default();
    // For each rule of which the user took all, the assumptions that were on the screen then.
    let mut agreed_for_all = BTreeMap::<_, BTreeSet<_>>::new();
    for (number, group) in (1..).zip(&groups) {
        let rule = group[0].rule();
        let missing = group.iter().flat_map(|change| settings.accepted.missing(change.set()));
        let missing: BTreeSet<_> = missing.map(|assumption| assumption.id).collect();
        if !agreed_for_all.get(&rule).is_some_and(|seen| missing.is_subset(seen)) {
            console::print(&describe(settings, group))?;
            match prompt(&format!("({number}/{}) Make this change [y,n,a,q,?]? ", groups.len()))? {
                Answer::Yes => {}
                Answer::No => continue,
                Answer::All => agreed_for_all.entry(rule).or_default().extend(missing),
                Answer::Quit => break,
            }
        }
        group.iter().for_each(|change| approved.insert(change));
    }
    Ok(approved)
}

fn describe(settings: &Settings, group: &[&Change]) -> String {
    let mut out = String::new();
    for change in group {
        let files = diff::from_overlay(change.pass.sources(), change.overlay());
        let _ = write!(out, "\n{}", diff::coloured(&diff::unified(&files, &settings.cwd, Header::Plain, &[])));
    }
    // The reasons come last, so that they are on the screen with the question however long the diff is.
    for change in group {
        for finding in change.findings() {
            let place = Place::of(finding.span, change.pass.sources(), settings);
            let (rule, message) = (finding.rule.name(), printable(&finding.message));
            let _ = writeln!(out, "{}: {BOLD}{rule}:{BOLD:#} {message}", printable(&place.to_string()));
        }
    }
    for change in group {
        let set = change.set();
        let _ = writeln!(out, "{BOLD}fix:{BOLD:#} ({}) {}", text::safety(set), printable(&text::reasons(set)));
        let _ = writeln!(out, "{BOLD}tested:{BOLD:#} {}", printable(&text::validation(&change.validation())));
    }
    for assumption in BTreeSet::from_iter(group.iter().flat_map(|change| change.set().assumptions())) {
        let _ = writeln!(out, "{BOLD}{YELLOW}assumes:{BOLD:#} {}", printable(&text::assumption(assumption)));
    }
    out
}

/// The end of the input means quit.
fn prompt(question: &str) -> Result<Answer> {
    loop {
        console::print(&format!("{BOLD}{CYAN}{question}{BOLD:#}"))?;
        let mut line = Vec::new();
        let read =
            io::stdin().lock().read_until(b'\n', &mut line).into_diagnostic().wrap_err("cannot read the answer")?;
        if read == 0 || !io::stdin().is_terminal() {
            console::print("\n")?;
        }
        match line.trim_ascii().to_ascii_lowercase().as_slice() {
            _ if read == 0 => return Ok(Answer::Quit),
            b"y" | b"yes" => return Ok(Answer::Yes),
            b"n" | b"no" => return Ok(Answer::No),
            b"a" | b"all" => return Ok(Answer::All),
            b"q" | b"quit" => return Ok(Answer::Quit),
            _ => console::print(HELP)?,
        }
    }
}
