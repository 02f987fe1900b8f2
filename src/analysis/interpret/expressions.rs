//! Expressions other than calls.

use std::rc::Rc;

use super::Interpreter;
use super::places::is_lvalue;
use super::value::{Closure, Key, Object, Place, Target, Value};
use crate::analysis::domain::{Freedom, Int, Op, Traits};
use crate::analysis::survey::axis;
use crate::ir::{BinaryOp, Callee, Expr, ExprKind, FunctionId, Node, Special, StmtKind, Type, TypeId, UnaryOp};

impl<'u> Interpreter<'u> {
    pub(super) fn evaluate(&mut self, expr: &'u Expr) -> Value {
        let value = self.evaluate_lazily(expr);
        self.dereferenced(value, &expr.loc)
    }

    pub(super) fn number(&mut self, expr: &'u Expr) -> Int {
        let value = self.evaluate(expr);
        self.scalar(&value)
    }

    /// A call that returns a reference gives that reference.
    pub(super) fn evaluate_lazily(&mut self, expr: &'u Expr) -> Value {
        match &expr.kind {
            &ExprKind::Int(value) => Value::Int(Int::of(value)),
            &ExprKind::Float(value) if value.fract() == 0.0 && value.abs() < 1e9 => Value::Int(Int::of(value as i64)),
            &ExprKind::Float(value) => {
                let bits = Int::of(value.to_bits() as i64);
                Value::Int(
                    self.algebra.symbol(Op::Binary(BinaryOp::Comma, bits, bits), |_| Traits::uniform(Freedom::Fixed)),
                )
            }
            ExprKind::Text => Value::Int(Int::ONE),
            ExprKind::Constant(name) => Value::Int(self.named_constant(name)),
            ExprKind::Special(Special::WarpSize) => Value::Int(Int::WARP_SIZE),
            &ExprKind::Special(special) => self.triple(special),
            ExprKind::This => {
                self.frame().this.clone().map_or_else(|| Value::Int(self.algebra.unknown()), Value::Pointer)
            }
            ExprKind::Member { base, field, .. } if matches!(base.kind, ExprKind::Special(_)) => match base.kind {
                ExprKind::Special(special) => Value::Int(self.coordinate(special, axis(field))),
                _ => Value::UNSET,
            },
            ExprKind::Unary(op, operand) if *op != UnaryOp::Deref => self.unary(expr, *op, operand),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                Value::Int(self.short_circuit(expr, *op, left, right))
            }
            ExprKind::Binary(BinaryOp::Comma, left, right) => {
                self.evaluate(left);
                self.evaluate_lazily(right)
            }
            ExprKind::Binary(op, left, right) => {
                let (a, b) = (self.evaluate(left), self.evaluate(right));
                let is_float = self.is_float(left.ty) || self.is_float(right.ty);
                self.combine(*op, a, b, expr.ty, is_float)
            }
            ExprKind::Assign { op, target, value } => self.assignment(*op, target, value),
            ExprKind::Conditional { cond, then, otherwise } => {
                match self.branch(Node::Expr(expr), cond, |this| this.evaluate(then), |this| this.evaluate(otherwise)) {
                    (holds, Some(Value::Int(a)), Some(Value::Int(b)))
                        if matches!(self.unit[expr.ty], Type::Int { .. })
                            && let Some(clamped) = self.algebra.clamped(holds, a, b) =>
                    {
                        Value::Int(clamped)
                    }
                    (holds, Some(a), Some(b)) => self.choose(holds, &a, &b),
                    (_, a, b) => a.or(b).unwrap_or(Value::UNSET),
                }
            }
            ExprKind::Cast { value, to_reference: false, volatile, .. } => self.cast(value, expr.ty, *volatile),
            ExprKind::Call(call) => {
                let result = self.call(expr, call, false);
                self.temporary(expr, result)
            }
            ExprKind::Construct { constructor, args } => {
                let object = self.construct(expr.ty, *constructor, args, &expr.loc);
                self.temporary(expr, object)
            }
            ExprKind::BitCast(value) => {
                let bits = self.evaluate(value);
                self.reinterpret(bits, value.ty, expr.ty)
            }
            ExprKind::Designated { value, .. } => self.evaluate_lazily(value),
            ExprKind::Lambda { function, captures } => self.make_closure(*function, captures, &expr.loc),
            &ExprKind::Function(Callee::Function(function)) => {
                Value::Closure(Rc::new(Closure { function, this: None, captured: Vec::new() }))
            }
            ExprKind::Function(_) => Value::Int(self.algebra.uniform(Freedom::Fixed)),
            ExprKind::Statements(block) => match &block.kind {
                StmtKind::Block(stmts)
                    if let Some((last, before)) = stmts.split_last()
                        && let StmtKind::Expr(value) = &last.kind =>
                {
                    before.iter().for_each(|stmt| self.execute(stmt));
                    self.evaluate(value)
                }
                _ => {
                    self.execute(block);
                    Value::UNSET
                }
            },
            ExprKind::Lost { parts, names } => {
                for part in parts {
                    let used = self.number(part);
                    self.note_use(used);
                }
                self.lose(names);
                Value::Int(self.algebra.unknown())
            }
            ExprKind::Var(_)
            | ExprKind::Member { .. }
            | ExprKind::Index { .. }
            | ExprKind::Unary(..)
            | ExprKind::Cast { .. } => {
                let place = self.place(expr);
                self.read(expr, &place)
            }
        }
    }

    /// The value of an lvalue. A local holds what was assigned to it, which a bit-field or a cast may not show.
    fn read(&mut self, lvalue: &'u Expr, place: &Place) -> Value {
        let value = self.load(place, &lvalue.loc);
        match (&lvalue.kind, &place.target) {
            (ExprKind::Cast { value: object, .. }, Target::Local { .. }) => {
                self.reinterpret(value, object.ty, lvalue.ty)
            }
            (ExprKind::Member { .. }, Target::Local { .. }) if let Some(bits) = self.unit.bit_field_of(lvalue) => {
                let held = self.scalar(&value);
                Value::Int(self.cut_to_width(held, bits.width, lvalue.ty))
            }
            _ => value,
        }
    }

    fn cut_to_width(&mut self, held: Int, width: Option<u8>, ty: TypeId) -> Int {
        let Some(width @ 1..63) = width else { return self.blend(&[held]) };
        if held == Int::UNSET {
            return held;
        }
        let span = 1i64 << width;
        let least = if matches!(self.unit[ty], Type::Int { signed: true, .. }) { -span / 2 } else { 0 };
        self.algebra.binary(BinaryOp::BitAnd, held.plus(-least), Int::of(span - 1)).plus(least)
    }

    /// The bytes of a value as another type. A float is held by its number, so its bits are known only if that is.
    fn reinterpret(&mut self, value: Value, from: TypeId, to: TypeId) -> Value {
        let constant = if let Value::Int(number) = value { number.as_constant() } else { None };
        let bits = match (&self.unit[from], &self.unit[to], constant) {
            (Type::Float { bytes: 4 }, Type::Int { .. }, Some(number)) => (number as f32).to_bits().into(),
            (Type::Float { bytes: 8 }, Type::Int { .. }, Some(number)) => (number as f64).to_bits() as i64,
            _ if self.is_float(from) == self.is_float(to) => return self.convert(value, from, to),
            _ if !self.is_known_type(from) || !self.is_known_type(to) => return value,
            _ => {
                let number = self.scalar(&value);
                return Value::Int(self.blend(&[number]));
            }
        };
        self.convert(Value::Int(Int::of(bits)), to, to)
    }

    /// The value that a variable, parameter or result of that type starts with.
    pub(super) fn initial_value(&mut self, expr: &'u Expr, ty: TypeId) -> Value {
        match self.unit[ty] {
            Type::Reference(referent) => {
                let mut place = self.place(expr);
                if self.is_known_type(referent) && !self.is_known_type(place.ty) {
                    place.ty = referent;
                }
                Value::Reference(place)
            }
            Type::Pointer(pointee) if is_lvalue(expr) && !self.is_known_type(expr.ty) => {
                let place = self.pointee(expr);
                Value::Pointer(Place { ty: if self.is_known_type(pointee) { pointee } else { place.ty }, ..place })
            }
            // In a template, braces have no type of their own.
            Type::Record(_)
                if let ExprKind::Construct { constructor: None, args } = &expr.kind
                    && !self.is_known_type(expr.ty) =>
            {
                self.construct(ty, None, args, &expr.loc)
            }
            _ => {
                let value = self.evaluate(expr);
                self.lifetimes.elide(expr);
                self.convert(value, expr.ty, ty)
            }
        }
    }

    fn coordinate(&self, special: Special, axis: usize) -> Int {
        self.coordinates.get(special as usize).map_or(Int::WARP_SIZE, |triple| triple[axis])
    }

    pub(super) fn triple(&self, special: Special) -> Value {
        let parts =
            ["x", "y", "z"].map(|name| (Key::Field(name.into()), Value::Int(self.coordinate(special, axis(name)))));
        Value::Object(Rc::new(Object { record: None, parts: parts.into(), rest: Int::UNSET }))
    }

    fn is_float(&self, ty: TypeId) -> bool {
        matches!(self.unit[ty], Type::Float { .. })
    }

    pub(super) fn truth_of(&mut self, value: &Value) -> Int {
        let number = match value {
            Value::Pointer(Place { target: Target::Local { .. }, .. }) => Int::ONE,
            // An offset does not make a pointer null.
            &Value::Pointer(Place { target: Target::Memory { region, address, .. }, .. })
                if self.algebra.terms(address.sym).contains(&(region, 1)) =>
            {
                region.into()
            }
            _ => self.scalar(value),
        };
        self.algebra.truth(number)
    }

    fn cast(&mut self, operand: &'u Expr, ty: TypeId, volatile: bool) -> Value {
        let mut value = self.initial_value(operand, ty);
        if let Value::Pointer(place) = &mut value {
            place.volatile |= volatile;
        }
        value
    }

    pub(super) fn convert(&mut self, value: Value, from: TypeId, to: TypeId) -> Value {
        match (&self.unit[to], value) {
            (Type::Bool, value) => Value::Int(self.truth_of(&value)),
            (&Type::Int { bytes, signed }, value @ (Value::Int(_) | Value::Pointer(_))) => {
                let number = self.scalar(&value);
                let loses_bits =
                    bytes < 4 && !matches!(self.unit[from], Type::Bool | Type::Int { bytes: 1, .. }) && from != to;
                Value::Int(match number {
                    Int::UNSET => number,
                    _ if !number.is_known()
                        && (self.is_float(from) || loses_bits && self.algebra.range(number).1 > 127) =>
                    {
                        self.algebra.opaque(BinaryOp::Comma, number, Int::of(bytes.into()))
                    }
                    _ => self.algebra.wrap(number, bytes, signed),
                })
            }
            (&Type::Pointer(pointee), Value::Pointer(mut place)) => {
                let reinterprets = self.is_known_type(pointee) && pointee != place.ty;
                if let Target::Local { path, .. } = &mut place.target
                    && reinterprets
                    && self.is_known_type(place.ty)
                    && !matches!((&self.unit[pointee], &self.unit[place.ty]), (Type::Record(_), Type::Record(_)))
                {
                    // Seen as another type, the elements no longer line up with the known ones.
                    path.truncate(path.len() - usize::from(matches!(path.last(), Some(Key::Index(_)))));
                    path.push(Key::Index(self.algebra.uniform(Freedom::Fixed)));
                }
                if self.is_known_type(pointee) || matches!(self.unit[place.ty], Type::Int { bytes: 1, .. }) {
                    place.ty = pointee;
                }
                Value::Pointer(place)
            }
            (Type::Pointer(_), value @ Value::Object(_)) => {
                let object = self.place_of(value.clone(), from);
                match self.dynamic_shared_pointer(&object) {
                    Some(pointer) => self.convert(pointer, TypeId::UNKNOWN, to),
                    None => Value::Int(self.scalar(&value)),
                }
            }
            (Type::Pointer(_) | Type::Group(_) | Type::Collective(_), value) => self.typed(value, to),
            (_, value) => value,
        }
    }

    fn unary(&mut self, expr: &'u Expr, op: UnaryOp, operand: &'u Expr) -> Value {
        let (change, yields_old) = match op {
            UnaryOp::AddressOf if matches!(operand.kind, ExprKind::Function(_)) => return self.evaluate(operand),
            UnaryOp::AddressOf => return Value::Pointer(self.place(operand)),
            UnaryOp::Plus | UnaryOp::Deref => return self.evaluate(operand),
            UnaryOp::Not => {
                let value = self.evaluate(operand);
                let truth = self.truth_of(&value);
                return Value::Int(self.algebra.not(truth));
            }
            UnaryOp::Negate | UnaryOp::Complement => {
                let (from, value) = (Int::of(if op == UnaryOp::Negate { 0 } else { -1 }), self.evaluate(operand));
                return self.combine(BinaryOp::Sub, Value::Int(from), value, expr.ty, self.is_float(expr.ty));
            }
            UnaryOp::PreIncrement => (BinaryOp::Add, false),
            UnaryOp::PreDecrement => (BinaryOp::Sub, false),
            UnaryOp::PostIncrement => (BinaryOp::Add, true),
            UnaryOp::PostDecrement => (BinaryOp::Sub, true),
        };
        let place = self.place(operand);
        let old = self.read(operand, &place);
        let operator = if change == BinaryOp::Add { "operator++" } else { "operator--" };
        if let Some(method) = self.prefix_operator(&old, operator) {
            self.note_control(&expr.loc);
            self.invoke(method, Some(place.clone()), Default::default(), Vec::new(), Some(&expr.loc));
            return if yields_old { old } else { self.peek(&place) };
        }
        let new = self.combine(change, old.clone(), Value::Int(Int::ONE), operand.ty, self.is_float(operand.ty));
        self.assign(&place, new.clone(), &operand.loc);
        if yields_old { old } else { new }
    }

    /// A template's text does not say that an operator is a call, and the class of its operand does.
    fn prefix_operator(&self, operand: &Value, name: &str) -> Option<FunctionId> {
        let Value::Object(object) = operand else { return None };
        let mut methods = self.unit[object.record?].methods.iter().copied();
        methods.find(|&method| &*self.unit[method].name == name && self.unit[method].params.is_empty())
    }

    fn short_circuit(&mut self, whole: &'u Expr, op: BinaryOp, left: &'u Expr, right: &'u Expr) -> Int {
        let second = |this: &mut Self| {
            let value = this.evaluate(right);
            this.truth_of(&value)
        };
        let (holds, then, otherwise) = match op {
            BinaryOp::And => self.branch(Node::Expr(whole), left, second, |_| Int::ZERO),
            _ => self.branch(Node::Expr(whole), left, |_| Int::ONE, second),
        };
        match op {
            BinaryOp::And => self.algebra.both(holds, then.unwrap_or(Int::ZERO)),
            _ => self.algebra.either(holds, otherwise.unwrap_or(Int::ONE)),
        }
    }

    fn combine(&mut self, op: BinaryOp, a: Value, b: Value, ty: TypeId, is_float: bool) -> Value {
        match (op, &a, &b) {
            (BinaryOp::Add, Value::Pointer(place), &Value::Int(by))
            | (BinaryOp::Add, &Value::Int(by), Value::Pointer(place)) => {
                return Value::Pointer(self.advance(place.clone(), by));
            }
            (BinaryOp::Sub, Value::Pointer(place), &Value::Int(by)) => {
                let back = self.algebra.scale(by, -1);
                return Value::Pointer(self.advance(place.clone(), back));
            }
            (BinaryOp::Sub, Value::Pointer(to), Value::Pointer(from)) => return Value::Int(self.distance(from, to)),
            (BinaryOp::Eq | BinaryOp::Ne, pointer @ Value::Pointer(_), Value::Int(Int::ZERO))
            | (BinaryOp::Eq | BinaryOp::Ne, Value::Int(Int::ZERO), pointer @ Value::Pointer(_)) => {
                let truth = self.truth_of(pointer);
                return Value::Int(if op == BinaryOp::Ne { truth } else { self.algebra.not(truth) });
            }
            _ => {}
        }
        let (x, y) = (self.scalar(&a), self.scalar(&b));
        if matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
            self.note_comparison(x, y);
        }
        let is_arithmetic = matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div);
        let result = match self.unit[ty] {
            _ if is_float && is_arithmetic => self.algebra.opaque(op, x, y),
            _ if is_float && !(x.is_known() && y.is_known()) => self.algebra.compare_reals(op, x, y),
            _ if matches!(op, BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge) => self.compare(op, x, y),
            Type::Int { signed: true, .. }
                if matches!(op, BinaryOp::Div | BinaryOp::Rem)
                    && let Some(truncated) = self.algebra.truncating(op, x, y) =>
            {
                truncated
            }
            Type::Int { bytes, signed } => {
                let exact = self.algebra.binary(op, x, y);
                self.algebra.wrap(exact, bytes, signed)
            }
            _ => self.algebra.binary(op, x, y),
        };
        if matches!(op, BinaryOp::Rem | BinaryOp::BitAnd) && y.is_known() {
            self.note_remainder(result);
        }
        Value::Int(result)
    }

    fn assignment(&mut self, op: Option<BinaryOp>, target: &'u Expr, source: &'u Expr) -> Value {
        let is_pointer = op.is_none() && matches!(self.unit[target.ty], Type::Pointer(_));
        let mut value = if is_pointer { self.initial_value(source, target.ty) } else { self.evaluate(source) };
        let place = self.place(target);
        if let Some(op) = op {
            let old = self.read(target, &place);
            value = self.combine(op, old, value, target.ty, self.is_float(target.ty) || self.is_float(source.ty));
            if matches!(self.unit[target.ty], Type::Bool) {
                value = Value::Int(self.truth_of(&value));
            }
        }
        if let (ExprKind::Var(var), Target::Local { slot, .. }) = (&target.kind, &place.target) {
            if let Value::Pointer(pointee) = &mut value {
                pointee.volatile |= self.unit[*var].volatile;
            }
            if op.is_none() {
                *self.store.source(*slot) = Some(source);
            }
        }
        // What `tile(i) = x` or `tensor[i] = x` stores is out of sight if the operator is.
        let is_by_operator = match &target.bare().kind {
            ExprKind::Index { base, .. } => {
                matches!(place.target, Target::Local { .. })
                    && matches!(self.unit[base.ty], Type::Unknown | Type::Record(_))
            }
            kind => matches!(kind, ExprKind::Call(_)),
        };
        if is_by_operator && !self.is_known_type(target.ty) {
            let stored = self.scalar(&value);
            self.note_use(stored);
        }
        self.assign(&place, value.clone(), &target.loc);
        value
    }
}
