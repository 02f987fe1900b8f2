//! Functions and lambdas: their heads, parameters and member initialisers.

use std::rc::Rc;

use clang_sys::*;

use super::body::{Binding, Body, Scope};
use super::declarations::{Definition, plain_name};
use super::instances::{enclosing_classes, template_parameters};
use super::tree::{Builder, Node, name_token};
use super::undeclared::{first_lost, first_risky};
use super::variables::annotations;
use super::{Lowerer, Provenance};
use crate::frontend::clang::Cursor;
use crate::frontend::select::Use;
use crate::frontend::text::{Run, Text};
use crate::ir::{ExprKind, Function, FunctionId, Name, Role, Space, Stmt, StmtKind, Templating, TypeId};
use crate::project::scan::Signs;
use crate::sema::constant::fold;
use crate::source::{Loc, Span};

/// How deep constants may be defined by other constants that clang could not fold.
const DEEPEST_DETOUR: usize = 24;

#[derive(Clone, Copy)]
pub struct Source<'a, 'tu> {
    pub definition: Definition<'a, 'tu>,
    /// An instance, with its pattern.
    pub instance: Option<(Cursor<'tu>, Cursor<'tu>)>,
}

fn blank_function() -> Function {
    Function {
        name: "".into(),
        key: Loc::default(),
        span: Span::default(),
        declarations: Vec::new(),
        declared_apart: false,
        space: Space::Device,
        role: Role::Free,
        is_virtual: false,
        templating: Templating::Plain,
        owner: None,
        template_params: Vec::new(),
        template_values: Vec::new(),
        params: Vec::new(),
        result: TypeId::UNKNOWN,
        result_spelling: None,
        body: Stmt { loc: Loc::default(), kind: StmtKind::Block(Vec::new()) },
        launch_bound: None,
        owned: false,
        damaged: false,
        hidden_code: None,
        first_undeclared: None,
    }
}

/// The tokens of a function's parts.
struct Parts {
    name: usize,
    parameters: Run,
    /// What follows the `:` of a constructor.
    initializers: Run,
    body: Run,
}

impl Parts {
    fn read(text: &Text, name: usize) -> Option<Parts> {
        let after_name = match (text.get(name), text.get(name + 1)) {
            ("operator", "(") => name + 3,
            ("operator", _) => name + 1,
            _ => text.after_angles(text.after(name)).unwrap_or(text.after(name)),
        };
        let open = (after_name..text.tokens.len()).find(|&at| matches!(text.get(at), "(" | "{"))?;
        let parameters = text.inside(open, "(").unwrap_or(open..open);
        let rest = if text.is(open, "(") { parameters.end + 1 } else { open };
        let colon = text.outer(rest..usize::MAX).take_while(|&at| !text.is(at, "{")).find(|&at| text.is(at, ":"));
        let is_body =
            |&at: &usize| text.is(at, "{") && (colon.is_none() || matches!(text.get(at - 1), ")" | "}" | "..."));
        let body = text.outer(rest..usize::MAX).take_while(|&at| !text.is(at, ";")).find(is_body)?;
        let end = text.inside(body, "{").map_or(text.tokens.len(), |inside| inside.end + 1);
        Some(Parts { name, parameters, initializers: colon.map_or(body, |colon| colon + 1)..body, body: body..end })
    }
}

impl<'a, 'tu> Lowerer<'a, 'tu> {
    fn reserve_function(&mut self, provenance: Provenance) -> FunctionId {
        self.unit.functions.push(blank_function());
        self.provenances.push(provenance);
        FunctionId(self.unit.functions.len() as u32 - 1)
    }

    pub(super) fn enqueue(&mut self, key: usize, source: Source<'a, 'tu>) -> FunctionId {
        let closed = source.definition.scanned.is_some_and(|scanned| scanned.closed);
        let has_sites = source
            .definition
            .scanned
            .is_some_and(|scanned| scanned.signs.any(Signs::SITE) && !scanned.signs.any(Signs::LAUNCH | Signs::DEVICE));
        let id =
            self.reserve_function(Provenance { closed, has_sites, linked: self.is_linked, ..Provenance::default() });
        self.functions.insert(key, id);
        self.queue.push_back((id, source));
        id
    }

    pub(super) fn lower_roots(&mut self) {
        for definition in self.declarations.definitions.clone() {
            let is_owned = self.record.file(definition.file).is_some_and(|file| file.owned);
            if definition.scanned.map_or(is_owned, |scanned| scanned.usage == Use::Root) {
                let id = self.function_of(definition);
                self.provenances[id.0 as usize].root = true;
            }
        }
        while let Some((id, source)) = self.queue.pop_front() {
            if self.lower_function(id, source).is_none() {
                let span = self.span_of(source.definition).unwrap_or_default();
                let loc = Loc { span, in_macro: None };
                let name = source.definition.cursor.map(plain_name).unwrap_or_default().into();
                let body = Stmt { loc, kind: StmtKind::Lost(Vec::new()) };
                self.unit.functions[id.0 as usize] =
                    Function { name, key: loc, span, body, damaged: true, hidden_code: Some(span), ..blank_function() };
            }
        }
    }

    fn span_of(&self, definition: Definition) -> Option<Span> {
        let parsed = definition.cursor.and_then(|cursor| self.rough_loc(cursor)).map(|loc| loc.span);
        let scanned = definition.scanned.map(|scanned| Span {
            file: definition.file,
            start: scanned.at.start,
            end: scanned.at.end,
        });
        match (parsed.filter(|span| span.file == definition.file), scanned) {
            (Some(a), Some(b)) => Some(Span { start: a.start.min(b.start), end: a.end.max(b.end), ..a }),
            (a, b) => a.or(b),
        }
    }

    fn text_of(&mut self, span: Span, cursor: Option<Cursor>) -> Rc<Text<'a>> {
        let inclusion = self.record.inclusion(span.file, cursor.map(|cursor| cursor.extent().1));
        self.texts.get(&self.record, span, inclusion)
    }

    /// Lowers part of a declaration that lies outside the function in hand.
    pub(super) fn detached<R>(
        &mut self,
        declaration: Cursor<'tu>,
        scope: Scope,
        lower: impl for<'l> FnOnce(&mut Body<'l, 'a, 'tu>, &'l Node<'tu>) -> Option<R>,
    ) -> Option<R> {
        let span = self.rough_loc(declaration).filter(|_| self.detours < DEEPEST_DETOUR)?.span;
        // Clang's extent leaves out an initialiser that it dropped.
        let rest = self.record.text(span.file).get(span.end as usize..).unwrap_or_default();
        let dropped = rest.trim_start().starts_with('=').then(|| rest.find(';')).flatten().unwrap_or(0);
        let text = self.text_of(Span { end: span.end + dropped as u32, ..span }, Some(declaration));
        let node = Builder::new(self, &text, false).build(declaration, 0);
        self.detours += 1;
        let mut body = Body::new(self, &text, Some(&node), scope);
        body.classes = std::iter::successors(declaration.parent(), |scope| scope.parent())
            .filter(|scope| scope.is_class())
            .collect();
        let result = lower(&mut body, &node);
        self.detours -= 1;
        result
    }

    /// The template parameters that a function sees, and its own among them.
    fn template_scope(&mut self, cursor: Cursor<'tu>, function: &mut Function) -> Scope {
        let mut scope = Scope::new();
        let classes: Vec<_> = enclosing_classes(cursor).filter(|class| class.is_class_template()).collect();
        for template in classes.into_iter().rev().chain([cursor]) {
            for parameter in template_parameters(template) {
                let name = Name::from(parameter.spelling());
                if name.is_empty() || !scope.iter().any(|(known, _)| *known == name) {
                    let variable =
                        (parameter.kind() == CXCursor_NonTypeTemplateParameter).then(|| self.variable_of(parameter));
                    scope.push((name, variable.map_or(Binding::Type(TypeId::UNKNOWN), Binding::Var)));
                    function.template_params.extend((template.kind() == CXCursor_FunctionTemplate).then_some(variable));
                }
            }
        }
        scope
    }

    /// Fills in what the cursor alone says.
    fn describe(&mut self, cursor: Cursor<'tu>, source: Source<'a, 'tu>, function: &mut Function) -> Scope {
        let declared = source.instance.map_or(cursor, |(instance, _)| instance);
        let class = declared.parent().filter(|parent| parent.is_class());
        let is_closure = class.is_some_and(|class| class.spelling().starts_with("(lambda"));
        function.name = plain_name(cursor).into();
        function.result = if cursor.is_invalid() { TypeId::UNKNOWN } else { self.ty(declared.result_type()) };
        function.owner = class.filter(|_| !is_closure).map(|class| self.record_of(class));
        function.is_virtual = declared.is_virtual() || cursor.is_virtual();
        function.role = match cursor.templated_kind() {
            _ if is_closure => Role::Lambda,
            CXCursor_Constructor => Role::Constructor,
            CXCursor_Destructor => Role::Destructor,
            CXCursor_FunctionDecl => Role::Free,
            _ if cursor.is_static_method() => Role::StaticMethod,
            _ => Role::Method,
        };
        let written = source.instance.map_or(cursor, |(_, pattern)| pattern);
        let prototypes = self.declarations.others(&function.name).iter().filter(|other| other.is_function());
        let prototypes = prototypes.filter(|other| other.canonical().id() == written.canonical().id());
        function.declarations = prototypes.filter_map(|prototype| Some(self.rough_loc(*prototype)?.span)).collect();

        let mut scope = self.template_scope(written, function);
        if let Some((instance, pattern)) = source.instance {
            let bindings = self.bindings(instance, pattern);
            function.template_values =
                bindings.iter().filter_map(|(name, binding)| Some((name.clone(), binding.int()?))).collect();
            function.template_params.clear();
            function.templating = Templating::Instance;
            scope.extend(bindings);
        } else if !scope.is_empty() {
            function.templating = Templating::Pattern;
        }
        scope
    }

    fn lower_function(&mut self, id: FunctionId, source: Source<'a, 'tu>) -> Option<()> {
        let Definition { cursor, scanned, .. } = source.definition;
        let mut function = blank_function();
        let scope = cursor.map(|cursor| self.describe(cursor, source, &mut function)).unwrap_or_default();
        let mut span = self.span_of(source.definition)?;
        let closure = cursor.filter(|_| function.role == Role::Lambda).and_then(Cursor::parent);
        let introducer = closure.and_then(|closure| self.record.own_place(closure.location()));
        span.start = introducer.map_or(span.start, |(_, offset)| offset.min(span.start));
        let text = self.text_of(span, cursor);
        let mut builder = Builder::new(self, &text, source.instance.is_some());
        let node = cursor.map(|cursor| builder.build(cursor, 0));

        let scanned_name =
            || text.tokens.iter().position(|token| Some(token.at().start) == scanned.map(|scanned| scanned.name.start));
        let name = match introducer {
            Some((_, offset)) => text.tokens.iter().position(|token| token.at().start >= offset && token.text == "["),
            None => node.as_ref().and_then(|node| name_token(node, &text)).or_else(scanned_name),
        };
        let parts = Parts::read(&text, name?)?;
        let is_head_sound =
            !builder.has_error(&(parts.name..parts.body.start)) && cursor.is_some_and(|cursor| !cursor.is_invalid());
        let start = text.outer(0..parts.name).filter(|&at| matches!(text.get(at), ";" | "{" | "}")).last();
        let start = start.map_or(0, |at| if text.after(at) <= parts.name { text.after(at) } else { at + 1 });
        function.key = text.loc(parts.name..parts.name + 1);
        function.span = text.loc(start..parts.body.end).span;

        let mut body = Body::new(self, &text, node.as_ref(), scope);
        body.function = Some(id);
        body.classes = cursor.map(|cursor| enclosing_classes(cursor).collect()).unwrap_or_default();
        if cursor.is_none() {
            body.recover_head(&mut function, start..parts.name, source.definition);
        }
        body.owner = function.owner.filter(|_| function.role != Role::StaticMethod);
        body.templating = function.templating;
        let marked = body.execution_space(&mut function, cursor, start..parts.name);
        function.result_spelling = body.spell_result(start..parts.name);
        body.fill(&mut function, node.as_ref(), &parts, is_head_sound);
        if let Some(declared) = source.instance.and_then(|(instance, _)| instance.arguments()) {
            self.refine_parameters(&function, &declared);
        }
        self.provenances[id.0 as usize].marked = marked;
        self.unit.functions[id.0 as usize] = function;
        Some(())
    }

    /// An instance that has only its pattern's body still knows the types of its parameters.
    fn refine_parameters(&mut self, function: &Function, declared: &[Cursor<'tu>]) {
        if declared.len() == function.params.len() {
            for (variable, parameter) in
                function.params.iter().zip(declared).filter(|(_, parameter)| !parameter.is_invalid())
            {
                self.unit.variables[variable.0 as usize].ty = self.ty(parameter.ty());
            }
        }
    }
}

impl<'l, 'tu> Body<'l, '_, 'tu> {
    /// Reads the words before a function's name, and says whether they put it on the device.
    fn execution_space(&mut self, function: &mut Function, cursor: Option<Cursor>, head: Run) -> bool {
        let text = self.text;
        let notes = cursor.map(annotations).unwrap_or_default();
        let says = |word: &str| head.clone().any(|at| text.is(at, word));
        let has = |note: &str| notes.iter().any(|known| known == note) || says(&format!("__{note}__"));
        function.is_virtual |= says("virtual");
        function.space = if has("global") {
            Space::Kernel
        } else if says("__host__") || !has("device") && says("constexpr") {
            Space::HostDevice
        } else {
            Space::Device
        };
        let bounds = head.clone().find(|&at| text.is(at, "__launch_bounds__")).and_then(|at| text.inside(at + 1, "("));
        if let Some(first) = bounds.and_then(|bounds| self.list(bounds).into_iter().next()) {
            let bound = self.constant(first);
            function.launch_bound = fold(&self.unit.unit, &bound).and_then(|bound| u32::try_from(bound).ok());
        }
        has("global") || has("device")
    }

    /// Lowers the parameters and the body.
    fn fill(&mut self, function: &mut Function, node: Option<&'l Node<'tu>>, parts: &Parts, is_head_sound: bool) {
        let known_before = self.unit.unknown_names.len();
        let children = node.map_or(&[][..], |node| &node.children);
        let parameters = || children.iter().filter(|child| child.kind() == CXCursor_ParmDecl);
        let is_head_sound = is_head_sound
            && children.iter().all(|child| child.sound || !child.starts_in(&(parts.name..parts.body.start)));
        function.params = if is_head_sound {
            parameters().map(|parameter| self.parameter(parameter)).collect()
        } else {
            self.recover_parameters(parts.parameters.clone())
        };
        self.spell_parameters(parts.parameters.clone(), &function.params);
        let initializers = self.member_initializers(children, parts, is_head_sound);
        let block = children.iter().rfind(|child| child.kind() == CXCursor_CompoundStmt).filter(|block| block.sound);
        function.body = match block {
            Some(block) => self.stmt(block),
            None => self.recover_statement(parts.body.clone()),
        };
        if let StmtKind::Block(statements) = &mut function.body.kind {
            let defaults = if function.role == Role::Constructor {
                self.default_initializers(&initializers, function.key)
            } else {
                Vec::new()
            };
            statements.splice(0..0, defaults.into_iter().chain(initializers));
        }
        function.damaged = self.damaged || block.is_none();
        let undeclared = &self.unit.unknown_names[known_before..];
        function.first_undeclared = undeclared.first().map(|(loc, _)| loc.span);
        function.hidden_code = match self.damaged {
            true => first_lost(&function.body).or(Some(function.key.span)),
            false => first_risky(&self.unit.unit, &function.body, undeclared),
        };
        self.bring_unnamed_members(&function.body);
        block.into_iter().for_each(|block| self.note_function_arguments(block, false));
    }

    fn member_initializers(&mut self, children: &'l [Node<'tu>], parts: &Parts, is_sound: bool) -> Vec<Stmt> {
        let text = self.text;
        let mut statements = Vec::new();
        for run in text.split(parts.initializers.clone(), |_, _| true) {
            let Some(name) = text.name(run.start, |_, _| true) else { continue };
            let field = self.field(self.owner, text.get(name.name)).map(|field| (field.name.clone(), field.ty));
            let parsed = children
                .iter()
                .rfind(|child| child.cursor.is_expression() && child.starts_in(&run))
                .filter(|_| is_sound);
            let ty = field.as_ref().map_or(TypeId::UNKNOWN, |(_, ty)| *ty);
            let value = match parsed {
                Some(parsed) => self.initializer(parsed, ty),
                None => self.recover_construction(ty, name.run.end..run.end),
            };
            statements.push(Stmt {
                loc: text.loc(run),
                kind: StmtKind::MemberInit { field: field.map(|(name, _)| name), value },
            });
        }
        statements
    }

    /// The fields that a constructor leaves to their own initialisers or constructors.
    fn default_initializers(&mut self, written: &[Stmt], loc: Loc) -> Vec<Stmt> {
        let is_written = |name: &Name| {
            written
                .iter()
                .any(|stmt| matches!(&stmt.kind, StmtKind::MemberInit { field: Some(field), .. } if field == name))
        };
        let defaults = self.owner.map(|owner| self.starting_values(owner)).unwrap_or_default();
        let left = defaults.into_iter().filter(|(name, _)| !is_written(name));
        left.map(|(name, value)| Stmt { loc, kind: StmtKind::MemberInit { field: Some(name), value } }).collect()
    }

    /// `node` is missing where clang dropped the lambda.
    pub(super) fn lambda(&mut self, node: Option<&'l Node<'tu>>, start: usize) -> Option<(ExprKind, Run)> {
        let text = self.text;
        let parts = Parts::read(text, start)?;
        let id = self.unit.reserve_function(Provenance {
            within: self.function,
            linked: self.unit.is_linked,
            ..Provenance::default()
        });
        if let Some(closure) = node.and_then(|node| node.cursor.ty().declaration()) {
            self.unit.closures.insert(closure.id(), id);
        }
        let is_generic = parts.parameters.clone().any(|at| text.is(at, "auto"));
        let mut function = Function {
            name: "operator()".into(),
            key: text.loc(start..start + 1),
            span: text.loc(start..parts.body.end).span,
            role: Role::Lambda,
            templating: if is_generic { Templating::Pattern } else { self.templating },
            ..blank_function()
        };
        let outer = (self.scope.len(), self.function.replace(id), std::mem::take(&mut self.damaged));
        let written = self.read_captures(start + 1..text.partner(start));
        self.fill(&mut function, node, &parts, node.is_some());
        let captures = self.captures(written, &function.body);
        self.scope.truncate(outer.0);
        (self.function, self.damaged) = (outer.1, outer.2 || function.hidden_code.is_some());
        self.unit.unit.functions[id.0 as usize] = function;
        Some((ExprKind::Lambda { function: id, captures }, start..parts.body.end))
    }
}
