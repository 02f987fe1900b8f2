//! Names of Thrust and CUB: those that are gone, and those that a header no longer brings in with it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::place::Place;
use super::tree::Tree;
use crate::project::kinds::is_main_file;
use crate::project::lexer::Token;

/// The headers whose names each header of Thrust declares, of those in the table of removed names.
static BROUGHT_IN: LazyLock<BTreeMap<String, Vec<String>>> =
    LazyLock::new(|| toml::from_str(include_str!("../../rewrites/thrust-headers.toml")).expect("the table is valid"));

pub fn is_namespace(token: &Token) -> bool {
    matches!(token.text, b"thrust" | b"cub")
}

/// The last token of `thrust::name`, if the namespace that stands here is the toolkit's and not a copy in the tree.
pub fn member<'a>(tree: &Tree<'a>, namespace: Place<'a>) -> Option<Place<'a>> {
    if !is_namespace(&namespace.token()) || namespace.peek(1) != b"::" || namespace.qualifier().is_some() {
        return None;
    }
    let name = namespace.tokens.get(namespace.at + 2).map(|_| namespace.to(namespace.at + 2))?;
    let is_copied =
        |&(file, _): &(_, _)| tree.project.path(file).iter().any(|it| it.as_encoded_bytes() == namespace.text());
    let declarations = tree.items(namespace.file.id, name.text());
    let is_supplied = |&(file, _): &(_, _)| tree.items(file, namespace.text()).iter().any(|(other, _)| *other == file);
    (!declarations.iter().any(|declaration| is_copied(declaration) || is_supplied(declaration))).then_some(name)
}

/// Whether a unit that holds the place includes Thrust, and nothing that may bring in `needed`.
pub fn lacks_header(tree: &Tree, place: Place, needed: &str) -> bool {
    // The header of all CUB brings at least what a part of it does.
    let may_bring = |header: &str| match BROUGHT_IN.get(if header.starts_with("cub/") { "cub/cub.cuh" } else { header })
    {
        Some(brought) => brought.iter().any(|it| it == needed),
        None => header == needed || may_include_thrust(header),
    };
    let project = tree.project;
    let is_unit = |&file: &_| is_main_file(project.path(file)) && project.direct_includers(file).is_empty();
    project.includers(place.file.id).into_iter().filter(is_unit).any(|unit| {
        let headers = tree.outside_headers_of_unit(unit);
        !headers.iter().copied().any(may_bring) && headers.iter().any(|header| header.starts_with("thrust/"))
    })
}

/// Any header may, but for those of C, of the C++ library, and in some folders that are known not to.
fn may_include_thrust(header: &str) -> bool {
    const WITHOUT_THRUST: &str = "sys GL GLUT OpenGL CL boost Eigen cuda cooperative_groups nvtx3";
    match header.split_once('/') {
        Some((folder, _)) => !WITHOUT_THRUST.split(' ').any(|known| known == folder),
        None => header.contains('.') && !header.ends_with(".h"),
    }
}
