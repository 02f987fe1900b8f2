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
mod repair;
mod table;
mod textures;
mod tree;
mod uses;
mod version_tests;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use bstr::ByteSlice;

use self::repair::{Fix, Header, Refusal, Repair};
use self::table::{Api, Form, Method};
use self::tree::Tree;
use self::uses::Use;
use self::version_tests::Stage;
use crate::project::Project;
use crate::rewrite::{ChangeSet, Manual, Plan, Safety};
use crate::rules::{Finding, Rule};
use crate::source::{FileId, Sources, Span};
use crate::target::{Target, Toolkit};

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

impl Survey {
    pub fn of(request: &Request) -> Survey {
        let files = request.project.sources.iter().map(|(id, _)| (id, OnceCell::new())).collect();
        let tree = Tree::new(request.project, request.target, &files);
        let mut survey = Survey::default();
        if request.rules.contains(&Rule::RemovedApi) {
            survey.repairs = removed_api(&tree, request);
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

/// Whether text must follow a reference's new type: the target compiles it, or the last toolkit with references does.
fn is_kept_in_step(tree: &Tree, span: Span) -> bool {
    const LAST_WITH_REFERENCES: Toolkit = Toolkit(11, 8);
    let older = Target { toolkit: (LAST_WITH_REFERENCES.0, LAST_WITH_REFERENCES.1), ..tree.target };
    tree.is_compiled(span.file, span.start) || tree.is_compiled_by(older, span.file, span.start, Stage::Either)
}

fn removed_api<'a>(tree: &Tree<'a>, request: &Request) -> Vec<Repair> {
    let project = request.project;
    let is_compiled = |used: &Use| {
        let stage = if used.api.form == Form::InDeviceCode { Stage::Device } else { Stage::Either };
        tree.is_compiled_by(tree.target, used.span.file, used.span.start, stage)
            && (used.api.form != Form::UnmarkedOperator || (request.runs_on_device)(used.span))
    };
    // The parser sees only the device's pass, and so skips what is for the host alone.
    let is_active = |used: &Use| {
        !(request.is_inactive)(used.span) || used.api.form != Form::InDeviceCode && used.depends_on_the_pass()
    };
    let repair = |uses: &[Use], title: Option<&str>, outcome: Result<Fix, Refusal>| {
        let covers_inactive = request.covers_inactive && outcome.is_ok();
        let shown = uses.iter().filter(|it| project.chosen.contains(&it.span.file) && is_compiled(it));
        let findings: Vec<_> = shown.filter(|it| covers_inactive || is_active(it)).map(Use::finding).collect();
        let title = title.map_or(findings.first()?.function.clone(), str::to_owned);
        Some(Repair { findings, title, outcome })
    };

    let (mut repairs, mut references) = (Vec::new(), Vec::new());
    for (file, source) in project.sources.iter() {
        if includes::is_ours(project, file) || crate::project::build_files::kind(&source.path).is_some() {
            continue;
        }
        for used in uses::find(tree, file) {
            if used.api.fix == Some(Method::LegacyTexture) {
                references.extend(is_kept_in_step(tree, used.span).then_some(used));
            } else if project.chosen.contains(&file) && is_compiled(&used) {
                repairs.extend(repair(&[used], None, fix(tree, used)));
            }
        }
    }
    for family in textures::families(tree, references) {
        if family.uses.iter().any(|used| project.chosen.contains(&used.span.file)) {
            repairs.extend(repair(&family.uses, Some("texture references"), family.fix(tree)));
        }
    }
    repairs
}

fn fix<'a>(tree: &Tree<'a>, used: Use<'a>) -> Result<Fix, Refusal> {
    let (place, name, step) = (used.place, used.name(), used.api.instead());
    let renamed = |new: &str| vec![place.file.replace(used.span.start..used.span.end, new)];
    if used.api.form == Form::DeviceCall && may_come_from_a_library(tree, place.file.id) {
        return Err(Refusal::new(format!("`using namespace` may bring in a library's own `{name}`"), step));
    }
    match &used.api.fix {
        // It may be a wrapper round the old name.
        Some(Method::Rename(new)) if tree.is_own(place, new.as_bytes()) => {
            Err(Refusal::new(format!("the project has a `{new}` of its own"), step))
        }
        Some(Method::Rename(new)) => Ok(Fix::new(renamed(new), format!("Writes `{new}` for `{name}`."))),
        Some(Method::LegacyCall) => {
            let stem = name.trim_start_matches("cuda").trim_start_matches("cu").trim_end_matches("_v2");
            let new = format!("legacy{}{}", stem[..1].to_uppercase(), &stem[1..]);
            let reason = format!("Calls `{new}`, which takes the old arguments with every toolkit from 11.8 on.");
            Ok(Fix::new(renamed(&new), reason).needing(Header::Calls, used.span))
        }
        Some(Method::LegacyName(new)) if place.peek(-1) != b"using" => {
            let reason = format!("Writes `{new}`, which does what `{name}` did.");
            Ok(Fix::new(renamed(new), reason).needing(Header::Calls, used.span))
        }
        Some(Method::LegacyName(_)) => {
            Err(Refusal::new("a `using` lets other code name it without its namespace", step))
        }
        Some(Method::Include) => {
            let Form::DeclaredIn(header) = &used.api.form else { unreachable!("the table names the header") };
            Ok(Fix::new(Vec::new(), format!("Includes `{header}`.")).needing(Header::Toolkit(header), used.span))
        }
        Some(Method::Guard { condition, made_of }) => definitions::guard(place, condition, made_of, &step),
        Some(Method::MarkForDevice) => Ok(definitions::mark_for_device(place)),
        Some(Method::Attribute(attribute)) => fields::attribute(tree, place, attribute, &step),
        Some(Method::Expression(template)) => fields::expression(tree, place, template, &step),
        Some(Method::HalfBits) => half::fix(tree, place, step),
        None if !used.api.is_removed(tree.target) => {
            Err(Refusal::new(format!("`{name}` still compiles, and nothing newer does exactly the same"), step))
        }
        Some(Method::LegacyTexture) | None => Err(Refusal::new("nothing newer does exactly the same", step)),
    }
}

/// Whether the file opens a namespace that the tree does not declare, and that may have a `saturate` of its own.
fn may_come_from_a_library(tree: &Tree, file: FileId) -> bool {
    let is_known = |name: &[u8]| matches!(name, b"std" | b"thrust" | b"cub" | b"cooperative_groups" | b"nvcuda");
    let mut directives =
        tree.file(file).code.windows(3).filter(|three| three[0].is("using") && three[1].is("namespace"));
    directives.any(|three| !is_known(three[2].text) && tree.items(file, three[2].text).is_empty())
}
