//! Making and destroying objects, and closures.

use super::calls::Argument;
use super::{Lowering, Outcome, Value, refuse};
use crate::exec::layout::{Kind, Member, Ty};
use crate::exec::program::ZERO;
use crate::ir::{Callee, Capture, Expr, ExprKind, Function, FunctionId, Role, StmtKind, Type, TypeId};

/// Each element's constructor is written out.
const MOST_CONSTRUCTED_ELEMENTS: u64 = 256;

impl<'u> Lowering<'u> {
    pub(super) fn methods(&self, ty: Ty) -> &'u [FunctionId] {
        if let Kind::Record(record) = self.kind(ty) { &self.unit[record].methods } else { &[] }
    }

    /// Those of the class itself, and not of its bases.
    fn own_methods(&self, ty: Ty, role: Role) -> Vec<FunctionId> {
        let Kind::Record(record) = self.kind(ty) else { return Vec::new() };
        let is_own =
            |function: &Function| function.owner.is_some_and(|it| self.unit[it].name == self.unit[record].name);
        let mut methods = self.methods(ty).to_vec();
        methods.retain(|method| self.unit[*method].role == role && is_own(&self.unit[*method]));
        methods
    }

    /// Whether an expression makes an object of this class, and so can make it in its final place.
    pub(super) fn makes_object(&self, expr: &Expr, ty: TypeId) -> bool {
        let Type::Record(record) = self.unit[ty] else { return false };
        match &expr.kind {
            ExprKind::Construct { .. } => expr.ty == ty || expr.ty == TypeId::UNKNOWN,
            ExprKind::Call(call) => {
                let gives_it = matches!(call.callee, Callee::Function(function) if self.unit[function].result == ty);
                gives_it && !self.unit[record].name.is_empty()
            }
            _ => false,
        }
    }

    pub(super) fn initialize(&mut self, target: Value, expr: &'u Expr) -> Outcome<()> {
        let is_alike = self.is_open(expr.ty) || self.ty(expr.ty) == Ok(target.ty);
        match (&expr.kind, self.kind(target.ty)) {
            (_, Kind::Reference(to)) => {
                let referent = self.lvalue(expr).and_then(|referent| self.convert(referent, to))?;
                let address = self.address(referent)?;
                self.write(target, address)
            }
            (ExprKind::Construct { constructor, args }, Kind::Record(_)) if is_alike => {
                self.construct(target, *constructor, args)
            }
            (ExprKind::Construct { constructor: None, args }, Kind::Array { .. }) => self.construct(target, None, args),
            (ExprKind::Call(call), Kind::Record(_)) if is_alike && self.makes_object(expr, expr.ty) => {
                self.call(call, expr.ty, Some(target)).map(drop)
            }
            (ExprKind::Text, Kind::Array { .. }) => refuse("the characters of a string"),
            _ => {
                let value = self.expr(expr)?;
                self.assign(target, value)
            }
        }
    }

    pub(super) fn temporary(
        &mut self,
        expr: &Expr,
        constructor: Option<FunctionId>,
        args: &'u [Expr],
    ) -> Outcome<Value> {
        let ty = self.ty(expr.ty)?;
        if self.program.layouts.scalar(ty).is_some() {
            return match args {
                [] => Ok(Value::of(ty, ZERO)),
                [only] => {
                    let value = self.loaded(only)?;
                    let ty = self.settle(expr.ty, value.ty, false)?;
                    self.convert(value, ty)
                }
                _ => self.sketch_of(ty, args),
            };
        }
        let object = self.allocate(ty, None)?;
        self.construct(object, constructor, args)?;
        self.await_destructor(object);
        Ok(object)
    }

    fn construct(&mut self, target: Value, constructor: Option<FunctionId>, args: &'u [Expr]) -> Outcome<()> {
        if let Some(constructor) = constructor {
            return self.run_constructor(target, constructor, args.iter().map(Argument::Written).collect());
        }
        let constructors = self.own_methods(target.ty, Role::Constructor);
        if !constructors.is_empty() && !args.is_empty() {
            let values = args.iter().map(|arg| self.lvalue(arg)).collect::<Outcome<Vec<_>>>()?;
            return match (self.choose(&constructors, &values), &values[..]) {
                (Some(chosen), _) => {
                    self.run_constructor(target, chosen, values.into_iter().map(Argument::Made).collect())
                }
                (None, [only]) => self.assign(target, *only),
                (None, _) => refuse("a constructor that is not in sight"),
            };
        }
        if let Some(constructor) = self.choose(&constructors, &[]) {
            return self.run_constructor(target, constructor, Vec::new());
        }
        self.clear(target, true)?;
        let (parts, mut next) = (self.parts(target, args.len() as u64)?, 0);
        for mut arg in args {
            if let ExprKind::Designated { field, value } = &arg.kind {
                let members = self.program.layouts.members(target.ty);
                (next, arg) = (members.iter().rposition(|member| member.name == *field).unwrap_or(parts.len()), value);
            }
            self.initialize(*parts.get(next).ok_or("more initialisers than fields")?, arg)?;
            next += 1;
        }
        if let Kind::Array { element, .. } = self.kind(target.ty)
            && let Some(constructor) = self.choose(&self.own_methods(element, Role::Constructor), &[])
        {
            for part in self.all_parts(target)?.into_iter().skip(args.len()) {
                self.run_constructor(part, constructor, Vec::new())?;
            }
        }
        Ok(())
    }

    fn run_constructor(&mut self, target: Value, constructor: FunctionId, args: Vec<Argument<'u>>) -> Outcome<()> {
        let object = self.pin(target)?;
        self.inline(constructor, Some(object), args, &[], None).map(drop)
    }

    /// The elements or the fields of an aggregate, as many as `most`.
    pub(super) fn parts(&mut self, whole: Value, most: u64) -> Outcome<Vec<Value>> {
        if let Kind::Array { element, length } = self.kind(whole.ty) {
            let stride = self.program.layouts.bytes(element);
            return (0..length.min(most)).map(|index| self.part(whole, element, index * stride)).collect();
        }
        let members: Vec<Member> = self.program.layouts.members(whole.ty).to_vec();
        members.iter().map(|member| self.field(whole, member)).collect()
    }

    fn all_parts(&mut self, object: Value) -> Outcome<Vec<Value>> {
        match self.kind(object.ty) {
            Kind::Array { length, .. } if length > MOST_CONSTRUCTED_ELEMENTS => refuse("a long array of objects"),
            _ => self.parts(object, MOST_CONSTRUCTED_ELEMENTS),
        }
    }

    /// What a constructor does before its body: the bases, then the fields in the order of their declarations.
    pub(super) fn initialize_members(&mut self, constructor: &'u Function) -> Outcome<()> {
        let (Some(this), StmtKind::Block(stmts)) = (self.scope().this, &constructor.body.kind) else { return Ok(()) };
        let (members, mut initializers) = (self.program.layouts.members(this.ty).to_vec(), Vec::new());
        for stmt in stmts {
            if let StmtKind::MemberInit { field, value } = &stmt.kind {
                let position = members.iter().rposition(|member| Some(&member.name) == field.as_ref());
                initializers.push((position, value));
            }
        }
        initializers.sort_by_key(|(position, _)| *position);
        for (position, value) in initializers {
            let part = match position {
                Some(position) => self.field(this, &members[position])?,
                None => {
                    let ty = self.ty(value.ty)?;
                    let offset = self.base_offset(this.ty, ty).ok_or("a base class that is not in sight")?;
                    self.part(this, ty, offset)?
                }
            };
            self.with_temporaries(|lowering| lowering.initialize(part, value))?;
        }
        Ok(())
    }

    fn has_destructor(&self, ty: Ty) -> bool {
        matches!(self.kind(self.program.layouts.innermost(ty)), Kind::Record(record) if self.unit[record].has_destructor)
    }

    pub(super) fn await_destructor(&mut self, object: Value) {
        if self.has_destructor(object.ty) {
            self.alive.push(object);
        }
    }

    /// Runs the destructors of all but the oldest objects, and leaves them listed for other ways out of the scope.
    pub(super) fn destroy_from(&mut self, oldest: usize) -> Outcome<()> {
        for at in (oldest..self.alive.len()).rev() {
            self.destroy(self.alive[at])?;
        }
        Ok(())
    }

    fn destroy(&mut self, object: Value) -> Outcome<()> {
        if !self.has_destructor(object.ty) {
            return Ok(());
        }
        // The class's own comes first, and those of its bases follow.
        for &method in self.methods(object.ty) {
            if self.unit[method].role == Role::Destructor {
                self.inline(method, Some(object), Vec::new(), &[], None)?;
            }
        }
        for part in self.all_parts(object)?.into_iter().rev() {
            self.destroy(part)?;
        }
        Ok(())
    }

    /// A conversion from or to a class, which a template leaves unwritten.
    pub(super) fn convert_by_method(&mut self, value: Value, to: Ty) -> Outcome<Value> {
        let is_conversion = |method: &&FunctionId| self.unit[**method].name.starts_with("operator ");
        if let Some(&method) = self.methods(value.ty).iter().find(is_conversion) {
            let result = self.inline(method, Some(value), Vec::new(), &[], None)?;
            return if result.ty == value.ty { refuse("a conversion to itself") } else { self.convert(result, to) };
        }
        let constructors = self.own_methods(to, Role::Constructor);
        let Some(constructor) = self.choose(&constructors, &[value]) else {
            self.program.is_sketch = true;
            return self.fixed_function("operator T", &[value], to, false);
        };
        let object = self.allocate(to, None)?;
        self.run_constructor(object, constructor, vec![Argument::Made(value)])?;
        Ok(object)
    }

    /// What a lambda captures by reference it shares with the scope. The rest is copied now.
    pub(super) fn closure(&mut self, function: FunctionId, captures: &'u [Capture]) -> Outcome<Value> {
        let mut scope = self.scope().clone();
        for capture in captures {
            match capture {
                Capture::Reference(_) => {}
                Capture::Copy(var) => {
                    let copy = self.variable(*var).and_then(|value| self.copy_of(value, Some(*var)))?;
                    scope.variables.insert(*var, copy);
                }
                Capture::Declared(var, value) => {
                    scope.variables.insert(*var, self.start_with(*var, value, true)?);
                }
                Capture::Object => scope.this = scope.this.map(|this| self.copy_of(this, None)).transpose()?,
            }
        }
        self.kept = self.used;
        self.closures.push((function, scope));
        Ok(Value::of(self.intern(Kind::Closure(self.closures.len() - 1)), ZERO))
    }
}
