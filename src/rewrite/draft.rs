//! One function while it is being rewritten.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::effects::FunctionEffects;
use super::groups::Groups;
use super::inactive::inactive_in;
use super::program::Program;
use super::syntax::{
    Body, Kind, Layout, Lexed, NameId, Node, Piece, Speller, Test, Text, Token, TokenKind, TypeName, build,
    element_type, scalar_type, text, words,
};
use super::twins::{macros_in, skipped_definitions};
use super::warp::{Merged, Task};
use super::{Attempt, Edit, Refusal};
use crate::assumption::Assumption;
use crate::ir::{self, Expr, ExprKind, Function, Storage, Templating, Type, Unit, VarId, written};
use crate::project::macros::Definition;
use crate::source::{Loc, Span};

pub struct Draft<'a> {
    pub program: &'a Program<'a>,
    pub unit: &'a Unit,
    pub function: &'a Function,
    /// A pass takes it out while it works on it.
    pub body: Body<'a>,
    pub speller: Speller<'a>,
    pub effects: FunctionEffects<'a>,
    pub layout: Layout,
    pub groups: Groups,
    /// Where the statements of the body were.
    pub statements: Vec<Span>,
    /// The barriers to lift, and the calls that lead to them.
    pub divergent: BTreeSet<Loc>,
    /// The plain barriers that have been lifted.
    pub lifted: Vec<Loc>,
    /// One of its loops now votes on each trip.
    pub has_voting_loop: bool,
    /// A caller now brings threads that are only to meet the barriers.
    pub has_idle_threads: bool,
    /// Threads that used to leave the kernel may now be waiting elsewhere.
    pub exits_deferred: bool,
    pub hazards: Vec<usize>,
    /// The hazards that a barrier of the block is to order.
    pub races: Vec<usize>,
    pub merged: Merged,
    pub tasks: BTreeMap<Loc, Task>,
    /// The findings that it is changed for.
    pub causes: BTreeSet<usize>,
    /// The tasks that have been carried out.
    pub done: BTreeSet<Loc>,
    /// The calls that now pass a mask, which each of their overloads must take.
    pub overloaded: BTreeSet<Loc>,
    /// Arguments that are no longer passed, and accesses that are no longer made.
    pub dropped: Vec<&'a Expr>,
    /// The type and the default of each parameter that it has gained.
    pub added_parameters: Vec<(&'static str, &'static str)>,
    /// Edits to its prototypes.
    pub outside: Vec<Edit>,
    pub reasons: Vec<&'static str>,
    pub assumptions: BTreeSet<Assumption>,
    /// The rewrite is right only for the block shapes that the analysis saw.
    pub needs_shapes: bool,
    /// It now says which lanes get to a site.
    pub names_lanes: bool,
    /// The variables that have been moved to an outer scope, with their names there.
    pub hoisted: FxHashMap<VarId, String>,
    /// The names that a new variable may not have, and the preferred name of each new one.
    pub taken: FxHashSet<Vec<u8>>,
    pub stems: Vec<&'static str>,
}

fn is_test(expr: &Expr) -> bool {
    use ir::BinaryOp::{And, Eq, Ge, Gt, Le, Lt, Ne, Or};
    matches!(written(expr).kind, ExprKind::Binary(Lt | Le | Gt | Ge | Eq | Ne | And | Or, ..))
}

impl<'a> Draft<'a> {
    pub fn new(program: &'a Program<'a>, key: Loc) -> Attempt<Self> {
        let &(unit, function) = program.copies(key).first().ok_or_else(|| {
            Refusal::new("a function that must change was not parsed", "give the include folders that it needs with -I")
        })?;
        let sources = program.input.sources;
        let mut speller = Speller::new(sources, unit, function);
        let body = build(&mut speller, program.facts, &function.body);
        let mut taken: FxHashSet<_> = words(sources.bytes(function.span)).map(<[u8]>::to_vec).collect();
        for definition in macros_in(sources, unit, function.span) {
            let texts = skipped_definitions(sources, unit, definition).map(|twin| twin.text);
            taken.extend(texts.chain([sources.bytes(definition.span)]).flat_map(words).map(<[u8]>::to_vec));
        }
        let mut effects = FunctionEffects::of(program.sema(unit), function);
        program
            .instances(key)
            .skip(usize::from(function.templating == Templating::Instance))
            .for_each(|(unit, instance)| effects.add_instance(program.sema(unit), instance));
        inactive_in(unit, function).for_each(|region| effects.add_inactive(sources, region));
        taken.extend(effects.variables.keys().map(|var| unit[*var].name.as_bytes().to_vec()));
        Ok(Self {
            program,
            unit,
            function,
            statements: body.nodes.iter().map(|node| node.span).collect(),
            body,
            speller,
            effects,
            layout: Layout::of(sources, function.body.loc.span),
            groups: Groups::default(),
            divergent: BTreeSet::new(),
            lifted: Vec::new(),
            has_voting_loop: false,
            has_idle_threads: false,
            exits_deferred: false,
            hazards: Vec::new(),
            races: Vec::new(),
            merged: Merged::default(),
            tasks: BTreeMap::new(),
            causes: BTreeSet::new(),
            done: BTreeSet::new(),
            overloaded: BTreeSet::new(),
            dropped: Vec::new(),
            added_parameters: Vec::new(),
            outside: Vec::new(),
            reasons: Vec::new(),
            assumptions: BTreeSet::new(),
            needs_shapes: false,
            names_lanes: false,
            hoisted: FxHashMap::default(),
            taken,
            stems: Vec::new(),
        })
    }

    /// Runs a pass on the body.
    pub fn edit(&mut self, pass: impl FnOnce(&mut Self, &mut Body<'a>) -> Attempt<()>) -> Attempt<()> {
        let mut body = std::mem::take(&mut self.body);
        let result = pass(self, &mut body);
        self.body = body;
        result
    }

    pub fn because(&mut self, reason: &'static str) {
        if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    pub fn is_available(&self, name: &str) -> bool {
        !self.taken.contains(name.as_bytes())
            && !self.unit.macros.iter().any(|known| &*known.name == name)
            && !self.program.input.command_line_macros.iter().any(|known| known == name)
    }

    /// `stem`, or that with the lowest number that `in_use` and the function's own names leave.
    pub fn numbered(&self, stem: &str, in_use: &dyn Fn(&str) -> bool) -> String {
        let separator = if stem.ends_with(|last: char| last.is_ascii_digit()) { "_" } else { "" };
        let numbered = (2..).map(|number| format!("{stem}{separator}{number}"));
        let mut names = std::iter::once(stem.to_owned()).chain(numbered);
        names.find(|name| !in_use(name) && self.is_available(name)).unwrap_or_default()
    }

    /// A name that is final at once.
    pub fn reserve(&mut self, stem: &str) -> String {
        let name = self.numbered(stem, &|_| false);
        self.taken.insert(name.clone().into_bytes());
        name
    }

    /// A new variable. It gets its name when its scope is settled.
    pub fn fresh(&mut self, stem: &'static str) -> NameId {
        let id = NameId(self.stems.len());
        self.stems.push(stem);
        self.speller.names.push(format!("{stem}${}", id.0));
        id
    }

    /// A name that is spelled as that text, and is no variable.
    pub fn inline(&mut self, text: Text<'a>) -> NameId {
        let name = self.fresh("");
        self.speller.spell_as(name, text);
        name
    }

    /// Visits what a statement evaluates itself.
    pub fn visit_own(&self, node: &Node<'a>, visit: &mut dyn FnMut(ir::Node<'a>)) {
        self.speller.visit(&node.code(), visit);
    }

    pub fn owns(&self, node: &Node<'a>, test: &dyn Fn(ir::Node<'a>) -> bool) -> bool {
        let mut found = false;
        self.visit_own(node, &mut |part| found = found || test(part));
        found
    }

    pub fn holds(&self, node: &Node<'a>, test: &dyn Fn(ir::Node<'a>) -> bool) -> bool {
        node.any(&mut |inner| self.owns(inner, test))
    }

    /// The expressions of a statement that can be taken apart.
    pub fn open_roots(&self, node: &Node<'a>) -> Vec<&'a Expr> {
        let root = |piece| match piece {
            Piece::Expr(expr, _) if self.speller.moved_to(expr).is_none() => Some(expr),
            Piece::Definition(expr, _) => Some(expr),
            _ => None,
        };
        node.code().0.into_iter().filter_map(root).collect()
    }

    pub fn mentions(&self, node: &Node<'a>, names: &mut FxHashSet<Vec<u8>>) {
        node.for_each(&mut |inner| self.speller.mentions(&inner.code(), names));
    }

    pub fn flag(&mut self, stem: &'static str, value: Text<'a>, constant: bool, at: Span) -> (NameId, Node<'a>) {
        let name = self.fresh(stem);
        (name, Node::local(name, TypeName::builtin("bool"), Some(value), constant, at))
    }

    /// A test that can be repeated throughout `region`, and the flag that it needs for that.
    pub fn repeatable(&mut self, test: Test<'a>, region: Span) -> (Test<'a>, Option<Node<'a>>) {
        const LONGEST_REPEATED: usize = 32;
        let value = test.text(&self.speller, super::syntax::Precedence::Assignment);
        let is_stable = |expr| {
            self.speller.moved_to(expr).is_some()
                || self.effects.is_stable(expr, region) && self.means_same(expr, region)
        };
        let is_short = || self.speller.spell(&value).is_ok_and(|text| text.len() <= LONGEST_REPEATED);
        if test.exprs().is_empty() || (test.exprs().into_iter().all(is_stable) && is_short()) {
            return (test, None);
        }
        let (name, flag) = self.flag("taken", value, true, region);
        (Test::Flag(name), Some(flag))
    }

    /// Moves an expression to a new variable, and returns its declaration.
    pub fn temporary(&mut self, stem: &'static str, expr: &'a Expr, ty: TypeName<'a>, at: Span) -> Node<'a> {
        let name = self.fresh(stem);
        self.speller.move_to(expr, name);
        Node::local(name, ty, Some(Text::definition(expr)), false, at)
    }

    /// The type of an expression's value, right for every instance.
    pub fn type_of(&self, expr: &'a Expr) -> TypeName<'a> {
        let expr = written(expr);
        let arithmetic = matches!(expr.kind, ExprKind::Binary(..)) || matches!(self.unit[expr.ty], Type::Float { .. });
        let fixed = self.lasting_type(expr).filter(|_| self.function.templating != Templating::Instance);
        let declared = element_type(&self.speller, self.function, expr);
        declared
            .or_else(|| fixed.filter(|_| arithmetic || !self.may_be_enum(expr)).map(TypeName::builtin))
            .unwrap_or(TypeName::Of(expr))
    }

    /// The name of an expression's type, if that is a number's and no other build may give it another.
    fn lasting_type(&self, expr: &Expr) -> Option<&'static str> {
        let is_own_type = match &expr.kind {
            ExprKind::Call(call) => self.unit.builtin(call).is_some_and(|_| call.args.iter().all(is_test)),
            _ => is_test(expr),
        };
        scalar_type(&self.unit[expr.ty]).filter(|_| is_own_type || !self.program.builds.change_types)
    }

    /// The IR cannot tell an enumeration from an integer.
    fn may_be_enum(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Call(call) if matches!(call.callee, ir::Callee::Builtin(_)) => false,
            _ => matches!(self.unit[expr.ty], Type::Int { .. }),
        }
    }

    /// A type that needs no initialiser to say what it is.
    pub fn spelled(&mut self, ty: TypeName<'a>) -> Attempt<TypeName<'a>> {
        let TypeName::Of(expr) = ty else { return Ok(ty) };
        if let Some(name) = self.lasting_type(expr).filter(|_| self.function.templating == Templating::Plain) {
            return Ok(TypeName::builtin(name));
        }
        let source = self.speller.spell(&Text::definition(expr))?;
        if self.program.input.dialect == Some(3) || source.contains(&b'{') {
            return Err(Refusal::new(
                "a value of a type that cannot be named must be kept across a sync",
                "declare its variable above the branch, with its type spelled out",
            ));
        }
        self.groups.needs_type_traits = true;
        let keyword = if self.function.templating == Templating::Plain { "" } else { "typename " };
        Ok(TypeName::named(text![keyword, "std::decay<decltype(", &source[..], ")>::type"]))
    }

    /// The types that an expression has in the instances of its function, or its own if there are none.
    pub fn types_of(&self, expr: &Expr) -> Vec<&'a Type> {
        let (expr, mut types) = (written(expr), Vec::new());
        if matches!(self.unit[expr.ty], Type::Unknown) {
            for (unit, function) in self.program.instances(self.function.key) {
                ir::Node::Stmt(&function.body).walk(&mut |node| match node {
                    ir::Node::Expr(other) if other.loc == expr.loc => types.push(&unit[written(other).ty]),
                    _ => {}
                });
            }
        }
        if types.is_empty() { vec![&self.unit[expr.ty]] } else { types }
    }

    /// Whether `test ? expr : 0` means the expression or zero in every instance. A class may convert either way.
    pub fn pairs_with_zero(&self, expr: &Expr) -> bool {
        let is_converted =
            matches!(&written(expr).kind, ExprKind::Call(call) if call.notation == ir::Notation::Unwritten);
        let is_plain = |ty: &&Type| {
            matches!(
                ty,
                Type::Bool | Type::Int { .. } | Type::Float { bytes: 4.. } | Type::Pointer(_) | Type::Array { .. }
            )
        };
        !is_converted && self.effects.is_plain_in_instances(expr) && self.types_of(expr).iter().all(is_plain)
    }

    /// Whether a macro that `code` uses spells that name itself.
    pub fn macro_names(&self, code: Span, name: &str) -> bool {
        macros_in(self.speller.sources, self.unit, code).into_iter().any(|known| {
            let Definition { parameters, body, .. } = self.speller.definition(known);
            body.iter().any(|token| token.text == name) && parameters.iter().flatten().all(|own| own != name)
        })
    }

    /// The classes that a variable has, in this function and in its instances.
    pub fn classes_of(&self, var: VarId) -> Vec<(&'a Unit, &'a ir::Record)> {
        let mut found = Vec::new();
        for &(unit, function) in self.program.copies(self.function.key) {
            ir::Node::Stmt(&function.body).walk(&mut |node| {
                let ir::Node::Stmt(ir::Stmt { kind: ir::StmtKind::Decl(all), .. }) = node else { return };
                for twin in all.iter().map(|it| &unit[it.var]).filter(|it| it.loc == self.unit[var].loc) {
                    found.extend(unit.class_of(twin.ty).map(|class| (unit, class)));
                }
            });
        }
        found
    }

    /// Whether no declaration or directive in `region` gives a name in the expression another meaning.
    fn means_same(&self, expr: &'a Expr, region: Span) -> bool {
        let sources = self.speller.sources;
        let mut names = FxHashSet::default();
        self.speller.mentions(&text![expr], &mut names);
        let hides =
            |var: &VarId| region.contains(self.unit[*var].loc.span) && names.contains(self.unit[*var].name.as_bytes());
        let redefines = |token: Token| {
            let mut words = token.directive();
            match words.next() {
                Some(b"define" | b"undef") => words.next().is_some_and(|name| names.contains(name)),
                other => other == Some(b"include"),
            }
        };
        !self.effects.variables.keys().any(hides) && !sources.all_tokens(region).any(redefines)
    }

    pub fn has_comment(&self, node: &Node) -> bool {
        [node.lead, node.trail]
            .iter()
            .flat_map(|span| self.speller.sources.all_tokens(*span))
            .any(|token| token.kind == TokenKind::Comment)
    }

    /// What is left of a statement that is taken out: its comments.
    pub fn comments_of(&self, node: &Node<'a>) -> Option<Node<'a>> {
        let comments = [node.lead, node.trail].into_iter().flat_map(|span| self.speller.sources.all_tokens(span));
        let text = Text::join(comments.map(|comment| text![comment.span]), self.layout.newline);
        self.has_comment(node).then(|| Node::new(Kind::Comment(text), node.span))
    }

    /// The index of the parameter that an expression is, if that never changes.
    pub fn parameter_index(&self, expr: &'a Expr) -> Option<usize> {
        let ExprKind::Var(var) = self.effects.source_of(expr).kind else { return None };
        let kept = self.unit[var].storage == Storage::Param && self.effects.is_kept(var, self.function.span);
        self.function.params.iter().position(|param| *param == var).filter(|_| kept)
    }

    /// The expression of this function at a place.
    pub fn call_at(&self, loc: Loc) -> Option<(&'a Expr, &'a ir::Call)> {
        let mut found = None;
        ir::Node::Stmt(&self.function.body).walk(&mut |node| match node {
            ir::Node::Expr(expr @ Expr { kind: ExprKind::Call(call), .. }) if expr.loc == loc => {
                found = Some((expr, &**call))
            }
            _ => {}
        });
        found
    }
}
