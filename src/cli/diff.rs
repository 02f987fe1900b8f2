//! `warpmend diff`

use std::collections::BTreeMap;

use miette::Result;

use super::args::Diff;
use super::series::Series;
use super::{Status, console, require_toolkit_with_masks, tried_fixes};
use crate::apply::Output;
use crate::config::Settings;
use crate::driver::{Change, Pipeline, recheck};
use crate::report::diff::{self, FileChange, Header};
use crate::report::summary::Migration;
use crate::report::{Report, html, text};

pub fn run(arguments: &Diff) -> Result<Status> {
    let settings = arguments.scope.settings()?;
    require_toolkit_with_masks(&settings)?;
    let series = arguments.patches.as_deref().map(|folder| Series::claim(folder, &settings)).transpose()?;
    let claim = |path| Output::claim(path, &settings.checkout, html::is_start_of_report);
    let report = arguments.html.as_deref().map(claim).transpose()?;
    let progress = console::progress();
    let pipeline = Pipeline::start(&settings, progress.clone())?;
    let is_accepted = |change: &Change| settings.accepted.allows(change.set());
    let rechecked = tried_fixes(&pipeline, &progress, &is_accepted)?;
    let first = rechecked.first.clone();

    let files = diff::between(first.sources(), rechecked.last.sources());
    console::print_diff(&patch(&settings, &files, &rechecked.taken))?;
    if let Some(output) = report {
        // Whoever plans the work needs to see the changes that are held back too.
        let with_held = || console::during(&progress, "Re-checking", || recheck(&pipeline, &first, &|_| true));
        let all = Change::all_in(&rechecked.last).any(|change| !is_accepted(&change)).then(with_held).transpose()?;
        let page = html::html(&settings, all.as_ref().unwrap_or(&rechecked));
        output.write(page.as_bytes())?;
        console::tell(&format!("Wrote the report to {}.\n", output.path().display()));
    }
    if let Some(series) = series {
        console::tell(&console::during(&progress, "Splitting", || series.write(&pipeline, &first, &rechecked))?);
    }

    let (left, invocation) = (Report::new(&settings, &rechecked.last), arguments.scope.invocation());
    let apply = if arguments.scope.options.accept_assumptions { "apply --accept-assumptions" } else { "apply" };
    let next = (!files.is_empty()).then(|| invocation.with(apply));
    let migration = Migration {
        rechecked: &rechecked,
        left: &left,
        files: &files,
        broken: BTreeMap::new(),
        unchanged: Some(&first),
    };
    console::tell(&migration.summary(&invocation, next));
    Ok(Status::attention_if(!files.is_empty() || left.fails_on_gaps()))
}

/// Its paths start at the current folder if they can, since git takes no `..` in a patch.
fn patch(settings: &Settings, files: &[FileChange], changes: &[Change]) -> Vec<u8> {
    if files.iter().all(|file| file.path.starts_with(&settings.cwd)) {
        return diff::unified(files, &settings.cwd, Header::Plain, changes);
    }
    let top = settings.checkout.top();
    console::tell(&format!("The diff's paths start at {}; apply it there.\n", text::printable(&top.to_string_lossy())));
    // With git's own header, `git apply` in this folder would pass over the files above it in silence.
    diff::unified(files, top, Header::Plain, changes)
}
