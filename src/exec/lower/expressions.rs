//! Expressions that name, select or cast. They are evaluated from left to right, and an assignment from the right.

use super::{Lowering, Outcome, Place, Value, refuse};
use crate::exec::layout::{Kind, Member, Ty};
use crate::exec::number::{Scalar, lanewise};
use crate::exec::program::{Coordinate, Op, ZERO};
use crate::ir::{BinaryOp, Callee, Expr, ExprKind, Name, Special, StmtKind, Type, TypeId, UnaryOp};
use crate::warp::WARP_SIZE;

const AXES: [&str; 3] = ["x", "y", "z"];

pub fn coordinate_of(special: Special) -> Option<fn(usize) -> Coordinate> {
    match special {
        Special::ThreadIdx => Some(Coordinate::Thread),
        Special::BlockIdx => Some(Coordinate::Block),
        Special::BlockDim => Some(Coordinate::BlockSize),
        Special::GridDim => Some(Coordinate::GridSize),
        Special::WarpSize => None,
    }
}

fn names_object(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Conditional { then, otherwise, .. } => names_object(then) && names_object(otherwise),
        ExprKind::Var(_) | ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) => true,
        ExprKind::Member { base, arrow, .. } => *arrow || names_object(base),
        _ => false,
    }
}

impl<'u> Lowering<'u> {
    pub(super) fn expr(&mut self, expr: &'u Expr) -> Outcome<Value> {
        match &expr.kind {
            ExprKind::Int(value) => self.literal(expr.ty, Ty::INT, |scalar| scalar.from_i64(*value)),
            ExprKind::Float(value) => self.literal(expr.ty, Ty::of(Scalar::F64), |scalar| scalar.from_f64(*value)),
            ExprKind::Text => Ok(Value::of(self.intern(Kind::Pointer(Ty::of(Scalar::I8))), ZERO)),
            ExprKind::Constant(text) => self.named_constant(text, expr.ty),
            ExprKind::Var(variable) => self.variable(*variable),
            ExprKind::Special(special) => match coordinate_of(*special) {
                Some(axis) => self.coordinates(axis, expr.ty),
                None => Ok(Value::of(Ty::INT, self.constant(WARP_SIZE as u64))),
            },
            ExprKind::This => {
                let object = self.scope().this.ok_or("`this` outside a member")?;
                self.pointer_to(object)
            }
            ExprKind::Member { base, field, arrow } => self.member_expression(base, field, *arrow),
            ExprKind::Index { base, index } => {
                let (base, index) = (self.pointer(base)?, self.expr(index)?);
                self.element(base, index)
            }
            ExprKind::Unary(op, operand) => self.unary(*op, operand),
            ExprKind::Binary(BinaryOp::Comma, first, second) => {
                self.expr(first)?;
                self.expr(second)
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => self.logical(*op, left, right),
            ExprKind::Binary(op, left, right) => {
                let left = self.loaded(left)?;
                let right = self.expr(right)?;
                self.binary(*op, left, right)
            }
            ExprKind::Assign { op, target, value, .. } => self.assignment(*op, target, value),
            ExprKind::Conditional { cond, then, otherwise } => self.choice(cond, [then, otherwise], expr.ty, false),
            ExprKind::Cast { value, to_reference, .. } => self.cast_expression(value, expr.ty, *to_reference),
            ExprKind::Call(call) => self.call(call, expr.ty, None),
            ExprKind::Construct { constructor, args } => self.temporary(expr, *constructor, args),
            ExprKind::BitCast(value) => {
                let value = self.loaded(value)?;
                let (ty, address) = (self.ty(expr.ty)?, self.address(value)?);
                self.copy_of(Value::at(ty, address), None)
            }
            ExprKind::Designated { .. } => refuse("a designator of a type that is not in sight"),
            ExprKind::Lambda { function, captures } => self.closure(*function, captures),
            ExprKind::Function(Callee::Function(function)) => {
                Ok(Value::of(self.intern(Kind::Function(*function)), ZERO))
            }
            ExprKind::Function(_) => refuse("a pointer to a function that is not in sight"),
            ExprKind::Statements(block) => {
                let StmtKind::Block(stmts) = &block.kind else { return refuse("code that did not parse") };
                let Some((last, before)) = stmts.split_last() else { return Ok(Value::VOID) };
                before.iter().for_each(|stmt| self.statement(stmt));
                let StmtKind::Expr(value) = &last.kind else {
                    self.statement(last);
                    return Ok(Value::VOID);
                };
                self.expr(value)
            }
            ExprKind::Lost { .. } => refuse("code that did not parse"),
        }
    }

    /// The value of a scalar as it is now, whatever is stored to it later in the expression.
    pub(super) fn loaded(&mut self, expr: &'u Expr) -> Outcome<Value> {
        let value = self.expr(expr)?;
        match self.program.layouts.scalar(value.ty) {
            Some(_) => Ok(Value::of(value.ty, self.read(value)?)),
            None => Ok(value),
        }
    }

    /// An expression that a reference is bound to, or that is stored to.
    pub(super) fn lvalue(&mut self, expr: &'u Expr) -> Outcome<Value> {
        match &expr.kind {
            ExprKind::Conditional { cond, then, otherwise } if names_object(expr) && then.ty == otherwise.ty => {
                self.choice(cond, [then, otherwise], TypeId::UNKNOWN, true)
            }
            _ => self.expr(expr),
        }
    }

    pub(super) fn pointer_to(&mut self, object: Value) -> Outcome<Value> {
        Ok(Value::of(self.intern(Kind::Pointer(object.ty)), self.address(object)?))
    }

    fn literal(&mut self, written: TypeId, otherwise: Ty, bits: impl Fn(Scalar) -> u64) -> Outcome<Value> {
        let ty = match self.unit[written] {
            Type::Pointer(TypeId::UNKNOWN) => self.intern(Kind::Pointer(Ty::VOID)),
            Type::Bool | Type::Int { .. } | Type::Float { .. } | Type::Pointer(_) => self.ty(written)?,
            _ => otherwise,
        };
        Ok(Value::of(ty, self.constant(bits(self.scalar(ty)?))))
    }

    fn named_constant(&mut self, text: &Name, written: TypeId) -> Outcome<Value> {
        let ty = if self.is_open(written) { Ty::INT } else { self.ty(written)? };
        let bound = text.starts_with("sizeof").then(|| self.scope().stand_in.bytes() as i64);
        self.program.has_guesses = true;
        self.open_constant(text, ty, bound)
    }

    /// `threadIdx` or one of its kin as a whole object.
    pub(super) fn coordinates(&mut self, axis: fn(usize) -> Coordinate, ty: TypeId) -> Outcome<Value> {
        let ty = self.ty(ty)?;
        let whole = self.allocate(ty, None)?;
        for (at, name) in AXES.into_iter().enumerate() {
            let (field, value) = (self.member(whole, name)?, self.coordinate(axis(at)));
            self.write(field, value)?;
        }
        Ok(whole)
    }

    fn member_expression(&mut self, base: &'u Expr, field: &str, arrow: bool) -> Outcome<Value> {
        if let ExprKind::Special(special) = base.kind
            && let Some(axis) = coordinate_of(special)
            && let Some(at) = AXES.iter().position(|name| *name == field)
        {
            return Ok(Value::of(Ty::UNSIGNED, self.coordinate(axis(at))));
        }
        let object = match (&base.kind, self.scope().this) {
            (ExprKind::This, Some(this)) => this,
            _ if arrow => self.pointer(base).and_then(|pointer| self.dereference(pointer))?,
            _ => self.lvalue(base)?,
        };
        if self.sketches(object) { Ok(object) } else { self.member(object, field) }
    }

    pub(super) fn member(&mut self, object: Value, name: &str) -> Outcome<Value> {
        let Some(member) = self.program.layouts.members(object.ty).iter().rfind(|member| *member.name == *name) else {
            return refuse(format!("`{name}`, a member of a type that is not in sight"));
        };
        let field = self.field(object, &member.clone())?;
        match self.kind(field.ty) {
            Kind::Reference(to) => Ok(Value::at(to, self.read(field)?)),
            _ => Ok(field),
        }
    }

    /// A reference gives the pointer that it is kept as.
    pub(super) fn field(&mut self, object: Value, member: &Member) -> Outcome<Value> {
        let mut field = self.part(object, member.ty, member.offset)?;
        if let (Place::Memory { address, offset }, Some(bits)) = (field.place, member.bits) {
            field.place = Place::Bits { address, offset, bits };
        }
        Ok(field)
    }

    pub(super) fn dereference(&mut self, pointer: Value) -> Outcome<Value> {
        match (self.kind(pointer.ty), self.pointee(pointer.ty)) {
            (Kind::Function(_), _) => Ok(pointer),
            (Kind::Record(_), _) => self.overloaded("operator*", &[pointer]),
            (_, Some(pointee)) => Ok(Value::at(pointee, self.read(pointer)?)),
            _ => refuse("a pointer whose type is not in sight"),
        }
    }

    pub(super) fn element(&mut self, base: Value, index: Value) -> Outcome<Value> {
        let element = match (self.pointee(base.ty), self.kind(base.ty)) {
            (Some(element), _) => element,
            (_, Kind::Record(_)) => return self.overloaded("operator[]", &[base, index]),
            _ if self.pointee(index.ty).is_some() => return self.element(index, base),
            _ => return refuse("an array whose type is not in sight"),
        };
        let (start, index) = (self.read(base)?, self.number(index, Scalar::I64)?);
        let stride = self.program.layouts.bytes(element);
        if stride == 0 {
            return refuse("an array whose rows have no known length");
        }
        let operands = [start, index, self.constant(stride)];
        let step = lanewise!(|start: u64, index: u64, stride: u64| start.wrapping_add(index.wrapping_mul(stride)));
        Ok(Value::at(element, self.compute(step, &operands)))
    }

    fn cast_expression(&mut self, operand: &'u Expr, to: TypeId, to_reference: bool) -> Outcome<Value> {
        if to_reference {
            let value = self.lvalue(operand)?;
            let is_same = to == TypeId::UNKNOWN && operand.ty == to || matches!(self.kind(value.ty), Kind::Closure(_));
            let ty = if is_same { value.ty } else { self.ty(to)? };
            return if ty == value.ty { Ok(value) } else { Ok(Value::at(ty, self.address(value)?)) };
        }
        let value = self.expr(operand)?;
        let ty = match self.unit[to] {
            Type::Pointer(_) => self.ty(to)?,
            _ => self.settle(to, value.ty, false)?,
        };
        let converted = self.convert(value, ty)?;
        match self.program.layouts.scalar(ty) {
            Some(_) => Ok(Value::of(ty, self.read(converted)?)),
            None => Ok(converted),
        }
    }

    fn logical(&mut self, op: BinaryOp, left: &'u Expr, right: &'u Expr) -> Outcome<Value> {
        let first = self.condition(left)?;
        match self.known(first) {
            Some(holds) if (holds != 0) == (op == BinaryOp::Or) => return Ok(Value::of(Ty::BOOL, first)),
            Some(_) => return Ok(Value::of(Ty::BOOL, self.condition(right)?)),
            None => {}
        }
        let (result, end) = (self.snapshot(first), self.label());
        let goes_on = if op == BinaryOp::And { first } else { self.compute(lanewise!(|a: bool| !a), &[first]) };
        self.jump_unless(goes_on, end);
        let second = self.condition(right)?;
        self.emit(Op::Move { to: result, from: second });
        self.place(end);
        Ok(Value::of(Ty::BOOL, result))
    }

    /// The first arm is converted last, since in a template only the second shows what their common type is.
    fn choice(&mut self, cond: &'u Expr, arms: [&'u Expr; 2], ty: TypeId, as_object: bool) -> Outcome<Value> {
        let condition = self.condition(cond)?;
        let arm = |lowering: &mut Self, expr: &'u Expr| {
            lowering.with_temporaries(|lowering| match as_object {
                true => lowering.lvalue(expr).and_then(|object| lowering.pointer_to(object)),
                false => lowering.loaded(expr),
            })
        };
        if let Some(holds) = self.known(condition) {
            let taken = arms[usize::from(holds == 0)];
            return if as_object { self.lvalue(taken) } else { self.expr(taken) };
        }
        let (second, after_first, end) = (self.label(), self.label(), self.label());
        self.jump_unless(condition, second);
        let then = arm(self, arms[0])?;
        self.jump(after_first);
        self.place(second);
        let otherwise = arm(self, arms[1])?;
        let common = self.common_type(then.ty, otherwise.ty, ty)?;
        let result = if common == Ty::VOID { Value::VOID } else { self.allocate(common, None)? };
        self.assign(result, otherwise)?;
        self.jump(end);
        self.place(after_first);
        self.assign(result, then)?;
        self.place(end);
        if as_object { self.dereference(result) } else { Ok(result) }
    }

    fn common_type(&mut self, first: Ty, second: Ty, written: TypeId) -> Outcome<Ty> {
        Ok(match (self.kind(first), self.kind(second)) {
            (Kind::Function(a), Kind::Function(b)) if a != b => return refuse("a choice between two functions"),
            _ if first == second => self.decayed(first),
            _ if !self.is_open(written) => self.ty(written).map(|ty| self.decayed(ty))?,
            (Kind::Number(a), Kind::Number(b)) => Ty::of(a.common(b)),
            (Kind::Number(_), _) => self.decayed(second),
            _ => self.decayed(first),
        })
    }

    /// Stores a value, converted to the target's type.
    pub(super) fn assign(&mut self, target: Value, value: Value) -> Outcome<()> {
        if target.ty == Ty::VOID {
            return Ok(());
        }
        let value = self.convert(value, target.ty)?;
        self.copy(target, value)
    }
}
