//! What keeps an old project from building with a newer toolkit, and the edits that mend it.
//!
//! It reads tokens and the text of build files, and no parse, since nearly all of this lies outside device code. It
//! opens no file. Its facts are in `rewrites/`.

mod build;
mod definitions;
mod fields;
mod half;
mod includes;
mod libraries;
mod place;
mod removed;
mod repair;
mod table;
mod textures;
mod tree;
mod uses;
mod version_tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use bstr::ByteSlice;

use self::repair::{Refusal, Repair};
use self::table::Api;
use self::tree::Tree;
use crate::project::Project;
use crate::rewrite::{ChangeSet, Manual, Plan, Safety};
use crate::rules::{Finding, Rule};
use crate::source::{FileId, Sources, Span};
use crate::target::Target;

pub struct Request<'a> {
    pub project: &'a Project,
    pub target: Target,
    /// All the targets of the run. Build files come to name their architectures.
    pub targets: &'a [Target],
    pub rules: &'a BTreeSet<Rule>,
    /// Whether to report, and so to fix, what only some build's macros bring into view.
    pub covers_inactive: bool,
    /// Whether the parser skipped this text, in the files that it saw.
    pub is_inactive: &'a dyn Fn(Span) -> bool,
    /// Whether the parser found that device code reaches the function round this text.
    pub runs_on_device: &'a dyn Fn(Span) -> bool,
}

/// The findings for one target, each with its fix or the reason why it has none.
#[derive(Default)]
pub struct Survey {
    repairs: Vec<Repair>,
    /// The headers that fixes would make. Edits refer to them as empty files.
    pub new_files: Vec<PathBuf>,
}

/// Whether a finding of these rules no longer builds with `target`, rather than being only deprecated.
pub fn blocks(finding: &Finding, sources: &Sources, target: Target) -> bool {
    let name = bstr::concat(sources.bytes(finding.span).fields());
    finding.rule == Rule::BuildFlags || Api::named(&name).iter().any(|api| api.is_removed(target))
}

/// How many places stop the build. It is quicker than a survey.
pub fn count_blockers(request: &Request) -> usize {
    let files = Tree::unread_files(request.project);
    let tree = Tree::new(request.project, request.target, &files);
    let in_code = request.rules.contains(&Rule::RemovedApi).then(|| removed::count_blockers(&tree, request));
    let in_builds = request.rules.contains(&Rule::BuildFlags).then(|| build::repairs(&tree, request.targets).len());
    in_code.unwrap_or(0) + in_builds.unwrap_or(0)
}

impl Survey {
    pub fn of(request: &Request) -> Survey {
        let files = Tree::unread_files(request.project);
        let tree = Tree::new(request.project, request.target, &files);
        let mut survey = Survey::default();
        if request.rules.contains(&Rule::RemovedApi) {
            survey.repairs = removed::repairs(&tree, request);
            survey.new_files = includes::add(&tree, &mut survey.repairs);
        }
        if request.rules.contains(&Rule::BuildFlags) {
            survey.repairs.extend(build::repairs(&tree, request.targets));
        }
        survey
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.repairs.iter().flat_map(|repair| &repair.findings)
    }

    /// Adds to `plan` the answer for each of its findings that is still in `open`, and takes it out of that.
    pub fn plan(&self, open: &mut BTreeMap<Span, usize>, is_editable: &dyn Fn(FileId) -> bool, plan: &mut Plan) {
        for repair in &self.repairs {
            let findings: Vec<_> = repair.findings.iter().filter_map(|finding| open.remove(&finding.span)).collect();
            let is_whole = findings.len() == repair.findings.len();
            let outcome = match &repair.outcome {
                Ok(fix) if is_whole && fix.edits.iter().all(|edit| is_editable(edit.span.file)) => Ok(fix),
                Ok(_) => Err(Refusal::new(
                    "its fix must also change code that is silenced, excluded or outside the paths given",
                    "run warpmend on all of that code",
                )),
                Err(refusal) => Err(refusal.clone()),
            };
            match outcome {
                Ok(fix) => plan.change_sets.push(ChangeSet {
                    findings,
                    function: repair.title.clone(),
                    kernels: BTreeSet::new(),
                    edits: fix.edits.clone(),
                    safety: Safety::Safe,
                    reasons: vec![fix.reason.clone()],
                }),
                Err(Refusal { reason, step }) => {
                    for finding in findings {
                        plan.manual.push(Manual { finding, reason: reason.clone(), step: step.clone() });
                    }
                }
            }
        }
    }
}
