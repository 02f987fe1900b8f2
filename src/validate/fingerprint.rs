//! Tells which kernels changed: each gets a digest of all the code that it reaches, less the places and the layout.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use crate::ir::{
    Capture, ExprKind, FunctionId, Launch, Length, Name, Node, Space, StmtKind, Templating, Type, TypeId, Unit, VarId,
};
use crate::source::Span;

/// A kernel, or one instance of a kernel template.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub id: FunctionId,
    pub name: Name,
    pub span: Span,
    /// Its name, its template's integers and the types of its parameters. Two versions agree on it.
    pub signature: String,
    /// How many of the unit's kernels before it have that signature.
    pub namesakes: usize,
    pub digest: u64,
    /// The definitions that it reaches, its own first.
    pub reaches: Vec<Span>,
    pub is_launched: bool,
    /// A digest of what its launches prove.
    pub launches: u64,
}

/// A template stands for itself only if the unit has no instance of it.
pub fn kernels(unit: &Unit) -> Vec<Kernel> {
    let instances = unit.functions.iter().filter(|function| function.templating == Templating::Instance);
    let instantiated: FxHashSet<_> = instances.map(|function| function.key).collect();
    let (mut all, mut counts) = (Vec::new(), FxHashMap::<String, usize>::default());
    for (function, id) in unit.functions.iter().zip((0..).map(FunctionId)) {
        let is_replaced = function.templating == Templating::Pattern && instantiated.contains(&function.key);
        if function.space != Space::Kernel || is_replaced {
            continue;
        }
        let types = Vec::from_iter(function.params.iter().map(|parameter| unit.show_type(unit[*parameter].ty)));
        let signature = format!("{}{:?}({})", function.name, function.template_values, types.join(", "));
        let count = counts.entry(signature.clone()).or_default();
        let (mut digest, mut launches) = (Digest::of(unit, id), FxHasher::default());
        for launch in unit.launches.iter().filter(|launch| launch.kernel == id) {
            let Launch { template_args, block, grid, block_hint, args, factors, .. } = launch;
            (template_args, block, grid, block_hint, args, factors).hash(&mut launches);
        }
        all.push(Kernel {
            id,
            name: function.name.clone(),
            span: function.span,
            signature,
            namesakes: std::mem::replace(count, *count + 1),
            digest: digest.hasher.finish(),
            reaches: digest.functions.drain(..).map(|function| unit[function].span).collect(),
            is_launched: unit.launches.iter().any(|launch| launch.kernel == id),
            launches: launches.finish(),
        });
    }
    all
}

/// Functions, variables and types go by the order in which they are met, and are described the first time.
struct Digest<'u> {
    unit: &'u Unit,
    hasher: FxHasher,
    functions: Vec<FunctionId>,
    numbers: FxHashMap<FunctionId, usize>,
    variables: FxHashMap<VarId, usize>,
    types: FxHashMap<TypeId, usize>,
}

impl<'u> Digest<'u> {
    fn of(unit: &'u Unit, kernel: FunctionId) -> Digest<'u> {
        let (numbers, variables, types) = Default::default();
        let mut digest = Digest { unit, hasher: FxHasher::default(), functions: Vec::new(), numbers, variables, types };
        digest.function(kernel);
        let mut next = 0;
        while let Some(&id) = digest.functions.get(next) {
            let function = &unit[id];
            function.params.iter().for_each(|parameter| digest.variable(*parameter));
            digest.ty(function.result);
            digest.node(Node::Stmt(&function.body));
            unit.unnamed_callees(&function.body).for_each(|callee| digest.function(callee));
            next += 1;
        }
        digest
    }

    fn add(&mut self, value: impl Hash) {
        value.hash(&mut self.hasher);
    }

    fn function(&mut self, id: FunctionId) {
        let next = self.functions.len();
        let number = *self.numbers.entry(id).or_insert(next);
        self.functions.extend((number == next).then_some(id));
        self.add(number);
    }

    fn variable(&mut self, id: VarId) {
        let next = self.variables.len();
        let number = *self.variables.entry(id).or_insert(next);
        self.add(number);
        if number == next {
            let variable = &self.unit[id];
            self.add((&variable.name, discriminant(&variable.storage), variable.volatile));
            self.ty(variable.ty);
            variable.default.iter().for_each(|value| self.node(Node::Expr(value)));
        }
    }

    fn ty(&mut self, id: TypeId) {
        let next = self.types.len();
        let number = *self.types.entry(id).or_insert(next);
        self.add(number);
        if number != next {
            return;
        }
        self.add(self.unit.show_type(id));
        match &self.unit[id] {
            Type::Array { element, length: Length::Dependent(length) } => {
                self.ty(*element);
                self.node(Node::Expr(length));
            }
            Type::Pointer(inner) | Type::Reference(inner) | Type::Array { element: inner, .. } => self.ty(*inner),
            Type::Record(record) => {
                for field in &self.unit[*record].fields {
                    self.add((&field.name, field.offset, field.bits.map(|bits| (bits.shift, bits.width))));
                    self.ty(field.ty);
                }
            }
            _ => {}
        }
    }

    fn node(&mut self, node: Node<'u>) {
        match node {
            Node::Stmt(stmt) => self.statement(&stmt.kind),
            Node::Expr(expr) => {
                self.ty(expr.ty);
                self.expression(&expr.kind);
                expr.referenced().iter().for_each(|function| self.function(*function));
            }
        }
        node.children(&mut |child| self.node(child));
        self.add(u8::MAX);
    }

    fn statement(&mut self, kind: &'u StmtKind) {
        self.add(discriminant(kind));
        match kind {
            StmtKind::Decl(declarators) => {
                for declarator in declarators {
                    self.variable(declarator.var);
                    self.add(declarator.init.is_some());
                }
            }
            StmtKind::Loop(looped) => self.add((discriminant(&looped.form), looped.cond.is_some())),
            StmtKind::Case { value: Some(value), .. } => self.node(Node::Expr(value)),
            StmtKind::Label { name, .. } | StmtKind::Goto(name) => self.add(name),
            StmtKind::MemberInit { field, .. } => self.add(field),
            StmtKind::Asm(asm) => self.add((&asm.text, &asm.constraints)),
            _ => {}
        }
    }

    fn expression(&mut self, kind: &'u ExprKind) {
        self.add(discriminant(kind));
        match kind {
            ExprKind::Int(value) => self.add(value),
            ExprKind::Float(value) => self.add(value.to_bits()),
            ExprKind::Constant(name)
            | ExprKind::Member { field: name, .. }
            | ExprKind::Designated { field: name, .. } => {
                self.add(name);
            }
            ExprKind::Var(variable) => self.variable(*variable),
            ExprKind::Special(special) => self.add(special),
            ExprKind::Unary(op, _) => self.add(op),
            ExprKind::Binary(op, ..) => self.add(op),
            ExprKind::Assign { op, .. } => self.add(op),
            ExprKind::Cast { to_reference, volatile, .. } => self.add((to_reference, volatile)),
            ExprKind::Call(call) => {
                self.add(call.callee.name(self.unit));
                call.template_args.iter().flatten().for_each(|argument| self.node(Node::Expr(argument)));
            }
            ExprKind::Lambda { captures, .. } => {
                for capture in captures {
                    self.add(discriminant::<Capture>(capture));
                    capture.variable().into_iter().for_each(|variable| self.variable(variable));
                }
            }
            _ => {}
        }
    }
}
