//! `legacy-intrinsic`: shuffles and votes with no mask, which do not compile for sm_70 and later.
//! `raw-sync-intrinsic`: correct intrinsics that have a cooperative-groups form.
//!
//! The fix for both is a group's operation. Its risk is a group that differs from the lanes that called.

use std::collections::{BTreeMap, BTreeSet};

use super::reasons::{Context, Wording, note, repeat};
use super::{Finding, Rule, Subject};
use crate::analysis::{SiteFacts, Witness};
use crate::builtins::{self, Meaning};
use crate::ir::{Members, Operation};
use crate::source::Loc;

pub fn legacy(context: &Context) -> Vec<Finding> {
    findings(
        context,
        Rule::LegacyIntrinsic,
        |_, site| site.intrinsic.is_legacy(),
        |name, function| Wording {
            message: format!("`{name}` in `{function}` has no mask"),
            harm: "removed for sm_70 and later, where lanes need not run together",
        },
    )
}

fn is_numbered(site: &SiteFacts) -> bool {
    builtins::function(&site.name).is_some_and(|row| row.is(Meaning::Numbered))
}

pub fn raw(context: &Context) -> Vec<Finding> {
    let faulty: BTreeSet<Loc> = context.facts.defects.iter().map(|defect| defect.site).collect();
    let has_group_form = |loc: &Loc, site: &SiteFacts| {
        let has_form = match (site.intrinsic.members, site.intrinsic.operation) {
            (Members::Block, operation) => operation == Operation::Sync && !is_numbered(site),
            (Members::Mask, Operation::Uni | Operation::Collective) => false,
            (Members::Mask, _) => site.mask == Some(!0),
            _ => false,
        };
        has_form && !site.in_ptx && !faulty.contains(loc)
    };
    findings(context, Rule::RawSyncIntrinsic, has_group_form, |name, function| Wording {
        message: format!("`{name}` in `{function}` has a cooperative-groups form"),
        harm: "correct as it is, but a group says in its type who takes part",
    })
}

/// One finding for each intrinsic in each function.
fn findings(
    context: &Context,
    rule: Rule,
    picks: impl Fn(&Loc, &SiteFacts) -> bool,
    word: impl Fn(&str, &str) -> Wording,
) -> Vec<Finding> {
    let mut causes: BTreeMap<(Loc, &str), Vec<Loc>> = BTreeMap::new();
    for (loc, site) in context.facts.sites.iter().filter(|(loc, site)| picks(loc, site)) {
        causes.entry((site.function, &site.name)).or_default().push(*loc);
    }
    let finding = |((function, name), sites): ((Loc, &str), Vec<Loc>)| {
        let unreached = Witness {
            text: "no thread gets here with the arguments in sight, but it is compiled all the same".into(),
            ..Witness::default()
        };
        let witness = sites.iter().find_map(|site| context.facts.sites[site].example.as_ref()).unwrap_or(&unreached);
        let others = sites
            .iter()
            .filter(|site| site.span != sites[0].span)
            .map(|site| repeat(site.span, format!("`{name}` is used here too")));
        let macros =
            sites.iter().filter_map(|site| site.in_macro).map(|span| note(span, "it is written in this macro".into()));
        let related = others.chain(macros).collect();
        context.finding(
            rule,
            (sites[0], function),
            word(name, &context.function_name(function)),
            witness,
            Subject::Sites(sites),
            related,
        )
    };
    causes.into_iter().map(finding).collect()
}
