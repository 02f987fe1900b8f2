//! `barrier-after-exit`: some threads of a block return from the kernel before a barrier.
//!
//! Today's GPUs do not wait for them, but the language promises nothing. It is a note where they would have stored
//! nothing that the others read. The fix keeps them alive under a flag, and fills no slot for them.

use super::reasons::{Context, Wording, note};
use super::{Finding, Rule, Subject};
use crate::analysis::{Debt, Fault};

pub fn check(context: &Context) -> Vec<Finding> {
    let mut findings = context.defect_findings(Rule::BarrierAfterExit, &[Fault::BarrierAfterExit], |_, function| Wording {
        message: format!("some threads leave `{function}` before this barrier"),
        harm: "undefined in CUDA C++, though GPUs so far let the rest go on; slots that the leavers owed stay unwritten",
    });
    for finding in &mut findings {
        let Subject::Defects(defects) = &finding.subject else { continue };
        match defects.iter().map(|&index| context.facts.defects[index].debt).max() {
            Some(Debt::None) => {
                finding.is_harmless = true;
                finding.harm = "undefined in CUDA C++, though GPUs so far let the rest go on".to_owned();
            }
            Some(Debt::Slot { store, read }) => {
                finding.harm =
                    "the rest read a slot that a leaver never stored, and lifting the barrier does not fill it"
                        .to_owned();
                let [store, read] =
                    [(store, "the threads that left do not store"), (read, "and another reads their slot in")]
                        .map(|(at, text)| note(at.span, format!("{text} `{}`", context.sources.quote(at.span))));
                finding
                    .related
                    .extend([store, read].into_iter().filter(|it| context.sources.get(it.span.file).is_some()));
            }
            Some(Debt::Unknown) | None => {}
        }
    }
    findings
}
