//! The `github` and `gitlab` formats.

use serde_json::json;

use super::baseline::Fingerprints;
use super::text::printable;
use super::{Place, Report};
use crate::config::timeline::Level;

const UNANALYZED: &str = "unanalyzed";

/// Workflow commands, one a line.
pub fn github(report: &Report) -> String {
    let mut out = String::new();
    for diagnostic in &report.diagnostics {
        let mut lines = vec![diagnostic.message.clone()];
        for note in &diagnostic.related {
            lines.push(format!("because: {}: {}", report.place_in_repository(note.span), note.message));
        }
        lines.extend(diagnostic.details().into_iter().map(|(label, text)| format!("{label}: {text}")));
        let message = Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n");
        out += &workflow_command(
            diagnostic.level,
            diagnostic.rule,
            &report.place_in_repository(diagnostic.span),
            &message,
        );
    }
    for gap in report.pass.gaps() {
        let place = report.place_in_repository(gap.span);
        out += &workflow_command(report.gap_level(gap), UNANALYZED, &place, &printable(&gap.reason));
    }
    out
}

fn workflow_command(level: Level, rule: &str, place: &Place, message: &str) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let file = printable(&data(&place.path)).replace(':', "%3A").replace(',', "%2C");
    let command = if level == Level::Note { "notice" } else { level.name() };
    let Place { line, column, end_line, end_column, .. } = place;
    // GitHub takes columns only for an annotation on one line.
    let columns = if line == end_line { format!(",col={column},endColumn={end_column}") } else { String::new() };
    // The log shows only the message, so that names the place again.
    let message = data(&format!("{}: {message}", printable(&place.to_string())));
    format!("::{command} title=warpmend ({rule}),file={file},line={line},endLine={end_line}{columns}::{message}\n")
}

/// A code quality report.
pub fn gitlab(report: &Report) -> String {
    let issue = |level, rule: &str, place: &Place, message: &str, fingerprint: String| {
        let severity = match level {
            Level::Note => "info",
            Level::Warning => "minor",
            Level::Error => "critical",
        };
        json!({
            "check_name": rule,
            "description": message,
            "fingerprint": fingerprint,
            "severity": severity,
            "location": {"path": place.path, "lines": {"begin": place.line, "end": place.end_line}},
        })
    };
    let (mut issues, mut fingerprints) = (Vec::new(), Fingerprints::default());
    for found in &report.diagnostics {
        let place = report.place_in_repository(found.span);
        issues.push(issue(found.level, found.rule, &place, &found.message, fingerprints.of(report, found)));
    }
    for gap in report.pass.gaps() {
        let place = report.place_in_repository(gap.span);
        let fingerprint = fingerprints.of_parts(&[&place.path, UNANALYZED, gap.kind]);
        issues.push(issue(report.gap_level(gap), UNANALYZED, &place, &gap.reason, fingerprint));
    }
    super::json::pretty(&issues)
}
