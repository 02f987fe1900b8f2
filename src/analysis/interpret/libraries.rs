//! Calls of CUB, wmma, libcu++, cuRAND and CUTLASS that sync, touch memory, or tell a thread its place.

use super::Interpreter;
use super::footprints::By;
use super::value::{Party, Place, Target, Value};
use crate::analysis::domain::{Input, Int, Threads};
use crate::analysis::survey::Site;
use crate::analysis::trace::{Action, Cover};
use crate::builtins::{self, Builtin, Effect, Meaning};
use crate::ir::{BinaryOp, Call, Expr, ExprKind, Intrinsic, Members, Name, Operation, Special, Type};
use crate::warp::{WARP_SIZE, lane_of, warp_of};

/// The warps of a warp group, from sm_90.
const WARP_GROUP: usize = 4 * WARP_SIZE;

/// `make_seq<N>{}` or its kin, and not a tuple of values.
fn is_sequence(expr: &Expr) -> bool {
    match &expr.bare().kind {
        ExprKind::Construct { args, .. } => args.is_empty(),
        ExprKind::Call(call) => call.args.is_empty() && call.object.is_none(),
        _ => false,
    }
}

impl<'u> Interpreter<'u> {
    /// `None` if the row is of no function that this file knows.
    pub(super) fn library_call(&mut self, expr: &'u Expr, call: &'u Call, name: &Name, row: &Builtin) -> Option<Value> {
        let (loc, x) = (&expr.loc, self.coordinates[Special::ThreadIdx as usize][0]);
        let result = match (row.meaning?, &call.args[..]) {
            (Meaning::Fill, [to, byte, bytes]) => return Some(self.fill(to, byte, bytes)),
            (Meaning::StartCopy, _) => self.copy_async(expr, call),
            (Meaning::AwaitCopies, _) => {
                self.copies.clear();
                Int::UNSET
            }
            (Meaning::MatrixLoad, [fragment, from, stride, ..])
            | (Meaning::MatrixStore, [from, fragment, stride, ..]) => {
                let (corner, stride) = (self.pointee(from), self.number(stride));
                self.matrix_step(expr, name, [fragment]);
                self.matrix(corner, stride, row.is(Meaning::MatrixStore), &expr.loc);
                Int::UNSET
            }
            (Meaning::MatrixProduct, fragments) => self.matrix_step(expr, name, fragments),
            (Meaning::Random, [state, ..]) => {
                let state = self.pointee(state);
                self.advance_generator(state, None, loc)
            }
            (Meaning::Seed, [seeds @ .., state]) => {
                let (seeds, state) = (Vec::from_iter(seeds.iter().map(|seed| self.number(seed))), self.pointee(state));
                self.advance_generator(state, Some(&seeds), loc)
            }
            (Meaning::SetUpBarrier, [barrier, count]) if matches!(self.unit[barrier.ty], Type::Pointer(_)) => {
                let (barrier, count) = (self.pointee(barrier), self.number(count));
                self.write_bytes(&barrier, count, 1, By::Thread, loc);
                Int::UNSET
            }
            (meaning @ (Meaning::Arrive | Meaning::Await), args) => {
                let object = args.first().filter(|arg| matches!(self.unit[arg.ty], Type::Pointer(_)));
                let object = object.map(|pointer| self.pointee(pointer));
                let cover = if meaning == Meaning::Arrive { Cover::Signal } else { Cover::Protocol };
                self.use_barrier_object(object.as_ref(), cover, loc);
                self.algebra.unknown()
            }
            (Meaning::SharedAddress, [pointer]) => {
                let place = self.pointee(pointer);
                self.scalar(&Value::Pointer(place))
            }
            (Meaning::InOtherBlock, [pointer, rank]) => {
                let (place, rank) = (self.pointee(pointer), self.number(rank));
                return Some(Value::Pointer(self.in_other_block(place, rank)));
            }
            (Meaning::EachConstant, [sequence, body @ Expr { kind: ExprKind::Lambda { .. }, .. }])
                if is_sequence(sequence) =>
            {
                self.call_back(expr, std::slice::from_ref(body));
                Int::UNSET
            }
            (Meaning::ThisCluster, []) => return Some(Value::Group(Party::Cluster)),
            (Meaning::BlockInCluster, []) => self.block_in_cluster(),
            (Meaning::LaneIndex, []) => self.algebra.binary(BinaryOp::Rem, x, Int::WARP_SIZE),
            (Meaning::WarpIndex, []) => self.algebra.binary(BinaryOp::Div, x, Int::WARP_SIZE),
            (Meaning::WarpGroupIndex, []) => self.algebra.binary(BinaryOp::Div, x, Int::of(WARP_GROUP as i64)),
            (Meaning::Elect, []) => self.elected(),
            (Meaning::DivideUp, [a, b]) if !matches!(self.unit[a.ty], Type::Record(_)) => {
                let (a, b) = (self.number(a), self.number(b));
                let most = self.algebra.add(a, b).plus(-1);
                self.algebra.binary(BinaryOp::Div, most, b)
            }
            _ => return None,
        };
        Some(Value::Int(result))
    }

    /// `size(axis)` or `stride(axis)` of a kernel's argument, which is how PyTorch's accessors give their shape.
    pub(super) fn tensor_extent(&mut self, call: &'u Call, name: &Name, object: Option<&Place>) -> Option<Int> {
        let ([axis], "size" | "stride") = (&call.args[..], &**name) else { return None };
        let Value::Int(tensor) = self.peek(object?) else { return None };
        if self.root.is_library(self.unit) || self.algebra.input(tensor.sym) != Some(Input::Given) {
            return None;
        }
        let axis = self.number(axis);
        Some(self.algebra.apply(name, &[tensor, axis]))
    }

    /// 1 for one lane of each warp. Any lane may be chosen, and the first stands for it.
    pub(super) fn elected(&mut self) -> Int {
        let active = *self.algebra.threads(self.flow.active);
        let is_first = |&thread: &usize| active.0[warp_of(thread)].trailing_zeros() as usize == lane_of(thread);
        let leaders: Threads = active.iter().filter(is_first).collect();
        self.algebra.tables.indicator(leaders).into()
    }

    pub(super) fn block_in_cluster(&mut self) -> Int {
        let indices = self.coordinates[Special::BlockIdx as usize];
        self.algebra.apply(&"rank in the cluster".into(), &indices)
    }

    /// Every lane of a warp must make the call. The first fragment is its result.
    fn matrix_step(&mut self, expr: &'u Expr, name: &Name, fragments: impl IntoIterator<Item = &'u Expr>) -> Int {
        for (at, fragment) in fragments.into_iter().enumerate() {
            let place = self.place(fragment);
            if at == 0 && matches!(place.target, Target::Local { .. }) {
                self.forget(&place);
            }
        }
        let intrinsic = Intrinsic { operation: Operation::Collective, members: Members::Group };
        let site = Site { loc: expr.loc, name: name.clone(), intrinsic, in_ptx: false };
        self.collective(&site, &expr.loc, Party::Tile(WARP_SIZE), &[])
    }

    /// `(target, source, bytes, ...)`, after a group if that makes the copy together.
    pub(super) fn copy_async(&mut self, expr: &'u Expr, call: &'u Call) -> Int {
        let (by, args) = match &call.args[..] {
            [first, rest @ ..] if self.is_group(first) => (By::Group, rest),
            all => (By::Thread, all),
        };
        match args {
            // This form counts elements, and gives a count for each side.
            [to, _, from, _]
                if by == By::Group && matches!(self.unit[from.ty], Type::Pointer(_) | Type::Array { .. }) =>
            {
                let (target, source, bytes) = (self.pointee(to), self.pointee(from), self.algebra.unknown());
                self.start_copy([&target, &source], bytes, by, &expr.loc);
            }
            [to, from, bytes, ..] => {
                let (target, source, bytes) = (self.pointee(to), self.pointee(from), self.number(bytes));
                self.start_copy([&target, &source], bytes, by, &expr.loc);
            }
            _ => self.wait(Cover::Perhaps, &expr.loc),
        }
        Int::UNSET
    }

    /// A member of an atomic, a barrier, a semaphore or a pipeline of libcu++.
    pub(super) fn library_member(
        &mut self,
        expr: &'u Expr,
        call: &'u Call,
        row: &Builtin,
        object: &Place,
    ) -> Option<Value> {
        let loc = &expr.loc;
        if !matches!(row.effect, Effect::Atomic | Effect::Waits | Effect::Fence) {
            return None;
        }
        let is_of_thread = self.declared_field(object, &"__of_thread".into()).is_some();
        let target = match self.declared_field(object, &"__referent".into()) {
            Some(field) => self.field(object.clone(), &field.name, loc),
            None => object.clone(),
        };
        if row.effect == Effect::Atomic {
            let combines = !row.is(Meaning::Exchange);
            // These are what protocols between blocks are built from.
            self.trace.fences.extend((!combines).then_some(self.trace.accesses.len()));
            let result = self.atomic(expr, combines, &target, &call.args);
            if let Some(expected) = call.args.first().filter(|_| row.changes_arguments) {
                let expected = self.place(expected);
                self.assign(&expected, result.clone(), loc);
            }
            return Some(result);
        }
        for arg in &call.args {
            self.evaluate(arg);
        }
        match row.meaning {
            Some(Meaning::AwaitCopies) if is_of_thread => self.copies.clear(),
            _ if is_of_thread => {}
            Some(Meaning::Arrive) => self.use_barrier_object(Some(&target), Cover::Signal, loc),
            Some(Meaning::Acquire) => {
                self.touch(&target, Action::Atomic(false), 1, By::Thread, loc)
                    .into_iter()
                    .for_each(|it| it.polls = true);
                self.wait(Cover::Protocol, loc);
            }
            _ => self.use_barrier_object(Some(&target), Cover::Protocol, loc),
        }
        Some(Value::Int(self.algebra.unknown()))
    }

    /// A member function of one of CUB's collectives. Its results may come back through its arguments.
    pub(super) fn library_collective(
        &mut self,
        expr: &'u Expr,
        call: &'u Call,
        name: &Name,
        (party, storage): (Party, Option<&Place>),
    ) -> Value {
        let has_outputs = builtins::of_collective(name).is_none_or(|row| row.changes_arguments);
        for arg in &call.args {
            let place = self.place(arg);
            let held = self.peek(&place);
            if !self.is_index(&held) && has_outputs {
                self.forget(&place);
            } else {
                let value = self.load(&place, &arg.loc);
                let used = self.scalar(&value);
                self.note_use(used);
            }
        }
        // A logical warp whose size is no power of two is the first lanes of each warp, and nobody else is named.
        let party = match party {
            Party::Tile(size) if !size.is_power_of_two() => Party::Implicit,
            _ => party,
        };
        let intrinsic = Intrinsic { operation: Operation::Collective, members: Members::Group };
        self.collective(&Site { loc: expr.loc, name: name.clone(), intrinsic, in_ptx: false }, &expr.loc, party, &[]);
        self.use_storage(party, storage, &expr.loc);
        Value::Int(self.unknown_data())
    }
}
