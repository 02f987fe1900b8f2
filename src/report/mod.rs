//! Shows a pass and its changes to people and to other programs. Each format escapes by its own rules.

pub mod annotations;
pub mod baseline;
mod blockers;
pub mod compare;
pub mod diff;
pub mod html;
pub mod human;
pub mod json;
pub mod patches;
pub mod sarif;
pub mod summary;
pub mod text;

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use crate::analysis::Witness;
use crate::config::timeline::Level;
use crate::config::{Settings, root};
use crate::driver::suppress::Suppression;
use crate::driver::{Pass, Validation};
use crate::frontend::Unanalyzed;
use crate::git;
use crate::rewrite::ChangeSet;
use crate::source::{Sources, Span};

pub const INVALID_SUPPRESSION: &str = "invalid-suppression";
pub const UNUSED_SUPPRESSION: &str = "unused-suppression";

pub struct Report<'a> {
    pub settings: &'a Settings,
    pub pass: &'a Pass,
    /// By path and place.
    pub diagnostics: Vec<Diagnostic<'a>>,
    /// How many more a baseline hid.
    pub baselined: usize,
    /// How many entries of the baseline have lost their finding.
    pub stale_entries: usize,
}

/// A finding, or a fault in a suppression comment.
pub struct Diagnostic<'a> {
    /// The index of the finding in its pass.
    pub finding: Option<usize>,
    pub rule: &'static str,
    pub level: Level,
    pub span: Span,
    pub place: Place,
    pub function: &'a str,
    pub message: String,
    pub harm: &'a str,
    pub effect: &'a str,
    pub related: Vec<Note<'a>>,
    pub witness: Option<&'a Witness>,
    pub remedy: Remedy<'a>,
    /// Of its fix.
    pub validation: Option<Validation>,
}

#[derive(Serialize)]
pub struct Note<'a> {
    #[serde(skip)]
    pub span: Span,
    #[serde(flatten)]
    pub place: Place,
    pub message: &'a str,
    #[serde(skip)]
    pub is_repeat: bool,
}

#[derive(Clone, Copy)]
pub enum Remedy<'a> {
    Fix(&'a ChangeSet),
    Manual { reason: &'a str, step: &'a str },
}

/// Lines and columns count from 1, and columns count characters. The end is past the last character.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Place {
    pub path: String,
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
}

impl<'a> Report<'a> {
    pub fn new(settings: &'a Settings, pass: &'a Pass) -> Self {
        let mut report = Report { settings, pass, diagnostics: Vec::new(), baselined: 0, stale_entries: 0 };
        let findings = remedies(pass).into_iter().enumerate().map(|(index, remedy)| report.finding(index, remedy));
        // No upgrade makes a comment worse.
        let comments = pass.idle_suppressions.iter().filter(|_| settings.from.is_none());
        let mut diagnostics: Vec<_> = findings.chain(comments.map(|comment| report.comment(comment))).collect();
        diagnostics.sort_by(|a, b| (&a.place.path, a.span.start).cmp(&(&b.place.path, b.span.start)));
        report.diagnostics = diagnostics;
        report
    }

    pub fn fails(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.level >= Level::Warning) || self.fails_on_gaps()
    }

    pub fn fails_on_gaps(&self) -> bool {
        self.pass.gaps().any(|gap| self.gap_level(gap) == Level::Error)
    }

    /// The level at which code that was not analysed is shown.
    pub fn gap_level(&self, gap: &Unanalyzed) -> Level {
        if self.settings.deny_unanalyzed || gap.is_failure() { Level::Error } else { Level::Note }
    }

    pub fn place(&self, span: Span) -> Place {
        Place::of(span, self.pass.sources(), self.settings)
    }

    /// GitHub and GitLab read paths from the top of the repository, wherever the command ran.
    pub fn repository_top(&self) -> &Path {
        let Settings { cwd, checkout, .. } = self.settings;
        let around_the_run = git::top_of(cwd).filter(|top| checkout.top().starts_with(top));
        around_the_run.or(git::top_of(checkout.top())).unwrap_or(cwd)
    }

    /// A place as a CI service wants it.
    pub fn place_in_repository(&self, span: Span) -> Place {
        let path = root::relative(self.pass.project.path(span.file), self.repository_top());
        Place { path: path.to_string_lossy().into_owned(), ..self.place(span) }
    }

    fn finding(&self, index: usize, remedy: Remedy<'a>) -> Diagnostic<'a> {
        let (finding, verdict) = (&self.pass.findings[index], &self.pass.verdicts[index]);
        let related = finding.related.iter().filter(|other| self.pass.sources().get(other.span.file).is_some());
        Diagnostic {
            finding: Some(index),
            rule: finding.rule.name(),
            level: verdict.level,
            span: finding.span,
            place: self.place(finding.span),
            function: &finding.function,
            message: finding.message.clone(),
            harm: &finding.harm,
            effect: &verdict.effect,
            related: related
                .map(|it| Note {
                    span: it.span,
                    place: self.place(it.span),
                    message: &it.message,
                    is_repeat: it.is_repeat,
                })
                .collect(),
            witness: Some(&finding.witness).filter(|witness| !witness.text.is_empty()),
            remedy,
            validation: remedy.fix().map(|set| self.pass.validation(set)),
        }
    }

    fn comment(&self, suppression: &Suppression) -> Diagnostic<'a> {
        let (rule, message, step) = match &suppression.rules {
            Err(fault) => (INVALID_SUPPRESSION, fault.clone(), "write `// warpmend: allow(RULE) why this is right`"),
            Ok(rules) => {
                let rules = text::quoted(rules.iter().map(|rule| rule.name()));
                let message = format!("the statement or function has no finding of {rules} to silence");
                (UNUSED_SUPPRESSION, message, "delete it, or move it to the line before the finding")
            }
        };
        Diagnostic {
            finding: None,
            rule,
            level: Level::Warning,
            span: suppression.comment,
            place: self.place(suppression.comment),
            function: "",
            message,
            harm: "",
            effect: "",
            related: Vec::new(),
            witness: None,
            validation: None,
            remedy: Remedy::Manual { reason: "warpmend never edits a suppression", step },
        }
    }
}

/// One for each finding of the pass.
fn remedies(pass: &Pass) -> Vec<Remedy<'_>> {
    let unplanned = Remedy::Manual { reason: "no rewrite applies", step: "follow the rule's guide" };
    let mut remedies = vec![unplanned; pass.findings.len()];
    for set in &pass.plan.change_sets {
        set.findings.iter().for_each(|&finding| remedies[finding] = Remedy::Fix(set));
    }
    for manual in &pass.plan.manual {
        remedies[manual.finding] = Remedy::Manual { reason: &manual.reason, step: &manual.step };
    }
    remedies
}

impl Diagnostic<'_> {
    /// The related places for a reader, who is told only once in each file that the fault repeats.
    pub fn reasons(&self) -> Vec<(&Place, String)> {
        let mut reasons = Vec::new();
        for notes in self.related.chunk_by(|a, b| a.is_repeat && b.is_repeat && a.place.path == b.place.path) {
            let Note { place, message, .. } = &notes[0];
            let mut lines = BTreeSet::from_iter(notes.iter().map(|note| note.place.line));
            lines.remove(&place.line);
            let noun = if lines.len() == 1 { "line" } else { "lines" };
            reasons.push(match lines.is_empty() {
                true => (place, message.to_string()),
                false => (place, format!("{message}; the same on {noun} {}", text::ranges(&lines))),
            });
        }
        reasons
    }

    /// All but the message and the places, as labelled sentences.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        let mut details = Vec::new();
        details.extend(self.witness.map(|witness| ("witness", witness.text.clone())));
        details.extend((!self.effect.is_empty()).then(|| ("effect", self.effect.to_owned())));
        match self.remedy {
            Remedy::Fix(set) => {
                details.push(("fix", format!("({}) {}", text::safety(set), text::reasons(set))));
                details.extend(self.validation.iter().map(|validation| ("tested", text::validation(validation))));
                details.extend(set.assumptions().map(|assumption| ("assumes", text::assumption(assumption))));
            }
            Remedy::Manual { reason, step } => {
                details.push(("no fix", reason.to_owned()));
                details.push(("by hand", step.to_owned()));
            }
        }
        details
    }
}

impl Place {
    pub fn of(span: Span, sources: &Sources, settings: &Settings) -> Place {
        let Some(file) = sources.get(span.file) else { return Place::default() };
        let ((line, column), (end_line, end_column)) = (file.position(span.start), file.position(span.end));
        Place { path: settings.shown(&file.path), line, column, end_line, end_column }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}:{}", self.path, self.line, self.column)
    }
}

impl<'a> Remedy<'a> {
    pub fn fix(self) -> Option<&'a ChangeSet> {
        match self {
            Remedy::Fix(set) => Some(set),
            Remedy::Manual { .. } => None,
        }
    }
}
