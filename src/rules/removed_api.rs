//! `removed-api`: a name of the runtime API that the toolkit has removed or deprecated.
//!
//! Most such names stand in host code, which is never parsed, so this rule works on tokens.
//! The fix is a rename, where there is one: see `migration-guides/removed-api.md`.

mod table;
mod version_tests;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

use bstr::ByteSlice;

use self::table::{Api, Form};
use super::{Finding, Rule, Subject};
use crate::project::Project;
use crate::project::lexer::{Key, Kind, Lexer, Token, opening};
use crate::source::{FileId, Loc, Span};
use crate::target::Target;

/// The uses in the chosen files. `is_inactive` tells what the parser skipped, in the files that it saw.
pub fn check(project: &Project, target: Target, is_inactive: impl Fn(Span) -> bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    for &id in &project.chosen {
        let file = File::new(project, id, target);
        for (at, token) in file.tokens.iter().enumerate() {
            let Some(api) = Api::named(token.text).filter(|api| api.is_outdated(target)) else { continue };
            let span = Span { file: id, start: token.start, end: token.end() };
            let device_pass = matches!(api.form, Form::InDeviceCode);
            // The parser sees only the device's pass, and so skips what is for the host alone.
            let skipped = is_inactive(span) && (device_pass || !file.depends_on_the_pass(token.start));
            if !skipped && file.is_compiled(token.start, device_pass) && file.means(api, at) {
                findings.push(file.finding(api, span));
            }
        }
    }
    findings
}

/// Whether a name that this rule reported no longer compiles, rather than being only deprecated.
pub fn is_removed(name: &[u8], target: Target) -> bool {
    Api::named(name).is_some_and(|api| api.is_removed(target))
}

struct File<'a> {
    project: &'a Project,
    id: FileId,
    target: Target,
    bytes: &'a [u8],
    tokens: Vec<Token<'a>>,
    /// The arms that version tests rule out in every pass, and in the device's.
    ruled_out: [OnceCell<Vec<Range<u32>>>; 2],
    /// The files that share a translation unit with this one.
    visible: OnceCell<BTreeSet<FileId>>,
}

impl<'a> File<'a> {
    fn new(project: &'a Project, id: FileId, target: Target) -> Self {
        let bytes = project.sources.get(id).map_or(&[][..], |source| &source.bytes);
        let tokens = Lexer::new(bytes).collect();
        File { project, id, target, bytes, tokens, ruled_out: Default::default(), visible: OnceCell::new() }
    }

    fn is_compiled(&self, offset: u32, device_pass: bool) -> bool {
        let decide = || version_tests::ruled_out(self.bytes, self.project.scan(self.id), self.target, device_pass);
        !self.ruled_out[usize::from(device_pass)].get_or_init(decide).iter().any(|arm| arm.contains(&offset))
    }

    fn depends_on_the_pass(&self, offset: u32) -> bool {
        let branches = &self.project.scan(self.id).branches;
        let around = branches.iter().filter(|branch| (branch.directive.end..branch.end).contains(&offset));
        let mut tests = around.flat_map(|arm| std::iter::successors(Some(arm), |arm| Some(&branches[arm.previous?])));
        tests.any(|arm| self.project.text(self.id, &arm.directive).contains_str("__CUDA_ARCH__"))
    }

    fn visible(&self) -> impl Iterator<Item = FileId> {
        let units =
            || self.project.includers(self.id).into_iter().flat_map(|file| self.project.closure(file)).collect();
        self.visible.get_or_init(units).iter().copied()
    }

    /// Whether the project has its own macro, function, class or member of this name.
    fn defines(&self, name: &[u8]) -> bool {
        let key = Key::of(name);
        self.visible().any(|file| {
            let scan = self.project.scan(file);
            let macros = scan.defines.iter().filter(|define| define.name == key).map(|define| define.at.start);
            let items = scan.items.iter().filter(|item| item.name == key || item.also_declares.contains(&key));
            let mut places = macros.chain(items.map(|item| item.at.start));
            places.any(|offset| File::new(self.project, file, self.target).is_compiled(offset, false))
        })
    }

    /// Whether the token at `at`, which has the name of the API, means it.
    fn means(&self, api: &Api, at: usize) -> bool {
        let (before, name) = (&self.tokens[..at], self.tokens[at]);
        let is_member = matches!(before, [.., access] if access.is(".") || access.is("->"));
        let is_qualified =
            matches!(before, [.., scope, colons] if colons.is("::") && scope.is_word() && !scope.is("return"));
        let keyword = before.iter().rfind(|token| !token.is("("));
        let is_tested = keyword.is_some_and(|word| matches!(word.text, b"defined" | b"ifdef" | b"ifndef" | b"undef"));
        let fits = match &api.form {
            Form::FieldOf(class) => return is_member && self.is_field_of(class, at),
            Form::Name => true,
            Form::Template => opens_template_arguments(&self.tokens[at + 1..]),
            Form::InDeviceCode => self.is_in_device_function(at),
        };
        fits && !is_member && !is_qualified && !is_tested && !self.defines(name.text)
    }

    /// The object is declared in this file with the class, or else no class in sight but that one has such a field.
    fn is_field_of(&self, class: &str, at: usize) -> bool {
        let object = at.checked_sub(2).and_then(|last| match self.tokens[last].text {
            b"]" | b")" => opening(&self.tokens, last)?.checked_sub(1),
            _ => Some(last),
        });
        let declares_object = |from: usize| {
            let declarator = self.tokens[from + 1..].iter().find(|token| token.is_word() && !token.is("const"));
            declarator.zip(object).is_some_and(|(declarator, object)| declarator.text == self.tokens[object].text)
        };
        let names_class = |file: FileId| self.project.scan(file).items.iter().any(|item| item.mentions(Key::of(class)));
        (0..self.tokens.len()).any(|from| self.tokens[from].is(class) && declares_object(from))
            || (self.visible().any(names_class) && !self.defines(self.tokens[at].text))
    }

    fn is_in_device_function(&self, at: usize) -> bool {
        self.project.scan(self.id).item_at(self.tokens[at].start).is_some_and(|item| {
            let head = self.project.text(self.id, &(item.at.start..item.name_at.start));
            (head.contains_str("__global__") || head.contains_str("__device__")) && !head.contains_str("__host__")
        })
    }

    fn finding(&self, api: &Api, span: Span) -> Finding {
        let name = self.project.sources.quote(span);
        let what = match &api.form {
            Form::Name => format!("`{name}`"),
            Form::Template => format!("the {name} reference `{name}<...>`"),
            Form::InDeviceCode => format!("`{name}` in device code"),
            Form::FieldOf(class) => format!("`{class}::{name}`"),
        };
        let function = self.project.scan(self.id).item_at(span.start).filter(|item| item.body.is_some());
        let function = function.map(|item| Span { start: item.name_at.start, end: item.name_at.end, ..span });
        Finding {
            rule: Rule::RemovedApi,
            span,
            function: function.map(|name| self.project.sources.quote(name)).unwrap_or_default(),
            function_key: Loc { span: function.unwrap_or(span), in_macro: None },
            message: api
                .removed
                .map_or(format!("{what} is deprecated"), |toolkit| format!("CUDA {toolkit} removes {what}")),
            harm: api.rename.iter().map(|new| format!("its name is now `{new}`")).chain(api.instead.clone()).collect(),
            related: Vec::new(),
            witness: Default::default(),
            // The project's own function of the new name may be a wrapper round the old one.
            subject: Subject::Name(api.rename.clone().filter(|new| !self.defines(new.as_bytes()))),
        }
    }
}

/// `<float, 2>`, and not `< limit && a > b`.
fn opens_template_arguments(tokens: &[Token]) -> bool {
    let is_argument = |token: &&Token| token.kind != Kind::Punct || token.is(",") || token.is("::");
    matches!(tokens, [open, rest @ ..] if open.is("<") && rest.iter().find(|token| !is_argument(token)).is_some_and(|end| end.is(">")))
}
