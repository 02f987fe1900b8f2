//! Calls of the project's own functions, which are followed with their arguments.

use smallvec::SmallVec;

use super::flow::Exit;
use super::places::is_lvalue;
use super::value::{Place, Target, Value};
use super::{Frame, Interpreter};
use crate::analysis::Uniformity;
use crate::analysis::domain::{Freedom, Int, Taint};
use crate::analysis::survey::Uses;
use crate::analysis::trace::{Cover, Memory, Region, Scope};
use crate::assumption::AssumptionId;
use crate::ir::{
    Call, Callee, Expr, ExprKind, FunctionId, Intrinsic, Name, Role, Templating, Type, TypeId, UnaryOp, VarId,
};
use crate::source::Loc;

const MOST_FRAMES: usize = 48;
/// A template that recurs over its argument, such as one step of a tree, is followed this deep.
const MOST_RECURSIONS: usize = 2;
/// A function of its arguments alone is followed only up to this size, unless they are all known.
const MOST_PURE_NODES: usize = 120;

pub(super) type Arguments<'u> = SmallVec<[(Value, Option<&'u Expr>); 4]>;

impl<'u> Interpreter<'u> {
    pub(super) fn call(&mut self, expr: &'u Expr, call: &'u Call, discarded: bool) -> Value {
        if self.flow.is_dead() {
            return Value::UNSET;
        }
        self.note_control(&expr.loc);
        match call.object.as_ref().map(|object| self.place(object)) {
            Some(object) => self.dispatch(expr, call, object, discarded),
            None => self.call_as_named(expr, call, None, None, discarded),
        }
    }

    /// `held` is the value of a local object.
    pub(super) fn call_as_named(
        &mut self,
        expr: &'u Expr,
        call: &'u Call,
        object: Option<Place>,
        held: Option<Value>,
        discarded: bool,
    ) -> Value {
        if let (Some(object), []) = (&object, &call.args[..])
            && !matches!(call.callee, Callee::Function(named) if self.survey[named].uses.warp_memory)
            && let Some(pointer) = self.dynamic_shared_pointer(object)
        {
            return pointer;
        }
        let (function, this) = match (&call.callee, held) {
            (Callee::Function(function), Some(Value::Closure(closure))) => {
                return self.call_closure(expr, call, *function, &closure);
            }
            (Callee::Function(function), _) => (*function, object),
            (Callee::Builtin(name), _) => return self.builtin(expr, call, name, object),
            (Callee::Unresolved { name, .. }, Some(Value::Closure(closure))) if &**name == "operator()" => {
                return self.call_closure(expr, call, closure.function, &closure);
            }
            (Callee::Unresolved { name, .. }, Some(Value::Group(_) | Value::Collective(..))) => {
                return self.builtin(expr, call, name, object);
            }
            (Callee::Unresolved { candidates, .. }, _)
                if let Some(result) = self.call_wrappers(expr, call, candidates) =>
            {
                return result;
            }
            (Callee::Unresolved { name, candidates }, _) => match self.resolve(call, name, candidates, object.as_ref())
            {
                Some(function) => (function, object),
                None if self.is_builtin(call, name) => return self.builtin(expr, call, name, object),
                None if let Some(result) = self.call_undecided(expr, call, candidates, discarded) => return result,
                None if self.is_pure_whichever(call, candidates) => return self.pure_call(call, name, candidates),
                None if let Some(extent) = self.tensor_extent(call, name, object.as_ref()) => {
                    return Value::Int(extent);
                }
                None if let Some(result) = self.call_member(expr, call, candidates, object.as_ref()) => return result,
                None => return self.unknown_call(expr, call, name, object, discarded),
            },
        };
        self.follow(expr, call, function, this)
    }

    pub(super) fn follow(
        &mut self,
        expr: &'u Expr,
        call: &'u Call,
        function: FunctionId,
        this: Option<Place>,
    ) -> Value {
        let (args, template_args) = self.operands(call, function);
        let this = self.object_for(function, this);
        self.invoke(function, this, args, template_args, Some(&expr.loc))
    }

    /// A method that is called with no object has that of the running function.
    pub(super) fn object_for(&self, function: FunctionId, given: Option<Place>) -> Option<Place> {
        let has_object = matches!(self.unit[function].role, Role::Method | Role::Lambda);
        given.or_else(|| self.frame().this.clone().filter(|_| has_object))
    }

    /// The arguments and the template arguments.
    pub(super) fn operands(&mut self, call: &'u Call, function: FunctionId) -> (Arguments<'u>, Vec<Option<Int>>) {
        let args = self.arguments(function, &call.args);
        (args, call.template_args.iter().map(|arg| arg.as_ref().map(|arg| self.number(arg))).collect())
    }

    pub(super) fn arguments(&mut self, function: FunctionId, written: &'u [Expr]) -> Arguments<'u> {
        let params = &self.unit[function].params;
        let ty = |at: usize| params.get(at).map_or(TypeId::UNKNOWN, |&param| self.unit[param].ty);
        let defaults = params.iter().skip(written.len()).map_while(|&param| self.unit[param].default.as_deref());
        let args: SmallVec<[_; 4]> =
            written.iter().chain(defaults).enumerate().map(|(at, arg)| (arg, ty(at))).collect();
        args.into_iter().map(|(arg, ty)| (self.initial_value(arg, ty), Some(arg))).collect()
    }

    /// Picks among the functions that a dependent call may mean.
    fn resolve(
        &mut self,
        call: &'u Call,
        name: &Name,
        candidates: &[FunctionId],
        object: Option<&Place>,
    ) -> Option<FunctionId> {
        let unit = self.unit;
        let record = object.and_then(|object| self.record_of(object));
        let members =
            record.iter().flat_map(|&record| &unit[record].methods).filter(|&&method| unit[method].name == *name);
        let mut choices: Vec<FunctionId> =
            members.copied().filter(|&method| self.accepts(method, &call.args)).collect();
        if choices.is_empty() {
            // Any class may have a member of that name, so it counts only if the object's class is unknown.
            choices.extend(candidates.iter().filter(|&&function| {
                self.accepts(function, &call.args) && (record.is_none() || unit[function].owner == record)
            }));
        }
        // Any lambda may be meant by a functor of unknown class, so another class's barriers are not put in its place.
        if object.is_some()
            && record.is_none()
            && &**name == "operator()"
            && choices.iter().any(|&it| self.survey[it].uses.site)
        {
            return None;
        }
        let passes_scalars = call.args.iter().all(|arg| !matches!(unit[arg.ty], Type::Record(_)));
        if Intrinsic::named(name).is_some() && object.is_none() && passes_scalars {
            return None;
        }
        let owner = self.frame().function.owner;
        let preferences: [&dyn Fn(FunctionId) -> bool; 3] = [
            &|function| {
                (unit[function].role == Role::Method || unit[function].role == Role::Lambda) == object.is_some()
            },
            &|function| object.is_none() && unit[function].owner == owner,
            &|function| self.frames.iter().all(|frame| frame.id != function),
        ];
        for preferred in preferences {
            if choices.iter().any(|&function| preferred(function)) {
                choices.retain(|&function| preferred(function));
            }
        }
        let first = *choices.first()?;
        if choices.iter().all(|&function| unit[function].key == unit[first].key) {
            return choices
                .iter()
                .copied()
                .find(|&function| unit[function].templating == Templating::Pattern)
                .or(Some(first));
        }
        // A wrong guess of a value could raise a false alarm, while a site left out would hide a true one.
        let hands_site = call
            .args
            .iter()
            .any(|arg| matches!(arg.kind, ExprKind::Lambda { function, .. } if self.survey[function].uses.site));
        let synchronising =
            choices.iter().copied().find(|&function| hands_site || self.survey[function].uses.synchronises())?;
        if object.is_some()
            && record.is_none()
            && choices.iter().any(|&function| unit[function].owner != unit[synchronising].owner)
        {
            return None;
        }
        for &other in &choices {
            self.guessed_overloads.push(unit[other].key);
        }
        Some(synchronising)
    }

    /// Whichever candidate is meant, the result depends on the arguments alone, as that of a traits class does.
    fn is_pure_whichever(&self, call: &Call, candidates: &[FunctionId]) -> bool {
        call.object.is_none()
            && !candidates.is_empty()
            && candidates.iter().all(|&function| self.survey[function].uses == Uses::default())
    }

    fn pure_call(&mut self, call: &'u Call, name: &Name, candidates: &[FunctionId]) -> Value {
        let is_flag = call.args.is_empty()
            && candidates.iter().all(|&function| matches!(self.unit[self.unit[function].result], Type::Bool));
        self.met_flags |= is_flag;
        if is_flag && self.root.flags_off {
            return Value::Int(Int::ZERO);
        }
        let mut operands: Vec<Int> = call.args.iter().map(|arg| self.number(arg)).collect();
        operands.push(self.algebra.apply(name, &[]));
        Value::Int(self.blend(&operands))
    }

    pub(super) fn accepts(&self, function: FunctionId, args: &[Expr]) -> bool {
        let params = &self.unit[function].params;
        let class = |ty: TypeId| match self.unit[ty] {
            Type::Reference(ty) => &self.unit[ty],
            ref ty => ty,
        };
        let fits = |(&param, arg): (&VarId, &Expr)| match (class(self.unit[param].ty), class(arg.ty)) {
            (Type::Pointer(_), Type::Float { .. })
            | (Type::Int { .. } | Type::Float { .. }, Type::Pointer(_) | Type::Array { .. }) => false,
            (Type::Record(a), Type::Record(b)) => self.unit[*a].name == self.unit[*b].name,
            _ => true,
        };
        args.len() <= params.len()
            && params[args.len()..].iter().all(|&param| self.unit[param].default.is_some())
            && params.iter().zip(args).all(fits)
    }

    pub(super) fn invoke(
        &mut self,
        id: FunctionId,
        this: Option<Place>,
        args: Arguments<'u>,
        template_args: Vec<Option<Int>>,
        call: Option<&'u Loc>,
    ) -> Value {
        let function = &self.unit[id];
        let outline = &self.survey[id];
        self.note_entry(id, call);
        let is_pure = outline.uses == Uses::default() && function.role != Role::Lambda && call.is_some();
        let is_known = |(value, _): &(Value, _)| matches!(value, Value::Int(int) if int.is_known());
        if is_pure && (self.is_coarse() || outline.nodes > MOST_PURE_NODES && !args.iter().all(is_known)) {
            let mut operands: Vec<Int> = args.iter().map(|(value, _)| self.scalar(value)).collect();
            operands.push(Int::of(id.0.into()));
            // It may round its argument, so a witness must not choose the result.
            let result = self.blend(&operands);
            return Value::Int(if self.algebra.varies(result.sym) {
                result
            } else {
                self.algebra.uniform(Freedom::Fixed)
            });
        }
        if let Some(result) = self.summarise_repeated(id, this.as_ref(), &args) {
            return result;
        }
        let recursions = self.frames.iter().filter(|frame| frame.id == id).count();
        if recursions >= MOST_RECURSIONS || self.frames.len() >= MOST_FRAMES {
            if outline.uses.synchronises() {
                self.mark_incomplete();
                self.wait(Cover::Perhaps, call.unwrap_or(&function.key));
                if recursions < MOST_RECURSIONS {
                    let reason = format!("the calls that lead to `{}` are more than {MOST_FRAMES} deep", function.name);
                    self.facts.skip(self.unit, self.survey, id, &reason);
                }
            }
            for (value, _) in &args {
                self.lose_argument(value);
            }
            return Value::Int(self.algebra.unknown());
        }
        let outer_bindings = (recursions > 0).then(|| self.store.bindings.clone());
        for (at, &param) in function.template_params.iter().enumerate() {
            match (param, template_args.get(at).copied().flatten()) {
                (Some(param), Some(value)) => self.bind(param, Value::Int(value), None),
                (Some(param), None) => drop(self.store.bindings.remove(&param)),
                (None, _) => {}
            }
        }
        self.bind_arguments(&function.params, args);
        let (entry, first_jump, outer, polling) =
            (self.flow, self.jumps.len(), self.position, std::mem::take(&mut self.polling));
        if call.is_some() {
            self.position = self.trace.enter(Some(outer), Scope::Call(call, function));
        }
        let result = self.store.allocate(entry.active, Value::UNSET);
        self.frames.push(Frame { id, function, this, result, labels: Vec::new() });
        let scope = self.lifetimes.scope();
        function.params.iter().filter(|_| call.is_some()).for_each(|&param| self.start_lifetime(param));
        self.execute(&function.body);
        if self.jumps[first_jump..].iter().any(|jump| matches!(jump.exit, Exit::Goto(_))) {
            self.mark_incomplete();
        }
        let ended: Vec<_> = self.jumps.drain(first_jump..).filter(|jump| jump.exit == Exit::Thread).collect();
        self.flow = entry;
        self.end_scope(scope);
        self.frames.pop();
        self.jumps.extend(ended);
        self.rejoin(entry, first_jump, |_| false);
        (self.position, self.polling) = (outer, polling);
        if let Some(bindings) = outer_bindings {
            self.store.bindings = bindings;
        }
        match self.read_slot(result) {
            Value::UNSET if !matches!(self.unit[function.result], Type::Void) => Value::Int(self.algebra.unknown()),
            value => value,
        }
    }

    /// A pack is one variable for several arguments, and so depends on them all.
    fn bind_arguments(&mut self, params: &[VarId], args: Arguments<'u>) {
        for (at, &param) in params.iter().enumerate() {
            let is_its_own = |other: &usize| {
                params.get(*other).or(params.last()).is_some_and(|&it| self.unit[it].loc == self.unit[param].loc)
            };
            let own: SmallVec<[usize; 4]> = (0..args.len()).filter(is_its_own).collect();
            let (mut value, source) =
                args.get(at).cloned().unwrap_or_else(|| (Value::Int(self.algebra.unknown()), None));
            if own.len() > 1
                && !self.unit[param].name.is_empty()
                && own.iter().all(|&other| matches!(args[other].0, Value::Int(_)))
            {
                let parts = Vec::from_iter(own.iter().map(|&other| self.scalar(&args[other].0)));
                value = Value::Int(self.blend(&parts));
            }
            self.bind(param, value, source);
        }
    }

    fn note_entry(&mut self, id: FunctionId, call: Option<&'u Loc>) {
        let function = &self.unit[id];
        if let Some(method) = self.frames.iter().map(|frame| frame.function).chain([function]).find(|it| it.is_virtual)
        {
            let clause = format!("any call of `{}` through a base class is like those that were followed", method.name);
            self.function_facts(function).suppositions.insert(AssumptionId::VirtualCalls.that(clause));
        }
        if !self.entered.insert((id, call.map_or(std::ptr::null(), std::ptr::from_ref))) {
            return;
        }
        let caller = self.frames.last().map(|frame| frame.function);
        let hidden_code = function.hidden_code.or_else(|| self.frames.iter().find_map(|it| it.function.hidden_code));
        let facts = self.function_facts(function);
        facts.incomplete |= hidden_code.is_some();
        facts.hidden_code = facts.hidden_code.or(hidden_code);
        facts.callers.extend(call.zip(caller).map(|(call, caller)| (*call, caller.key)));
    }

    pub(super) fn is_index(&self, value: &Value) -> bool {
        let &Value::Int(int) = value else { return false };
        int != Int::UNSET && int.as_constant().is_none() && !self.algebra.taint(int).has(Taint::DATA)
    }

    fn is_own_value(&mut self, value: &Value) -> bool {
        matches!(*value, Value::Int(int) if self.algebra.uniformity(int) < Uniformity::WARP)
    }

    pub(super) fn is_shared(&self, place: &Place) -> bool {
        let Target::Memory { region, .. } = place.target else { return false };
        self.trace.regions.get(&region).is_some_and(|region| region.memory == Memory::Shared)
    }

    /// Whether the running function uses shared memory that any other function can name.
    fn has_shared_in_view(&self) -> bool {
        let (unit, frame) = (self.unit, self.frame());
        let is_at_file_scope = |var: &VarId| unit.functions.iter().all(|it| !it.span.contains(unit[*var].loc.span));
        self.survey[frame.id]
            .shared
            .iter()
            .filter(|var| !frame.function.span.contains(unit[**var].loc.span))
            .any(is_at_file_scope)
    }

    /// Whether lanes may talk through the place, or through what it holds.
    pub(super) fn may_be_shared(&mut self, place: &Place) -> bool {
        match place.target {
            Target::Memory { region, .. } => {
                let is_plain = |region: &Region| matches!(region.memory, Memory::Global | Memory::Constant);
                place.volatile || !self.trace.regions.get(&region).is_some_and(is_plain)
            }
            Target::Local { .. } => match self.peek(place) {
                // Locals may point at each other, so only one step is taken.
                Value::Pointer(Place { target: Target::Local { .. }, .. }) => true,
                held => self.may_lead_to_shared(&held),
            },
        }
    }

    pub(super) fn may_lead_to_shared(&mut self, value: &Value) -> bool {
        match value {
            Value::Int(_) => false,
            Value::Pointer(place) | Value::Reference(place) => self.may_be_shared(place),
            Value::Object(object) => object.parts.iter().any(|(_, part)| self.may_lead_to_shared(part)),
            Value::Group(_) | Value::Collective(..) | Value::Closure(_) => true,
        }
    }

    pub(super) fn lose_argument(&mut self, value: &Value) {
        let used = self.scalar(value);
        self.note_use(used);
        if let Value::Pointer(place) | Value::Reference(place) = value {
            self.forget(place);
        }
    }

    /// Lists the first call in a function that takes a pointer into shared memory, and that is not followed.
    fn note_handed_over(&mut self, expr: &Expr, call: &Call, name: &Name, value: &Value) {
        let Value::Pointer(Place { target: Target::Memory { region, .. }, .. }) = value else { return };
        let (region, function) = (&self.trace.regions[region], self.frame().function.span);
        let is_listed = self.facts.unmodelled.keys().any(|listed| function.contains(listed.span));
        if region.memory == Memory::Shared && !is_listed {
            let cause = if call.callee.targets().is_empty() {
                "its body is not in sight"
            } else {
                "may mean several functions"
            };
            let reason = format!("`{name}` is given the shared `{}`, and {cause}", region.name);
            self.facts.unmodelled.insert(expr.loc, reason);
        }
    }

    /// A call whose body is out of sight. It may wait for other threads, and change what it is handed.
    fn unknown_call(
        &mut self,
        expr: &'u Expr,
        call: &'u Call,
        name: &Name,
        object: Option<Place>,
        discarded: bool,
    ) -> Value {
        // Barriers take groups, memory, or numbers on which a warp agrees. A thread's own values suggest other work.
        let (mut touches_memory, mut takes_group, mut takes_own_value) = (false, false, false);
        let mut may_share = object.as_ref().is_some_and(|object| self.may_be_shared(object));
        for arg in &call.args {
            if !is_lvalue(arg) {
                let value = self.evaluate(arg);
                may_share |= self.may_lead_to_shared(&value);
                self.note_handed_over(expr, call, name, &value);
                touches_memory |= matches!(value, Value::Pointer(_) | Value::Group(_));
                takes_group |= matches!(value, Value::Group(_));
                takes_own_value |= self.is_own_value(&value);
                self.lose_argument(&value);
                continue;
            }
            let place = self.place(arg);
            may_share |= self.may_be_shared(&place);
            if !discarded && matches!(place.target, Target::Memory { .. }) {
                let value = self.load(&place, &arg.loc);
                self.note_handed_over(expr, call, name, &value);
                self.lose_argument(&value);
                continue;
            }
            let value = self.peek(&place);
            let is_array = matches!(self.unit[place.ty], Type::Array { .. });
            self.note_handed_over(
                expr,
                call,
                name,
                &if is_array { Value::Pointer(place.clone()) } else { value.clone() },
            );
            // Indices and sizes are passed by value. Taking them for outputs would blind the rest of the function.
            let is_const = matches!(arg.kind, ExprKind::Var(var) if self.unit[var].is_const);
            let is_set = matches!(value, Value::Int(int) if int != Int::UNSET);
            let is_input = is_const || is_set && !discarded || self.is_index(&value);
            touches_memory |= !matches!(value, Value::Int(_)) || value == Value::UNSET;
            takes_group |= matches!(value, Value::Group(_));
            takes_own_value |= self.is_own_value(&value);
            if is_input { self.lose_argument(&value) } else { self.forget(&place) }
        }
        let is_on_shared = object.as_ref().is_some_and(|object| self.is_shared(object));
        let class = object.as_ref().and_then(|object| self.record_of(object)).map(|record| &self.unit[record].name);
        let never_waits = |&function: &FunctionId| {
            let (owner, uses) = (self.unit[function].owner, self.survey[function].uses);
            class.is_some() && owner.map(|owner| &self.unit[owner].name) == class && !uses.site && !uses.context
        };
        let is_plain_member = !call.callee.targets().is_empty() && call.callee.targets().iter().all(never_waits);
        if let Some(object) = object.filter(|_| {
            discarded && !matches!(call.object, Some(Expr { kind: ExprKind::Unary(UnaryOp::Deref, _), .. }))
        }) {
            self.forget(&object);
        }
        let may_wait = is_on_shared || takes_group || discarded && (touches_memory || !takes_own_value);
        if self.polling || may_wait && !is_plain_member {
            self.wait(Cover::Perhaps, &expr.loc);
        }
        let names_shared = call.callee.targets().is_empty() && self.has_shared_in_view();
        may_share |= names_shared;
        if discarded || touches_memory || names_shared {
            let clause = format!(
                "`{name}`, whose body is not in sight, neither waits for other threads nor shares memory with them"
            );
            let facts = self.function_facts(self.frame().function);
            let list = if may_share { &mut facts.suppositions } else { &mut facts.unseen_calls };
            list.insert(AssumptionId::UnseenBody.that(clause));
        }
        if let Callee::Unresolved { candidates, .. } = &call.callee {
            self.guessed_overloads.extend(candidates.iter().map(|&function| self.unit[function].key));
        }
        let unknown = Value::Int(self.algebra.unknown());
        self.typed(unknown, expr.ty)
    }
}
