//! Writes the table's signatures out as C++.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Builtin, TABLE};

const GLOBAL: &str = "global";

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub(super) enum Signatures {
    Global(String),
    ByScope(BTreeMap<String, String>),
}

/// The declarations of a namespace or a class of the model, one to a line.
pub fn declared_in(scope: &str) -> String {
    let rows = [&TABLE.function, &TABLE.group, &TABLE.collective, &TABLE.member].into_iter().flatten();
    rows.flat_map(|(name, row)| declarations(name, row, scope)).collect()
}

fn declarations(name: &str, row: &Builtin, scope: &str) -> Vec<String> {
    let written = match &row.types {
        Some(Signatures::Global(written)) if scope == GLOBAL => written,
        Some(Signatures::ByScope(scopes)) if let Some(written) = scopes.get(scope) => written,
        _ => return Vec::new(),
    };
    let signatures = written.strip_prefix('@').map_or(written, |shared| &TABLE.signatures[shared]);
    let types = row.each.as_ref().map_or("", |each| TABLE.types.get(each).unwrap_or(each));
    let mut lines = Vec::new();
    for signature in signatures.split(';').map(str::trim) {
        // As a template, it loses to a project's own function of that name, which is then no redefinition.
        let is_plain = scope == GLOBAL && !signature.starts_with("template") && !signature.starts_with("extern");
        let head = if is_plain { "template <class = void> " } else { "" };
        let named = signature.replacen('(', &format!(" {name}("), 1);
        lines.extend(types.split(',').map(|ty| format!("{head}{};\n", named.replace('$', ty.trim()))));
    }
    lines.dedup();
    lines
}
