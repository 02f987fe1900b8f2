//! What a rewrite rests on that the source does not prove.

use super::Assumption;
use super::draft::Draft;
use super::inactive::steering_tests;

/// Each id by which `warpmend.toml` accepts an assumption, with its meaning.
pub const ASSUMPTIONS: &[(&str, &str)] = &[
    ("whole-warps", "a block whose size no launch shows is a whole number of warps"),
    ("block-shape", "a block whose shape no launch shows is like one of those that the analysis tried"),
    ("callers", "callers that are not in the tree call a function as the analysis supposed"),
    ("lost-code", "code that was not understood does not change who gets to a site"),
    ("build-macros", "the build's macros give the code that was analysed"),
    ("dialect", "the build can move to C++17, which cooperative_groups.h needs from CUDA 13"),
    ("callers-vote", "every lane that calls a vote is meant to take part in it"),
    ("tag-bits", "a counter's tags differ between lanes, its readers mask them off, and no count grows into them"),
];

pub fn assumption(id: &'static str, text: String) -> Assumption {
    debug_assert!(ASSUMPTIONS.iter().any(|known| known.0 == id));
    Assumption { id, text }
}

pub fn assumptions(draft: &Draft) -> Vec<Assumption> {
    let (name, mut found) = (&draft.function.name, Vec::from_iter(draft.assumptions.iter().cloned()));
    let facts = draft.program.facts.functions.get(&draft.function.key);
    let tried: Vec<_> = draft.shapes().filter(|shape| !shape.proved).map(|shape| shape_text(shape.extents)).collect();
    let is_unknown = !tried.is_empty() || draft.shapes().next().is_none();
    if is_unknown && draft.groups.widest_tile > 0 {
        let text = format!("each block that runs `{name}` has a multiple of {} threads", draft.groups.widest_tile);
        found.push(assumption("whole-warps", text));
    }
    if !tried.is_empty() && draft.needs_shapes {
        found.push(assumption("block-shape", format!("`{name}` runs in blocks shaped like {}", tried.join(" or "))));
    }
    found.extend(facts.iter().flat_map(|facts| &facts.suppositions).map(|text| assumption("callers", text.clone())));
    if draft.function.damaged || facts.is_none_or(|facts| facts.incomplete) {
        let text =
            format!("the code in or above `{name}` that was not understood does not change who gets to its sites");
        found.push(assumption("lost-code", text));
    }
    if draft.program.copies(draft.function.key).iter().all(|(unit, _)| !unit.supposed_macros.is_empty()) {
        found.push(assumption(
            "build-macros",
            format!("the build defines {}", draft.unit.supposed_macros.join(" and ")),
        ));
    }
    if draft.names_lanes {
        let unchanged = |test| assumption("build-macros", format!("no build changes the outcome of `{test}`"));
        found.extend(steering_tests(draft.program, draft.function.key).into_iter().map(unchanged));
    }
    if draft.groups.needs_header && draft.program.headers.of(draft.function.span.file).needs_newer_dialect {
        found.push(assumption("dialect", "the build can use C++17, as cooperative_groups.h needs".into()));
    }
    found
}

fn shape_text(extents: [u32; 3]) -> String {
    let used = extents.iter().rposition(|&extent| extent > 1).map_or(1, |last| last + 1);
    extents[..used].iter().map(u32::to_string).collect::<Vec<_>>().join("x")
}
