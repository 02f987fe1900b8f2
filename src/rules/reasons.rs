//! The parts that findings share: where a defect stands, and the chain of reasons behind it.

use std::collections::BTreeMap;

use super::{Finding, Related, Rule, Subject};
use crate::analysis::{CallStep, Defect, Facts, Fault, Guard, Parting, Witness};
use crate::source::{Loc, Sources, Span};

pub struct Context<'a> {
    pub facts: &'a Facts,
    pub sources: &'a Sources,
}

/// What a rule says of one cause.
pub struct Wording {
    pub message: String,
    pub harm: &'static str,
}

impl Context<'_> {
    pub fn function_name(&self, key: Loc) -> String {
        self.facts.functions.get(&key).map_or_else(String::new, |function| function.name.to_string())
    }

    pub fn finding(
        &self,
        rule: Rule,
        (at, function): (Loc, Loc),
        wording: Wording,
        witness: &Witness,
        subject: Subject,
        mut related: Vec<Related>,
    ) -> Finding {
        let mut seen = std::collections::BTreeSet::new();
        related.retain(|note| {
            self.sources.get(note.span.file).is_some() && seen.insert((note.span, note.message.clone()))
        });
        Finding {
            rule,
            span: at.span,
            function: self.function_name(function),
            function_key: function,
            message: wording.message,
            harm: wording.harm.to_owned(),
            related,
            witness: witness.clone(),
            subject,
            is_harmless: false,
        }
    }

    /// The site, or the outermost call under the guard, with the key of its function.
    fn place(&self, defect: &Defect) -> (Loc, Loc) {
        match defect.guard.as_ref().and_then(|guard| defect.calls.get(guard.depth)) {
            Some(step) => (step.call, step.caller),
            None => (defect.site, self.facts.sites[&defect.site].function),
        }
    }

    /// One finding for each guard, and for each function and fault where no guard is to blame.
    pub fn defect_findings(
        &self,
        rule: Rule,
        faults: &[Fault],
        word: impl Fn(&Defect, &str) -> Wording,
    ) -> Vec<Finding> {
        let mut causes: BTreeMap<(Loc, Fault), Vec<usize>> = BTreeMap::new();
        for (index, defect) in
            self.facts.defects.iter().enumerate().filter(|(_, defect)| faults.contains(&defect.fault))
        {
            let cause = defect.guard.as_ref().map_or(self.place(defect).1, |guard| guard.cond);
            causes.entry((cause, defect.fault)).or_default().push(index);
        }
        let finding = |mut indices: Vec<usize>| {
            indices.sort_by_key(|&index| self.place(&self.facts.defects[index]));
            let first = &self.facts.defects[indices[0]];
            let place = self.place(first);
            let mut related = first.guard.as_ref().map_or(Vec::new(), |guard| self.guard_reasons(guard));
            for defect in indices.iter().map(|&index| &self.facts.defects[index]) {
                let site = &self.facts.sites[&defect.site];
                let below_guard =
                    defect.guard.as_ref().map_or(defect.calls.len(), |guard| guard.depth.min(defect.calls.len()));
                related.extend(calls(&defect.calls[below_guard..]).filter(|note| note.span != place.0.span));
                if defect.site != place.0 {
                    let also = if below_guard == defect.calls.len() { " too" } else { "" };
                    related.push(note(defect.site.span, format!("this `{}` is affected{also}", site.name)));
                }
                related
                    .extend(site.active_mask.map(|origin| {
                        note(origin.span, "these are only the lanes that happen to run together".into())
                    }));
                related.extend(defect.used_at.map(|used| note(used.span, "the result matters here".into())));
            }
            related.extend(calls(
                &first.calls
                    [..first.guard.as_ref().map_or(first.calls.len(), |guard| guard.depth.min(first.calls.len()))],
            ));
            related.extend(launch(first.launch));
            self.finding(
                rule,
                place,
                word(first, &self.function_name(place.1)),
                &first.witness,
                Subject::Defects(indices),
                related,
            )
        };
        causes.into_values().map(finding).collect()
    }

    fn guard_reasons(&self, guard: &Guard) -> Vec<Related> {
        let cond = self.sources.quote(guard.cond.span);
        let first = match guard.parting {
            Parting::Branch => format!("threads get there only by way of `{cond}`, on which they differ"),
            Parting::LoopEnd => format!("threads leave the loop on different trips, since they differ on `{cond}`"),
            Parting::Jump | Parting::Exit => format!("threads differ on `{cond}`"),
        };
        let leaves =
            if guard.parting == Parting::Exit { "so some leave the kernel here" } else { "so some jump past it here" };
        let sets = guard.through.iter().map(|(name, at)| {
            note(at.span, format!("`{name}` is `{}`, which differs between threads", self.sources.quote(at.span)))
        });
        [note(guard.cond.span, first)]
            .into_iter()
            .chain(guard.jump.map(|jump| note(jump.span, leaves.into())))
            .chain(sets)
            .collect()
    }
}

pub fn note(span: Span, message: String) -> Related {
    Related { span, message, is_repeat: false }
}

pub fn repeat(span: Span, message: String) -> Related {
    Related { span, message, is_repeat: true }
}

pub fn calls(steps: &[CallStep]) -> impl Iterator<Item = Related> {
    steps.iter().map(|step| note(step.call.span, format!("`{}` is called here", step.callee)))
}

pub fn launch(span: Option<Span>) -> Option<Related> {
    span.map(|span| note(span, "the kernel is launched here".into()))
}
