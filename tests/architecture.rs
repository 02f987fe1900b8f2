//! Modules do not import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

type Module = Vec<String>;
type Graph = BTreeMap<String, BTreeSet<String>>;

/// Stands for a folder's own `mod.rs`.
const PARENT: &str = "mod";

/// The paths in a text that start at `crate`, `super` or `self`, made absolute. A group gives its first names.
fn imports(module: &Module, text: &str) -> Vec<Module> {
    let path = Regex::new(r"\b((?:crate|self|super)::(?:\w+::)*)(?:(\w+)|\{([^;]*)\};)").unwrap();
    let nested = Regex::new(r"::\{[^{}]*\}|::\w+").unwrap();
    let code = text.split("#[cfg(test)]").next().unwrap();
    let mut found = Vec::new();
    for captures in path.captures_iter(code) {
        let mut start = module.clone();
        for name in captures[1].split_terminator("::") {
            match name {
                "crate" => start.clear(),
                "super" => drop(start.pop()),
                "self" => {}
                _ => start.push(name.to_owned()),
            }
        }
        let names = nested.replace_all(captures.get(2).or(captures.get(3)).unwrap().as_str(), "");
        let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
        found.extend(names.map(|name| [&start[..], &[name.to_owned()]].concat()));
    }
    found
}

fn sources() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    // A module inside a file has another `super`.
    let inner_module = Regex::new(r"(?ms)^mod \w+ \{$.*?^\}$").unwrap();
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().flatten() {
        if entry.path().extension().is_some_and(|ending| ending == "rs") {
            let path = entry.path().strip_prefix(&root).unwrap().with_extension("");
            let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let text = inner_module.replace_all(&text, "").into_owned();
            sources.insert(names.filter(|name| name != "mod" && name != "lib").collect(), text);
        }
    }
    sources
}

/// Who imports whom among the children of a module.
fn graph(sources: &BTreeMap<Module, String>, parent: &[&str]) -> Graph {
    let child_of = |path: &Module| {
        let is_inside = path.len() >= parent.len() && path[..parent.len()] == *parent;
        let is_child = path.len() > parent.len() && sources.contains_key(&path[..=parent.len()]);
        is_inside.then(|| if is_child { path[parent.len()].clone() } else { PARENT.to_owned() })
    };
    let mut graph = Graph::new();
    for (module, text) in sources {
        let Some(importer) = child_of(module) else { continue };
        let imported = imports(module, text).into_iter().filter_map(|path| child_of(&path));
        graph.entry(importer.clone()).or_default().extend(imported.filter(|child| *child != importer));
    }
    graph
}

/// What is left once no module can be taken away that imports none of the rest, or that none imports.
fn circles(mut graph: Graph) -> Graph {
    loop {
        let is_imported = |name: &String| graph.values().any(|imports| imports.contains(name));
        let imports_any = |name: &String| graph[name].iter().any(|other| graph.contains_key(other));
        let Some(free) = graph.keys().find(|name| !is_imported(name) || !imports_any(name)).cloned() else {
            return graph;
        };
        graph.remove(&free);
    }
}

#[test]
fn the_layers_form_no_circle() {
    let layers = graph(&sources(), &[]);
    assert!(layers["config"].contains("rules"));
    assert_eq!(circles(layers), Graph::new());
}

#[test]
fn the_parts_of_the_frontend_form_no_circle() {
    let parts = graph(&sources(), &["frontend"]);
    assert!(parts[PARENT].contains("pool") && parts["pool"].contains("worker"));
    assert_eq!(circles(parts), Graph::new());
}

#[test]
fn a_circle_is_seen() {
    let files = [("a", "use crate::b::{X, Y};"), ("b", "use super::{c::{Z}, d};"), ("c", "crate::a::f()"), ("d", "")];
    let sources = files.map(|(name, text)| (vec![name.to_owned()], text.to_owned())).into();
    assert_eq!(Vec::from_iter(circles(graph(&sources, &[])).into_keys()), ["a", "b", "c"]);
}
