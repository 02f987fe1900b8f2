//! `warpmend check`

use miette::Result;

use super::args::{Check, Format, Scope};
use super::{Status, console, tried_fixes};
use crate::apply::Output;
use crate::driver::{Change, Pipeline};
use crate::report::baseline::Baseline;
use crate::report::{Report, annotations, human, json, sarif, summary, text};

pub fn run(arguments: &Check) -> Result<Status> {
    let whole = Scope { paths: vec![".".into()], options: arguments.scope.options.clone() };
    let scope = if arguments.changed { &whole } else { &arguments.scope };
    let mut settings = scope.settings()?;
    if arguments.changed {
        settings.narrow_to(&arguments.scope.paths, arguments.baseline.as_deref());
    }
    let mut baseline = arguments.baseline.as_deref().map(|path| Baseline::load(path, &settings)).transpose()?;
    let claim = |path| Output::claim(path, &settings.checkout, Baseline::is_start_of_one);
    let output = arguments.write_baseline.as_deref().map(claim).transpose()?;
    let progress = console::progress();
    let is_wanted = |change: &Change| match arguments.format {
        // It shows no fix, so it need not pay for a second parse.
        Format::Short => false,
        // It carries the edits of assumed fixes too.
        Format::Sarif => true,
        _ => settings.accepted.allows(change.set()),
    };
    let rechecked = tried_fixes(&Pipeline::start(&settings, progress.clone())?, &progress, &is_wanted)?;

    let mut report = Report::new(&settings, &rechecked.first);
    if let Some(output) = output {
        output.write(baseline.insert(Baseline::of(&report)).to_json().as_bytes())?;
        let findings = text::count(report.diagnostics.len(), "finding");
        console::tell(&format!("Wrote {findings} to {}.\n", output.path().display()));
    }
    if let Some(baseline) = baseline {
        baseline.hide(&mut report);
    }

    let summary = summary::check(&report, &scope.invocation(), arguments.format != Format::Short);
    match arguments.format {
        Format::Human => console::print(&(human::human(&report) + &summary)),
        Format::Short => console::print(&human::short(&report)),
        Format::Json => console::print_exactly(json::json(&report).as_bytes()),
        Format::Sarif => console::print_exactly(sarif::sarif(&report, &rechecked).as_bytes()),
        Format::Github => console::print_exactly(annotations::github(&report).as_bytes()),
        Format::Gitlab => console::print_exactly(annotations::gitlab(&report).as_bytes()),
    }?;
    if arguments.format != Format::Human {
        console::tell(&summary);
    }
    Ok(Status::attention_if(report.fails()))
}
