//! Knows a finding again after its lines have moved: for baselines, and for the fingerprints of CI services.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::{Diagnostic, Report, json};
use crate::config::{Settings, parse_json, root};
use crate::rules::Subject;
use crate::source::Span;

const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    version: u64,
    findings: Vec<Entry>,
    /// The root of the project that it was written for, to which its paths are relative.
    #[serde(skip)]
    root: PathBuf,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// Relative to the project root.
    path: String,
    function: String,
    rule: String,
    /// The text at the finding, with no white space.
    code: String,
    /// The same of its guards and other places. It tells two `__syncthreads()` of one function apart.
    context: Vec<String>,
}

impl Entry {
    fn new(report: &Report, diagnostic: &Diagnostic) -> Entry {
        let sources = report.pass.sources();
        let code = |span: Span| String::from_utf8_lossy(sources.bytes(span)).split_whitespace().collect::<String>();
        let path = sources.get(diagnostic.span.file).map(|file| root::relative(&file.path, report.settings.root()));
        let brief = |span| code(span).chars().take(80).collect::<String>();
        Entry {
            path: path.unwrap_or_default().to_string_lossy().into_owned(),
            function: diagnostic.function.to_owned(),
            rule: diagnostic.rule.to_owned(),
            code: brief(diagnostic.span),
            context: diagnostic.related.iter().map(|note| brief(note.span)).collect(),
        }
    }

    /// The entry with only the first few parts of its context.
    fn cut_to(&self, parts: usize) -> Entry {
        Entry { context: self.context.iter().take(parts).cloned().collect(), ..self.clone() }
    }
}

impl Baseline {
    pub fn of(report: &Report) -> Baseline {
        let mut findings: Vec<_> = report.diagnostics.iter().map(|diagnostic| Entry::new(report, diagnostic)).collect();
        findings.sort();
        Baseline { version: FORMAT_VERSION, findings, root: report.settings.root().to_owned() }
    }

    pub fn load(path: &Path, settings: &Settings) -> Result<Baseline> {
        Self::read(path, settings).wrap_err_with(|| format!("cannot use the baseline {}", path.display()))
    }

    fn read(path: &Path, settings: &Settings) -> Result<Baseline> {
        settings.checkout.forbid_links_out(path).into_diagnostic()?;
        let value: serde_json::Value = parse_json(&std::fs::read_to_string(path).into_diagnostic()?)?;
        if let Some(version) = value["version"].as_u64().filter(|&version| version != FORMAT_VERSION) {
            bail!("it has format version {version}, and this warpmend reads version {FORMAT_VERSION}");
        }
        let mut baseline: Baseline = serde_json::from_value(value).into_diagnostic()?;
        // A part of a project can have a root of its own, and still use the baseline of the whole.
        let real = path.canonicalize().unwrap_or_default();
        let roots = root::marked_root(&real).into_iter().chain([settings.root()]);
        let files_in = |root: &&Path| baseline.findings.iter().filter(|entry| root.join(&entry.path).exists()).count();
        baseline.root = roots.max_by_key(files_in).unwrap_or(settings.root()).to_owned();
        Ok(baseline)
    }

    /// It takes one that a merge has left with conflict markers too.
    pub fn is_start_of_one(head: &[u8]) -> bool {
        static START: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"\A\x{feff}?\s*\{\s*(?:"version"\s*:\s*\d+\s*,\s*)?"findings"\s*:"#;
            Regex::new(pattern).expect("the pattern is valid")
        });
        START.is_match(head)
    }

    pub fn to_json(&self) -> String {
        json::pretty(self)
    }

    /// Each entry hides at most one finding: one with the same context if there is one, else one with the same cause.
    pub fn hide(self, report: &mut Report) {
        let mut unmatched = self.findings;
        for entry in &mut unmatched {
            let path = root::relative(&self.root.join(&entry.path), report.settings.root());
            entry.path = path.to_string_lossy().into_owned();
        }
        let before = report.diagnostics.len();
        // The first part of a context is the guard, or the other access. A finding about a name needs no such cause.
        for parts in [usize::MAX, 1, 0] {
            let mut entries = BTreeMap::<Entry, Vec<Entry>>::new();
            for entry in unmatched {
                entries.entry(entry.cut_to(parts)).or_default().push(entry);
            }
            for diagnostic in std::mem::take(&mut report.diagnostics) {
                let alike = entries.get_mut(&Entry::new(report, &diagnostic).cut_to(parts));
                if parts == 0 && has_cause(report, &diagnostic) || alike.and_then(Vec::pop).is_none() {
                    report.diagnostics.push(diagnostic);
                }
            }
            unmatched = entries.into_values().flatten().collect();
        }
        report.baselined = before - report.diagnostics.len();
        report.stale_entries = unmatched.iter().filter(|entry| was_looked_for(report, entry)).count();
    }
}

fn has_cause(report: &Report, diagnostic: &Diagnostic) -> bool {
    let subject = diagnostic.finding.map(|index| &report.pass.findings[index].subject);
    matches!(subject, Some(Subject::Defects(_) | Subject::Hazards(_)))
}

fn was_looked_for(report: &Report, entry: &Entry) -> bool {
    let (settings, project) = (report.settings, &report.pass.project);
    let file = project.file_at(&settings.root().join(&entry.path));
    settings.from.is_none()
        && settings.rules.iter().any(|rule| rule.name() == entry.rule)
        && file.is_some_and(|file| project.chosen.contains(&file))
}

/// Gives each thing a name that is unique in a report and that has no line number in it.
#[derive(Default)]
pub struct Fingerprints {
    seen: BTreeMap<String, usize>,
}

impl Fingerprints {
    pub fn of(&mut self, report: &Report, diagnostic: &Diagnostic) -> String {
        let Entry { path, function, rule, code, .. } = Entry::new(report, diagnostic);
        self.of_parts(&[&path, &function, &rule, &code])
    }

    pub fn of_parts(&mut self, parts: &[&str]) -> String {
        let identity = parts.join("\0");
        // FNV-1a, since the standard library's hash may change from one release of Rust to the next.
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = identity.bytes().fold(0xcbf2_9ce4_8422_2325, step);
        let occurrence = self.seen.entry(identity).or_default();
        *occurrence += 1;
        format!("{hash:016x}-{occurrence}")
    }
}
