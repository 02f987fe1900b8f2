//! Prints the IR, the parse errors and the ledger for some paths under the current folder.

use std::process::ExitCode;

use warpmend::frontend::{Frontend, WORKER_COMMAND, worker_main};
use warpmend::project::{Project, Request};
use warpmend::source::Span;
use warpmend::target::Target;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments == [WORKER_COMMAND] {
        return Ok(worker_main());
    }
    let paths = arguments.iter().map(std::fs::canonicalize).collect::<Result<_, _>>()?;
    let root = std::fs::canonicalize(".")?;
    let project = Project::discover(&Request { root: root.clone(), paths, ..Request::default() })?;
    let place = |span: Span| match project.sources.get(span.file) {
        Some(file) => {
            format!("{}:{}", file.path.strip_prefix(&root).unwrap_or(&file.path).display(), file.position(span.start).0)
        }
        None => "model".to_owned(),
    };
    let workers = std::thread::available_parallelism()?.get();
    let parsed = Frontend::start(workers)?.parse(&project, Target::DEFAULT, |_, unit| {
        let errors: String =
            unit.errors.iter().map(|error| format!("error {}: {}\n", place(error.span), error.message)).collect();
        format!("{unit}{errors}")
    })?;
    for unit in &parsed.units {
        print!("unit {} {:?}\n{}", project.path(unit.job.file).display(), unit.job.supposed, unit.result);
    }
    for gap in &parsed.ledger.unanalyzed {
        println!("unanalyzed {} {}: {}", gap.kind, place(gap.span), gap.reason);
    }
    for (name, span) in &parsed.ledger.unaccounted {
        println!("unaccounted {name} {}", place(*span));
    }
    println!("sites {}", project.sites);
    Ok(ExitCode::SUCCESS)
}
