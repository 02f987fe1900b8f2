//! Tells where a name in the table of removed ones means the toolkit's, and not something of the project's own.

use std::ops::Range;

use bstr::ByteSlice;

use super::place::{Place, has_word, words};
use super::repair::finding;
use super::table::{Api, Form};
use super::tree::{Tree, local_declarator, macro_parameter};
use super::{definitions, half, libraries};
use crate::project::lexer::{Kind, Lexer, Token};
use crate::rules::{Finding, Rule};
use crate::source::{FileId, Loc, Span};

#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub api: &'static Api,
    pub span: Span,
    /// The name, its namespace if that is Thrust's or CUB's, or the `#` of the line that includes a header.
    pub place: Place<'a>,
}

/// The uses in a file, whichever arms of `#if` they are in.
pub fn find<'a>(tree: &Tree<'a>, id: FileId) -> Vec<Use<'a>> {
    let (scan, mut uses) = (tree.project.scan(id), Vec::new());
    for (line, own) in scan.includes.iter().zip(tree.project.included(id)) {
        let Some(&api) = Api::named(line.spelled.as_bytes()).first() else { continue };
        let file = tree.file(id);
        let lines = file.directives.partition_point(|tokens| tokens[0].start < line.at.start);
        if let Some(tokens) = file.directives[..lines].last()
            && own.is_none()
            && api.form == Form::Header
            && api.is_outdated(tree.target)
        {
            let span = Span { file: id, start: line.at.start + 1, end: line.at.end - 1 };
            uses.push(Use { api, span, place: Place { file, tokens, at: 0 } });
        }
    }
    // Most files have none, and their tokens need not be kept.
    let bytes = tree.project.sources.get(id).map_or(&[][..], |source| &source.bytes);
    let is_listed =
        |token: Token| token.is_word() && (!Api::named(token.text).is_empty() || libraries::is_namespace(&token));
    if scan.wide || !Lexer::new(bytes).any(is_listed) {
        return uses;
    }
    for place in tree.file(id).words() {
        let fitting =
            Api::named(place.text()).iter().find(|api| api.is_outdated(tree.target) && means(tree, api, place));
        uses.extend(fitting.map(|&api| Use { api, span: place.span(), place }));
        uses.extend(library_use(tree, place));
    }
    uses
}

fn library_use<'a>(tree: &Tree<'a>, place: Place<'a>) -> Option<Use<'a>> {
    let name = libraries::member(tree, place)?;
    let api = *Api::named(words(&place.tokens[place.at..=name.at]).as_bytes()).first()?;
    let applies = api.is_outdated(tree.target)
        && match &api.form {
            Form::DeclaredIn(header) => libraries::lacks_header(tree, place, header),
            _ => true,
        };
    applies.then(|| Use { api, span: Span { end: name.token().end(), ..place.span() }, place })
}

fn means<'a>(tree: &Tree<'a>, api: &Api, place: Place<'a>) -> bool {
    let arguments = place.arguments().unwrap_or_default();
    if !api.arguments.is_empty() && !api.arguments.contains(&arguments.len()) {
        return false;
    }
    match &api.form {
        Form::FieldOf(class) => return place.is_member() && is_field_of(tree, class, place),
        Form::Group => return is_of_cooperative_groups(tree, place),
        Form::OwnOverload { first, from_sm } => return definitions::repeats_built_in(tree, place, first, *from_sm),
        Form::UnmarkedOperator => return definitions::is_unmarked_operator(place),
        _ => {}
    }
    let is_tested = place.peek(-1) == b"defined" || place.peek(-2) == b"defined" && place.peek(-1) == b"(";
    if place.is_member() || place.qualifier().is_some() || is_tested || macro_parameter(place).is_some() {
        return false;
    }
    let fits = match api.form {
        Form::Template => return is_toolkit_template(tree, place),
        Form::InDeviceCode => {
            let head = place.function_head();
            (has_word(head, "__global__") || has_word(head, "__device__")) && !has_word(head, "__host__")
        }
        Form::DeviceCall => {
            place.may_be_device_code() && is_in_cuda_unit(tree, place) && local_declarator(place).is_none()
        }
        Form::CallInC => tree.project.path(place.file.id).extension().is_some_and(|ending| ending == "c"),
        Form::DeviceAt(index) => is_integer(tree, place, &arguments[index], "cudaMemLocation"),
        Form::CountAt(index) => is_integer(tree, place, &arguments[index], "cudaGraphEdgeData"),
        Form::FirstArgument(ref word) => place.peek(1) == b"(" && place.peek(2) == word.as_bytes(),
        Form::HalfBits => half::holds_bits(tree, place),
        Form::Name => true,
        _ => false,
    };
    fits && !tree.is_own(place, place.text())
}

/// A macro may be for any compiler. Its file says which.
fn is_in_cuda_unit(tree: &Tree, place: Place) -> bool {
    place.define().is_none() || tree.visible(place.file.id).iter().any(|&file| tree.project.holds_cuda(file))
}

/// `texture<...>`, where the project has no template of that name, or the arguments are plainly CUDA's.
fn is_toolkit_template<'a>(tree: &Tree<'a>, place: Place<'a>) -> bool {
    let Some(end) = place.template_end() else { return false };
    if local_declarator(place).is_some() || !tree.macros(place.file.id, place.text()).is_empty() {
        return false;
    }
    let mut own_templates = tree.items(place.file.id, place.text());
    own_templates.retain(|(file, item)| tree.project.text(*file, &item.at).starts_with(b"template"));
    own_templates.retain(|(file, item)| !item.is_function || *file == place.file.id || item.class.is_none());
    // One outside every namespace stands in for the toolkit's, since the two could not both be declared.
    let is_stand_in = own_templates.iter().any(|(file, _)| !tree.file_mentions(*file, "namespace"));
    let names_toolkit = place.tokens[place.at..end].iter().any(|token| token.text.starts_with(b"cuda"));
    own_templates.is_empty() || names_toolkit && !is_stand_in
}

fn is_of_cooperative_groups<'a>(tree: &Tree<'a>, place: Place<'a>) -> bool {
    const NAMESPACE: &str = "cooperative_groups";
    let from = place.file.id;
    match place.qualifier() {
        Some(scope) => {
            let mut aliases = tree.items(from, scope).into_iter();
            scope == NAMESPACE.as_bytes()
                || aliases.any(|(file, item)| tree.project.text(file, &item.at).contains_str(NAMESPACE))
        }
        // Other libraries have a namespace of this name too.
        None if place.text() == b"experimental" => false,
        None => !place.is_member() && tree.mentions(from, NAMESPACE) && !tree.is_own(place, place.text()),
    }
}

/// Whether an argument is a number, where the call's new form takes something of the type `newer`.
fn is_integer<'a>(tree: &Tree<'a>, call: Place<'a>, argument: &Range<usize>, newer: &str) -> bool {
    let tokens = &call.tokens[argument.clone()];
    let Some(last) = tokens.last() else { return false };
    let is_null = matches!(last.text, b"nullptr" | b"NULL");
    let may_be_null = last.is("0") && newer == "cudaGraphEdgeData" && call.arguments().is_some_and(|all| all.len() > 3);
    if is_null || may_be_null || has_word(tokens, newer) || has_word(tokens, "{") {
        return false;
    }
    if last.kind == Kind::Number || last.is("cudaCpuDeviceId") {
        return true;
    }
    let declared = call.to(argument.end - 1).chain_name().and_then(|name| tree.declaration(name));
    match declared {
        Some(declared) if declared.is_of(newer) => false,
        Some(declared) if ["int", "unsigned", "size_t"].iter().any(|word| declared.is_of(word)) => true,
        _ => !tree.mentions(call.file.id, newer),
    }
}

/// The object is declared with the class. Where its type is not to be seen, no other class in sight has such a field.
fn is_field_of<'a>(tree: &Tree<'a>, class: &str, field: Place<'a>) -> bool {
    let from = field.file.id;
    let mut own_classes = tree.items(from, class.as_bytes()).into_iter();
    if field.peek(1) == b"(" || own_classes.any(|(file, item)| tree.project.text(file, &item.at).ends_with(b"{")) {
        return false;
    }
    let object = field.at.checked_sub(2).and_then(|at| field.to(at).chain_name());
    let declarations = object.map(|name| tree.declarations(name)).unwrap_or_default();
    if declarations.first().is_some_and(|declared| declared.is_of(class)) {
        return true;
    }
    if !tree.items(from, field.text()).iter().all(|(_, item)| item.class.is_none()) {
        return false;
    }
    let Some(declared) = declarations.first() else { return tree.mentions(from, class) };
    // A class of the project's may derive from it, and a template's parameter may stand for it.
    let head = declared.name.function_head();
    let is_open = |word: &[u8]| {
        let is_parameter =
            head.windows(2).any(|pair| matches!(pair[0].text, b"class" | b"typename") && pair[1].text == word);
        let mut classes = tree.items(from, word).into_iter();
        word == b"auto"
            || is_parameter
            || classes.any(|(file, item)| tree.project.text(file, &item.at).contains_str(class))
    };
    tree.mentions(from, class) && declared.ty.iter().any(|token| is_open(token.text))
}

impl Use<'_> {
    pub fn name(&self) -> String {
        self.place.file.bytes[self.span.range()].to_str_lossy().into_owned()
    }

    pub fn finding(&self) -> Finding {
        let name = self.name();
        let what = match &self.api.form {
            Form::Template => format!("the {name} reference `{name}<...>`"),
            Form::InDeviceCode => format!("`{name}` in device code"),
            Form::DeviceCall => format!("the built-in `{name}`"),
            Form::Group => format!("`cooperative_groups::{name}`"),
            Form::Header => format!("the header `{name}`"),
            Form::FirstArgument(word) => format!("`{name}` for `{word}`"),
            Form::FieldOf(class) => format!("`{class}::{name}`"),
            Form::HalfBits => format!("the `{name}` that keeps a half's bits in an `unsigned short`"),
            _ if self.api.arguments.is_empty() => format!("`{name}`"),
            _ => format!("this signature of `{name}`"),
        };
        let message = match (&self.api.form, self.api.removed) {
            (Form::OwnOverload { first, .. }, _) => format!("the toolkit has its own `{name}` for a `{first}`"),
            (Form::UnmarkedOperator, _) => "device code calls this operator, which is only for the host".to_owned(),
            (Form::DeclaredIn(header), _) => format!("no header here brings in `{header}` any more, for `{name}`"),
            (_, Some(toolkit)) => format!("CUDA {toolkit} no longer has {what}"),
            (_, None) => format!("{what} is deprecated"),
        };
        let mut finding = finding(Rule::RemovedApi, self.span, message, self.api.instead());
        if let Some(function) = self.place.file.scan.item_at(self.span.start).filter(|item| item.body.is_some()) {
            let name = Span { start: function.name_at.start, end: function.name_at.end, ..self.span };
            finding.function = self.place.file.bytes[name.range()].to_str_lossy().into_owned();
            finding.function_key = Loc { span: name, in_macro: None };
        }
        finding
    }

    /// Whether an `#if` round it asks which pass of nvcc this is.
    pub fn depends_on_the_pass(&self) -> bool {
        let file = self.place.file;
        for innermost in file.arms_at(self.span.start) {
            for arm in std::iter::successors(Some(innermost), |&arm| file.scan.branches[arm].previous) {
                let test = &file.scan.branches[arm].directive;
                if file.bytes[test.start as usize..test.end as usize].contains_str("__CUDA_ARCH__") {
                    return true;
                }
            }
        }
        false
    }
}
