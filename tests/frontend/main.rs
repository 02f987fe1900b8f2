//! Finding sources, lowering them, and accounting for every site, on good input and on bad.

mod builtins;
#[path = "../common/mod.rs"]
mod common;
mod gaps;
mod large;
mod launches;
mod linking;
mod lowering;
mod mutation;
mod robustness;
mod trees;

use serde_json::Value;
use warpmend::frontend::parse_text;

use crate::common::{entries, field};

/// A kernel with one finding, on its second line.
const DIVERGENT: &str = "__global__ void split(int* p) {\n  if (threadIdx.x < 5) __syncthreads();\n}\n";

/// Asserts that the printed IR of a source has each of these lines.
#[track_caller]
fn assert_lowers(source: &str, wanted: &[&str]) {
    let printed = parse_text(source).unwrap().1.to_string();
    for line in wanted {
        assert!(printed.lines().any(|own| own.trim() == *line), "no line `{line}` in:\n{printed}");
    }
}

/// The findings or the gaps of a report, each as `path:line what`.
fn places(report: &Value, list: &str) -> Vec<String> {
    let what = if list == "findings" { "rule" } else { "kind" };
    entries(report, list)
        .iter()
        .map(|entry| format!("{}:{} {}", field(entry, "path"), entry["line"], field(entry, what)))
        .collect()
}
