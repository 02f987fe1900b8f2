//! Types and declarations from tokens.

use crate::frontend::lower::body::{Binding, Body};
use crate::frontend::lower::declarations::Definition;
use crate::frontend::lower::tree::{Node, name_token};
use crate::frontend::text::{QualifiedName, Run};
use crate::ir::{Capture, Declarator, Function, Length, Role, Storage, Templating, Type, TypeId, VarId, Variable};
use crate::project::lexer::Kind;
use crate::sema::constant::fold;

pub(super) fn is_type_keyword(word: &str) -> bool {
    matches!(
        word,
        "void" | "bool" | "char" | "short" | "int" | "long" | "float" | "double" | "signed" | "unsigned" | "auto"
    )
}

fn is_qualifier(word: &str) -> bool {
    matches!(
        word,
        "const"
            | "constexpr"
            | "volatile"
            | "static"
            | "extern"
            | "inline"
            | "register"
            | "mutable"
            | "typename"
            | "typedef"
            | "struct"
            | "class"
            | "union"
            | "enum"
            | "__shared__"
            | "__device__"
            | "__constant__"
            | "__restrict__"
            | "__restrict"
    )
}

fn is_attribute(word: &str) -> bool {
    matches!(word, "__attribute__" | "alignas")
}

/// The words of a declaration before its first declarator.
struct Specifiers {
    run: Run,
    name: Option<QualifiedName>,
}

/// A declarator that has been read.
struct Shape {
    ty: TypeId,
    name: Option<usize>,
    /// The index after it.
    end: usize,
}

impl<'l, 'tu> Body<'l, '_, 'tu> {
    fn specifiers(&self, start: usize) -> Option<Specifiers> {
        let text = self.text;
        let (mut at, mut name, mut has_type) = (start, None, false);
        loop {
            let word = text.get(at);
            at = if is_attribute(word) || word == "decltype" {
                has_type |= word == "decltype";
                let end = text.after(at + 1);
                if text.is(end, "::") { text.name(end, |_, _| true)?.run.end } else { end }
            } else if is_qualifier(word) || is_type_keyword(word) {
                has_type |= is_type_keyword(word);
                at + 1
            } else if let Some(written) = text.name(at, |_, _| true).filter(|_| !has_type) {
                // Of three words in a row the first is an unknown macro.
                let next = written.run.end;
                let is_macro = text.is_word(next)
                    && text.is_word(next + 1)
                    && !is_qualifier(text.get(next))
                    && !is_attribute(text.get(next + 1));
                has_type = !is_macro;
                name.insert(written).run.end
            } else {
                return has_type.then_some(Specifiers { run: start..at, name });
            };
        }
    }

    /// The words of the declaration at `start` that come before its first declarator.
    pub fn specifier_run(&self, start: usize) -> Option<Run> {
        Some(self.specifiers(start)?.run)
    }

    fn says(&self, run: &Run, word: &str) -> bool {
        self.text.find(run.clone(), word).is_some()
    }

    fn base_type(&mut self, specifiers: &Specifiers) -> TypeId {
        let says = |word| self.says(&specifiers.run, word);
        let int = |bytes| Type::Int { bytes, signed: !says("unsigned") };
        let found = [
            ("void", Type::Void),
            ("bool", Type::Bool),
            ("float", Type::Float { bytes: 4 }),
            ("double", Type::Float { bytes: 8 }),
        ]
        .into_iter()
        .chain(
            [("char", 1), ("short", 2), ("long", 8), ("int", 4), ("signed", 4), ("unsigned", 4)]
                .map(|(word, bytes)| (word, int(bytes))),
        )
        .find(|(word, _)| says(word));
        match (found, &specifiers.name) {
            (_, Some(name)) if name.arguments.is_some() || self.is_type(name) => self.type_named(name),
            (Some((_, ty)), _) => self.unit.intern(ty),
            (None, _) => TypeId::UNKNOWN,
        }
    }

    fn after_pointers(&self, start: usize) -> usize {
        (start..)
            .find(|&at| !matches!(self.text.get(at), "*" | "&" | "&&" | "...") && !is_qualifier(self.text.get(at)))
            .unwrap_or(start)
    }

    fn with_pointers(&mut self, base: TypeId, run: Run) -> TypeId {
        run.fold(base, |ty, at| match self.text.get(at) {
            "*" => self.unit.intern(Type::Pointer(ty)),
            "&" | "&&" => self.unit.intern(Type::Reference(self.unit.without_reference(ty))),
            _ => ty,
        })
    }

    /// Reads the `[N]` from `start` on.
    fn with_extents(&mut self, element: TypeId, start: usize) -> (TypeId, usize) {
        let text = self.text;
        let extents: Vec<Run> = text.outer(start..usize::MAX).map_while(|at| text.inside(at, "[")).collect();
        let end = extents.last().map_or(start, |last| last.end + 1);
        let ty = extents.into_iter().rev().fold(element, |element, extent| {
            let written = (!extent.is_empty()).then(|| self.constant(extent));
            let fixed = written.as_ref().and_then(|length| u64::try_from(fold(&self.unit.unit, length)?).ok());
            let length = fixed
                .map(Length::Fixed)
                .or(written.map(|length| Length::Dependent(length.into())))
                .unwrap_or(Length::Unknown);
            self.unit.intern(Type::Array { element, length })
        });
        (ty, end)
    }

    fn shape(&mut self, base: TypeId, run: Run) -> Shape {
        let text = self.text;
        let at = self.after_pointers(run.start).min(run.end);
        let ty = self.with_pointers(base, run.start..at);
        if let Some(inner) =
            text.inside(at, "(").filter(|inner| at < run.end && matches!(text.get(inner.start), "*" | "&"))
        {
            let (outer, end) = if text.is(inner.end + 1, "(") {
                (TypeId::UNKNOWN, text.after(inner.end + 1))
            } else {
                self.with_extents(ty, inner.end + 1)
            };
            return Shape { end, ..self.shape(outer, inner) };
        }
        let name = (at < run.end && text.is_word(at)).then_some(at);
        let (ty, mut end) = self.with_extents(ty, at + usize::from(name.is_some()));
        while is_attribute(text.get(end)) {
            end = text.after(end + 1);
        }
        Shape { ty, name, end }
    }

    pub(super) fn read_type(&mut self, run: Run) -> Option<TypeId> {
        let specifiers = self.specifiers(run.start)?;
        let base = self.base_type(&specifiers);
        Some(self.shape(base, specifiers.run.end.min(run.end)..run.end).ty)
    }

    /// Whether the run can only be a type.
    pub(super) fn spells_type(&self, run: Run) -> bool {
        self.specifiers(run.start).is_some_and(|specifiers| {
            let end = self.after_pointers(specifiers.run.end).min(run.end);
            let is_bare_name = specifiers.name.as_ref().filter(|name| name.run == (run.start..end));
            let is_array = self.text.is(end, "(") && self.text.is(end + 1, "*") && self.text.is(end + 2, ")");
            (end == run.end || is_array)
                && is_bare_name.is_none_or(|name| {
                    self.is_type(name) || name.arguments.is_some() && !self.text.get(name.name).ends_with("_v")
                })
        })
    }

    /// Whether parentheses hold the type of a cast. `limit` is where the expression ends.
    pub(super) fn is_cast(&self, inside: Run, limit: usize) -> bool {
        let (text, next) = (self.text, inside.end + 1);
        let is_operand = text.kind(next) != Some(Kind::Punct) && !matches!(text.get(next), "and" | "or")
            || matches!(text.get(next), "!" | "~");
        let is_unknown =
            || text.name(inside.start, |_, _| true).is_some_and(|name| name.run == inside && !self.is_value(&name));
        next < limit
            && (self.spells_type(inside.clone())
                && (is_operand || matches!(text.get(next), "(" | "{" | "&" | "*" | "-" | "+" | "::" | "++" | "--"))
                || is_operand && is_unknown())
    }

    pub(super) fn is_declaration(&self, start: usize) -> bool {
        let text = self.text;
        if matches!(text.get(start), "using" | "static_assert" | "namespace")
            || is_qualifier(text.get(start)) && !text.is(start, "typename")
        {
            return true;
        }
        self.specifiers(start).is_some_and(|specifiers| {
            let at = self.after_pointers(specifiers.run.end);
            let is_name_like = text.is_word(at)
                && matches!(text.get(at + 1), "=" | ";" | "," | "[" | "(" | "{" | ":" | "__attribute__");
            match &specifiers.name {
                Some(name)
                    if matches!(text.get(name.name), "new" | "delete" | "throw" | "sizeof") || self.is_value(name) =>
                {
                    false
                }
                Some(_) => is_name_like,
                None => !text.is(at, "(") || matches!(text.get(at + 1), "*" | "&"),
            }
        })
    }

    /// Reads a `typedef` or `using`, and puts its name in scope.
    pub(super) fn read_alias(&mut self, run: Run) -> Option<TypeId> {
        let (name, ty) = match self.text.find(run.clone(), "=") {
            Some(sign) => (sign.checked_sub(1)?, self.read_type(sign + 1..run.end)?),
            None => {
                let specifiers = self.specifiers(run.start)?;
                let base = self.base_type(&specifiers);
                let shape = self.shape(base, specifiers.run.end..run.end);
                (shape.name?, shape.ty)
            }
        };
        self.scope.push((self.text.get(name).into(), Binding::Type(ty)));
        Some(ty)
    }

    /// Clang's variable where it has a valid one, so that the statements which it did parse share it.
    fn variable(&mut self, specifiers: &Run, shape: &Shape, start: usize, storage: Storage) -> VarId {
        let parsed = shape.name.and_then(|name| self.oracle().variables.get(&name).copied());
        if let Some(node) = parsed.filter(|node| !node.cursor.is_invalid() && !self.says(specifiers, "auto")) {
            return self.declare(node);
        }
        let says = |word| self.says(specifiers, word);
        let is_const = (says("const") || says("constexpr"))
            && !matches!(self.unit.unit[shape.ty], Type::Pointer(_) | Type::Reference(_));
        let variable = Variable {
            name: shape.name.map_or("", |name| self.text.get(name)).into(),
            loc: self.text.loc(shape.name.map_or(start..shape.end, |name| name..name + 1)),
            ty: shape.ty,
            storage: match storage {
                _ if says("__shared__") => Storage::Shared,
                _ if says("static") && !is_const => Storage::Global,
                other => other,
            },
            is_const,
            volatile: says("volatile") || self.says(&(start..shape.end), "volatile"),
            default: None,
            spelling: None,
        };
        let name = variable.name.clone();
        let id = self.unit.add_variable(variable, parsed.map(|node| node.cursor));
        self.scope.push((name, Binding::Var(id)));
        id
    }

    fn read_enumerators(&mut self, inside: Run) {
        let mut next = Some(0);
        for run in self.list(inside) {
            let written = (run.len() > 2).then(|| self.constant(run.start + 2..run.end));
            let value = written.map_or(next, |written| fold(&self.unit.unit, &written));
            self.scope.extend(value.map(|value| (self.text.get(run.start).into(), Binding::Int(value))));
            next = value.map(|value| value.wrapping_add(1));
        }
    }

    pub(super) fn read_declaration(&mut self, run: Run) -> Option<Vec<Declarator>> {
        let text = self.text;
        if matches!(text.get(run.start), "using" | "typedef" | "static_assert" | "namespace") {
            if text.is(run.start, "typedef") || text.is(run.start, "using") && text.is(run.start + 2, "=") {
                self.read_alias(run);
            }
            return Some(Vec::new());
        }
        let defines_type = |&open: &usize| {
            (run.start..open).rev().take(3).any(|at| matches!(text.get(at), "struct" | "class" | "union" | "enum"))
        };
        let specifiers = match text.find(run.clone(), "{").filter(defines_type).and_then(|open| text.inside(open, "{"))
        {
            Some(members) => {
                if text.is(run.start, "enum") {
                    self.read_enumerators(members.clone());
                }
                Specifiers { run: run.start..members.end + 1, name: None }
            }
            None => self.specifiers(run.start)?,
        };
        let (base, is_auto) = (self.base_type(&specifiers), self.says(&specifiers.run, "auto"));
        let mut declarators = Vec::new();
        for part in self.list(specifiers.run.end..run.end) {
            let bindings = text.inside(self.after_pointers(part.start), "[").filter(|_| is_auto);
            let shape = match &bindings {
                Some(names) => Shape { ty: TypeId::UNKNOWN, name: None, end: names.end + 1 },
                None => Some(self.shape(base, part.clone())).filter(|shape| shape.name.is_some())?,
            };
            let var = self.variable(&specifiers.run, &shape, part.start, Storage::Local);
            let (ty, rest) = (self.unit.unit[var].ty, shape.end..part.end);
            let init = match (text.get(rest.start), text.get(rest.start + 1)) {
                _ if rest.is_empty() => None,
                ("=", "{") => Some(self.recover_construction(ty, rest.start + 1..rest.end)),
                ("=", _) => Some(self.recover_expression(rest.start + 1..rest.end)),
                ("(" | "{", _) => Some(self.recover_construction(ty, rest)),
                _ => return None,
            };
            self.deduce(var, init.as_ref(), is_auto);
            declarators.push(Declarator { var, init: init.map(|init| self.convert(init, ty)) });
            for (position, name) in bindings.map(|names| self.list(names)).into_iter().flatten().enumerate() {
                let shape = Shape { ty: TypeId::UNKNOWN, name: Some(name.start), end: name.end };
                let bound = self.variable(&specifiers.run, &shape, name.start, Storage::Local);
                declarators.push(self.binding(var, bound, position));
            }
        }
        self.spell_declaration(run, &declarators);
        Some(declarators)
    }

    pub fn recover_parameters(&mut self, run: Run) -> Vec<VarId> {
        let text = self.text;
        let mut parameters = Vec::new();
        for part in text
            .split(run, |_, _| true)
            .into_iter()
            .filter(|part| part.len() > 1 || !matches!(text.get(part.start), "void" | "..."))
        {
            let specifiers =
                self.specifiers(part.start).unwrap_or(Specifiers { run: part.start..part.start, name: None });
            let base = self.base_type(&specifiers);
            let shape = self.shape(base, specifiers.run.end.min(part.end)..part.end);
            let default = text.is(shape.end, "=").then(|| self.constant(shape.end + 1..part.end));
            let id = self.variable(&specifiers.run, &shape, part.start, Storage::Param);
            if let Type::Array { element, .. } = self.unit.unit[self.unit.unit[id].ty] {
                self.unit.unit.variables[id.0 as usize].ty = self.unit.intern(Type::Pointer(element));
            }
            self.unit.unit.variables[id.0 as usize].default = default.map(Box::new);
            parameters.push(id);
        }
        parameters
    }

    /// The type that a declaration's tokens give it.
    pub fn type_of_declaration(&mut self, node: &'l Node<'tu>) -> TypeId {
        let written = node.run.as_ref().and_then(|run| self.specifiers(run.start)).zip(name_token(node, self.text));
        let Some((specifiers, name)) = written else { return TypeId::UNKNOWN };
        if !node.cursor.is_invalid() {
            let element = std::iter::successors(Some(node.cursor.ty()), |ty| {
                Some(ty.element()).filter(|inner| inner.kind() != clang_sys::CXType_Invalid)
            })
            .last();
            let element = element.map_or(TypeId::UNKNOWN, |element| self.unit.ty(element));
            return self.with_extents(element, name + 1).0;
        }
        let start =
            (specifiers.run.end..name).rfind(|&at| self.text.is(at, ",")).map_or(specifiers.run.end, |comma| comma + 1);
        let base = self.base_type(&specifiers);
        self.shape(base, start..self.text.tokens.len()).ty
    }

    /// `run` is the `name = value` or `name(value)` of a lambda's captures.
    pub fn declare_capture(&mut self, run: Run, by_reference: bool) -> Capture {
        let (name, sign) = (run.start, run.start + 1);
        let written = if self.text.is(sign, "=") { sign + 1..run.end } else { sign + 1..run.end - 1 };
        let value = self.recover_expression(written);
        let ty = if by_reference { self.unit.intern(Type::Reference(value.ty)) } else { value.ty };
        let var = self.variable(&(sign..sign), &Shape { ty, name: Some(name), end: sign }, name, Storage::Local);
        Capture::Declared(var, value)
    }

    /// Reads what stands before the name of a function that clang did not see as one.
    pub fn recover_head(&mut self, function: &mut Function, head: Run, definition: Definition) {
        let text = self.text;
        function.name = text.get(head.end).into();
        let parameters = text
            .find(head.clone(), "template")
            .and_then(|at| Some(at + 2..text.after_angles_with_defaults(at + 1)? - 1));
        for part in parameters.map(|run| text.split(run, |_, _| true)).into_iter().flatten() {
            let name = text.find(part.clone(), "=").unwrap_or(part.end) - 1;
            function.templating = Templating::Pattern;
            if matches!(text.get(part.start), "typename" | "class" | "template") {
                self.scope.push((text.get(name).into(), Binding::Type(TypeId::UNKNOWN)));
                function.template_params.push(None);
            } else {
                let shape = Shape {
                    ty: self.read_type(part.start..name).unwrap_or(TypeId::UNKNOWN),
                    name: Some(name),
                    end: name + 1,
                };
                function.template_params.push(Some(self.variable(&(name..name), &shape, name, Storage::TemplateParam)));
            }
        }
        let class = definition.scanned.and_then(|scanned| scanned.class.clone());
        let class = class
            .and_then(|class| self.unit.record.text(definition.file).get(class.start as usize..class.end as usize));
        function.owner = class.and_then(|class| self.named_type(class, None)).and_then(|ty| self.record(ty));
        if function.owner.is_some() {
            function.role = if self.says(&head, "static") { Role::StaticMethod } else { Role::Method };
        }
    }
}
