//! The `sarif` format: SARIF 2.1.0.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Value, json};

use super::baseline::Fingerprints;
use super::{Diagnostic, Report, text};
use crate::config::root;
use crate::driver::Rechecked;
use crate::guides;
use crate::rewrite::ChangeSet;
use crate::source::{FileId, Span};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const BASE: &str = "SRCROOT";
/// GitHub refuses a result with very many places.
const MOST_RELATED: usize = 100;

/// An editor applies a fix at a click, so a result has one only if `rechecked` took it and it needs no later round.
pub fn sarif(report: &Report, rechecked: &Rechecked) -> String {
    let fixes = whole_fixes(report, rechecked);
    let selected = report.settings.rules.iter().map(|rule| rule.name());
    let rules = Vec::from_iter(BTreeSet::from_iter(selected.chain(report.diagnostics.iter().map(|found| found.rule))));
    let mut fingerprints = Fingerprints::default();
    let results = report.diagnostics.iter().map(|diagnostic| {
        let mut result = result(report, diagnostic);
        result["ruleIndex"] = json!(rules.iter().position(|&rule| rule == diagnostic.rule));
        if let Some(fix) = diagnostic.finding.and_then(|finding| fix(report, fixes.get(&finding)?)) {
            result["fixes"] = json!([fix]);
        }
        let fingerprint = fingerprints.of(report, diagnostic);
        // GitHub reads only the second.
        result["partialFingerprints"] =
            json!({"warpmend/v1": fingerprint, "primaryLocationLineHash": fingerprint.replace('-', ":")});
        result
    });
    let notifications = report.pass.gaps().map(|gap| {
        json!({
            "level": report.gap_level(gap),
            "message": message(&format!("unanalyzed ({}): {}", gap.kind, gap.reason)),
            "locations": [location(report, gap.span)],
        })
    });
    super::json::pretty(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "warpmend",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.iter().map(|&rule| descriptor(rule))),
            }},
            "originalUriBaseIds": {BASE: {"uri": format!("file://{}", uri(&report.repository_top().join("")))}},
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": !report.pass.gaps().any(|gap| gap.is_failure()),
                "toolExecutionNotifications": Vec::from_iter(notifications),
            }],
            "results": Vec::from_iter(results),
        }],
    }))
}

/// By finding.
fn whole_fixes<'a>(report: &Report, rechecked: &'a Rechecked) -> BTreeMap<usize, &'a ChangeSet> {
    let (first, later): (Vec<_>, Vec<_>) = rechecked.taken.iter().partition(|it| std::ptr::eq(&*it.pass, report.pass));
    let unfinished = BTreeSet::from_iter(later.iter().map(|change| change.key()));
    let mut fixes = BTreeMap::new();
    for change in first.into_iter().filter(|change| !unfinished.contains(&change.key())) {
        fixes.extend(change.set().findings.iter().map(|&finding| (finding, change.set())));
    }
    fixes
}

fn descriptor(rule: &str) -> Value {
    let guide = guides::find(rule);
    let summary = guide.map_or("a suppression comment that silences nothing", |guide| guide.summary);
    let help = match guide {
        Some(guide) => json!({"text": format!("Run `warpmend explain {rule}`."), "markdown": guide.text}),
        None => json!({"text": "Write `// warpmend: allow(RULE) reason` before the finding, or delete the comment."}),
    };
    json!({
        "id": rule,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": format!("The rule finds {summary}.")},
        "help": help,
    })
}

fn result(report: &Report, diagnostic: &Diagnostic) -> Value {
    let details = diagnostic.details().into_iter().map(|(label, text)| format!("\n{label}: {text}"));
    let related = diagnostic.related.iter().take(MOST_RELATED).enumerate().map(|(id, note)| {
        let mut related = location(report, note.span);
        related["id"] = json!(id);
        related["message"] = message(note.message);
        related
    });
    let mut site = location(report, diagnostic.span);
    if !diagnostic.function.is_empty() {
        site["logicalLocations"] = json!([{"name": diagnostic.function, "kind": "function"}]);
    }
    json!({
        "ruleId": diagnostic.rule,
        "level": diagnostic.level,
        "message": message(&(diagnostic.message.clone() + &details.collect::<String>())),
        "locations": [site],
        "relatedLocations": Vec::from_iter(related),
    })
}

/// `None` for a fix that moves text which is not UTF-8, since JSON would damage it.
fn fix(report: &Report, set: &ChangeSet) -> Option<Value> {
    let mut by_file = BTreeMap::<_, Vec<(Span, String)>>::new();
    for edit in BTreeSet::from_iter(&set.edits) {
        let inserted = str::from_utf8(&edit.text).ok()?;
        let edits = by_file.entry((report.place(edit.span).path, edit.span.file)).or_default();
        // Consumers differ on the order of edits that touch, so those are made one.
        match edits.last_mut().filter(|(span, _)| span.end == edit.span.start) {
            Some((span, text)) => (span.end, *text) = (edit.span.end, format!("{text}{inserted}")),
            None => edits.push((edit.span, inserted.to_owned())),
        }
    }
    let changes = by_file.into_iter().map(|((_, file), edits)| {
        let replacement = |(span, text)| json!({"deletedRegion": region(report, span), "insertedContent": {"text": text}});
        json!({"artifactLocation": artifact(report, file), "replacements": Vec::from_iter(edits.into_iter().map(replacement))})
    });
    let assumptions: Vec<_> = set.assumptions().map(|assumption| assumption.text.as_str()).collect();
    let assuming =
        if assumptions.is_empty() { String::new() } else { format!(" (assumes: {})", assumptions.join("; ")) };
    Some(json!({
        "description": message(&(text::reasons(set) + &assuming)),
        "artifactChanges": Vec::from_iter(changes),
        "properties": {"safety": text::safety(set), "assumptions": assumptions},
    }))
}

/// Braces mark placeholders in a message, and `[text](target)` a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "\\](")})
}

fn location(report: &Report, span: Span) -> Value {
    json!({"physicalLocation": {"artifactLocation": artifact(report, span.file), "region": region(report, span)}})
}

fn artifact(report: &Report, file: FileId) -> Value {
    let path = report.pass.sources().get(file).map(|file| root::relative(&file.path, report.repository_top()));
    json!({"uri": uri(&path.unwrap_or_default()), "uriBaseId": BASE})
}

fn region(report: &Report, span: Span) -> Value {
    let place = report.place(span);
    json!({"startLine": place.line, "startColumn": place.column, "endLine": place.end_line, "endColumn": place.end_column})
}

fn uri(path: &Path) -> String {
    let encode = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.as_os_str().as_bytes().iter().map(encode).collect()
}
