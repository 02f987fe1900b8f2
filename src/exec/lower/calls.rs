//! Writes calls out, and chooses the callee where a template leaves that open.

use rustc_hash::FxHashMap;

use super::variables::digest;
use super::{Frame, Lowering, Outcome, Scope, Target, Value, refuse};
use crate::exec::layout::{Kind, Ty};
use crate::exec::number::{Scalar, lanewise, mix};
use crate::exec::program::{FIRST_GLOBAL, Op, Reg, region_of};
use crate::ir::{Call, Callee, Expr, ExprKind, FunctionId, Notation, Role, Templating, Type, TypeId};

const DEEPEST_CALL: usize = 48;
/// How often a function may stand on the stack.
const DEEPEST_RECURSION: usize = 8;
const LARGEST_DIGESTED: i64 = 256;

#[derive(Clone, Copy)]
pub enum Argument<'u> {
    Written(&'u Expr),
    Made(Value),
}

impl<'u> Lowering<'u> {
    pub(super) fn enter(&mut self, function: FunctionId, scope: Scope) {
        let exit = Target { label: self.label(), alive: self.alive.len() };
        self.frames.push(Frame {
            function,
            scope,
            result: None,
            returns_reference: matches!(self.unit[self.unit[function].result], Type::Reference(_)),
            exit,
            breaks: Vec::new(),
            continues: Vec::new(),
            labels: FxHashMap::default(),
            cases: FxHashMap::default(),
        });
    }

    pub(super) fn leave(&mut self) -> Frame {
        let frame = self.frames.pop().expect("`enter` came first");
        self.place(frame.exit.label);
        frame
    }

    /// An object that the call gives is made in `target`, if there is one.
    pub(super) fn call(&mut self, call: &'u Call, ty: TypeId, target: Option<Value>) -> Outcome<Value> {
        if matches!(call.callee, Callee::Builtin(_)) || self.unit.builtin(call).is_some() {
            return self.builtin(call.callee.name(self.unit), call, ty);
        }
        let object = call.object.as_ref().map(|object| self.lvalue(object).and_then(|it| self.pin(it))).transpose()?;
        let written = || call.args.iter().map(Argument::Written).collect();
        let (name, candidates) = match (&call.callee, object.map(|object| self.kind(object.ty))) {
            (Callee::Function(function), _) => {
                if self.unit[*function].is_virtual && !matches!(call.notation, Notation::Qualified(_)) {
                    return refuse(format!("a virtual call of `{}`", self.unit[*function].name));
                }
                return self.inline(*function, object, written(), &call.template_args, target);
            }
            (_, Some(Kind::Function(function))) => return self.inline(function, None, written(), &[], None),
            (_, Some(Kind::Closure(at))) => return self.inline(self.closures[at].0, object, written(), &[], None),
            (Callee::Unresolved { name, candidates }, _) => (name, candidates),
            (Callee::Builtin(_), _) => unreachable!("answered above"),
        };
        let values = call.args.iter().map(|arg| self.lvalue(arg)).collect::<Outcome<Vec<_>>>()?;
        let mut fitting = candidates.clone();
        if let Some(object) = object {
            let own = self.methods(object.ty).iter().filter(|method| self.unit[**method].name == *name);
            let own = Vec::from_iter(own.copied());
            if !own.is_empty() || !matches!(self.kind(object.ty), Kind::Record(_)) {
                fitting = own;
            }
        }
        if let Some(function) = self.choose(&fitting, &values) {
            let args = values.into_iter().map(Argument::Made).collect();
            return self.inline(function, object, args, &call.template_args, None);
        }
        if object.is_none() && !candidates.is_empty() {
            return refuse(format!("a call of `{name}` that fits none of its definitions"));
        }
        let like = values.first().map(|first| first.ty).filter(|_| object.is_some());
        let ty = match like {
            Some(like) if ty == TypeId::UNKNOWN && self.pointee(like).is_none() => like,
            _ => self.ty(ty)?,
        };
        let operands = Vec::from_iter(object.into_iter().chain(values));
        // An object of an open type, such as a reduction's operator, is a plain function of its operands.
        let is_functor = object.is_some() && &**name == "operator()";
        self.fixed_function(name, &operands, ty, !is_functor)
    }

    /// How well a function's parameters fit some arguments, if they do at all.
    fn fit(&mut self, function: FunctionId, values: &[Value]) -> Option<u32> {
        let params = &self.unit[function].params;
        if params.get(values.len()..)?.iter().any(|left| self.unit[*left].default.is_none()) {
            return None;
        }
        let mut score = 0;
        for (param, value) in params.iter().zip(values) {
            let declared = self.unit[*param].ty;
            let declared = if let Type::Reference(to) = self.unit[declared] { to } else { declared };
            let given = self.decayed(value.ty);
            score += match (&self.unit[declared], self.kind(given)) {
                _ if !self.is_open(declared) && self.ty(declared).is_ok_and(|ty| self.decayed(ty) == given) => 4,
                (Type::Record(wanted), Kind::Record(given)) if self.unit[*wanted].name == self.unit[given].name => 3,
                (Type::Pointer(_) | Type::Array { .. }, Kind::Pointer(_)) if self.is_open(declared) => 3,
                (Type::Group(_), Kind::Group(_)) => 3,
                (Type::Unknown, _) => 2,
                (Type::Bool | Type::Int { .. } | Type::Float { .. }, Kind::Number(_)) => 1,
                (Type::Pointer(_) | Type::Array { .. }, Kind::Pointer(_) | Kind::Number(_)) => 0,
                _ => return None,
            };
        }
        Some(score)
    }

    /// The function that fits best. Of equals, one that is not being written out already, since that would never end.
    pub(super) fn choose(&mut self, candidates: &[FunctionId], values: &[Value]) -> Option<FunctionId> {
        let mut best = None;
        for &candidate in candidates {
            let depth = self.frames.iter().filter(|frame| frame.function == candidate).count();
            let rank = self.fit(candidate, values).map(|score| (score, usize::MAX - depth));
            if rank > best.map(|(rank, _)| rank) {
                best = rank.map(|rank| (rank, candidate));
            }
        }
        self.program.has_guesses |= candidates.len() > 1;
        best.map(|(_, function)| function)
    }

    fn overload(&mut self, name: &str, operands: &[Value]) -> Option<FunctionId> {
        let mut members = self.methods(operands[0].ty).to_vec();
        members.retain(|method| *self.unit[*method].name == *name);
        let mut free = Vec::from_iter((0..self.unit.functions.len() as u32).map(FunctionId));
        free.retain(|function| *self.unit[*function].name == *name && self.unit[*function].role == Role::Free);
        self.choose(&members, &operands[1..]).or_else(|| self.choose(&free, operands))
    }

    pub(super) fn has_overload(&mut self, name: &str, operands: &[Value]) -> bool {
        self.overload(name, operands).is_some()
    }

    /// An operator of a class, which a template leaves unresolved.
    pub(super) fn overloaded(&mut self, name: &str, operands: &[Value]) -> Outcome<Value> {
        let Some(function) = self.overload(name, operands) else {
            return refuse(format!("an `{name}` that is not in sight"));
        };
        let is_member = self.unit[function].role != Role::Free;
        let args = operands[usize::from(is_member)..].iter().copied().map(Argument::Made).collect();
        self.inline(function, is_member.then_some(operands[0]), args, &[], None)
    }

    /// What the callee sees before its parameters are bound.
    fn scope_of(&mut self, id: FunctionId, object: Option<Value>, written: &'u [Option<Expr>]) -> Outcome<Scope> {
        let function = &self.unit[id];
        if let Some(Kind::Closure(at)) = object.map(|object| self.kind(object.ty)) {
            return Ok(self.closures[at].1.clone());
        }
        let mut template_values = function.template_values.clone();
        if function.templating == Templating::Pattern {
            // The arguments of a dependent class are not in the IR. They are nearly always handed on by name.
            template_values = self.scope().template_values.clone();
            for (parameter, argument) in function.template_params.iter().zip(written) {
                let Some((parameter, argument)) = parameter.zip(argument.as_ref()) else { continue };
                let value = self.fold(argument).ok_or("a template argument that is not known")?;
                template_values.push((self.unit[parameter].name.clone(), value as i64));
            }
        }
        let mut this = object.filter(|_| function.role != Role::StaticMethod);
        if let (Some(object), Some(owner)) = (this, function.owner)
            && self.unit[owner].bytes.is_some()
        {
            let owner = self.record_type(owner)?;
            // The bases of an instance can be dependent, and so not in sight. The first one starts the object.
            let offset = self.base_offset(object.ty, owner).unwrap_or(0);
            this = Some(self.part(object, owner, offset)?);
        }
        Ok(Scope { variables: FxHashMap::default(), this, template_values, stand_in: self.scope().stand_in })
    }

    /// Makes the parameters in the caller's scope, which the arguments are written in.
    fn bind_parameters(&mut self, id: FunctionId, args: &[Argument<'u>], scope: &mut Scope) -> Outcome<()> {
        let (function, mut deduced) = (&self.unit[id], None);
        if args.len() > function.params.len() {
            return refuse(format!("a call of `{}` with a pack of arguments", function.name));
        }
        for (position, &parameter) in function.params.iter().enumerate() {
            let default = self.unit[parameter].default.as_deref().map(Argument::Written);
            let value = match args.get(position).copied().or(default).ok_or("a call that lacks an argument")? {
                Argument::Written(expr) => self.start_with(parameter, expr, true)?,
                Argument::Made(value) => self.start_as(parameter, value, true)?,
            };
            if let Kind::Number(scalar) = self.kind(self.pointee(value.ty).unwrap_or(value.ty))
                && self.is_open(self.unit[parameter].ty)
            {
                deduced.get_or_insert(scalar);
            }
            scope.variables.insert(parameter, value);
        }
        scope.stand_in = deduced.unwrap_or(scope.stand_in);
        Ok(())
    }

    pub(super) fn inline(
        &mut self,
        id: FunctionId,
        object: Option<Value>,
        args: Vec<Argument<'u>>,
        template_args: &'u [Option<Expr>],
        target: Option<Value>,
    ) -> Outcome<Value> {
        let function = &self.unit[id];
        let depth = self.frames.iter().filter(|frame| frame.function == id).count();
        if depth >= DEEPEST_RECURSION || self.frames.len() >= DEEPEST_CALL {
            return refuse(format!("a recursion of `{}` that goes too deep", function.name));
        }
        let mut scope = self.scope_of(id, object, template_args)?;
        let result = self.room_for_result(function.result, target)?;
        let mark = self.used;
        self.bind_parameters(id, &args, &mut scope)?;
        self.enter(id, scope);
        self.frame().result = result;
        if function.role == Role::Constructor {
            self.initialize_members(function)?;
        }
        self.statement(&function.body);
        let frame = self.leave();
        let Some(result) = frame.result else {
            self.release_arguments(mark, frame.exit.alive);
            return Ok(Value::VOID);
        };
        if frame.returns_reference {
            return self.dereference(result);
        }
        self.release_arguments(mark, frame.exit.alive);
        if target.is_none() {
            self.await_destructor(result);
        }
        Ok(result)
    }

    /// An argument that awaits its destructor lives to the end of the statement, and so may one that a result points to.
    fn release_arguments(&mut self, mark: super::Room, alive: usize) {
        if alive == 0 {
            self.release(super::Room { bytes: self.used.bytes, ..mark });
        }
    }

    /// `None` for no result, and for one whose type only a `return` shows.
    fn room_for_result(&mut self, declared: TypeId, target: Option<Value>) -> Outcome<Option<Value>> {
        if target.is_some() {
            return Ok(target);
        }
        let ty = match self.unit[declared] {
            _ if self.is_open(declared) => return Ok(None),
            Type::Void | Type::Group(_) => return Ok(None),
            Type::Record(record) if self.unit[record].name.is_empty() => return Ok(None),
            Type::Reference(to) => self.ty(to).map(|to| self.intern(Kind::Pointer(to)))?,
            _ => self.ty(declared)?,
        };
        let result = self.allocate(ty, None)?;
        self.clear(result, false)?;
        Ok(Some(result))
    }

    pub(super) fn give_result(&mut self, expr: &'u Expr) -> Outcome<()> {
        let Frame { function, result, returns_reference, .. } = *self.frame();
        if let Some(result) = result.filter(|_| !returns_reference) {
            return self.initialize(result, expr);
        }
        let (mut value, declared) = (self.expr_or_object(expr, returns_reference)?, self.unit[function].result);
        if value.ty == Ty::VOID || matches!(self.unit[declared], Type::Void) {
            return Ok(());
        }
        if returns_reference {
            value = self.pointer_to(value)?;
        }
        let result = match result {
            Some(result) => result,
            None => {
                let is_literal = matches!(expr.bare().kind, ExprKind::Int(_));
                let ty = if returns_reference { value.ty } else { self.settle(declared, value.ty, !is_literal)? };
                let result = self.allocate(ty, None)?;
                (self.frame().result, self.kept) = (Some(result), self.used);
                result
            }
        };
        self.assign(result, value)
    }

    fn expr_or_object(&mut self, expr: &'u Expr, as_object: bool) -> Outcome<Value> {
        if as_object { self.lvalue(expr) } else { self.expr(expr) }
    }

    /// A call with no body in sight gives a small number that depends only on its name and its arguments.
    pub(super) fn fixed_function(&mut self, name: &str, operands: &[Value], ty: Ty, is_logged: bool) -> Outcome<Value> {
        let mut summary = self.constant(digest(name));
        for &operand in operands {
            summary = self.digest_value(summary, operand)?;
        }
        if is_logged {
            self.emit(Op::Effect(summary));
        }
        if ty == Ty::VOID {
            return Ok(Value::VOID);
        }
        let result = self.allocate(ty, None)?;
        for (position, leaf) in self.leaves(result)?.into_iter().enumerate() {
            let Kind::Number(scalar) = self.kind(leaf.ty) else {
                return refuse(format!("the result of `{name}`, which has no body in sight"));
            };
            let operands = [summary, self.constant(position as u64)];
            let (small, of) = match scalar {
                Scalar::Bool => (lanewise!(|a: u64, b: u64| mix(a, b) & 1), scalar),
                _ if scalar.is_float() => (lanewise!(|a: u64, b: u64| (mix(a, b) % 9973) as f64 / 9973.0), Scalar::F64),
                _ => (lanewise!(|a: u64, b: u64| mix(a, b) % 61), Scalar::U8),
            };
            let number = Value::of(Ty::of(of), self.compute(small, &operands));
            self.assign(leaf, number)?;
        }
        Ok(result)
    }

    /// The scalars that a value is made of.
    pub(super) fn leaves(&mut self, value: Value) -> Outcome<Vec<Value>> {
        if self.program.layouts.scalar(value.ty).is_some() {
            return Ok(vec![value]);
        }
        let mut places = Vec::new();
        self.program
            .layouts
            .leaves(value.ty, "", 0, &(0..LARGEST_DIGESTED), &mut |offset, ty, _| places.push((offset, ty)));
        places.into_iter().map(|(offset, ty)| self.part(value, ty, offset as u64)).collect()
    }

    /// Of addresses, two versions of a kernel share only the global ones.
    fn digest_value(&mut self, mut summary: Reg, value: Value) -> Outcome<Reg> {
        if self.pointee(value.ty).is_some() {
            let shared_part = lanewise!(|a: u64, b: u64| mix(a, if region_of(b) < FIRST_GLOBAL { 0 } else { b }));
            let address = self.read(value)?;
            return Ok(self.compute(shared_part, &[summary, address]));
        }
        for leaf in self.leaves(value)? {
            let bits = self.read(leaf)?;
            summary = self.compute(lanewise!(|a: u64, b: u64| mix(a, b)), &[summary, bits]);
        }
        Ok(summary)
    }
}
