//! Barriers, shuffles and votes, as the intrinsics spell them. Groups and PTX are put in these terms too.

use super::{Lowering, Outcome, Value, refuse};
use crate::exec::layout::{Kind, Ty};
use crate::exec::number::{Lanewise, Scalar, lanewise};
use crate::exec::program::{Coordinate, Meet, MeetKind, Op, Reg, ZERO};
use crate::ir::{Operation, Shuffle};
use crate::warp::{LAST_LANE, WARP_SIZE};

/// What a barrier makes of its threads' votes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tally {
    Count,
    All,
    Any,
}

/// The lane that PTX's `shfl` reads, with bit 5 set where that lies outside the segment and the lane keeps its own.
pub fn source_lane(mode: Shuffle) -> Lanewise {
    fn source(mode: Shuffle, lane: u32, operand: u32, limits: u32) -> u32 {
        let last = LAST_LANE as u32;
        let (operand, segment) = (operand & last, limits >> 8 & last);
        let (first, bound) = (lane & segment, lane & segment | limits & last & !segment);
        let wanted = match mode {
            Shuffle::Up => lane.checked_sub(operand).filter(|wanted| *wanted >= bound),
            Shuffle::Down => Some(lane + operand).filter(|wanted| *wanted <= bound),
            Shuffle::Xor => Some(lane ^ operand).filter(|wanted| *wanted <= bound),
            Shuffle::Index => Some(first | operand & !segment).filter(|wanted| *wanted <= bound),
        };
        wanted.unwrap_or(lane | WARP_SIZE as u32)
    }
    match mode {
        Shuffle::Up => lanewise!(|lane: u32, by: u32, limits: u32| source(Shuffle::Up, lane % 32, by, limits)),
        Shuffle::Down => lanewise!(|lane: u32, by: u32, limits: u32| source(Shuffle::Down, lane % 32, by, limits)),
        Shuffle::Xor => lanewise!(|lane: u32, by: u32, limits: u32| source(Shuffle::Xor, lane % 32, by, limits)),
        Shuffle::Index => lanewise!(|lane: u32, by: u32, limits: u32| source(Shuffle::Index, lane % 32, by, limits)),
    }
}

impl Lowering<'_> {
    pub(super) fn lane(&mut self) -> Reg {
        let rank = self.coordinate(Coordinate::Rank);
        self.within_warp(rank)
    }

    pub(super) fn within_warp(&mut self, number: Reg) -> Reg {
        self.compute(lanewise!(|number: usize| number % WARP_SIZE), &[number])
    }

    pub(super) fn converged(&mut self) -> Reg {
        let to = self.register();
        self.emit(Op::Converged { to });
        to
    }

    pub(super) fn barrier(&mut self, vote: Reg, tally: Tally) -> Reg {
        let to = self.register();
        let vote = if tally == Tally::All { self.compute(lanewise!(|vote: bool| !vote), &[vote]) } else { vote };
        self.emit(Op::Barrier { to, vote });
        match tally {
            Tally::Count => to,
            Tally::All => self.compute(lanewise!(|against: u64| against == 0), &[to]),
            Tally::Any => self.compute(lanewise!(|votes: u64| votes != 0), &[to]),
        }
    }

    pub(super) fn meet(&mut self, kind: MeetKind, mask: Reg, value: Reg, source: Reg) -> Reg {
        let to = self.register();
        self.emit(Op::Meet(Meet { kind, mask, value, source, to }));
        to
    }

    /// An object goes field by field.
    pub(super) fn shuffle(&mut self, mode: Shuffle, mask: Reg, value: Value, source: Reg) -> Outcome<Value> {
        let ty = self.decayed(value.ty);
        let (value, result) = (self.convert(value, ty)?, self.allocate(ty, None)?);
        for (from, to) in self.leaves(value)?.into_iter().zip(self.leaves(result)?) {
            let given = self.read(from)?;
            let taken = self.meet(MeetKind::Shuffle(mode), mask, given, source);
            let taken = self.reinterpret(taken, self.scalar(to.ty)?);
            self.write(to, taken)?;
        }
        Ok(result)
    }

    pub(super) fn vote(&mut self, operation: Operation, mask: Reg, predicate: Reg) -> Outcome<Value> {
        let (kind, ty) = match operation {
            Operation::Ballot => (MeetKind::Ballot, Ty::UNSIGNED),
            Operation::Any => (MeetKind::Any, Ty::INT),
            Operation::All => (MeetKind::All, Ty::INT),
            Operation::Uni => (MeetKind::Uniform, Ty::INT),
            _ => return refuse("a collective that is not understood"),
        };
        Ok(Value::of(ty, self.meet(kind, mask, predicate, ZERO)))
    }

    /// The lanes that have the same value. With `all_alike`, none unless all have, which is then stored there too.
    pub(super) fn matching(&mut self, mask: Reg, value: Value, all_alike: Option<Value>) -> Outcome<Reg> {
        let bits = self.read(value)?;
        let alike = self.meet(MeetKind::Match, mask, bits, ZERO);
        let Some(flag) = all_alike else { return Ok(alike) };
        let present = self.meet(MeetKind::Match, mask, ZERO, ZERO);
        let holds = self.compute(lanewise!(|alike: u32, present: u32| alike == present), &[alike, present]);
        self.assign(flag, Value::of(Ty::BOOL, holds))?;
        Ok(self.compute(lanewise!(|holds: bool, mask: u32| if holds { mask } else { 0 }), &[holds, mask]))
    }

    /// Combines the integers of the lanes of a mask that have not exited.
    pub(super) fn reduce_lanes(&mut self, mask: Reg, value: Reg, combine: Lanewise) -> Reg {
        let present = self.meet(MeetKind::Match, mask, ZERO, ZERO);
        let take_next = |lowering: &mut Self| {
            let source = lowering.compute(lanewise!(|left: u32| left.trailing_zeros()), &[present]);
            let rest = lowering.compute(lanewise!(|left: u32| left & left.wrapping_sub(1)), &[present]);
            lowering.emit(Op::Move { to: present, from: rest });
            lowering.meet(MeetKind::Shuffle(Shuffle::Index), mask, value, source)
        };
        let (total, top, end) = (take_next(self), self.label(), self.label());
        self.place(top);
        self.jump_unless(present, end);
        let next = take_next(self);
        let sum = self.compute(combine, &[total, next]);
        self.emit(Op::Move { to: total, from: sum });
        self.jump(top);
        self.place(end);
        total
    }

    /// Any but a power of two up to the warp's size is undefined.
    fn require_width(&mut self, width: Reg) {
        let is_wrong = lanewise!(|width: u32| !width.is_power_of_two() || width > WARP_SIZE as u32);
        let (is_wrong, next) = (self.compute(is_wrong, &[width]), self.label());
        if is_wrong != ZERO {
            self.jump_unless(is_wrong, next);
            self.emit(Op::Trap);
        }
        self.place(next);
    }

    /// A shuffle, vote, match or warp sync. `args` are those after the mask.
    pub(super) fn warp_intrinsic(&mut self, operation: Operation, mask: Reg, args: &[Value]) -> Outcome<Value> {
        match (operation, args) {
            (Operation::Sync, []) => Ok(Value::of(Ty::VOID, self.meet(MeetKind::Sync, mask, ZERO, ZERO))),
            (Operation::ActiveMask, []) => Ok(Value::of(Ty::UNSIGNED, mask)),
            (Operation::Shuffle(mode), [value, operand, width @ ..]) => {
                let width = match width {
                    [width] => self.number(*width, Scalar::I32)?,
                    _ => self.constant(WARP_SIZE as u64),
                };
                self.require_width(width);
                let clamp = self.constant(if mode == Shuffle::Up { 0 } else { LAST_LANE as u64 });
                let pack = lanewise!(|width: u32, clamp: u32| (WARP_SIZE as u32).wrapping_sub(width) << 8 | clamp);
                let operands = [self.lane(), self.number(*operand, Scalar::I32)?, self.compute(pack, &[width, clamp])];
                let source = self.compute(source_lane(mode), &operands);
                let source = self.within_warp(source);
                let value = match self.kind(value.ty) {
                    Kind::Number(narrow) if !narrow.is_float() => self.convert(*value, Ty::of(narrow.promoted()))?,
                    _ => *value,
                };
                self.shuffle(mode, mask, value, source)
            }
            (Operation::Match, [value, flag @ ..]) => {
                let flag = flag.first().map(|pointer| self.dereference(*pointer)).transpose()?;
                Ok(Value::of(Ty::UNSIGNED, self.matching(mask, *value, flag)?))
            }
            (_, [predicate]) => {
                let predicate = self.number(*predicate, Scalar::I32)?;
                self.vote(operation, mask, predicate)
            }
            _ => refuse("an intrinsic with arguments that are not understood"),
        }
    }
}
