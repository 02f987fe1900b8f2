//! The operations that neither jump nor wait.

use smallvec::SmallVec;

use super::{Group, Machine};
use crate::exec::memory::By;
use crate::exec::number::{LANES, Lanes, Scalar, apply, lanes_of, mix};
use crate::exec::program::{Coordinate, FIRST_GLOBAL, Op, Reg, region_of};
use crate::exec::run::{Fault, FaultKind};

/// What an access to memory counts for in the budget, since it takes longer than arithmetic.
const ACCESS_STEPS: u64 = 4;

fn by(warp: usize, lane: usize, group: Group) -> By {
    By { thread: (warp * LANES + lane) as u32, pc: group.pc }
}

fn only(lane: usize, group: Group) -> Group {
    Group { lanes: 1 << lane, ..group }
}

impl Machine<'_, '_> {
    #[inline]
    pub(super) fn step(&mut self, warp: usize, group: Group, op: &Op) -> Result<(), Fault> {
        let (to, values) = match *op {
            Op::Move { to, from } => (to, *self.get(warp, from)),
            Op::Compute { to, function, operands: [a, b, c] } => {
                (to, function(self.get(warp, a), self.get(warp, b), self.get(warp, c)))
            }
            Op::Coordinate { to, which } => (to, self.coordinate(warp, which)),
            Op::Garbage { to, scalar } => (to, [self.memory.garbage_of(scalar); LANES]),
            Op::Load { to, address, offset, scalar } => (to, self.load(warp, group, address, offset.into(), scalar)?),
            Op::Store { value, address, offset, scalar } => {
                return self.store(warp, group, (address, offset.into()), scalar, *self.get(warp, value));
            }
            Op::Atomic { to, address, scalar, update, operands } => {
                self.run.used_atomics = true;
                self.run.steps += ACCESS_STEPS + u64::from(group.lanes.count_ones());
                let mut old = [0; LANES];
                for lane in self.lane_order(group.lanes) {
                    let [address, a, b] = [address, operands[0], operands[1]].map(|reg| self.get(warp, reg)[lane]);
                    let done =
                        self.memory.update(address, scalar, by(warp, lane, group), |old| apply(update, [old, a, b]));
                    old[lane] = done.map_err(|kind| self.fault(kind, warp, only(lane, group)))?;
                }
                (to, old)
            }
            Op::Converged { to } => {
                self.run.asked_who_runs = true;
                (
                    to,
                    if self.settings.scattered {
                        std::array::from_fn(|lane| 1 << lane)
                    } else {
                        [group.lanes.into(); LANES]
                    },
                )
            }
            _ => return self.step_without_result(warp, group, op),
        };
        self.set(warp, to, group.lanes, &values);
        Ok(())
    }

    fn step_without_result(&mut self, warp: usize, group: Group, op: &Op) -> Result<(), Fault> {
        match *op {
            Op::Copy { to, from, bytes } => return self.transfer(warp, group, to, Ok(from), bytes),
            Op::Fill { to, byte, bytes } => return self.transfer(warp, group, to, Err(byte), bytes),
            Op::Divisor(divisor) => {
                let lanes = group.lanes & !self.nonzero(warp, divisor);
                if lanes != 0 {
                    self.note(FaultKind::DivisionByZero, warp, Group { lanes, ..group });
                }
            }
            Op::Effect(digest) => {
                let digests = *self.get(warp, digest);
                for lane in lanes_of(group.lanes) {
                    let log = &mut self.run.effects[self.first_effect + warp * LANES + lane];
                    *log = (mix(log.0, digests[lane]), group.pc);
                }
            }
            Op::Partition(size) => {
                let size = self.get(warp, size)[group.lanes.trailing_zeros() as usize] as u32;
                if !self.grid.threads().is_multiple_of(size) {
                    self.note(FaultKind::PartialTile(size), warp, group);
                }
            }
            Op::Trap => return Err(self.fault(FaultKind::Trap, warp, group)),
            Op::Unknown(ref reason) => return Err(self.fault(FaultKind::Unknown(reason.clone()), warp, group)),
            _ => unreachable!("`advance` or `step` does it"),
        }
        Ok(())
    }

    fn lane_order(&self, lanes: u32) -> impl Iterator<Item = usize> + use<> {
        let (lanes, flip) = if self.settings.reversed { (lanes.reverse_bits(), LANES - 1) } else { (lanes, 0) };
        lanes_of(lanes).map(move |lane| lane ^ flip)
    }

    fn coordinate(&self, warp: usize, which: Coordinate) -> Lanes {
        let [width, height, _] = self.grid.block;
        let rank = |lane: usize| (warp * LANES + lane) as u32;
        match which {
            Coordinate::Thread(0) => std::array::from_fn(|lane| (rank(lane) % width).into()),
            Coordinate::Thread(1) => std::array::from_fn(|lane| (rank(lane) / width % height).into()),
            Coordinate::Thread(_) => std::array::from_fn(|lane| (rank(lane) / (width * height)).into()),
            Coordinate::Rank => std::array::from_fn(|lane| rank(lane).into()),
            Coordinate::Block(axis) => [self.block[axis].into(); LANES],
            Coordinate::BlockSize(axis) => [self.grid.block[axis].into(); LANES],
            Coordinate::GridSize(axis) => [self.grid.size[axis].into(); LANES],
        }
    }

    fn load(&mut self, warp: usize, group: Group, address: Reg, offset: u64, scalar: Scalar) -> Result<Lanes, Fault> {
        self.run.steps += ACCESS_STEPS;
        let mut values = *self.get(warp, address);
        for lane in lanes_of(group.lanes) {
            values[lane] = match self.memory.load(values[lane].wrapping_add(offset), scalar, by(warp, lane, group)) {
                Ok(value) => value,
                Err(FaultKind::OutOfBounds) => {
                    self.note(FaultKind::OutOfBounds, warp, only(lane, group));
                    self.memory.garbage_of(scalar)
                }
                Err(kind) => return Err(self.fault(kind, warp, only(lane, group))),
            };
        }
        Ok(values)
    }

    fn store(&mut self, warp: usize, group: Group, to: (Reg, u64), scalar: Scalar, values: Lanes) -> Result<(), Fault> {
        self.run.steps += ACCESS_STEPS;
        let addresses = self.get(warp, to.0).map(|address| address.wrapping_add(to.1));
        for lane in self.lane_order(group.lanes) {
            let stored = self.memory.store(addresses[lane], scalar, values[lane], by(warp, lane, group));
            stored.map_err(|kind| self.fault(kind, warp, only(lane, group)))?;
        }
        if self.settings.finds_races && self.settings.schedule != crate::exec::Schedule::Independent {
            self.note_collisions(warp, group, &addresses, scalar);
        }
        Ok(())
    }

    /// Made-up indices often send several lanes to one global address, where real ones would not.
    fn note_collisions(&mut self, warp: usize, group: Group, addresses: &Lanes, scalar: Scalar) {
        let mut targets = SmallVec::<[(u64, usize); LANES]>::new();
        targets.extend(lanes_of(group.lanes).map(|lane| (addresses[lane], lane)));
        targets.sort_unstable();
        let (lowest, highest) = (targets[0].0, targets[targets.len() - 1].0);
        if region_of(lowest) < FIRST_GLOBAL || lowest == highest {
            return;
        }
        for rivals in targets.chunk_by(|a, b| a.0 == b.0).filter(|rivals| rivals.len() > 1) {
            for &(address, lane) in rivals {
                self.memory.contest(address, scalar, by(warp, lane, group));
            }
        }
    }

    /// Copies from an address, or fills with a byte or with garbage. All lanes move a word before any moves the next.
    fn transfer(
        &mut self,
        warp: usize,
        group: Group,
        to: Reg,
        from: Result<Reg, Option<Reg>>,
        bytes: Reg,
    ) -> Result<(), Fault> {
        let (targets, lengths) = (*self.get(warp, to), *self.get(warp, bytes));
        let sources = match from {
            Ok(reg) | Err(Some(reg)) => *self.get(warp, reg),
            Err(None) => [self.memory.garbage; LANES],
        };
        let (mut lanes, mut low_bits) = (group.lanes, 0);
        for lane in lanes_of(group.lanes) {
            let source = if from.is_ok() { Ok(sources[lane]) } else { Err(sources[lane] as u8) };
            if self.memory.move_in_frame(targets[lane], source, lengths[lane], by(warp, lane, group).thread) {
                lanes &= !(1 << lane);
                self.run.steps += lengths[lane] / 1024;
            }
            low_bits |= targets[lane] | lengths[lane] | source.unwrap_or(0);
        }
        let scalar = if low_bits % 4 == 0 { Scalar::U32 } else { Scalar::U8 };
        for offset in (0..).step_by(scalar.bytes() as usize) {
            lanes = lanes_of(lanes).filter(|lane| offset < lengths[*lane]).map(|lane| 1 << lane).sum();
            if lanes == 0 {
                break;
            }
            let group = Group { lanes, ..group };
            if self.run.steps > self.settings.budget {
                return Err(self.fault(FaultKind::NoEnd, warp, group));
            }
            let values = match from {
                Ok(from) => self.load(warp, group, from, offset, scalar)?,
                Err(_) => sources.map(|byte| u64::from_le_bytes([byte as u8; 8])),
            };
            self.store(warp, group, (to, offset), scalar, values)?;
        }
        Ok(())
    }
}
