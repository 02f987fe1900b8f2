//! The pages of `migration-guides/`, compiled in.

pub struct Guide {
    /// A rule's name, or `upgrading`.
    pub name: &'static str,
    /// What the rule finds.
    pub summary: &'static str,
    pub text: &'static str,
}

macro_rules! guides {
    ($($name:literal: $summary:literal,)*) => {
        &[$(Guide { name: $name, summary: $summary, text: include_str!(concat!("../migration-guides/", $name, ".md")) }),*]
    };
}

pub const ALL: &[Guide] = guides! {
    "divergent-barrier": "a barrier that only some threads of a block reach",
    "barrier-after-exit": "a barrier that some threads have left the kernel before",
    "implicit-warp-sync": "lanes that talk through memory with no sync between them",
    "legacy-intrinsic": "shuffles and votes that take no mask",
    "mask-mismatch": "a mask that disagrees with the lanes that call or are read",
    "activemask-misuse": "the lanes that happen to be active, taken for a group",
    "thread-order": "a result that needs warps or blocks to run in some order",
    "raw-sync-intrinsic": "correct intrinsics that cooperative groups can replace",
    "removed-api": "what the toolkit has removed or deprecated",
    "build-flags": "architectures and dialects in build files that the toolkit refuses",
    "upgrading": "what breaks on the way from CUDA 8 to CUDA 13",
};

pub fn find(name: &str) -> Option<&'static Guide> {
    ALL.iter().find(|guide| guide.name == name)
}

pub fn of(rule: crate::rules::Rule) -> &'static Guide {
    find(rule.name()).expect("every rule has a guide")
}
