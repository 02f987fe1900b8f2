//! `build-flags`: an architecture, a C++ dialect or another option in a build file that the toolkit refuses.
//!
//! No build file is run or expanded. The plain spellings are rewritten and the rest are reported: see
//! `migration-guides/build-flags.md`.

mod architectures;
mod options;
mod script;
mod table;

use std::collections::BTreeSet;

use self::architectures::Architectures;
use self::script::Script;
use super::repair::Repair;
use super::tree::Tree;
use crate::project::build_files;
use crate::target::{Target, Toolkit};

pub fn repairs(tree: &Tree, targets: &[Target]) -> Vec<Repair> {
    let toolkit = Toolkit::of(tree.target);
    let mut scripts = Vec::new();
    for (id, source) in tree.project.sources.iter() {
        if let Some(language) = build_files::kind(&source.path) {
            let name = source.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            scripts.push(Script::new(id, name, language, &source.bytes, toolkit));
        }
    }
    let mut shared_variables: BTreeSet<_> = scripts.iter().flat_map(architectures::variables).collect();
    shared_variables.retain(|name| script::is_named_like_architecture(name));
    let names: BTreeSet<_> = targets.iter().map(|target| target.arch_name()).collect();
    let usable = names.into_iter().filter(|name| toolkit.compiles_for(name.arch)).collect();
    let architectures = Architectures { toolkit, targets: usable, shared_variables };

    let mut repairs = Vec::new();
    for script in scripts.iter().filter(|script| tree.project.chosen.contains(&script.id)) {
        let for_nvcc = options::for_nvcc(script);
        repairs.extend(architectures.repairs(script));
        repairs.extend(options::dialects(tree, script, &for_nvcc, toolkit));
        repairs.extend(options::flags(script, &for_nvcc, toolkit));
    }
    repairs
}
