//! What evaluating an expression, or calling a function, may do.
//!
//! A function's summary speaks of its own references and object. A call turns those into what was passed:
//!
//! ```text
//! void bump(int& n) { n++; }    READS_REFERENT | WRITES_REFERENT
//! bump(local)                   CALLS | WRITES_VARIABLE
//! bump(out[i])                  CALLS | READS_MEMORY | WRITES_MEMORY
//! ```

use bitflags::bitflags;
use rustc_hash::FxHashSet;

use super::Sema;
use super::constant::{fold, is_constant};
use crate::builtins::{self, Builtin, Effect, Meaning};
use crate::ir::{
    Asm, BinaryOp, Call, Callee, Expr, ExprKind, Function, FunctionId, Node, Role, Special, Stmt, StmtKind, Storage,
    Type, UnaryOp, VarId, assigned, operands, ptx,
};

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Effects: u16 {
        /// Shared or global memory, or anything behind a pointer.
        const READS_MEMORY = 1;
        const WRITES_MEMORY = 1 << 1;
        /// What a reference parameter refers to.
        const READS_REFERENT = 1 << 2;
        const WRITES_REFERENT = 1 << 3;
        /// `*this`
        const READS_OBJECT = 1 << 4;
        const WRITES_OBJECT = 1 << 5;
        /// A local, or a parameter that was passed by value.
        const WRITES_VARIABLE = 1 << 6;
        /// It takes an element of an array that is not in memory, which other values could put out of bounds.
        const INDEXES = 1 << 7;
        /// By a whole number that may be 0.
        const DIVIDES = 1 << 8;
        /// Other values could keep it from ending.
        const LOOPS = 1 << 9;
        /// It runs a function of the project.
        const CALLS = 1 << 10;
        /// It waits for other threads, or orders memory.
        const WAITS = 1 << 11;
        /// Output, the heap or a clock.
        const EXTERNAL = 1 << 12;
        /// It may end the thread or the program.
        const STOPS = 1 << 13;

        const LOADS = Self::READS_MEMORY.bits() | Self::READS_REFERENT.bits() | Self::READS_OBJECT.bits()
            | Self::INDEXES.bits();
    }
}

impl Effects {
    pub const UNKNOWN: Effects = Effects::all();

    /// It has no effect but these.
    pub fn is_within(self, allowed: Effects) -> bool {
        allowed.contains(self)
    }

    fn when(self, holds: bool) -> Effects {
        if holds { self } else { Effects::empty() }
    }

    fn of_row(row: &Builtin) -> Effects {
        let by_kind = match row.effect {
            Effect::None => Effects::empty(),
            Effect::Reads => Effects::READS_MEMORY,
            Effect::Writes | Effect::Atomic => Effects::READS_MEMORY | Effects::WRITES_MEMORY,
            Effect::Fence | Effect::Waits => Effects::WAITS,
            Effect::External => Effects::EXTERNAL,
            Effect::Unknown => Effects::UNKNOWN,
        };
        by_kind | Effects::STOPS.when(row.is(Meaning::Stop))
    }
}

/// What reading an lvalue amounts to, and what writing it does.
#[derive(Clone, Copy)]
struct Home {
    read: Effects,
    write: Effects,
}

impl Home {
    const VARIABLE: Home = Home { read: Effects::empty(), write: Effects::WRITES_VARIABLE };
    const MEMORY: Home = Home { read: Effects::READS_MEMORY, write: Effects::WRITES_MEMORY };
    const REFERENT: Home = Home { read: Effects::READS_REFERENT, write: Effects::WRITES_REFERENT };
    const OBJECT: Home = Home { read: Effects::READS_OBJECT, write: Effects::WRITES_OBJECT };
    /// A variable of the function that made a lambda.
    const CAPTURED: Home = Home { read: Effects::empty(), write: Effects::WRITES_MEMORY };

    fn access(self, reads: bool, writes: bool) -> Effects {
        self.read.when(reads) | self.write.when(writes)
    }
}

impl Sema<'_> {
    /// Of evaluating an expression and taking its value.
    pub fn effects(&self, expr: &Expr) -> Effects {
        Reader { sema: self, own: None }.value(expr)
    }

    /// Of finding the object that an lvalue names.
    pub fn address_effects(&self, lvalue: &Expr) -> Effects {
        Reader { sema: self, own: None }.address(lvalue)
    }

    /// Of running a function's body, less its writes to its own variables.
    pub fn summary(&self, function: &Function) -> Effects {
        let work_out = || {
            let mut own = FxHashSet::from_iter(function.params.iter().copied());
            Node::Stmt(&function.body).walk(&mut |node| {
                if let Node::Stmt(Stmt { kind: StmtKind::Decl(all), .. }) = node {
                    own.extend(all.iter().map(|declarator| declarator.var));
                }
            });
            let reader = Reader { sema: self, own: Some(&own) };
            let destroys = self.unit.classes_made(&function.body).iter().any(|class| self.unit[*class].has_destructor);
            (reader.stmt(&function.body) - Effects::WRITES_VARIABLE)
                | Effects::UNKNOWN.when(self.is_unknown(function) || destroys)
        };
        self.summaries.get(function, work_out).unwrap_or(Effects::UNKNOWN)
    }
}

struct Reader<'s, 'u> {
    sema: &'s Sema<'u>,
    /// For a summary: the variables that the function declares.
    own: Option<&'s FxHashSet<VarId>>,
}

impl Reader<'_, '_> {
    fn stmt(&self, stmt: &Stmt) -> Effects {
        let mut effects = match &stmt.kind {
            StmtKind::Lost(_) => return Effects::UNKNOWN,
            StmtKind::Asm(asm) => self.assembly(asm),
            StmtKind::Loop(looped) if looped.iteration.is_some() => return Effects::UNKNOWN,
            StmtKind::Loop(_) | StmtKind::Goto(_) => Effects::LOOPS,
            StmtKind::MemberInit { .. } => Effects::WRITES_OBJECT,
            _ => Effects::empty(),
        };
        Node::Stmt(stmt).children(&mut |child| {
            effects |= match child {
                Node::Stmt(inner) => self.stmt(inner),
                Node::Expr(expr) => self.value(expr),
            }
        });
        effects
    }

    fn assembly(&self, asm: &Asm) -> Effects {
        let mut effects = Effects::UNKNOWN.when(asm.clobbers_memory);
        for instruction in ptx::instructions(&asm.text).iter().filter(|it| !it.stem().is_empty()) {
            effects |= builtins::instruction(instruction.stem()).map_or(Effects::UNKNOWN, Effects::of_row);
            effects |= Effects::STOPS.when(instruction.jump().is_some());
        }
        effects | asm.outputs.iter().map(|output| self.home(output).write).collect()
    }

    fn value(&self, expr: &Expr) -> Effects {
        let unit = self.sema.unit;
        if let Some(target) = assigned(expr) {
            let is_update = !matches!(expr.kind, ExprKind::Assign { op: None, .. });
            let stored: Effects = operands(expr).into_iter().skip(1).map(|value| self.value(value)).collect();
            return stored | self.address(target) | self.home(target).access(is_update, true) | self.division(expr);
        }
        match &expr.kind {
            ExprKind::Var(_)
            | ExprKind::Member { .. }
            | ExprKind::Index { .. }
            | ExprKind::Unary(UnaryOp::Deref, _)
            | ExprKind::Cast { to_reference: true, .. } => {
                self.address(expr) | self.home(expr).read.when(!matches!(unit[expr.ty], Type::Array { .. }))
            }
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => self.address(lvalue),
            ExprKind::Call(_) | ExprKind::Construct { .. }
                if unit.class_of(expr.ty).is_some_and(|class| class.has_destructor) =>
            {
                Effects::UNKNOWN
            }
            ExprKind::Call(call) => self.call(call),
            ExprKind::Construct { constructor: Some(constructor), args } => self.invocation(*constructor, None, args),
            ExprKind::Statements(block) => self.stmt(block) | Effects::UNKNOWN,
            ExprKind::Lost { .. } => Effects::UNKNOWN,
            _ => self.values(operands(expr)) | self.division(expr),
        }
    }

    fn values<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Effects {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    fn address(&self, lvalue: &Expr) -> Effects {
        match &lvalue.kind {
            ExprKind::Var(_) => Effects::empty(),
            ExprKind::Member { base, arrow: false, .. } | ExprKind::Cast { value: base, to_reference: true, .. } => {
                self.address(base)
            }
            ExprKind::Member { .. } | ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) => {
                self.values(operands(lvalue))
            }
            _ => self.value(lvalue),
        }
    }

    fn home(&self, lvalue: &Expr) -> Home {
        let unit = self.sema.unit;
        let is_reference_field = || unit.field_of(lvalue).is_some_and(|it| matches!(unit[it.ty], Type::Reference(_)));
        match &lvalue.kind {
            ExprKind::Var(var) => self.home_of_variable(*var, &unit[lvalue.ty]),
            ExprKind::Member { .. } if is_reference_field() => Home::MEMORY,
            ExprKind::Member { base, arrow: false, .. } | ExprKind::Cast { value: base, to_reference: true, .. } => {
                self.home(base)
            }
            ExprKind::Member { base, .. } | ExprKind::Unary(UnaryOp::Deref, base) => {
                if matches!(base.kind, ExprKind::This) { Home::OBJECT } else { Home::MEMORY }
            }
            ExprKind::Index { base, .. } if matches!(unit[base.ty], Type::Array { .. }) => {
                let Home { read, write } = self.home(base);
                Home { read: read | Effects::INDEXES, write: write | Effects::INDEXES }
            }
            ExprKind::Index { .. } => Home::MEMORY,
            // Evaluating it has counted the read. As an lvalue, it may be anywhere.
            _ => Home { read: Effects::empty(), write: Effects::WRITES_MEMORY | Effects::WRITES_VARIABLE },
        }
    }

    fn home_of_variable(&self, var: VarId, ty: &Type) -> Home {
        let unit = self.sema.unit;
        match unit[var].storage {
            Storage::Shared | Storage::Global => Home::MEMORY,
            _ if matches!(ty, Type::Group(_)) => Home::VARIABLE,
            Storage::Param if unit.is_reference(var) && !self.is_captured(var) => Home::REFERENT,
            _ if unit.is_reference(var) => Home::MEMORY,
            _ if self.is_captured(var) => Home::CAPTURED,
            _ => Home::VARIABLE,
        }
    }

    fn is_captured(&self, var: VarId) -> bool {
        self.own.is_some_and(|own| !own.contains(&var))
    }

    fn division(&self, expr: &Expr) -> Effects {
        let unit = self.sema.unit;
        let (ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor)
        | ExprKind::Assign { op: Some(BinaryOp::Div | BinaryOp::Rem), value: divisor, .. }) = &expr.kind
        else {
            return Effects::empty();
        };
        let is_extent = matches!(&divisor.bare().kind, ExprKind::Member { base, .. }
            if matches!(base.kind, ExprKind::Special(Special::BlockDim | Special::GridDim)));
        let is_safe = match fold(unit, divisor) {
            Some(value) => value != 0,
            None => is_extent || is_constant(unit, divisor) || matches!(unit[divisor.ty], Type::Float { .. }),
        };
        Effects::DIVIDES.when(!is_safe)
    }

    fn call(&self, call: &Call) -> Effects {
        let unit = self.sema.unit;
        if let Some(row) = unit.builtin(call) {
            let changed = call.args.iter().filter(|_| row.changes_arguments);
            let writes: Effects = changed.map(|arg| self.home(arg).write).collect();
            return Effects::of_row(row) | writes | self.values(call.object.iter().chain(&call.args));
        }
        match &call.callee {
            Callee::Function(id) if !unit[*id].is_virtual => self.invocation(*id, call.object.as_ref(), &call.args),
            _ => Effects::UNKNOWN,
        }
    }

    fn invocation(&self, id: FunctionId, object: Option<&Expr>, args: &[Expr]) -> Effects {
        let (unit, summary) = (self.sema.unit, self.sema.summary(&self.sema.unit[id]));
        let (function, has) = (&unit[id], |effect| summary.contains(effect));
        let by_reference = Effects::READS_REFERENT | Effects::WRITES_REFERENT;
        let on_object = Effects::READS_OBJECT | Effects::WRITES_OBJECT;
        let mut effects = (summary - by_reference - on_object) | Effects::CALLS;

        let defaults = function.params.iter().skip(args.len()).filter_map(|param| unit[*param].default.as_deref());
        for (at, arg) in args.iter().chain(defaults).enumerate() {
            effects |= match function.params.get(at).filter(|param| unit.is_reference(**param)) {
                Some(&param) => {
                    let writes = has(Effects::WRITES_REFERENT) && !unit[param].is_const;
                    self.address(arg) | self.home(arg).access(has(Effects::READS_REFERENT), writes)
                }
                None => self.value(arg),
            };
        }
        let home = match (function.role, object) {
            (Role::Constructor, _) => return effects,
            // Its `this` is that of the function that made it.
            (Role::Lambda, _) | (_, None) => Home::MEMORY,
            (_, Some(object)) => self.home(object),
        };
        let finding_object = object.map(|object| self.address(object)).unwrap_or_default();
        effects | finding_object | home.access(has(Effects::READS_OBJECT), has(Effects::WRITES_OBJECT))
    }
}
