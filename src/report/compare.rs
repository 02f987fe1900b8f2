//! What `compare` prints.

use std::fmt::Write;

use serde::Serialize;

use super::text::{BOLD, GREEN, RED, YELLOW, count, printable};
use crate::config::Settings;
use crate::driver::Compared;
use crate::validate::Outcome;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    kernels: Vec<Kernel<'a>>,
}

#[derive(Serialize)]
struct Kernel<'a> {
    name: &'a str,
    path: String,
    line: u32,
    verdict: &'static str,
    reason: String,
}

fn verdict(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Agrees(_) => "agrees",
        Outcome::Differs(_) => "differs",
        Outcome::Doubted(_) | Outcome::NotRun(_) => "not-run",
    }
}

pub fn json(settings: &Settings, compared: &[Compared]) -> String {
    let mut kernels = Vec::new();
    for Compared { name, path, line, outcome } in compared {
        let (path, reason) = (settings.shown(path), outcome.to_string());
        kernels.push(Kernel { name, path, line: *line, verdict: verdict(outcome), reason });
    }
    serde_json::to_string_pretty(&Document { version: 1, kernels }).expect("derived forms serialise") + "\n"
}

pub fn human(settings: &Settings, compared: &[Compared]) -> String {
    let mut text = String::new();
    for Compared { name, path, line, outcome } in compared {
        let (colour, lines) = match outcome {
            Outcome::Agrees(_) => (GREEN, vec![("ran", outcome.to_string())]),
            Outcome::Doubted(_) | Outcome::NotRun(_) => (YELLOW, vec![("because", outcome.to_string())]),
            Outcome::Differs(it) => {
                (RED, vec![("shape", it.shape.clone()), ("input", it.input.clone()), ("first", it.what.clone())])
            }
        };
        let (name, path) = (printable(name), printable(&settings.shown(path)));
        let _ = writeln!(text, "{BOLD}{colour}{:>7}:{BOLD:#} `{name}` at {path}:{line}", verdict(outcome));
        for (label, line) in lines {
            let _ = writeln!(text, "{label:>16}: {}", printable(&line));
        }
    }
    text
}

pub fn summary(compared: &[Compared]) -> String {
    if compared.is_empty() {
        return "No kernel has changed.\n".into();
    }
    let with = |wanted| compared.iter().filter(|kernel| verdict(&kernel.outcome) == wanted).count();
    let (changed, agree, differ, not_run) =
        (count(compared.len(), "changed kernel"), with("agrees"), with("differs"), with("not-run"));
    format!("{changed}: {agree} the same, {differ} different, {not_run} not run. Running is testing, not proof.\n")
}
