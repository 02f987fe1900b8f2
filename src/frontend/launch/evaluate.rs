//! The values of host expressions, and the calls among them.

use super::follow::{Follower, Outcome, join};

use super::LAUNCH;
use super::value::{Ints, Value, is_dim3};
use crate::builtins::{self, Meaning};
use crate::ir::{
    BinaryOp, Call, Callee, Expr, ExprKind, FunctionId, Name, Node, Space, Special, Type, TypeId, UnaryOp, VarId,
};
use crate::sema::constant::{self, fit};
use crate::sema::{holders, pointer_in};
use crate::source::Span;
use crate::warp::WARP_SIZE;

impl Follower<'_, '_> {
    pub(super) fn value_as(&mut self, expr: &Expr, ty: TypeId) -> Value {
        let ty = if let Type::Reference(to) = self.unit[ty] { to } else { ty };
        if is_dim3(self.unit, ty) {
            return Value::Dims(self.extents(expr));
        }
        match self.value(expr) {
            Value::Int(ints) => Value::Int(ints.map(|value| fit(self.unit, ty, value))),
            dims => dims,
        }
    }

    /// An integer stands for a one-dimensional shape.
    pub(super) fn extents(&mut self, expr: &Expr) -> Vec<[Ints; 3]> {
        match self.value(expr) {
            Value::Int(x) if !x.values.is_empty() || matches!(self.unit[expr.ty], Type::Int { .. }) => {
                vec![[x, Ints::one(1), Ints::one(1)]]
            }
            other => other.dims(),
        }
    }

    pub(super) fn assign(&mut self, target: &Expr, value: Value) {
        match &target.kind {
            ExprKind::Var(variable) => self.set(*variable, value),
            _ if let Some(pointer) = self.output_in(target) => {
                let whole = match &target.kind {
                    ExprKind::Member { field, .. } => {
                        let mut dims = self.get(pointer).dims();
                        dims.iter_mut().for_each(|dim| dim["xyz".find(&**field).unwrap_or(0)] = value.ints());
                        Value::Dims(dims)
                    }
                    _ => value,
                };
                self.set(pointer, whole);
            }
            ExprKind::Member { base, field, arrow: false }
                if matches!(base.kind, ExprKind::Var(_)) && is_dim3(self.unit, base.ty) =>
            {
                let mut dims = self.value(base).dims();
                dims.iter_mut().for_each(|dim| dim["xyz".find(&**field).unwrap_or(0)] = value.ints());
                self.assign(base, Value::Dims(dims));
            }
            _ => self.loosen(holders(self.unit, target)),
        }
    }

    fn output_in(&self, place: &Expr) -> Option<VarId> {
        pointer_in(place).filter(|pointer| self.frame.outputs.contains(pointer))
    }

    pub(super) fn fixed_field(&self, object: TypeId, field: &Name) -> Option<i64> {
        let object = if let Type::Pointer(to) = self.unit[object] { to } else { object };
        let Type::Record(record) = self.unit[object] else { return None };
        self.host.fixed_fields.get(&(record, field.clone())).copied()
    }

    /// Runs code that control may skip.
    pub(super) fn perhaps(&mut self, expr: &Expr) -> Value {
        let before = self.frame.state.clone();
        let value = self.value(expr);
        self.frame.state = join(before, self.frame.state.take());
        value
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Value {
        let ints = match &expr.kind {
            ExprKind::Int(value) => Ints::one(*value),
            ExprKind::Special(Special::WarpSize) => Ints::one(WARP_SIZE as i64),
            ExprKind::Var(variable) => {
                let value = self.get(*variable);
                return if self.escape_value(&value, expr.loc.span) { Value::default() } else { value };
            }
            ExprKind::Unary(UnaryOp::Deref, _) if let Some(pointer) = self.output_in(expr) => return self.get(pointer),
            ExprKind::Cast { value, .. } => return self.value_as(value, expr.ty),
            ExprKind::Member { base, field, .. } => {
                match (self.value(base), "xyz".find(&**field).filter(|_| field.len() == 1)) {
                    (dims @ Value::Dims(_), Some(axis)) => dims.extent(axis),
                    _ => self.fixed_field(base.ty, field).map(Ints::one).unwrap_or_default(),
                }
            }
            ExprKind::Unary(
                UnaryOp::PreIncrement | UnaryOp::PreDecrement | UnaryOp::PostIncrement | UnaryOp::PostDecrement,
                target,
            ) => {
                self.assign(target, Value::default());
                Ints::default()
            }
            ExprKind::Unary(op, operand) => self.value(operand).ints().map(|value| constant::unary(*op, value)),
            ExprKind::Binary(op, left, right) => {
                let (first, ty) = (self.value(left).ints(), &self.unit[left.ty]);
                let second =
                    if matches!(op, BinaryOp::And | BinaryOp::Or) { self.perhaps(right) } else { self.value(right) };
                // `stream >> x` fills `x`.
                if *op == BinaryOp::Shr && !matches!(ty, Type::Int { .. }) {
                    self.loosen(holders(self.unit, right));
                }
                first.combine(&second.ints(), |a, b| constant::binary(*op, ty, a, b))
            }
            ExprKind::Assign { op, target, value } => {
                let mut value = self.value_as(value, target.ty);
                if let Some(op) = op {
                    let (old, ty) = (self.value(target).ints(), &self.unit[target.ty]);
                    value = Value::Int(old.combine(&value.ints(), |a, b| constant::binary(*op, ty, a, b)));
                }
                self.assign(target, value.clone());
                return value;
            }
            ExprKind::Conditional { cond, then, otherwise } => {
                return match self.value(cond).ints().known() {
                    Some(known) => self.value(if known != 0 { then } else { otherwise }),
                    None => self.perhaps(then).join(&self.perhaps(otherwise)),
                };
            }
            ExprKind::Construct { args, .. } if is_dim3(self.unit, expr.ty) && args.len() == 3 => {
                return Value::Dims(vec![[0, 1, 2].map(|axis| self.value(&args[axis]).ints())]);
            }
            ExprKind::Construct { constructor: Some(constructor), args } => {
                self.follow(*constructor, args, &[]).result.ints()
            }
            ExprKind::Call(call) => return self.call(call, expr.loc.span),
            ExprKind::Function(Callee::Unresolved { name, candidates }) if candidates.is_empty() => {
                self.unseen.extend((!self.frame.is_guest).then(|| (name.clone(), expr.loc)));
                Ints::default()
            }
            ExprKind::Function(callee) => self.escape(callee, expr.loc.span),
            ExprKind::Lambda { function: lambda, .. } if self.host.launching[lambda.0 as usize] => {
                let settled = self.frame.state.iter().flatten().filter(|(variable, _)| !self.is_written(**variable));
                let mut given: Vec<_> = settled.map(|(variable, value)| (*variable, value.clone())).collect();
                given.sort_by_key(|(variable, _)| *variable);
                self.run(*lambda, given);
                Ints::default()
            }
            other => {
                if let ExprKind::Lost { names, .. } = other {
                    self.lose(names, expr.loc.span);
                }
                Node::Expr(expr).children(&mut |child| match child {
                    Node::Expr(part) => drop(self.value(part)),
                    Node::Stmt(block) => self.stmt(block),
                });
                Ints::default()
            }
        };
        Value::Int(ints.map(|value| fit(self.unit, expr.ty, value)))
    }

    /// A function that is used as a value may be called or launched in any way.
    pub(super) fn escape(&mut self, callee: &Callee, span: Span) -> Ints {
        for &target in callee.targets() {
            if self.unit[target].space == Space::Kernel && !self.frame.is_guest {
                self.record(span, target, &[Default::default()], &[Default::default()], (&[], &[]), &[]);
            } else if self.host.launching[target.0 as usize] {
                self.enter(target);
            }
        }
        Ints::default()
    }

    /// Whether the value is a kernel, which code that is not followed may now launch in any way.
    pub(super) fn escape_value(&mut self, value: &Value, span: Span) -> bool {
        let Value::Kernel(targets) = value else { return false };
        targets.iter().for_each(|&target| _ = self.escape(&Callee::Function(target), span));
        true
    }

    /// The kernels that an expression names, itself or through a variable.
    pub(super) fn kernel_in(&mut self, expr: &Expr) -> Option<Vec<FunctionId>> {
        match &expr.bare().kind {
            ExprKind::Unary(UnaryOp::AddressOf | UnaryOp::Deref, inner) => self.kernel_in(inner),
            ExprKind::Var(variable) if let Value::Kernel(targets) = self.get(*variable) => Some(targets),
            ExprKind::Function(callee) => {
                let is_kernel = |target: &FunctionId| self.unit[*target].space == Space::Kernel;
                Some(callee.targets().to_vec()).filter(|all| !all.is_empty() && all.iter().all(is_kernel))
            }
            _ => None,
        }
    }

    pub(super) fn follow(&mut self, target: FunctionId, args: &[Expr], template_args: &[Option<Expr>]) -> Outcome {
        let function = &self.unit[target];
        let defaults =
            function.params.iter().skip(args.len()).map_while(|parameter| self.unit[*parameter].default.as_deref());
        let values = args.iter().chain(defaults).zip(&function.params);
        let constants = template_args
            .iter()
            .zip(&function.template_params)
            .filter_map(|(arg, parameter)| arg.as_ref().zip(parameter.as_ref()));
        let outputs = self.outputs_of(target);
        let given = values
            .chain(constants)
            .map(|(arg, parameter)| {
                if outputs.contains(parameter) {
                    let place = if let ExprKind::Unary(UnaryOp::AddressOf, it) = &arg.kind { Some(it) } else { None };
                    return (*parameter, place.map(|place| self.value(place)).unwrap_or_default());
                }
                let kernel = self.kernel_in(arg).filter(|_| self.host.launching[target.0 as usize]);
                (*parameter, kernel.map_or_else(|| self.value_as(arg, self.unit[*parameter].ty), Value::Kernel))
            })
            .collect();
        let is_shape = |ty: TypeId| matches!(self.unit[ty], Type::Int { .. }) || is_dim3(self.unit, ty);
        let sets_shape = |param: &VarId| matches!(self.unit[self.unit[*param].ty], Type::Reference(to) if is_shape(to));
        let matters = self.host.launching[target.0 as usize]
            || is_shape(function.result)
            || !outputs.is_empty()
            || function.params.iter().any(sets_shape);
        if matters { self.run(target, given) } else { Outcome::default() }
    }

    /// A call of one known function, after which the variables that it took by reference hold what it left there.
    pub(super) fn plain_call(&mut self, target: FunctionId, call: &Call) -> Value {
        let Outcome { result, parameters } = self.follow(target, &call.args, &call.template_args);
        let changed = self.changed_by(call);
        self.loosen(changed.clone());
        // What one name is left as says nothing if it had two.
        let has_alias = changed.iter().enumerate().any(|(at, own)| changed[..at].contains(own));
        let outputs = self.outputs_of(target);
        for (at, ((arg, param), value)) in call.args.iter().zip(&self.unit[target].params).zip(parameters).enumerate() {
            let place = self.host.sema.output_of(call, at).filter(|_| outputs.contains(param));
            let is_passed = place.is_some() || self.unit.is_reference(*param);
            let arg = place.unwrap_or(arg);
            let is_set = is_passed && !has_alias && holders(self.unit, arg).iter().any(|own| changed.contains(own));
            if is_set && value != Value::default() {
                self.assign(arg, value);
            }
        }
        result
    }

    pub(super) fn call(&mut self, call: &Call, span: Span) -> Value {
        let name = match &call.callee {
            Callee::Builtin(name) | Callee::Unresolved { name, .. } => &**name,
            Callee::Function(_) => "",
        };
        call.object.iter().for_each(|object| drop(self.value(object)));
        let meaning = call.bodiless_name().and_then(|name| builtins::function(name)?.meaning);
        let result = match (meaning, &call.args[..], call.callee.targets()) {
            (_, [grid, block, kernel, args @ ..], _) if name == LAUNCH => {
                self.launch(span, kernel, [grid, block], args, &call.template_args)
            }
            (Some(Meaning::Launch), [kernel, grid, block, ..], []) => {
                self.launch(span, kernel, [grid, block], &[], &[])
            }
            (Some(pick @ (Meaning::Min | Meaning::Max)), [left, right], []) => {
                let (left, right) = (self.value(left).ints(), self.value(right).ints());
                let either = Ints::of(left.values.iter().chain(&right.values).map(|value| Some(*value)), false);
                let picked = left.combine(&right, |a, b| Some(if pick == Meaning::Min { a.min(b) } else { a.max(b) }));
                Value::Int(if picked.values.is_empty() { either } else { picked })
            }
            (Some(Meaning::AboutKernel), ..) => Value::default(),
            (_, args, []) => args.iter().map(|arg| self.value(arg)).fold(Value::default(), |unknown, _| unknown),
            (_, _, &[target])
                if name.is_empty() && self.unit[target].space != Space::Kernel && !self.unit[target].is_virtual =>
            {
                return self.plain_call(target, call);
            }
            (_, args, all) => {
                let each = |&target: &FunctionId| match self.unit[target].space {
                    Space::Kernel => Value::Int(self.escape(&Callee::Function(target), span)),
                    _ => self.follow(target, args, &call.template_args).result,
                };
                all.iter().map(each).reduce(|a, b| a.join(&b)).unwrap_or_default()
            }
        };
        self.loosen(self.changed_by(call));
        result
    }
}
