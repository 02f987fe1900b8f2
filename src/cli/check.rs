//! `warpmend check`

use miette::Result;

use super::args::{Check, Format};
use super::{Status, console, first_pass};
use crate::apply::Output;
use crate::driver::{Pipeline, recheck};
use crate::report::baseline::Baseline;
use crate::report::{Report, annotations, human, json, sarif, summary, text};

pub fn run(arguments: &Check) -> Result<Status> {
    let settings = arguments.scope.settings()?;
    let mut baseline = arguments.baseline.as_deref().map(|path| Baseline::load(path, &settings)).transpose()?;
    let claim = |path| Output::claim(path, &settings.checkout, Baseline::is_start_of_one);
    let output = arguments.write_baseline.as_deref().map(claim).transpose()?;
    let progress = console::progress();
    let pipeline = Pipeline::start(&settings, progress.clone())?;
    let pass = first_pass(&pipeline, &progress)?;

    let mut report = Report::new(&settings, &pass);
    if let Some(output) = output {
        output.write(baseline.insert(Baseline::of(&report)).to_json().as_bytes())?;
        let findings = text::count(report.diagnostics.len(), "finding");
        console::tell(&format!("Wrote {findings} to {}.\n", output.path().display()));
    }
    if let Some(baseline) = baseline {
        baseline.hide(&mut report);
    }

    let summary = summary::check(&report, &arguments.scope.invocation());
    match arguments.format {
        Format::Human => console::print(&(human::human(&report) + &summary)),
        Format::Short => console::print(&human::short(&report)),
        Format::Json => console::print_exactly(json::json(&report).as_bytes()),
        Format::Sarif => {
            let rechecked = console::during(&progress, "Re-checking", || recheck(&pipeline, &pass, &|_| true))?;
            console::print_exactly(sarif::sarif(&report, &rechecked).as_bytes())
        }
        Format::Github => console::print_exactly(annotations::github(&report).as_bytes()),
        Format::Gitlab => console::print_exactly(annotations::gitlab(&report).as_bytes()),
    }?;
    if arguments.format != Format::Human {
        console::tell(&summary);
    }
    Ok(Status::attention_if(report.fails()))
}
