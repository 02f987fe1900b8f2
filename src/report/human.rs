//! The `human` and `short` formats. Colours are escape codes, which the output stream drops if it must.

use std::fmt::{self, Write};

use bstr::ByteSlice;
use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents, Severity, SourceCode,
    SourceSpan, SpanContents, ThemeCharacters, ThemeStyles,
};

use super::text::{BOLD, YELLOW, printable};
use super::{Diagnostic, Report};
use crate::config::timeline::Level;

/// A generated line can be megabytes long. Only this much of it is shown on each side of a finding.
const MOST_BYTES_BESIDE: usize = 160;
const MOST_REASONS: usize = 8;

pub fn human(report: &Report) -> String {
    let theme = GraphicalTheme { characters: ThemeCharacters::unicode(), styles: ThemeStyles::ansi() };
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_context_lines(1);
    let mut out = String::new();
    for diagnostic in &report.diagnostics {
        let _ = handler.render_report(&mut out, &Snippet::new(report, diagnostic));
        let reasons = diagnostic.reasons();
        let unlisted = reasons.len().checked_sub(MOST_REASONS).filter(|&number| number > 1);
        let listed = &reasons[..reasons.len() - unlisted.unwrap_or(0)];
        let notes = listed.iter().map(|(place, message)| format!("{place}: {message}"));
        let more = unlisted.map(|number| format!("and {number} more places, which `--format json` lists"));
        let because = notes.chain(more).map(|text| ("because", text));
        let guide = diagnostic.finding.map(|_| ("guide", format!("warpmend explain {}", diagnostic.rule)));
        for (label, text) in because.chain(diagnostic.details()).chain(guide) {
            let _ = writeln!(out, "{BOLD}{label:>9}:{BOLD:#} {}", printable(&text));
        }
        out.push('\n');
    }
    let gaps = gaps(report);
    out + &gaps + if gaps.is_empty() { "" } else { "\n" }
}

pub fn short(report: &Report) -> String {
    report.diagnostics.iter().map(|diagnostic| headline(diagnostic) + "\n").collect::<String>() + &gaps(report)
}

pub fn headline(diagnostic: &Diagnostic) -> String {
    let Diagnostic { place, level, rule, message, .. } = diagnostic;
    printable(&format!("{place}: {}[{rule}]: {message}", level.name()))
}

/// A line for each place that was not analysed.
pub fn gaps(report: &Report) -> String {
    let line = |gap: &crate::frontend::Unanalyzed| {
        let place = printable(&report.place(gap.span).to_string());
        format!("{place}: {YELLOW}unanalyzed[{}]{YELLOW:#}: {}\n", gap.kind, printable(&gap.reason))
    };
    report.pass.gaps().map(line).collect()
}

/// A finding's first line with one on each side, decoded for the terminal.
#[derive(Debug)]
struct Snippet {
    title: String,
    level: Level,
    label: LabeledSpan,
    text: String,
    path: String,
    /// These count from 0, as miette's do.
    first_line: usize,
    column: usize,
}

impl Snippet {
    fn new(report: &Report, diagnostic: &Diagnostic) -> Snippet {
        let bytes = report.pass.sources().get(diagnostic.span.file).map_or(&[][..], |file| &file.bytes);
        let (before, rest) = bytes.split_at((diagnostic.span.start as usize).min(bytes.len()));
        let line = rest.lines().next().unwrap_or_default();
        let (marked, after) = rest.split_at(line.len().min(diagnostic.span.range().len()).min(MOST_BYTES_BESIDE));
        let shown =
            |bytes: &[u8]| printable(bytes.to_str_lossy().trim_end_matches('\r').trim_start_matches('\u{feff}'));
        let head = |line: &[u8]| shown(&line[..line.len().min(MOST_BYTES_BESIDE)]);

        let mut lines_before = before.rsplit_str("\n");
        let lead = lines_before.next().unwrap_or_default();
        let previous = lines_before.next().map(|line| head(line) + "\n");
        let first_line = (diagnostic.place.line as usize).saturating_sub(1 + usize::from(previous.is_some()));
        let mut text = previous.unwrap_or_default() + &shown(&lead[lead.len().saturating_sub(MOST_BYTES_BESIDE)..]);
        let start = text.len();
        text += &shown(marked);
        let harm = Some(printable(diagnostic.harm)).filter(|harm| !harm.is_empty());
        let label = LabeledSpan::new_primary_with_span(harm, start..text.len());
        text.extend(after.lines().take(2).map(|line| head(line) + "\n"));

        Snippet {
            title: printable(&format!("{}[{}]: {}", diagnostic.level.name(), diagnostic.rule, diagnostic.message)),
            level: diagnostic.level,
            label,
            text,
            path: printable(&diagnostic.place.path),
            first_line,
            column: (diagnostic.place.column as usize).saturating_sub(1),
        }
    }
}

impl fmt::Display for Snippet {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{BOLD}{}{BOLD:#}", self.title)
    }
}

impl std::error::Error for Snippet {}

impl miette::Diagnostic for Snippet {
    fn severity(&self) -> Option<Severity> {
        Some(match self.level {
            Level::Note => Severity::Advice,
            Level::Warning => Severity::Warning,
            Level::Error => Severity::Error,
        })
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(self.label.clone())))
    }
}

impl SourceCode for Snippet {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        lines_before: usize,
        lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let read = self.text.read_span(span, lines_before, lines_after)?;
        let (path, line) = (self.path.clone(), self.first_line + read.line());
        Ok(Box::new(MietteSpanContents::new_named(
            path,
            read.data(),
            *read.span(),
            line,
            self.column,
            read.line_count(),
        )))
    }
}
