//! Migrates many kernels in one project, and runs them as one program.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::common::strict::Program;
use crate::common::{Project, entries, field};
use crate::syntax::Kernel;
use crate::{print, reference};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The result differs from the reference's, or a second `apply` changed it.
    WrongRewrite,
    ToolFailed,
    /// It is not flagged, and fails on the strict runtime.
    Missed,
    FalseAlarm,
    NotRewritten,
    /// It is missed, at an address that the data chooses.
    MissedByData,
    Rewritten,
    /// It is not flagged, and passes as it is.
    Quiet,
}

pub struct Outcome {
    pub seed: u64,
    pub verdict: Verdict,
    pub detail: String,
    pub before: String,
    pub after: String,
}

fn file_name(kernel: &Kernel) -> String {
    format!("kernel_{}.cu", kernel.seed)
}

pub fn project_of(kernels: &[Kernel]) -> Project {
    let project = Project::empty();
    kernels.iter().for_each(|kernel| project.write(file_name(kernel), print::file(kernel)));
    project
}

/// One program that checks these kernels, as `sources` has them, against the reference.
pub fn program_of(kernels: &[&Kernel], sources: &Project) -> Project {
    let (mut files, mut checks) = (String::from("#include \"driver.h\"\n"), String::new());
    let program = Project::program("");
    for kernel in kernels {
        let (name, seed) = (file_name(kernel), kernel.seed);
        let wanted: Vec<_> = reference::run(kernel).unwrap().iter().map(|value| format!("{value}u")).collect();
        writeln!(files, "#include \"{name}\"\nconst unsigned wanted_{seed}[] = {{{}}};", wanted.join(",")).unwrap();
        writeln!(
            checks,
            "  run({{{seed}, launch_{seed}, {}, {}, {}, wanted_{seed}}}, argc, argv);",
            kernel.block_size(),
            kernel.threads(),
            kernel.n
        )
        .unwrap();
        program.write(&name, sources.bytes(&name));
    }
    program.write("driver.h", include_str!("driver.h"));
    program.write("main.cu", format!("{files}\nint main(int argc, char** argv) {{\n{checks}}}\n"));
    program
}

/// What goes wrong on the strict runtime, by seed.
pub fn faults(kernels: &[&Kernel], sources: &Project) -> BTreeMap<u64, String> {
    let program = match (Program::build(&program_of(kernels, sources)), kernels) {
        (Ok(program), _) => program,
        (Err(error), [only]) => return BTreeMap::from([(only.seed, error)]),
        (Err(error), []) => panic!("the driver {error}"),
        (Err(_), _) => {
            return kernels.chunks(kernels.len().div_ceil(2)).flat_map(|half| faults(half, sources)).collect();
        }
    };
    let mut faults = BTreeMap::new();
    while let Some((fault, ran)) = program.failed_run(&faults.keys().map(u64::to_string).collect::<Vec<_>>()) {
        let last_begun = ran.stdout.lines().filter_map(|line| line.strip_prefix("seed ")?.parse().ok()).next_back();
        faults.insert(last_begun.unwrap_or_else(|| panic!("the driver fails: {ran:?}")), fault);
    }
    faults
}

/// For each file, the rules that `check` reports.
fn findings(project: &Project) -> Result<BTreeMap<String, BTreeSet<String>>, String> {
    let report = project.try_report(&[])?;
    if let Some(lost) =
        entries(&report, "unanalyzed").iter().find(|site| !["inactive", "undecided"].contains(&field(site, "kind")))
    {
        return Err(format!("unanalyzed: {lost}"));
    }
    let mut rules = BTreeMap::<_, BTreeSet<_>>::new();
    for finding in entries(&report, "findings") {
        rules.entry(field(finding, "path").to_owned()).or_default().insert(field(finding, "rule").to_owned());
    }
    Ok(rules)
}

fn apply(project: &Project, kernels: &[Kernel], style: &str) -> Result<(), String> {
    for (hides_size, flags) in [(false, &["apply"][..]), (true, &["apply", "--accept-assumptions"])] {
        let files: Vec<_> = kernels.iter().filter(|kernel| kernel.hides_size == hides_size).map(file_name).collect();
        if !files.is_empty() {
            project
                .output(&[flags, &["--style", style], &Vec::from_iter(files.iter().map(String::as_str))].concat())?;
        }
    }
    Ok(())
}

/// Judges each kernel. `keep` is given a program with the rewritten ones.
pub fn judge(kernels: &[Kernel], style: &str, keep: &impl Fn(Project)) -> Vec<Outcome> {
    try_judge(kernels, style, keep).unwrap_or_else(|detail| match kernels {
        [only] => vec![Outcome {
            seed: only.seed,
            verdict: Verdict::ToolFailed,
            detail,
            before: print::file(only),
            after: String::new(),
        }],
        _ => kernels.chunks(kernels.len().div_ceil(2)).flat_map(|half| judge(half, style, keep)).collect(),
    })
}

fn try_judge(kernels: &[Kernel], style: &str, keep: &impl Fn(Project)) -> Result<Vec<Outcome>, String> {
    let project = project_of(kernels);
    let found = findings(&project)?;
    apply(&project, kernels, style)?;
    let migrated: Vec<_> = kernels.iter().map(|kernel| project.text(file_name(kernel))).collect();
    let left = findings(&project)?;
    let finished: Vec<_> = kernels.iter().filter(|kernel| !left.contains_key(&file_name(kernel))).collect();
    let faults = faults(&finished, &project);
    let rewritten: Vec<_> = finished.into_iter().filter(|kernel| found.contains_key(&file_name(kernel))).collect();
    keep(program_of(&rewritten, &project));
    apply(&project, kernels, style)?;

    let outcomes = kernels.iter().zip(migrated).map(|(kernel, after)| {
        let name = file_name(kernel);
        let (verdict, detail) = match (found.get(&name), left.get(&name), faults.get(&kernel.seed)) {
            _ if project.text(&name) != after => (Verdict::WrongRewrite, "a second apply changed it".into()),
            (Some(_), _, Some(fault)) => (Verdict::WrongRewrite, fault.clone()),
            (None, _, Some(fault)) if kernel.has_data_addresses => (Verdict::MissedByData, fault.clone()),
            (None, _, Some(fault)) => (Verdict::Missed, fault.clone()),
            (Some(rules), ..) if kernel.is_correct => (Verdict::FalseAlarm, format!("{rules:?}")),
            (_, Some(rules), _) => (Verdict::NotRewritten, format!("{rules:?}")),
            (Some(_), None, None) => (Verdict::Rewritten, String::new()),
            (None, None, None) => (Verdict::Quiet, String::new()),
        };
        Outcome { seed: kernel.seed, verdict, detail, before: print::file(kernel), after }
    });
    Ok(outcomes.collect())
}
