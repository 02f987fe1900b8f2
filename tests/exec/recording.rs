//! The launches that a program makes when g++ builds it for the strict runtime.

use std::collections::BTreeMap;

use warpmend::ir::{Space, Unit};

use crate::common::Project;
use crate::common::strict::Program;

#[derive(Default)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Where the kernel's body starts in the text.
    pub body: u32,
    /// As g++ spells it, with its template's arguments.
    pub instance: String,
    pub arguments: Vec<Vec<u8>>,
    /// The arrays, by their addresses on the host.
    pub before: BTreeMap<u64, Vec<u8>>,
    pub after: BTreeMap<u64, Vec<u8>>,
}

/// The text with each kernel telling its arguments.
fn instrumented(text: &str, unit: &Unit) -> String {
    let mut calls = BTreeMap::new();
    for kernel in unit.functions.iter().filter(|it| it.space == Space::Kernel && it.body.loc.in_macro.is_none()) {
        let start = kernel.body.loc.span.start;
        let names: String = kernel.params.iter().map(|parameter| format!(", {}", unit[*parameter].name)).collect();
        calls.insert(start as usize + 1, format!("strict::enter_kernel({start}, __PRETTY_FUNCTION__{names});"));
    }
    let mut text = text.to_owned();
    calls.iter().rev().for_each(|(at, call)| text.insert_str(*at, call));
    format!("#include \"record.h\"\n{text}")
}

/// `unit` is the IR of `text`.
pub fn record(text: &str, unit: &Unit) -> Result<Vec<Launch>, String> {
    let project = Project::of(&[("main.cu", &*instrumented(text, unit)), ("record.h", include_str!("record.h"))]);
    let mut launches = Vec::<Launch>::new();
    for line in Program::build(&project)?.output().lines() {
        let Some((label, rest)) = line.split_once(' ') else { continue };
        if label == "launch" {
            let extents = Vec::from_iter(rest.split(' ').map(|extent| extent.parse().unwrap()));
            let (grid, block) = (extents[..3].try_into().unwrap(), extents[3..].try_into().unwrap());
            launches.push(Launch { grid, block, ..Launch::default() });
        }
        let (Some(launch), Some((number, tail))) = (launches.last_mut(), rest.split_once(' ')) else { continue };
        let bytes =
            || Vec::from_iter((0..tail.len()).step_by(2).map(|at| u8::from_str_radix(&tail[at..at + 2], 16).unwrap()));
        match label {
            "kernel" => (launch.body, launch.instance) = (number.parse().unwrap(), tail.to_owned()),
            "argument" => launch.arguments.push(bytes()),
            "before" => drop(launch.before.insert(number.parse().unwrap(), bytes())),
            "after" => drop(launch.after.insert(number.parse().unwrap(), bytes())),
            _ => {}
        }
    }
    Ok(launches)
}
