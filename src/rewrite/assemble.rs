//! Turns drafts into edits, and gathers the edits that belong together into change sets.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use super::assumptions::{assumptions, one_definition};
use super::draft::Draft;
use super::plan::Planner;
use super::syntax::{Body, Node, Patch, print, text, words};
use super::twins::{is_redefined, macros_in};
use super::{Attempt, ChangeSet, Edit, Refusal, Safety, guarded};
use crate::ir::Macro;
use crate::source::{Loc, Span};

/// The edits of one function.
#[derive(Default)]
struct Share {
    findings: BTreeSet<usize>,
    edits: Vec<Edit>,
    includes: Vec<Edit>,
}

/// Fails with the findings that cannot be fixed after all.
pub fn assemble(mut planner: Planner) -> Result<Vec<ChangeSet>, BTreeMap<usize, Refusal>> {
    planner.complete_overloads();
    if !planner.refused.is_empty() {
        return Err(planner.refused);
    }
    let input = planner.program.input;
    let mut drafts: Vec<_> = planner.drafts.into_values().filter(|draft| !draft.causes.is_empty()).collect();
    drafts.sort_by_key(|draft| draft.function.span.end - draft.function.span.start);
    let mut shares: Vec<(Share, Option<&Draft>)> = Vec::new();
    let agreed = agreed_macro_edits(&drafts);
    let mut refused = BTreeMap::new();
    for draft in &mut drafts {
        let mut share = Share { findings: draft.causes.clone(), ..Share::default() };
        match guarded(|| edit_function(draft, &agreed, &mut share, &mut shares)) {
            Ok(()) => shares.push((share, None)),
            Err(refusal) => refused.extend(draft.causes.iter().map(|&cause| (cause, refusal.clone()))),
        }
    }
    for (share, _) in &shares {
        if let Some(edit) = share.edits.iter().find(|edit| !input.editable.contains(&edit.span.file)) {
            let name = input.sources.get(edit.span.file).and_then(|file| file.path.file_name()).unwrap_or_default();
            let refusal = Refusal::new(
                format!("the fix also changes {}, which is outside the paths given", name.display()),
                "run warpmend on that file too",
            );
            refused.extend(share.findings.iter().map(|&cause| (cause, refusal.clone())));
        }
    }
    if !refused.is_empty() {
        return Err(refused);
    }
    shares.iter_mut().zip(&drafts).for_each(|(share, draft)| share.1 = Some(draft));
    Ok(gather(shares).into_iter().map(|group| change_set(input, group)).collect())
}

/// The patches of a macro's body that every expansion needs alike.
fn agreed_macro_edits(drafts: &[Draft]) -> BTreeMap<Span, Vec<u8>> {
    let mut wanted = BTreeMap::<Span, (BTreeSet<Option<Vec<u8>>>, BTreeSet<Span>, Span)>::new();
    for draft in drafts {
        for Patch { span, usage, text } in draft.speller.patches() {
            let definition = draft.unit.macros.iter().map(|known| known.span).find(|known| known.contains(span));
            if let Some((usage, definition)) = usage.zip(definition) {
                let entry = wanted.entry(span).or_insert_with(|| (BTreeSet::new(), BTreeSet::new(), definition));
                entry.0.insert(draft.speller.spell(&text).ok());
                entry.1.insert(usage);
            }
        }
    }
    let Some(facts) = drafts.first().map(|draft| draft.program.facts) else { return BTreeMap::new() };
    let mut expansions = BTreeMap::<Span, BTreeSet<Span>>::new();
    let calls = facts.functions.values().flat_map(|function| &function.callers).map(|caller| &caller.0);
    for Loc { span, in_macro } in facts.sites.keys().chain(calls) {
        expansions.entry(in_macro.unwrap_or_default()).or_default().insert(*span);
    }
    let is_agreed = |(texts, usages, definition): &(BTreeSet<Option<Vec<u8>>>, BTreeSet<Span>, Span), span: Span| {
        let own = expansions.range(super::syntax::empty_at(*definition)..=Span { end: u32::MAX, ..span });
        let holder = own.rev().find(|(call, _)| call.contains(span) || call.start == call.end);
        texts.len() == 1 && holder.is_none_or(|(_, all)| all.is_subset(usages))
    };
    let disputed: BTreeSet<_> =
        wanted.iter().filter(|(span, entry)| !is_agreed(entry, **span)).map(|(_, entry)| entry.2).collect();
    let agreed = wanted.into_iter().filter(|(_, entry)| !disputed.contains(&entry.2));
    agreed.filter_map(|(span, entry)| Some((span, entry.0.into_iter().next()??))).collect()
}

/// `inner` holds the edits so far, of which those inside the function's new text become part of it.
fn edit_function(
    draft: &mut Draft,
    agreed: &BTreeMap<Span, Vec<u8>>,
    share: &mut Share,
    inner: &mut [(Share, Option<&Draft>)],
) -> Attempt<()> {
    let in_macros: Vec<_> = draft.speller.patches().filter_map(|patch| Some((patch.span, patch.usage?))).collect();
    let (mut expanded, mut opened) = (Vec::new(), Vec::new());
    for (span, usage) in in_macros {
        match agreed.get(&span) {
            Some(text) => share.edits.push(Edit { span, text: text.clone() }),
            None => {
                let on_the_way = draft.speller.opened_macros(usage);
                if !on_the_way.iter().any(|known| known.span.contains(span)) {
                    return Err(Refusal::macro_in_the_way());
                }
                opened.extend(on_the_way);
                expanded.push(Patch { span: usage, usage: None, text: draft.speller.expanded_use(usage)? });
            }
        }
    }
    if !expanded.is_empty() {
        draft.because("expand the macro here, since its uses need different changes");
    }
    expanded.into_iter().for_each(|patch| draft.speller.repatch(patch));

    let (sources, body) = (draft.speller.sources, draft.function.body.loc.span);
    let is_moved = |node: &Node| node.any(&mut |inner| draft.speller.moves_within(&inner.code()));
    let is_as_written = draft.body.nodes.iter().map(|node| &node.span).eq(&draft.statements)
        && draft.body.nodes.iter().all(|node| node.is_unchanged() && !is_moved(node));
    if !is_as_written {
        if draft.body_is_opaque() {
            return Err(Refusal::macro_in_the_way());
        }
        for (other, _) in inner {
            for edit in other.edits.extract_if(.., |edit| body.contains(edit.span)) {
                draft.speller.repatch(Patch { span: edit.span, usage: None, text: text![&edit.text[..]] });
                share.findings.extend(&other.findings);
            }
        }
        let new: &Body = &draft.body;
        let new = print(&draft.speller, &draft.layout, new, body)?;
        let directives = |text: &[u8]| text.lines().filter(|line| line.trim_ascii_start().starts_with(b"#if")).count();
        if directives(&new) < directives(sources.bytes(body)) {
            let reason = "a statement that must be written anew holds a preprocessor conditional";
            return Err(Refusal::new(reason, "give the conditional whole statements"));
        }
        let uses = |text: &[u8], known: &Macro| words(text).filter(|word| *word == known.name.as_bytes()).count();
        let used = macros_in(sources, draft.unit, body).into_iter();
        opened.extend(used.filter(|known| uses(&new, known) < uses(sources.bytes(body), known)));
        share.edits.push(trimmed(body, sources.bytes(body), &new));
    }
    for known in opened {
        if draft.program.builds.twins.ambiguous.contains(&(draft.function.key, known.name.clone())) {
            let reason =
                format!("`{}` must be expanded, and its file is included with several definitions", known.name);
            return Err(Refusal::new(reason, "make the change in each definition"));
        }
        draft.assumptions.extend(is_redefined(sources, draft.unit, known).then(|| one_definition(&known.name)));
    }
    let mut done = 0;
    let mut patches: Vec<_> = draft.speller.patches().filter(|patch| patch.usage.is_none()).collect();
    patches.sort_by_key(|patch| (patch.span.start, std::cmp::Reverse(patch.span.end)));
    for patch in patches.into_iter().filter(|patch| is_as_written || !body.contains(patch.span)) {
        if patch.span.start >= done {
            done = patch.span.end;
            share.edits.push(Edit { span: patch.span, text: draft.speller.spell(&patch.text)? });
        }
    }
    share.edits.extend(draft.outside.iter().cloned());
    let header = draft.header();
    share.includes.extend(header.reduce.iter().filter(|_| draft.groups.needs_reduce).cloned());
    share.includes.extend(header.edits.iter().filter(|_| draft.groups.needs_header).cloned());
    share.includes.extend(header.type_traits.iter().filter(|_| draft.groups.needs_type_traits).cloned());
    Ok(())
}

/// An edit of only the whole lines that differ.
fn trimmed(span: Span, old: &[u8], new: &[u8]) -> Edit {
    let same = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let head = old[..same].iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    let same = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let tail = old[old.len() - same..].iter().position(|&byte| byte == b'\n').map_or(0, |newline| same - newline - 1);
    let span = Span { start: span.start + head as u32, end: span.end - tail as u32, ..span };
    Edit { span, text: new[head..new.len() - tail].to_vec() }
}

/// Groups the shares that have a finding or an edit in common.
fn gather<'d, 'a>(shares: Vec<(Share, Option<&'d Draft<'a>>)>) -> Vec<Vec<(Share, Option<&'d Draft<'a>>)>> {
    let mut leader: Vec<usize> = (0..shares.len()).collect();
    fn root(leader: &mut [usize], mut index: usize) -> usize {
        while leader[index] != index {
            leader[index] = leader[leader[index]];
            index = leader[index];
        }
        index
    }
    let mut first_with = BTreeMap::new();
    for (index, (share, _)) in shares.iter().enumerate() {
        let keys =
            share.findings.iter().map(|&finding| Ok(finding)).chain(share.edits.iter().map(|edit| Err(edit.span)));
        for key in keys {
            let (ours, theirs) = (root(&mut leader, index), root(&mut leader, *first_with.entry(key).or_insert(index)));
            leader[ours] = theirs;
        }
    }
    let mut groups = BTreeMap::<usize, Vec<_>>::new();
    for (index, share) in shares.into_iter().enumerate() {
        groups.entry(root(&mut leader, index)).or_default().push(share);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| group.iter().filter_map(|(share, _)| share.findings.first().copied()).min());
    groups
}

fn change_set(input: &super::Input, group: Vec<(Share, Option<&Draft>)>) -> ChangeSet {
    let findings: BTreeSet<_> = group.iter().flat_map(|(share, _)| &share.findings).copied().collect();
    let (mut reasons, mut assumed, mut kernels) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for (_, draft) in &group {
        for reason in draft.iter().flat_map(|draft| &draft.reasons).map(|reason| reason.to_string()) {
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
        assumed.extend(draft.iter().flat_map(|draft| assumptions(draft)));
        let facts = draft.and_then(|draft| input.facts.functions.get(&draft.function.key));
        kernels.extend(facts.iter().flat_map(|facts| &facts.kernels).map(|name| name.to_string()));
    }
    let edits: BTreeSet<_> =
        group.into_iter().flat_map(|(share, _)| share.edits.into_iter().chain(share.includes)).collect();
    ChangeSet {
        function: findings.first().map(|&first| input.findings[first].function.clone()).unwrap_or_default(),
        findings: findings.into_iter().collect(),
        kernels,
        edits: edits.into_iter().collect(),
        safety: if assumed.is_empty() { Safety::Safe } else { Safety::Assumed(assumed) },
        reasons,
    }
}
