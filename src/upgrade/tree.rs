//! The project's files as tokens, with what a name refers to in them.
//!
//! Most removed names stand in host code, which is never parsed. A name is therefore looked up in the blocks round it,
//! and then among the declarations that the scan found in the files which share a unit with it.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::place::{File, Place, has_word, leads_expression};
use super::version_tests::{self, Stage};
use crate::project::Project;
use crate::project::lexer::{Key, Token, opening};
use crate::project::outline::Item;
use crate::source::FileId;
use crate::target::Target;

pub struct Tree<'a> {
    pub project: &'a Project,
    pub target: Target,
    files: &'a BTreeMap<FileId, OnceCell<File<'a>>>,
    visible: RefCell<BTreeMap<FileId, Rc<BTreeSet<FileId>>>>,
    ruled_out: RefCell<BTreeMap<Reading, Vec<Range<u32>>>>,
    outside_of_units: RefCell<BTreeMap<FileId, Rc<BTreeSet<&'a str>>>>,
    names: OnceCell<Names<'a>>,
}

/// A file as one pass of a target sees it.
type Reading = (FileId, Target, Stage);

/// What declares each name, in the whole project.
#[derive(Default)]
struct Names<'a> {
    items: FxHashMap<Key, Vec<(FileId, &'a Item)>>,
    macros: FxHashMap<Key, Vec<(FileId, u32)>>,
}

/// The declaration of a variable, a parameter, a member or a function.
#[derive(Clone)]
pub struct Declared<'a> {
    pub name: Place<'a>,
    /// The tokens of its type, followed by those that each alias among them stands for.
    pub ty: Vec<Token<'a>>,
}

impl Declared<'_> {
    pub fn is_of(&self, word: &str) -> bool {
        has_word(&self.ty, word)
    }
}

impl<'a> Tree<'a> {
    /// An empty cell for each source. A file is lexed when it is first needed.
    pub fn unread_files(project: &Project) -> BTreeMap<FileId, OnceCell<File<'a>>> {
        project.sources.iter().map(|(id, _)| (id, OnceCell::new())).collect()
    }

    pub fn new(project: &'a Project, target: Target, files: &'a BTreeMap<FileId, OnceCell<File<'a>>>) -> Self {
        Tree {
            project,
            target,
            files,
            visible: RefCell::default(),
            ruled_out: RefCell::default(),
            outside_of_units: RefCell::default(),
            names: OnceCell::new(),
        }
    }

    pub fn file(&self, id: FileId) -> &'a File<'a> {
        let project = self.project;
        let bytes = project.sources.get(id).map_or(&[][..], |source| &source.bytes);
        self.files[&id].get_or_init(|| File::new(id, bytes, project.scan(id)))
    }

    /// The files that share a translation unit with this one.
    pub fn visible(&self, id: FileId) -> Rc<BTreeSet<FileId>> {
        let units = || Rc::new(self.project.closure_of(self.project.includers(id)).into_iter().collect());
        self.visible.borrow_mut().entry(id).or_insert_with(units).clone()
    }

    /// Whether the tests on the toolkit's version let `target` see this text.
    pub fn is_compiled_by(&self, target: Target, file: FileId, offset: u32, stage: Stage) -> bool {
        let bytes = self.project.sources.get(file).map_or(&[][..], |source| &source.bytes);
        let decide = || version_tests::ruled_out(bytes, self.project.scan(file), target, stage);
        let mut known = self.ruled_out.borrow_mut();
        !known.entry((file, target, stage)).or_insert_with(decide).iter().any(|arm| arm.contains(&offset))
    }

    pub fn is_compiled(&self, file: FileId, offset: u32) -> bool {
        self.is_compiled_by(self.target, file, offset, Stage::Either)
    }

    fn names(&self) -> &Names<'a> {
        self.names.get_or_init(|| {
            let mut names = Names::default();
            for &file in self.files.keys() {
                let scan = self.project.scan(file);
                for define in &scan.defines {
                    names.macros.entry(define.name).or_default().push((file, define.at.start));
                }
                for item in &scan.items {
                    for &name in item.also_declares.iter().chain([&item.name]) {
                        names.items.entry(name).or_default().push((file, item));
                    }
                }
            }
            names
        })
    }

    /// The declarations of a name, at namespace and class level, that code in `from` may see. Its own come first.
    pub fn items(&self, from: FileId, name: &[u8]) -> Vec<(FileId, &'a Item)> {
        let mut items = self.names().items.get(&Key::of(name)).cloned().unwrap_or_default();
        let visible = self.visible(from);
        items.retain(|(file, item)| visible.contains(file) && self.is_compiled(*file, item.name_at.start));
        items.sort_by_key(|(file, _)| *file != from);
        items
    }

    /// The name of each definition of a macro that code in `from` may see.
    pub fn macros(&self, from: FileId, name: &[u8]) -> Vec<Place<'a>> {
        let mut places = Vec::new();
        for &(id, offset) in self.names().macros.get(&Key::of(name)).into_iter().flatten() {
            if self.visible(from).contains(&id) && self.is_compiled(id, offset) {
                let file = self.file(id);
                let line = file.directives.partition_point(|tokens| tokens[0].start < offset);
                places.extend(file.directives[..line].last().map(|tokens| Place { file, tokens, at: 2 }));
            }
        }
        places
    }

    /// Whether the unqualified `name`, written at `place`, would mean something of the project's own.
    pub fn is_own(&self, place: Place<'a>, name: &[u8]) -> bool {
        let from = place.file.id;
        let class = |file, item: &Item| item.class.as_ref().map(|class| self.project.text(file, class));
        let own_class = place.item().and_then(|item| class(from, item));
        // A member of any class may be inherited by the one that the place is in.
        let is_in_scope =
            |(file, item): &(FileId, &Item)| class(*file, item).is_none() || own_class.is_some() && item.is_function;
        !self.macros(from, name).is_empty() || self.items(from, name).iter().any(is_in_scope)
    }

    /// Whether any file that shares a unit with `from` holds the word.
    pub fn mentions(&self, from: FileId, word: &str) -> bool {
        self.visible(from).iter().any(|&file| self.file_mentions(file, word))
    }

    pub fn file_mentions(&self, file: FileId, word: &str) -> bool {
        let (scan, key) = (self.project.scan(file), Key::of(word));
        scan.items.iter().any(|item| item.mentions(key)) || scan.defines.iter().any(|it| it.mentions.contains(&key))
    }

    /// The headers outside the tree that some files include.
    pub fn outside_headers(&self, files: impl IntoIterator<Item = FileId>) -> BTreeSet<&'a str> {
        let mut headers = BTreeSet::new();
        for file in files {
            for (line, found) in self.project.scan(file).includes.iter().zip(self.project.included(file)) {
                if found.is_none() && self.is_compiled(file, line.at.start) {
                    headers.insert(line.spelled.as_str());
                }
            }
        }
        headers
    }

    pub fn outside_headers_of_unit(&self, unit: FileId) -> Rc<BTreeSet<&'a str>> {
        let find = || Rc::new(self.outside_headers(self.project.closure(unit)));
        self.outside_of_units.borrow_mut().entry(unit).or_insert_with(find).clone()
    }

    /// What the name at a place refers to. Where several declarations fit, it is the nearest.
    pub fn declaration(&self, place: Place<'a>) -> Option<Declared<'a>> {
        self.declarations(place).into_iter().next()
    }

    /// The declaration in the blocks round a name, or else all that the name may mean outside them.
    pub fn declarations(&self, place: Place<'a>) -> Vec<Declared<'a>> {
        let is_member = place.is_member();
        if !is_member && let Some(local) = local_declarator(place) {
            return Vec::from_iter(self.declared(local));
        }
        if macro_parameter(place).is_some() {
            return Vec::new();
        }
        let in_class = place.item().is_some_and(|item| item.class.is_some());
        let mut items = self.items(place.file.id, place.text());
        items.retain(|(_, item)| if is_member { item.class.is_some() } else { item.class.is_none() || in_class });
        items.sort_by_key(|(_, item)| item.class.is_none());
        let mut found = Vec::new();
        for (file, item) in items {
            let start = self.file(file).code_at(item.at.start);
            let mut names = start.extent().map(|at| start.to(at)).filter(|name| name.text() == place.text());
            found.extend(names.find_map(|name| self.declared(name)));
        }
        found
    }

    fn declared(&self, name: Place<'a>) -> Option<Declared<'a>> {
        const DEEPEST_ALIAS: usize = 200;
        let mut ty = name.tokens[declared_type(name)?].to_vec();
        let mut expanded = BTreeSet::new();
        let mut next = 0;
        while next < ty.len().min(DEEPEST_ALIAS) {
            if ty[next].is_word() && expanded.insert(ty[next].text) {
                ty.extend(self.aliased(name.file.id, ty[next].text));
            }
            next += 1;
        }
        Some(Declared { name, ty })
    }

    /// The tokens of each `typedef`, `using` or macro without parameters that defines a name.
    pub fn aliased(&self, from: FileId, name: &[u8]) -> Vec<Token<'a>> {
        let mut tokens = Vec::new();
        for (file, item) in self.items(from, name) {
            let declaration = self.file(file).code_in(&item.at);
            if has_word(declaration, "typedef") && item.body.is_none() || has_word(declaration, "using") {
                tokens.extend(declaration);
            }
        }
        for definition in self.macros(from, name) {
            if macro_parameters(definition).is_none() {
                tokens.extend(&definition.tokens[3..]);
            }
        }
        tokens
    }
}

/// The parameters of the macro that holds a place, if it has a list of them.
pub fn macro_parameters(place: Place) -> Option<Vec<Range<usize>>> {
    place.define()?;
    let name = place.to(2);
    let has_list = place.tokens.get(3).is_some_and(|open| open.start == name.token().end());
    has_list.then(|| name.arguments())?
}

/// Which parameter of its macro a word is.
pub fn macro_parameter(place: Place) -> Option<usize> {
    macro_parameters(place)?.iter().position(|parameter| place.tokens[parameter.start].text == place.text())
}

/// The nearest declarator of the same name in the open blocks and the parameters round a place.
pub fn local_declarator(place: Place) -> Option<Place> {
    let mut closed_blocks = 0;
    for at in (place.extent().start..=place.at).rev() {
        let token = place.tokens[at];
        match token.text {
            b"}" => closed_blocks += 1,
            b"{" if closed_blocks > 0 => closed_blocks -= 1,
            _ if closed_blocks == 0 && token.text == place.text() && declared_type(place.to(at)).is_some() => {
                return Some(place.to(at));
            }
            _ => {}
        }
    }
    None
}

/// The indices of the type's tokens, if a name is declared here. For `b` in `const T *a, b;` they are `const T`.
fn declared_type(name: Place) -> Option<Range<usize>> {
    let tokens = name.tokens;
    if !matches!(name.peek(1), b";" | b"," | b")" | b"=" | b"[" | b"(" | b"{" | b":") {
        return None;
    }
    let mut last = name.to(name.at.checked_sub(1)?);
    while matches!(last.text(), b"*" | b"&" | b"const" | b"volatile" | b"__restrict__" | b"__restrict") {
        last = last.to(last.at.checked_sub(1)?);
    }
    if last.text() == b"," {
        return first_declarator(last).and_then(declared_type);
    }
    let mut first = last;
    loop {
        if first.text() == b">" {
            let template = first.to(opening(tokens, first.at)?.checked_sub(1)?);
            first = Some(template).filter(|template| template.template_end() == Some(first.at))?;
        }
        if !first.token().is_word() || leads_expression(first.text()) || first.names_macro() {
            return None;
        }
        let Some(before) = first.at.checked_sub(1).map(|at| first.to(at)) else { break };
        match before.text() {
            b"::" if first.qualifier().is_some() => first = first.to(first.at - 2),
            _ if before.token().is_word() && !before.names_macro() => first = before,
            _ => break,
        }
    }
    // `f(a * b)` multiplies, where `void f(T * b)` declares.
    let may_multiply = first.at == last.at && matches!(name.peek(-1), b"*" | b"&");
    let starts_declaration = match first.peek(-1) {
        b"" | b";" | b"{" | b"}" | b":" => true,
        b"(" | b"," => name.item().is_some() && !name.in_body() || last.text().starts_with(b"cuda"),
        _ => false,
    };
    (starts_declaration || !may_multiply).then_some(first.at..last.at + 1)
}

/// The first name of the statement in which a comma stands outside all brackets, if that declares.
fn first_declarator(comma: Place) -> Option<Place> {
    let start = comma.statement_start();
    if comma.open_bracket("(", ")").is_some_and(|open| open.at >= start.at) {
        return None;
    }
    let mut at = start.at;
    while at < comma.at {
        at = start.to(at).template_end().unwrap_or(at);
        if matches!(start.to(at).peek(1), b"," | b"=" | b"[" | b"(") {
            return Some(start.to(at)).filter(|name| name.token().is_word() && name.at > start.at);
        }
        at += 1;
    }
    None
}
