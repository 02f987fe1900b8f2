//! Functions of CUDA and of the standard library.

use super::Interpreter;
use super::value::{Key, Party, Place, Target, Value};
use crate::analysis::domain::{Freedom, Int, Sym, Taint, Traits};
use crate::analysis::survey::Site;
use crate::analysis::trace::{Action, Arrival, Cover};
use crate::builtins::{self, Builtin, Effect, Meaning};
use crate::ir::{BinaryOp, Call, Expr, ExprKind, Group, Intrinsic, Members, Name, Operation, Special, Type};

impl<'u> Interpreter<'u> {
    /// Whether a call that did not resolve is one of the built-in model's.
    pub(super) fn is_builtin(&mut self, call: &'u Call, name: &str) -> bool {
        let takes_group =
            builtins::of_group(name).is_some() && call.args.first().is_some_and(|first| self.is_group(first));
        // A project's own overloads of what touches no memory are taken to mean the same.
        let is_alike = |row: &Builtin| {
            call.callee.targets().is_empty() || row.is_site() || matches!(row.effect, Effect::None | Effect::Atomic)
        };
        call.object.is_none() && (takes_group || builtins::function(name).is_some_and(is_alike))
    }

    /// It evaluates nothing that has an effect.
    pub(super) fn is_group(&mut self, expr: &'u Expr) -> bool {
        let place = matches!(expr.kind, ExprKind::Var(_)).then(|| self.place(expr));
        matches!(self.unit[expr.ty], Type::Group(_))
            || place.is_some_and(|place| matches!(self.peek(&place), Value::Group(_)))
    }

    pub(super) fn builtin(&mut self, expr: &'u Expr, call: &'u Call, name: &'u Name, object: Option<Place>) -> Value {
        let row = if object.is_some() { builtins::member(name) } else { builtins::function(name) };
        let modelled = match (row, &object) {
            (Some(row), Some(object)) if self.record_of(object).is_some() => {
                self.library_member(expr, call, row, object)
            }
            (Some(row), None) => self.library_call(expr, call, name, row),
            _ => None,
        };
        if let Some(result) = modelled {
            return result;
        }
        let subject = object.as_ref().map(|object| self.load(object, &expr.loc));
        let subject = subject.zip(call.object.as_ref()).map(|(value, object)| self.typed(value, object.ty));
        let meaning = row.and_then(|row| row.meaning);
        match (meaning, &call.args[..], &subject) {
            (_, _, Some(Value::Collective(party, storage))) => {
                return self.library_collective(expr, call, name, (*party, storage.as_deref()));
            }
            (Some(Meaning::SameObject), [only], None) => return Value::Reference(self.place(only)),
            (Some(Meaning::Swap), [a, b], None) => {
                let (first, second) = (self.place(a), self.place(b));
                let (x, y) = (self.load(&first, &a.loc), self.load(&second, &b.loc));
                self.assign(&first, y, &a.loc);
                self.assign(&second, x, &b.loc);
                return Value::UNSET;
            }
            (Some(Meaning::Copy), [to, from, bytes], None) => return self.copy(to, from, bytes),
            (Some(Meaning::Load), [pointer], None) => {
                let place = self.pointee(pointer);
                return self.load(&place, &expr.loc);
            }
            (Some(Meaning::Store), [pointer, value], None) => {
                let (value, place) = (self.evaluate(value), self.pointee(pointer));
                self.assign(&place, value, &expr.loc);
                return Value::UNSET;
            }
            (Some(Meaning::Element), [index], Some(_))
                if let Some(object) =
                    object.as_ref().filter(|object| matches!(object.target, Target::Local { .. })) =>
            {
                let (mut element, at) = (Place { ty: expr.ty, ..object.clone() }, self.number(index));
                if let Target::Local { path, .. } = &mut element.target {
                    path.push(Key::Index(at));
                }
                return Value::Reference(element);
            }
            (_, [pointer, operands @ ..], None) if row.is_some_and(|row| row.effect == Effect::Atomic) => {
                let place = self.pointee(pointer);
                return self.atomic(expr, meaning != Some(Meaning::Exchange), &place, operands);
            }
            _ => {}
        }
        let args: Vec<Value> = subject.into_iter().chain(call.args.iter().map(|arg| self.evaluate(arg))).collect();
        if meaning == Some(Meaning::MakePipeline) {
            // One that a group shares is set up behind a barrier.
            if !args.is_empty() {
                self.wait(Cover::Protocol, &expr.loc);
            }
            return self.empty_object(expr.ty, Int::UNSET);
        }
        if let Some(&Value::Group(party)) = args.first() {
            return self.group_function(expr, call, name, party, &args[1..]);
        }
        let mut numbers: Vec<Int> = args.iter().map(|arg| self.scalar(arg)).collect();
        if let Some(intrinsic) = Intrinsic::named(name).filter(|_| object.is_none()) {
            let party = match intrinsic.members {
                Members::Block => Party::Block,
                Members::Mask if numbers.is_empty() => Party::Mask(Int::ALL_LANES),
                Members::Mask => Party::Mask(numbers.remove(0)),
                Members::Implicit | Members::Group => Party::Implicit,
            };
            if let (Some(Meaning::Numbered), &[number]) = (meaning, &numbers[..]) {
                self.note_numbered_barrier(number, Arrival::Unaligned, &expr.loc);
            }
            let site = Site { loc: expr.loc, name: name.clone(), intrinsic, in_ptx: false };
            let result = self.collective(&site, &expr.loc, party, &numbers);
            self.write_through(&args, result, &expr.loc);
            return Value::Int(result);
        }
        match (meaning, &args[..]) {
            (Some(Meaning::ThisBlock), _) => Value::Group(Party::Block),
            (Some(Meaning::ThisGrid), _) => Value::Group(Party::Grid),
            (Some(Meaning::ThisThread), _) => Value::Group(Party::Tile(1)),
            _ if let Some(intrinsic) = row.and_then(Builtin::intrinsic)
                && intrinsic.operation == Operation::ActiveMask =>
            {
                let site = Site { loc: expr.loc, name: name.clone(), intrinsic, in_ptx: false };
                Value::Group(Party::Coalesced(self.collective(&site, &expr.loc, Party::Implicit, &[])))
            }
            (Some(Meaning::FirstArgument), [first, ..]) => first.clone(),
            (Some(Meaning::Vector | Meaning::Pair), [_, _, ..]) => {
                let names =
                    if meaning == Some(Meaning::Pair) { &["first", "second"][..] } else { &["x", "y", "z", "w"] };
                let fields = names.iter().copied().zip(args);
                fields.fold(Value::UNSET, |object, (field, part)| {
                    self.with_part(object, &[Key::Field(field.into())], part)
                })
            }
            _ => {
                let result = self.library_function(expr, name, row.or(builtins::member(name)), &numbers);
                if row.is_some_and(|row| row.effect == Effect::Writes) {
                    self.store_results(&args, result, &expr.loc);
                }
                self.write_through(&args, result, &expr.loc);
                self.typed(Value::Int(result), expr.ty)
            }
        }
    }

    /// Numbers that come back through pointers into shared memory.
    fn store_results(&mut self, args: &[Value], result: Int, loc: &'u crate::source::Loc) {
        for (at, arg) in args.iter().enumerate().skip(1) {
            if let Value::Pointer(place) = arg
                && self.is_shared(place)
            {
                let output = Value::Int(self.blend(&[result, Int::of(at as i64)]));
                self.assign(place, output, loc);
            }
        }
    }

    /// Results that come back through pointers to locals, as those of `sincosf` do.
    fn write_through(&mut self, args: &[Value], result: Int, loc: &'u crate::source::Loc) {
        for arg in args {
            match arg {
                Value::Pointer(place @ Place { target: Target::Local { .. }, .. }) => {
                    let output = Value::Int(self.blend(&[result]));
                    self.assign(place, output, loc);
                }
                Value::Pointer(place) => self.forget(place),
                _ => {}
            }
        }
    }

    fn library_function(&mut self, expr: &'u Expr, name: &Name, row: Option<&Builtin>, args: &[Int]) -> Int {
        let (meaning, effect) = (row.and_then(|row| row.meaning), row.map(|row| row.effect));
        let is_float = matches!(self.unit[expr.ty], Type::Float { .. });
        let bits = |function: fn(u32) -> u32| move |value: i64| i64::from(function(value as u32));
        let count: &dyn Fn(i64) -> i64 = match (meaning, args) {
            (Some(Meaning::Min | Meaning::Max), &[a, b]) if !is_float => {
                return self.algebra.extreme(a, b, meaning == Some(Meaning::Min));
            }
            (Some(Meaning::Multiply), &[a, b]) => return self.algebra.multiply(a, b),
            (Some(Meaning::AwaitGrid), _) => return Int::ZERO,
            _ if effect == Some(Effect::Fence) => {
                self.trace.fences.push(self.trace.accesses.len());
                return Int::ZERO;
            }
            (Some(Meaning::Abs), _) => &i64::wrapping_abs,
            (Some(Meaning::CountOnes), _) => &bits(u32::count_ones),
            (Some(Meaning::LeadingZeros), _) => &bits(u32::leading_zeros),
            (Some(Meaning::ReverseBits), _) => &bits(u32::reverse_bits),
            (Some(Meaning::FirstSet), _) => &bits(|value| (value.trailing_zeros() + 1) % 33),
            _ => {
                if matches!(effect, Some(Effect::Waits | Effect::Unknown)) {
                    self.wait(Cover::Perhaps, &expr.loc);
                }
                if matches!(self.unit[expr.ty], Type::Void) || meaning == Some(Meaning::Print) {
                    args.iter().for_each(|&arg| self.note_use(arg));
                }
                return match args {
                    [] if matches!(meaning, Some(Meaning::Max | Meaning::Min | Meaning::Limit)) => {
                        self.algebra.apply(name, args)
                    }
                    [] => self.algebra.unknown(),
                    _ if meaning == Some(Meaning::Texel) => {
                        let traits = self.algebra.derived(args);
                        let freedom = traits.freedom.max(Freedom::Free);
                        self.algebra.fresh(Traits { freedom, taint: traits.taint.of_loaded(), ..traits })
                    }
                    _ => self.algebra.apply(name, args),
                };
            }
        };
        match args {
            &[only] if only.is_known() => self.algebra.tabulate(|algebra, thread| count(algebra.at(only, thread))),
            _ => self.algebra.apply(name, args),
        }
    }

    /// Atomics that `combine` leave the same value in either order.
    pub(super) fn atomic(&mut self, expr: &'u Expr, combines: bool, place: &Place, operands: &'u [Expr]) -> Value {
        for operand in operands {
            let value = self.number(operand);
            self.note_use(value);
            self.check_stored(value, None, &expr.loc);
        }
        self.record(place, Action::Atomic(combines), Sym::NONE, &expr.loc);
        let partition = self.algebra.tables.tiles(1);
        Value::Int(self.algebra.fresh(Traits {
            partition,
            taint: Taint::DATA | Taint::ATOMIC,
            ..Traits::uniform(Freedom::Free)
        }))
    }

    fn group_function(&mut self, expr: &'u Expr, call: &'u Call, name: &Name, party: Party, args: &[Value]) -> Value {
        let numbers: Vec<Int> = args.iter().map(|arg| self.scalar(arg)).collect();
        let row = builtins::of_group(name);
        let meaning = row.and_then(|row| row.meaning);
        if meaning == Some(Meaning::AwaitCopies) {
            self.copies.clear();
        }
        if let Some(intrinsic) = row.and_then(Builtin::intrinsic) {
            let site = Site { loc: expr.loc, name: name.clone(), intrinsic, in_ptx: false };
            let result = self.collective(&site, &expr.loc, party, &numbers);
            return match (meaning, party) {
                (Some(Meaning::Partition), Party::Coalesced(_)) => Value::Group(party),
                (Some(Meaning::Partition), _) => Value::Group(Party::Unknown),
                _ => Value::Int(result),
            };
        }
        let threads = Int::of(self.shape.threads().into());
        Value::Int(match (meaning, party) {
            (Some(Meaning::Tile), _) => {
                let written = call
                    .template_args
                    .iter()
                    .flatten()
                    .next()
                    .map(|size| self.number(size))
                    .or(numbers.first().copied());
                let size = match self.unit[expr.ty] {
                    Type::Group(Group::Tile(Some(size))) => Some(size.into()),
                    _ => written.and_then(Int::as_constant),
                };
                if let (Party::Block | Party::Tile(_), Some(size)) = (party, size) {
                    let parent = if let Party::Tile(parent) = party { parent } else { self.algebra.tables.size };
                    let known = self.tile_parents.entry(size as usize).or_insert(parent);
                    *known = if *known == parent { parent } else { 0 };
                }
                return Value::Group(match (party, size) {
                    (Party::Block | Party::Tile(_) | Party::Grid, Some(size @ 1..=1024)) => Party::Tile(size as usize),
                    _ => Party::Unknown,
                });
            }
            (Some(Meaning::Arrive), _) => {
                self.wait(Cover::Signal, &expr.loc);
                Int::UNSET
            }
            (Some(Meaning::Await), _) => {
                self.wait(Cover::Protocol, &expr.loc);
                Int::UNSET
            }
            (Some(Meaning::InOtherBlock), _) if let ([Value::Pointer(place), _], &[_, rank]) = (args, &numbers[..]) => {
                return Value::Pointer(self.in_other_block(place.clone(), rank));
            }
            (Some(Meaning::BlockRank | Meaning::BlockIndex), Party::Cluster) => self.block_in_cluster(),
            (Some(Meaning::Rank), Party::Cluster) => {
                let block = self.block_in_cluster();
                let before = self.algebra.multiply(block, threads);
                self.algebra.add(before, self.rank)
            }
            (Some(Meaning::BlockCount | Meaning::Size) | None, Party::Cluster) if row.is_some() => {
                self.algebra.apply(name, &[])
            }
            (Some(Meaning::ThreadIndex), _) => return self.triple(Special::ThreadIdx),
            (Some(Meaning::BlockIndex), _) => return self.triple(Special::BlockIdx),
            (Some(Meaning::Extents), Party::Block) => return self.triple(Special::BlockDim),
            (Some(Meaning::Rank), Party::Block) => self.rank,
            (Some(Meaning::Rank), Party::Tile(size)) => {
                self.algebra.binary(BinaryOp::Rem, self.rank, Int::of(size as i64))
            }
            (Some(Meaning::Rank), Party::Grid) => {
                let before = self.algebra.multiply(self.coordinates[Special::BlockIdx as usize][0], threads);
                self.algebra.add(before, self.rank)
            }
            (Some(Meaning::Size), Party::Block) => threads,
            (Some(Meaning::Size), Party::Tile(size)) => Int::of(size as i64),
            (Some(Meaning::Size), Party::Grid) => {
                self.algebra.multiply(self.coordinates[Special::GridDim as usize][0], threads)
            }
            (Some(meaning @ (Meaning::RankInParent | Meaning::CountInParent)), Party::Tile(size)) => {
                match self.tile_parents.get(&size).copied().unwrap_or(self.algebra.tables.size) {
                    0 if meaning == Meaning::CountInParent => self.algebra.uniform(Freedom::Fixed),
                    0 => {
                        let partition = self.algebra.tables.tiles(size);
                        self.algebra.fresh(Traits { partition, ..Traits::uniform(Freedom::Opaque) })
                    }
                    parent if meaning == Meaning::CountInParent => Int::of(parent.div_ceil(size) as i64),
                    parent => self.algebra.tabulate(|_, thread| (thread % parent / size) as i64),
                }
            }
            (Some(Meaning::BlockRank), _) => self.coordinates[Special::BlockIdx as usize][0],
            (Some(Meaning::BlockCount), _) => self.coordinates[Special::GridDim as usize][0],
            (Some(Meaning::Size), Party::Coalesced(mask)) => self.algebra.apply(name, &[mask]),
            (Some(Meaning::Size | Meaning::CountInParent | Meaning::Limit), _) => self.algebra.uniform(Freedom::Fixed),
            (_, Party::Coalesced(mask)) => self.blend(&[mask, self.rank]),
            _ => {
                if row.is_none_or(|row| row.effect == Effect::Waits) {
                    self.wait(Cover::Perhaps, &expr.loc);
                }
                self.write_through(args, Int::UNSET, &expr.loc);
                self.algebra.unknown()
            }
        })
    }
}
