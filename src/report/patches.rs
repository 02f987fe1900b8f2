//! One patch of a series for `git am`.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::text::{self, printable};
use crate::config::Settings;
use crate::driver::{Change, ChangeKey};
use crate::guides;
use crate::rules::Rule;

pub struct Patch<'a> {
    pub rule: Rule,
    /// From 1.
    pub number: usize,
    pub total: usize,
    /// "Name <address>"
    pub author: &'a str,
    pub changes: Vec<&'a Change>,
    pub diff: Vec<u8>,
}

impl Patch<'_> {
    pub fn file_name(&self) -> String {
        format!("{:04}-{}.patch", self.number, self.rule.name())
    }

    pub fn mail(&self, settings: &Settings) -> Vec<u8> {
        let Patch { number, total, author, .. } = self;
        let functions =
            text::count(BTreeSet::from_iter(self.changes.iter().map(|change| change.key())).len(), "function");
        let body = [self.message(settings).as_bytes(), b"---\n", &self.diff].concat();
        // `git am` drops a carriage return at the end of a line, unless it is encoded.
        let (encoding, body) =
            if body.contains(&b'\r') { ("quoted-printable", quoted_printable(&body)) } else { ("8bit", body) };
        let head = format!(
            "From {:040} Mon Sep 17 00:00:00 2001\nFrom: {author}\nSubject: [PATCH {number}/{total}] Fix {} in {functions}\n\
             MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: {encoding}\n\n",
            0,
            self.rule.name(),
        );
        [head.into_bytes(), body].concat()
    }

    fn message(&self, settings: &Settings) -> String {
        let mut message = format!("The rule finds {}.\n", guides::of(self.rule).summary);
        for change in &self.changes {
            let ChangeKey { file, function, .. } = change.key();
            let path =
                change.pass.sources().get(file).map(|file| crate::config::root::relative(&file.path, settings.root()));
            let _ =
                writeln!(message, "\n* {}", printable(&format!("{function} ({})", path.unwrap_or_default().display())));
            let problems: BTreeSet<_> =
                change.findings().map(|finding| format!("Problem: {}", finding.message)).collect();
            let fix = format!("Fix: {}", text::reasons(change.set()));
            let tested = format!("Tested: {}", text::validation(&change.validation()));
            let assumed = change.set().assumptions().map(|assumption| format!("Assumes: {}", assumption.text));
            for line in problems.into_iter().chain([fix, tested]).chain(assumed) {
                let options = textwrap::Options::new(72).initial_indent("  ").subsequent_indent("    ");
                let _ = writeln!(message, "{}", textwrap::fill(&printable(&line), options));
            }
        }
        message
    }
}

/// A file need not be mailed, so long lines are not folded.
fn quoted_printable(bytes: &[u8]) -> Vec<u8> {
    let encode = |&byte: &u8| match byte {
        b'\r' | b'=' | 0x7f.. => format!("={byte:02X}").into_bytes(),
        _ => vec![byte],
    };
    bytes.iter().flat_map(encode).collect()
}
