//! Cooperative groups, as the toolkit's header defines them.
//!
//! A group's value has its mask in the low half. A tile has its rank among its siblings and their number above that.
//! The block is `BLOCK`.

use super::calls::Argument;
use super::collectives::Tally;
use super::{Lowering, Outcome, Value, refuse};
use crate::builtins::{self, Builtin, Meaning};
use crate::exec::layout::{Kind, Ty};
use crate::exec::number::{Lanewise, Scalar, lanes_of, lanewise};
use crate::exec::program::{Coordinate, MeetKind, Op, Reg, ZERO};
use crate::ir::{BinaryOp, Call, Group, Operation, Shuffle, TypeId};
use crate::warp::{ALL_LANES, WARP_SIZE, lane_of};

const BLOCK: u64 = 1 << 63;
const META_RANK: u32 = 32;
const META_SIZE: u32 = 48;

fn rank_in(group: u64, thread: usize) -> usize {
    if group == BLOCK { thread } else { (group as u32 & !(ALL_LANES << lane_of(thread))).count_ones() as usize }
}

/// The tile of `size` threads of a group that holds a thread.
fn tile_of(parent: u64, thread: usize, size: usize) -> u64 {
    let size = size.clamp(1, WARP_SIZE);
    let position = rank_in(parent, thread) / size;
    let mask = match parent {
        BLOCK => ALL_LANES >> (WARP_SIZE - size) << (lane_of(thread) / size * size),
        _ => lanes_of(parent as u32).skip(position * size).take(size).map(|lane| 1 << lane).sum(),
    };
    u64::from(mask) | (position as u64) << META_RANK
}

/// The lane that a member's shuffle reads. Groups count by rank.
fn source_lane(mode: Shuffle) -> Lanewise {
    fn source(mode: Shuffle, mask: u32, lane: usize, operand: u32) -> usize {
        let (rank, size) = (rank_in(mask.into(), lane), mask.count_ones().max(1) as usize);
        let wanted = match mode {
            Shuffle::Index => operand as usize % size,
            Shuffle::Up => rank.checked_sub(operand as usize).unwrap_or(rank),
            Shuffle::Down => rank + operand as usize,
            Shuffle::Xor if lane ^ lane_of(operand as usize) < lane - rank => return lane ^ lane_of(operand as usize),
            Shuffle::Xor => rank ^ lane_of(operand as usize),
        };
        lanes_of(mask).nth(wanted).unwrap_or(lane)
    }
    match mode {
        Shuffle::Up => lanewise!(|mask: u32, lane: usize, by: u32| source(Shuffle::Up, mask, lane_of(lane), by)),
        Shuffle::Down => lanewise!(|mask: u32, lane: usize, by: u32| source(Shuffle::Down, mask, lane_of(lane), by)),
        Shuffle::Xor => lanewise!(|mask: u32, lane: usize, by: u32| source(Shuffle::Xor, mask, lane_of(lane), by)),
        Shuffle::Index => lanewise!(|mask: u32, lane: usize, by: u32| source(Shuffle::Index, mask, lane_of(lane), by)),
    }
}

/// The bits of a ballot by rank.
fn packed(lanes: u32, mask: u32) -> u32 {
    if mask == ALL_LANES {
        lanes
    } else {
        lanes_of(mask).zip(0..).map(|(lane, rank)| (lanes >> lane & 1) << rank).sum()
    }
}

impl<'u> Lowering<'u> {
    fn group(&mut self, group: Group, value: Reg) -> Value {
        Value::of(self.intern(Kind::Group(group)), value)
    }

    pub(super) fn this_block(&mut self) -> Value {
        let value = self.constant(BLOCK);
        self.group(Group::Block, value)
    }

    /// The functions that give a group and take none.
    pub(super) fn named_group(&mut self, row: &Builtin) -> Option<Value> {
        Some(match row.meaning {
            Some(Meaning::ThisBlock) => self.this_block(),
            Some(Meaning::ThisGrid) => self.group(Group::Grid, ZERO),
            Some(Meaning::ThisThread) => {
                let lane = self.lane();
                let mask = self.compute(lanewise!(|lane: usize| 1u64 << lane_of(lane)), &[lane]);
                self.group(Group::Tile(Some(1)), mask)
            }
            _ if row.intrinsic()?.operation == Operation::ActiveMask => {
                let mask = self.converged();
                self.coalesced(mask)
            }
            _ => return None,
        })
    }

    fn coalesced(&mut self, mask: Reg) -> Value {
        let value = self.compute(lanewise!(|mask: u32| u64::from(mask) | 1 << META_SIZE), &[mask]);
        self.group(Group::Coalesced, value)
    }

    fn product(&mut self, extent: fn(usize) -> Coordinate) -> Reg {
        let extents = [0, 1, 2].map(|axis| self.coordinate(extent(axis)));
        self.compute(lanewise!(|x: u64, y: u64, z: u64| x.wrapping_mul(y).wrapping_mul(z)), &extents)
    }

    fn multiply_add(&mut self, operands: [Reg; 3]) -> Reg {
        self.compute(lanewise!(|a: u64, b: u64, c: u64| a.wrapping_mul(b).wrapping_add(c)), &operands)
    }

    fn rank_of(&mut self, group: Reg) -> Reg {
        let thread = self.coordinate(Coordinate::Rank);
        self.compute(lanewise!(|group: u64, thread: usize| rank_in(group, thread)), &[group, thread])
    }

    fn size_of(&mut self, kind: Group, group: Reg) -> Reg {
        if let Group::Tile(Some(size)) = kind {
            return self.constant(size.into());
        }
        let threads = self.product(Coordinate::BlockSize);
        let size =
            lanewise!(|group: u64, threads: u32| if group == BLOCK { threads } else { (group as u32).count_ones() });
        self.compute(size, &[group, threads])
    }

    /// A member of a group, or a function whose first argument is one.
    pub(super) fn group_call(
        &mut self,
        name: &str,
        of: Value,
        args: &[Value],
        call: &'u Call,
        ty: TypeId,
    ) -> Outcome<Value> {
        let Kind::Group(kind) = self.kind(of.ty) else { return refuse("a group whose type is not in sight") };
        let Some(row) = builtins::of_group(name) else { return refuse(format!("`{name}` of a group")) };
        if kind == Group::Grid {
            return self.grid_call(name, row);
        }
        let group = self.read(of)?;
        let count = match (row.meaning, args) {
            (_, []) if row.intrinsic().is_some_and(|it| it.operation == Operation::Sync) => {
                return Ok(self.group_sync(kind, group));
            }
            (Some(Meaning::Rank), []) => self.rank_of(group),
            (Some(Meaning::Size), []) => self.size_of(kind, group),
            (Some(Meaning::RankInParent), []) => {
                self.compute(lanewise!(|group: u64| (group >> META_RANK) as u16), &[group])
            }
            (Some(Meaning::CountInParent), []) => {
                self.compute(lanewise!(|group: u64| (group >> META_SIZE) as u16), &[group])
            }
            (Some(Meaning::BlockIndex), []) => return self.coordinates(Coordinate::Block, ty),
            (Some(Meaning::ThreadIndex), []) => return self.coordinates(Coordinate::Thread, ty),
            (Some(Meaning::Extents), []) => return self.coordinates(Coordinate::BlockSize, ty),
            (Some(Meaning::Tile), _) => return self.partition(kind, group, args, call),
            _ if matches!(kind, Group::Block | Group::Any) => return refuse(format!("`{name}` of a whole block")),
            _ => return self.warp_group_call(name, of, args),
        };
        Ok(Value::of(if kind == Group::Any { Ty::SIZE } else { Ty::UNSIGNED }, count))
    }

    fn grid_call(&mut self, name: &str, row: &Builtin) -> Outcome<Value> {
        let (threads, blocks) = (self.product(Coordinate::BlockSize), self.product(Coordinate::GridSize));
        let mut block = ZERO;
        for axis in [2, 1, 0] {
            let operands =
                [block, self.coordinate(Coordinate::GridSize(axis)), self.coordinate(Coordinate::Block(axis))];
            block = self.multiply_add(operands);
        }
        let thread = self.coordinate(Coordinate::Rank);
        let count = match row.meaning {
            Some(Meaning::Rank) => self.multiply_add([block, threads, thread]),
            Some(Meaning::Size) => self.multiply_add([blocks, threads, ZERO]),
            Some(Meaning::BlockRank) => block,
            Some(Meaning::BlockCount) => blocks,
            _ => return refuse(format!("`{name}` of a whole grid")),
        };
        Ok(Value::of(Ty::SIZE, count))
    }

    fn group_sync(&mut self, kind: Group, group: Reg) -> Value {
        let (within_warp, end) = (self.label(), self.label());
        if kind == Group::Any {
            let is_block = self.compute(lanewise!(|group: u64| group == BLOCK), &[group]);
            self.jump_unless(is_block, within_warp);
            self.barrier(ZERO, Tally::Count);
            self.jump(end);
        }
        self.place(within_warp);
        match kind {
            Group::Block => self.barrier(ZERO, Tally::Count),
            _ => self.meet(MeetKind::Sync, group, ZERO, ZERO),
        };
        self.place(end);
        Value::VOID
    }

    fn partition(&mut self, kind: Group, parent: Reg, args: &[Value], call: &'u Call) -> Outcome<Value> {
        let (size, made) = match (args, call.template_args.first()) {
            ([size], _) => (self.number(*size, Scalar::U32)?, if kind == Group::Coalesced { kind } else { Group::Any }),
            ([], Some(Some(size))) => {
                let size = self.fold(size).ok_or("a tile whose size is not known")?;
                (self.constant(size), Group::Tile(Some(size as u32)))
            }
            _ => return refuse("a tile whose size is not known"),
        };
        if self.known(size).is_some_and(|size| size > WARP_SIZE as u64) {
            return refuse("a tile of several warps");
        }
        if kind == Group::Block {
            self.emit(Op::Partition(size));
        }
        let (thread, whole) = (self.coordinate(Coordinate::Rank), self.size_of(kind, parent));
        let cut = lanewise!(|parent: u64, thread: usize, size: usize| tile_of(parent, thread, size));
        let tile = self.compute(cut, &[parent, thread, size]);
        let count = lanewise!(|tile: u64, whole: u64, size: u64| tile | whole.div_ceil(size.max(1)) << META_SIZE);
        let tile = self.compute(count, &[tile, whole, size]);
        Ok(self.group(made, tile))
    }

    fn group_shuffle(&mut self, mode: Shuffle, group: Reg, value: Value, operand: Reg) -> Outcome<Value> {
        let lane = self.lane();
        let source = self.compute(source_lane(mode), &[group, lane, operand]);
        self.shuffle(mode, group, value, source)
    }

    fn warp_group_call(&mut self, name: &str, of: Value, args: &[Value]) -> Outcome<Value> {
        let group = self.read(of)?;
        let lanes = match (Operation::named(name), name, args) {
            (Some(Operation::Shuffle(mode)), _, [value, operand]) => {
                let operand = self.number(*operand, Scalar::U32)?;
                return self.group_shuffle(mode, group, *value, operand);
            }
            (Some(Operation::Match), _, [value, flag @ ..]) => self.matching(group, *value, flag.first().copied())?,
            (Some(operation), _, [predicate]) => {
                let predicate = self.number(*predicate, Scalar::I32)?;
                let kind = match operation {
                    Operation::Any => MeetKind::Any,
                    Operation::All => MeetKind::AllNamed,
                    _ => MeetKind::Ballot,
                };
                let votes = self.meet(kind, group, predicate, ZERO);
                if kind != MeetKind::Ballot {
                    return Ok(Value::of(Ty::INT, votes));
                }
                votes
            }
            (_, "binary_partition" | "labeled_partition", [label]) => {
                let label = if name == "binary_partition" { self.convert(*label, Ty::BOOL)? } else { *label };
                let mask = self.matching(group, label, None)?;
                return Ok(self.coalesced(mask));
            }
            (_, "reduce", [value, combine]) => return self.reduce(of, *value, *combine),
            (_, "inclusive_scan", [value, combine @ ..]) => return self.scan(of, *value, combine.first().copied()),
            (_, "exclusive_scan", [value, combine @ ..]) => {
                let inclusive = self.scan(of, *value, combine.first().copied())?;
                let (one, end) = (self.constant(1), self.label());
                let (earlier, rank) = (self.group_shuffle(Shuffle::Up, group, inclusive, one)?, self.rank_of(group));
                let is_first = self.compute(lanewise!(|rank: u64| rank == 0), &[rank]);
                self.jump_unless(is_first, end);
                self.clear(earlier, true)?;
                self.place(end);
                return Ok(earlier);
            }
            _ => return refuse(format!("`{name}` of a group")),
        };
        Ok(self.by_rank(lanes, group))
    }

    fn by_rank(&mut self, lanes: Reg, group: Reg) -> Value {
        Value::of(Ty::UNSIGNED, self.compute(lanewise!(|lanes: u32, mask: u32| packed(lanes, mask)), &[lanes, group]))
    }

    /// Applies a reduction's operator, which is a sum if there is none.
    fn combine(&mut self, operator: Option<Value>, own: Value, other: Value) -> Outcome<()> {
        let args = vec![Argument::Made(own), Argument::Made(other)];
        let combined = match operator.map(|operator| (operator, self.kind(operator.ty))) {
            None => self.binary(BinaryOp::Add, own, other)?,
            Some((closure, Kind::Closure(at))) => self.inline(self.closures[at].0, Some(closure), args, &[], None)?,
            Some((_, Kind::Function(function))) => self.inline(function, None, args, &[], None)?,
            Some((functor, _)) if self.methods(functor.ty).is_empty() => {
                self.library_functor(functor, own, other, false)?
            }
            Some((functor, _)) => self.overloaded("operator()", &[functor, own, other])?,
        };
        self.assign(own, combined)
    }

    /// A tile runs an xor tree from the widest offset down.
    fn reduce(&mut self, of: Value, value: Value, operator: Value) -> Outcome<Value> {
        let group = self.read(of)?;
        let Kind::Group(Group::Tile(Some(size))) = self.kind(of.ty) else {
            let scanned = self.scan(of, value, Some(operator))?;
            let last = self.compute(lanewise!(|mask: u32| mask.count_ones().wrapping_sub(1)), &[group]);
            return self.group_shuffle(Shuffle::Index, group, scanned, last);
        };
        let total = self.copy_of(value, None)?;
        for step in (0..size.max(1).ilog2()).rev() {
            let offset = self.constant(1 << step);
            let other = self.group_shuffle(Shuffle::Xor, group, total, offset)?;
            self.combine(Some(operator), total, other)?;
        }
        Ok(total)
    }

    fn scan(&mut self, of: Value, value: Value, operator: Option<Value>) -> Outcome<Value> {
        let (group, total) = (self.read(of)?, self.copy_of(value, None)?);
        let rank = self.rank_of(group);
        for step in 0..WARP_SIZE.ilog2() {
            let (offset, next) = (self.constant(1 << step), self.label());
            let earlier = self.group_shuffle(Shuffle::Up, group, total, offset)?;
            let has_earlier = self.compute(lanewise!(|rank: u64, offset: u64| rank >= offset), &[rank, offset]);
            self.jump_unless(has_earlier, next);
            self.combine(operator, total, earlier)?;
            self.place(next);
        }
        Ok(total)
    }
}
