//! Texture and surface references become objects, behind the types and calls of `rewrites/legacy_textures.h`.
//!
//! ```text
//! texture<float, 2> image;                    __constant__ LegacyTexture<float, 2> image;
//! ... tex2D(image, x, y) ...                  ... tex2D(image, x, y) ...
//! image.filterMode = cudaFilterModeLinear;    legacySettings(image).filterMode = cudaFilterModeLinear;
//! cudaBindTextureToArray(image, pixels);      legacyBindTextureToArray(image, pixels);
//! ```
//!
//! The new type has none of the old fields and converts to nothing, so a use that is missed does not compile. A use
//! that would compile and mean something else is refused. Files that share a unit move together or not at all.

mod declarations;
mod settings;

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use super::place::{Place, words};
use super::repair::{Fix, Header, Refusal};
use super::table::Form;
use super::tree::Tree;
use super::uses::Use;
use super::version_tests::Stage;
use crate::project::lexer::{Kind, Lexer};
use crate::project::scan::Signs;
use crate::source::{FileId, Span};
use crate::target::{Target, Toolkit};

const BY_HAND: &str = "pass a `cudaTextureObject_t` or `cudaSurfaceObject_t` to the kernel";

/// The references and calls of some units that share files, or an `extern` reference.
pub struct Family<'a> {
    pub uses: Vec<Use<'a>>,
    /// Every file of those units.
    files: BTreeSet<FileId>,
}

/// Whether text must follow a reference's new type: the target compiles it, or the last toolkit with references does.
fn is_kept_in_step(tree: &Tree, span: Span) -> bool {
    const LAST_WITH_REFERENCES: Toolkit = Toolkit(11, 8);
    let older = Target { toolkit: (LAST_WITH_REFERENCES.0, LAST_WITH_REFERENCES.1), ..tree.target };
    tree.is_compiled(span.file, span.start) || tree.is_compiled_by(older, span.file, span.start, Stage::Either)
}

pub fn families<'a>(tree: &Tree<'a>, uses: Vec<Use<'a>>) -> Vec<Family<'a>> {
    let mut by_file = BTreeMap::<FileId, Vec<Use>>::new();
    let mut declarers = BTreeMap::<&[u8], BTreeSet<FileId>>::new();
    let mut shared_names = BTreeSet::new();
    for used in uses.into_iter().filter(|used| is_kept_in_step(tree, used.span)) {
        by_file.entry(used.span.file).or_default().push(used);
        if let Some(name) = used.place.template_end().map(|end| used.place.to(end).peek(1)) {
            declarers.entry(name).or_default().insert(used.span.file);
            shared_names.extend((used.place.peek(-1) == b"extern").then_some(name));
        }
    }
    let mut families = Vec::new();
    while let Some(&first) = by_file.keys().next() {
        let (mut family, mut pending) = (Family { uses: Vec::new(), files: BTreeSet::new() }, vec![first]);
        while let Some(file) = pending.pop() {
            let Some(uses) = by_file.remove(&file) else { continue };
            family.uses.extend(uses);
            family.files.extend(tree.visible(file).iter());
            pending.extend(tree.visible(file).iter());
            for name in shared_names.iter().filter(|name| declarers[**name].contains(&file)) {
                pending.extend(&declarers[name]);
            }
        }
        families.push(family);
    }
    families
}

/// A refusal that names the place at fault, since every finding of the family shows it.
fn refusal(tree: &Tree, place: Place, reason: &str, step: &str) -> Refusal {
    let path = tree.project.path(place.file.id);
    let line = tree.project.sources.get(place.file.id).map_or(0, |source| source.position(place.start()).0);
    Refusal::new(format!("{reason} ({}:{line})", path.file_name().unwrap_or_default().display()), step)
}

impl<'a> Family<'a> {
    pub fn fix(&self, tree: &Tree<'a>) -> Result<Fix, Refusal> {
        let mut fix =
            Fix::new(Vec::new(), "Holds a texture or surface object under each reference's name, which a bind fills.");
        let (mut types, mut binds) = (Vec::new(), Vec::new());
        for used in &self.uses {
            let (place, name) = (used.place, used.name());
            let new_name = match name.strip_prefix("cuda") {
                Some(call) => format!("legacy{call}"),
                None => format!("Legacy{}{}", name[..1].to_uppercase(), &name[1..]),
            };
            if used.api.form == Form::Template || !name.starts_with("cuda") {
                types.push((place, new_name));
            } else {
                // Written template arguments only repeat the reference's type.
                let callee = place.to(place.template_end().unwrap_or(place.at));
                fix.edits.push(place.file.replace(place.start()..callee.token().end(), new_name));
                binds.extend(bound_object(place.text(), callee).map(|object| (place, object)));
                refuse_lookup_by_name(tree, callee)?;
            }
            fix.needs.push((Header::Textures, place.span()));
        }
        let mut all_words = Vec::new();
        for &file in &self.files {
            all_words.extend(tree.file(file).words().into_iter().filter(|word| is_kept_in_step(tree, word.span())));
        }
        let names = declarations::rewrite(tree, types, &all_words, &mut fix)?;
        settings::rewrite(tree, &all_words, &binds, &mut fix);
        self.refuse_other_meanings(tree, &names, &all_words)?;
        if binds.is_empty() {
            self.refuse_outside_binding(tree, &names, &all_words)?;
        }
        Ok(fix)
    }

    /// The uses that would still compile, or that have no counterpart.
    fn refuse_other_meanings(
        &self,
        tree: &Tree<'a>,
        names: &[Place<'a>],
        all_words: &[Place<'a>],
    ) -> Result<(), Refusal> {
        let is_declared = |word: &[u8]| names.iter().any(|name| name.text() == word);
        for &place in all_words {
            let reason = match place.text() {
                b"cudaGetTextureAlignmentOffset" if place.peek(1) == b"(" => "an object keeps no offset to ask for",
                b"cudaStreamBeginCapture" | b"cudaGraphAddKernelNode" if place.peek(1) == b"(" => {
                    "a graph keeps the binding that a launch was recorded with"
                }
                b"asm" | b"__asm__" if names_in_assembly(place).iter().any(|word| is_declared(word)) => {
                    "inline PTX names the reference"
                }
                name if is_declared(name) && is_launch_argument(place) && declarations::is_reference(tree, place) => {
                    "a reference is passed to a kernel"
                }
                _ => continue,
            };
            return Err(refusal(tree, place, reason, BY_HAND));
        }
        Ok(())
    }

    /// Kernels that the tree neither binds nor launches are for the driver API, which finds a reference by its name.
    fn refuse_outside_binding(
        &self,
        tree: &Tree<'a>,
        names: &[Place<'a>],
        all_words: &[Place<'a>],
    ) -> Result<(), Refusal> {
        let mut items = self.files.iter().flat_map(|&file| &tree.project.scan(file).items);
        if items.any(|item| item.signs.any(Signs::LAUNCH)) {
            return Ok(());
        }
        for name in names {
            let mut others = all_words.iter().filter(|word| word.text() == name.text() && word.span() != name.span());
            if others.clone().next().is_some() && !others.any(|word| word.peek(-1) == b"&") {
                let reason =
                    format!("nothing here binds `{}`, so other code must find it by name", name.text().as_bstr());
                let step = format!("make the object with `cuTexObjectCreate` in that code, and {BY_HAND}");
                return Err(refusal(tree, *name, &reason, &step));
            }
        }
        Ok(())
    }
}

/// The text of the reference that a call binds, without any `&`.
fn bound_object(name: &[u8], call: Place) -> Option<String> {
    let index = match name {
        b"cudaBindTexture" | b"cudaBindTexture2D" => 1,
        name if name.starts_with(b"cudaBind") => 0,
        _ => return None,
    };
    let argument = call.arguments()?.get(index)?.clone();
    Some(words(&call.tokens[argument]).trim_start_matches('&').to_owned())
}

fn refuse_lookup_by_name(tree: &Tree, call: Place) -> Result<(), Refusal> {
    let arguments = &call.tokens[call.at..call.call_end().unwrap_or(call.at)];
    if arguments.iter().any(|token| token.kind == Kind::String || token.is("#")) {
        return Err(refusal(
            tree,
            call,
            "a reference is named by a string",
            "pass its address, and run warpmend again",
        ));
    }
    Ok(())
}

/// The words that stand where a `tex` or `suld` instruction takes its reference: `[name, {x, y}]`.
fn names_in_assembly(keyword: Place<'_>) -> Vec<&[u8]> {
    let mut names = Vec::new();
    for string in keyword.tokens[keyword.at..keyword.statement_end()].iter().filter(|token| token.kind == Kind::String)
    {
        let tokens: Vec<_> = Lexer::new(&string.text[1..]).collect();
        names.extend(tokens.windows(2).filter(|pair| pair[0].is("[")).map(|pair| pair[1].text));
    }
    names
}

fn is_launch_argument(place: Place) -> bool {
    let is_whole = matches!(place.peek(-1), b"(" | b",") && matches!(place.peek(1), b")" | b",");
    is_whole && place.open_bracket("(", ")").is_some_and(|open| (1..=3).all(|back| open.peek(-back) == b">"))
}
