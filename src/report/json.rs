//! The `json` format, version 1.

use serde::Serialize;

use crate::assumption::AssumptionId;

use super::{Diagnostic, Note, Place, Remedy, Report, text};
use crate::config::timeline::Level;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    sites: usize,
    findings: Vec<Finding<'a>>,
    unanalyzed: Vec<Gap<'a>>,
}

#[derive(Serialize)]
pub struct Finding<'a> {
    rule: &'a str,
    level: Level,
    #[serde(flatten)]
    place: &'a Place,
    function: &'a str,
    message: &'a str,
    witness: Option<&'a str>,
    effect: &'a str,
    related: &'a [Note<'a>],
    fix: Option<Fix<'a>>,
    manual: Option<Manual<'a>>,
}

#[derive(Serialize)]
struct Fix<'a> {
    safety: &'a str,
    assumptions: Vec<&'a str>,
    assumption_ids: Vec<AssumptionId>,
    reasons: &'a [String],
    validation: Option<Validation<'a>>,
}

#[derive(Serialize)]
struct Validation<'a> {
    /// As in the report of `compare`. A fix that differs is no fix.
    verdict: &'a str,
    reason: &'a str,
}

#[derive(Serialize)]
struct Manual<'a> {
    reason: &'a str,
    step: &'a str,
}

#[derive(Serialize)]
pub struct Gap<'a> {
    #[serde(flatten)]
    place: Place,
    kind: &'a str,
    reason: &'a str,
}

pub fn json(report: &Report) -> String {
    let findings = report.diagnostics.iter().map(Finding::new).collect();
    pretty(&Document { version: 1, sites: report.pass.project.sites, findings, unanalyzed: unanalyzed(report) })
}

pub fn unanalyzed<'a>(report: &Report<'a>) -> Vec<Gap<'a>> {
    let gaps = report.pass.unanalyzed.iter();
    gaps.map(|gap| Gap { place: report.place(gap.span), kind: gap.kind, reason: &gap.reason }).collect()
}

pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every key is a string") + "\n"
}

impl<'a> Finding<'a> {
    pub fn new(diagnostic: &'a Diagnostic) -> Self {
        let (fix, manual) = match diagnostic.remedy {
            Remedy::Fix(set) => {
                let (assumptions, assumption_ids) = set.assumptions().map(|it| (it.text.as_str(), it.id)).unzip();
                let validation = diagnostic.validation.as_ref().map(|validation| Validation {
                    verdict: if validation.is_run { "agrees" } else { "not-run" },
                    reason: &validation.reason,
                });
                let (safety, reasons) = (text::safety(set), &set.reasons[..]);
                (Some(Fix { safety, assumptions, assumption_ids, reasons, validation }), None)
            }
            Remedy::Manual { reason, step } => (None, Some(Manual { reason, step })),
        };
        Finding {
            rule: diagnostic.rule,
            level: diagnostic.level,
            place: &diagnostic.place,
            function: diagnostic.function,
            message: &diagnostic.message,
            witness: diagnostic.witness.map(|witness| witness.text.as_str()),
            effect: diagnostic.effect,
            related: &diagnostic.related,
            fix,
            manual,
        }
    }
}
