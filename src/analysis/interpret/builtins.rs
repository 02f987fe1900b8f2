//! Functions of CUDA and of the standard library.

use super::Interpreter;
use super::value::{Key, Party, Place, Target, Value};
use crate::analysis::domain::{Freedom, Int, Sym, Taint, Traits};
use crate::analysis::survey::{Site, group_operation};
use crate::analysis::trace::{Action, Cover};
use crate::ir::{BinaryOp, Call, Expr, ExprKind, Group, Intrinsic, Members, Name, Operation, Special, Type};

/// Functions that a dependent call may name and that mean the same everywhere.
const WELL_KNOWN: &[&str] = &[
    "min",
    "max",
    "abs",
    "fabs",
    "fabsf",
    "fmin",
    "fmax",
    "fminf",
    "fmaxf",
    "sqrt",
    "sqrtf",
    "rsqrt",
    "rsqrtf",
    "exp",
    "expf",
    "log",
    "logf",
    "pow",
    "powf",
    "sin",
    "cos",
    "floor",
    "ceil",
    "isnan",
    "isinf",
    "printf",
    "forward",
    "move",
    "swap",
    "tiled_partition",
    "this_thread_block",
    "coalesced_threads",
    "tex1Dfetch",
    "tex1D",
    "tex2D",
    "tex3D",
];

/// Whether the name of a function whose body is not in sight says that it may wait for other threads.
pub(super) fn may_wait(name: &str) -> bool {
    let name = name.to_lowercase();
    ["sync", "barrier", "wait", "arrive"].iter().any(|word| name.contains(word))
}

impl<'u> Interpreter<'u> {
    /// Whether a call that did not resolve is one of the built-in model's.
    pub(super) fn is_builtin(&mut self, call: &'u Call, name: &str) -> bool {
        let takes_group = group_operation(name).is_some()
            && call.args.first().is_some_and(|first| {
                let place = matches!(first.kind, ExprKind::Var(_)).then(|| self.place(first));
                place.is_some_and(|place| matches!(self.peek(&place), Value::Group(_)))
            });
        call.object.is_none()
            && (name.starts_with("__")
                || name.starts_with("atomic")
                || name.starts_with("make_") && name.ends_with(['2', '3', '4'])
                || WELL_KNOWN.contains(&name)
                || takes_group)
    }

    pub(super) fn builtin(&mut self, expr: &'u Expr, call: &'u Call, name: &'u Name, object: Option<Place>) -> Value {
        let subject = object.as_ref().map(|object| self.load(object, &expr.loc));
        let subject = subject.zip(call.object.as_ref()).map(|(value, object)| self.typed(value, object.ty));
        match (&**name, &call.args[..], &subject) {
            (_, _, Some(Value::Collective(party))) => return self.library_collective(expr, call, name, *party),
            ("forward" | "move" | "as_const", [only], None) => return Value::Reference(self.place(only)),
            ("swap", [a, b], None) => {
                let (first, second) = (self.place(a), self.place(b));
                let (x, y) = (self.load(&first, &a.loc), self.load(&second, &b.loc));
                self.assign(&first, y, &a.loc);
                self.assign(&second, x, &b.loc);
                return Value::UNSET;
            }
            ("memcpy" | "__builtin_memcpy", [to, from, bytes], None) => return self.copy(to, from, bytes),
            ("__ldg" | "__ldcg" | "__ldca" | "__ldcs" | "__ldcv" | "__ldlu", [pointer], None) => {
                let place = self.pointee(pointer);
                return self.load(&place, &expr.loc);
            }
            ("operator[]", [index], Some(_))
                if let Some(object) =
                    object.as_ref().filter(|object| matches!(object.target, Target::Local { .. })) =>
            {
                let (mut element, at) = (Place { ty: expr.ty, ..object.clone() }, self.number(index));
                if let Target::Local { path, .. } = &mut element.target {
                    path.push(Key::Index(at));
                }
                return Value::Reference(element);
            }
            (_, [pointer, operands @ ..], None) if name.starts_with("atomic") => {
                return self.atomic(expr, name, pointer, operands);
            }
            _ => {}
        }
        let args: Vec<Value> = subject.into_iter().chain(call.args.iter().map(|arg| self.evaluate(arg))).collect();
        if let Some(&Value::Group(party)) = args.first() {
            return self.group_function(expr, call, name, party, &args[1..]);
        }
        let mut numbers: Vec<Int> = args.iter().map(|arg| self.scalar(arg)).collect();
        if let Some(intrinsic) = Intrinsic::named(name).filter(|_| object.is_none()) {
            let party = match intrinsic.members {
                Members::Block => Party::Block,
                Members::Mask if numbers.is_empty() => Party::Mask(Int::of(0xffff_ffff)),
                Members::Mask => Party::Mask(numbers.remove(0)),
                Members::Implicit | Members::Group => Party::Implicit,
            };
            let site = Site { loc: expr.loc, name: name.clone(), intrinsic, in_ptx: false };
            let result = self.collective(&site, &expr.loc, party, &numbers);
            self.write_through(&args, result, &expr.loc);
            return Value::Int(result);
        }
        match (&**name, &args[..]) {
            ("this_thread_block", _) => Value::Group(Party::Block),
            ("this_grid", _) => Value::Group(Party::Grid),
            ("this_thread", _) => Value::Group(Party::Tile(1)),
            ("coalesced_threads", _) => {
                let intrinsic = Intrinsic { operation: Operation::ActiveMask, members: Members::Group };
                let site = Site { loc: expr.loc, name: name.clone(), intrinsic, in_ptx: false };
                Value::Group(Party::Coalesced(self.collective(&site, &expr.loc, Party::Implicit, &[])))
            }
            ("__builtin_expect" | "raw_pointer_cast" | "__builtin_assume_aligned", [first, ..]) => first.clone(),
            (_, [_, _, ..]) if name.starts_with("make_") && name.ends_with(['2', '3', '4']) => {
                let fields = ["x", "y", "z", "w"].into_iter().zip(args);
                fields.fold(Value::UNSET, |object, (field, part)| {
                    self.with_part(object, &[Key::Field(field.into())], part)
                })
            }
            _ => {
                let result = self.library_function(expr, name, &numbers);
                self.write_through(&args, result, &expr.loc);
                self.typed(Value::Int(result), expr.ty)
            }
        }
    }

    /// A copy of one object is a load and a store, as in type punning. Any other is out of sight.
    fn copy(&mut self, to: &'u Expr, from: &'u Expr, bytes: &'u Expr) -> Value {
        let (target, source, bytes) = (self.pointee(to), self.pointee(from), self.number(bytes));
        if [&target, &source].iter().all(|it| self.is_known_type(it.ty) && Int::of(self.size(it.ty)) == bytes) {
            let mut value = self.load(&source, &from.loc);
            if source.ty != target.ty {
                let bits = self.scalar(&value);
                value = Value::Int(self.blend(&[bits]));
            }
            self.assign(&target, value, &to.loc);
        } else {
            let held = self.peek(&source);
            let used = self.scalar(&held);
            self.note_use(used);
            self.forget(&target);
            if matches!(source.target, Target::Memory { .. }) {
                self.forget(&source);
            }
        }
        Value::Pointer(target)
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

    fn library_function(&mut self, expr: &'u Expr, name: &Name, args: &[Int]) -> Int {
        let is_float = matches!(self.unit[expr.ty], Type::Float { .. });
        let bits = |function: fn(u32) -> u32| move |value: i64| i64::from(function(value as u32));
        let count: &dyn Fn(i64) -> i64 = match (&**name, args) {
            ("min" | "umin" | "llmin" | "ullmin" | "max" | "umax" | "llmax" | "ullmax", &[a, b]) if !is_float => {
                let is_less = self.algebra.binary(BinaryOp::Lt, a, b);
                return if name.ends_with("min") {
                    self.algebra.select(is_less, a, b)
                } else {
                    self.algebra.select(is_less, b, a)
                };
            }
            ("__mul24" | "__umul24", &[a, b]) => return self.algebra.multiply(a, b),
            ("__threadfence" | "__threadfence_block" | "__threadfence_system", _) => {
                self.trace.fences.push(self.trace.accesses.len());
                return Int::ZERO;
            }
            ("abs", _) => &i64::wrapping_abs,
            ("__popc", _) => &bits(u32::count_ones),
            ("__clz", _) => &bits(u32::leading_zeros),
            ("__brev", _) => &bits(u32::reverse_bits),
            ("__ffs", _) => &bits(|value| (value.trailing_zeros() + 1) % 33),
            _ => {
                if may_wait(name) {
                    self.wait(Cover::Perhaps, &expr.loc);
                }
                if matches!(self.unit[expr.ty], Type::Void) || &**name == "printf" {
                    args.iter().for_each(|&arg| self.note_use(arg));
                }
                return match args {
                    [] if matches!(&**name, "max" | "min" | "lowest" | "infinity" | "epsilon" | "quiet_NaN") => {
                        self.algebra.apply(name, args)
                    }
                    [] => self.algebra.unknown(),
                    _ if name.starts_with("tex") || name.starts_with("surf") => {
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

    fn atomic(&mut self, expr: &'u Expr, name: &str, pointer: &'u Expr, operands: &'u [Expr]) -> Value {
        let place = self.pointee(pointer);
        for operand in operands {
            let value = self.number(operand);
            self.note_use(value);
            self.check_stored(value, None, &expr.loc);
        }
        let combines = !name.starts_with("atomicCAS") && !name.starts_with("atomicExch");
        self.record(&place, Action::Atomic(combines), Sym::NONE, &expr.loc);
        let partition = self.algebra.tables.tiles(1);
        Value::Int(self.algebra.fresh(Traits {
            partition,
            taint: Taint::DATA | Taint::ATOMIC,
            ..Traits::uniform(Freedom::Free)
        }))
    }

    /// A member function of one of CUB's collectives. Its results may come back through its arguments.
    fn library_collective(&mut self, expr: &'u Expr, call: &'u Call, name: &Name, party: Party) -> Value {
        for arg in &call.args {
            let place = self.place(arg);
            let held = self.peek(&place);
            if !self.is_index(&held) && !name.contains("Reduce") && &**name != "Sum" {
                self.forget(&place);
            } else {
                let value = self.load(&place, &arg.loc);
                let used = self.scalar(&value);
                self.note_use(used);
            }
        }
        let intrinsic = Intrinsic { operation: Operation::Collective, members: Members::Group };
        self.collective(&Site { loc: expr.loc, name: name.clone(), intrinsic, in_ptx: false }, &expr.loc, party, &[]);
        self.wait(Cover::Perhaps, &expr.loc);
        Value::Int(self.algebra.unknown())
    }

    fn group_function(&mut self, expr: &'u Expr, call: &'u Call, name: &Name, party: Party, args: &[Value]) -> Value {
        let numbers: Vec<Int> = args.iter().map(|arg| self.scalar(arg)).collect();
        if let Some(operation) = group_operation(name) {
            let site = Site {
                loc: expr.loc,
                name: name.clone(),
                intrinsic: Intrinsic { operation, members: Members::Group },
                in_ptx: false,
            };
            let result = self.collective(&site, &expr.loc, party, &numbers);
            return match (&**name, party) {
                ("binary_partition" | "labeled_partition", Party::Coalesced(_)) => Value::Group(party),
                ("binary_partition" | "labeled_partition", _) => Value::Group(Party::Unknown),
                _ => Value::Int(result),
            };
        }
        let threads = Int::of(self.shape.threads().into());
        Value::Int(match (&**name, party) {
            ("tiled_partition", _) => {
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
                return Value::Group(match (party, size) {
                    (Party::Block | Party::Tile(_) | Party::Grid, Some(size @ 1..=1024)) => Party::Tile(size as usize),
                    _ => Party::Unknown,
                });
            }
            ("thread_index", _) => return self.triple(Special::ThreadIdx),
            ("group_index" | "block_index", _) => return self.triple(Special::BlockIdx),
            ("group_dim" | "dim_threads", Party::Block) => return self.triple(Special::BlockDim),
            ("thread_rank", Party::Block) => self.rank,
            ("thread_rank", Party::Tile(size)) => self.algebra.binary(BinaryOp::Rem, self.rank, Int::of(size as i64)),
            ("thread_rank", Party::Grid) => {
                let before = self.algebra.multiply(self.coordinates[Special::BlockIdx as usize][0], threads);
                self.algebra.add(before, self.rank)
            }
            ("size" | "num_threads" | "group_size", Party::Block) => threads,
            ("size" | "num_threads" | "group_size", Party::Tile(size)) => Int::of(size as i64),
            ("size" | "num_threads" | "group_size", Party::Grid) => {
                self.algebra.multiply(self.coordinates[Special::GridDim as usize][0], threads)
            }
            ("meta_group_rank", Party::Tile(size)) => {
                self.algebra.binary(BinaryOp::Div, self.rank, Int::of(size as i64))
            }
            ("meta_group_size", Party::Tile(size)) => Int::of(self.shape.threads().div_ceil(size as u32).into()),
            ("block_rank", _) => self.coordinates[Special::BlockIdx as usize][0],
            ("num_blocks", _) => self.coordinates[Special::GridDim as usize][0],
            ("size" | "num_threads" | "group_size", Party::Coalesced(mask)) => self.algebra.apply(name, &[mask]),
            ("size" | "num_threads" | "group_size" | "meta_group_size" | "is_valid", _) => {
                self.algebra.uniform(Freedom::Fixed)
            }
            (_, Party::Coalesced(mask)) => self.blend(&[mask, self.rank]),
            _ => {
                if may_wait(name) {
                    self.wait(Cover::Perhaps, &expr.loc);
                }
                self.write_through(args, Int::UNSET, &expr.loc);
                self.algebra.unknown()
            }
        })
    }
}
