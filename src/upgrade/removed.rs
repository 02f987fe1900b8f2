//! `removed-api`: which uses are reported, and the fix of each. `migration-guides/removed-api.md` shows the fixes.

use super::repair::{Fix, Header, Refusal, Repair};
use super::table::{Form, Method};
use super::tree::Tree;
use super::uses::{self, Use};
use super::version_tests::Stage;
use super::{Request, definitions, fields, half, includes, textures};
use crate::project::build_files;
use crate::source::FileId;

pub fn repairs(tree: &Tree, request: &Request) -> Vec<Repair> {
    let (references, others): (Vec<_>, Vec<_>) =
        all_uses(tree).partition(|used| used.api.fix == Some(Method::LegacyTexture));
    let mut repairs = Vec::new();
    for used in others.into_iter().filter(|used| is_built(tree, request, used)) {
        repairs.extend(repair(tree, request, &[used], fix(tree, used)));
    }
    for family in textures::families(tree, references) {
        if family.uses.iter().any(|used| is_built(tree, request, used)) {
            let repair = repair(tree, request, &family.uses, family.fix(tree));
            repairs.extend(repair.map(|repair| Repair { title: "texture references".to_owned(), ..repair }));
        }
    }
    repairs
}

/// How many uses stop the build. It plans no fix.
pub fn count_blockers(tree: &Tree, request: &Request) -> usize {
    let blocks =
        |used: &Use| used.api.is_removed(tree.target) && is_built(tree, request, used) && is_active(request, used);
    all_uses(tree).filter(blocks).count()
}

fn all_uses<'a>(tree: &Tree<'a>) -> impl Iterator<Item = Use<'a>> {
    let project = tree.project;
    let code = project
        .sources
        .iter()
        .filter(|(file, source)| !includes::is_ours(project, *file) && build_files::kind(&source.path).is_none());
    code.flat_map(|(file, _)| uses::find(tree, file))
}

/// Whether it is in the paths, and the tests on the toolkit's version let the target see it.
fn is_built(tree: &Tree, request: &Request, used: &Use) -> bool {
    let stage = if used.api.form == Form::InDeviceCode { Stage::Device } else { Stage::Either };
    tree.project.chosen.contains(&used.span.file)
        && tree.is_compiled_by(tree.target, used.span.file, used.span.start, stage)
        && (used.api.form != Form::UnmarkedOperator || (request.runs_on_device)(used.span))
}

/// The parser sees only the device's pass, and so skips what is for the host alone.
fn is_active(request: &Request, used: &Use) -> bool {
    !(request.is_inactive)(used.span) || used.api.form != Form::InDeviceCode && used.depends_on_the_pass()
}

fn repair(tree: &Tree, request: &Request, uses: &[Use], outcome: Result<Fix, Refusal>) -> Option<Repair> {
    let covers_inactive = request.covers_inactive && outcome.is_ok();
    let shown =
        uses.iter().filter(|used| is_built(tree, request, used) && (covers_inactive || is_active(request, used)));
    let findings: Vec<_> = shown.map(Use::finding).collect();
    Some(Repair { title: findings.first()?.function.clone(), findings, outcome })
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
