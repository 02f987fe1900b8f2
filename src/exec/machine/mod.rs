//! Runs a program's blocks, and chooses who steps next.
//!
//! Lanes of a warp that stand at one operation do it together, and the lanes that are furthest behind go first. That is
//! lock step, and it is also one of the orders that independent threads may take. The schedules differ in who waits
//! at a barrier or a mask, and in which accesses `races` holds to be in order.

mod meet;
mod step;

use smallvec::SmallVec;

use super::memory::Memory;
use super::number::{LANES, Lanes, lanes_of};
use super::program::{Op, Program, Reg};
use super::races::Races;
use super::run::{Fault, FaultKind, Grid, Run, Schedule, Settings};
use super::world::World;

/// After this many operations a warp lets the others run, since it may be waiting for one of them in a loop.
const TURN: u64 = 20_000;

/// Lanes of one warp that stand at one operation.
#[derive(Clone, Copy)]
struct Group {
    pc: u32,
    lanes: u32,
}

#[derive(Default)]
struct Warp {
    /// The lanes that exist and have not exited.
    live: u32,
    /// The one that is furthest behind is last.
    ready: SmallVec<[Group; 4]>,
    at_barrier: SmallVec<[Group; 2]>,
    at_meet: SmallVec<[Group; 2]>,
}

impl Warp {
    fn park(&mut self, pc: u32, lanes: u32) {
        let at = self.ready.iter().position(|group| group.pc <= pc).unwrap_or(self.ready.len());
        match self.ready.get_mut(at) {
            Some(group) if group.pc == pc => group.lanes |= lanes,
            _ => self.ready.insert(at, Group { pc, lanes }),
        }
    }
}

struct Machine<'r, 'p> {
    program: &'p Program,
    grid: &'r Grid,
    settings: Settings<'r>,
    memory: Memory<'r, 'p>,
    constants: Vec<Lanes>,
    /// Those of each warp in turn.
    registers: Vec<Lanes>,
    warps: Vec<Warp>,
    block: [u32; 3],
    /// Where this block's threads start in `run.effects`.
    first_effect: usize,
    turn_ends: u64,
    run: Run,
}

/// The world must have been told of the program.
pub fn run<'p>(program: &'p Program, world: &mut World<'p>, grid: &Grid, settings: Settings) -> Run {
    let threads = grid.threads() as usize;
    let warps = threads.div_ceil(LANES);
    let races = Races::new(warps, settings.schedule != Schedule::Independent);
    let (reached, effects) = (vec![false; program.ops.len()], vec![(0, 0); threads * grid.blocks.len()]);
    let mut machine = Machine {
        program,
        grid,
        settings,
        memory: Memory::new(program, world, threads, races, &settings),
        constants: program.constants.iter().map(|value| [*value; LANES]).collect(),
        registers: vec![[0; LANES]; warps * program.registers as usize],
        warps: Vec::new(),
        block: [0; 3],
        first_effect: 0,
        turn_ends: 0,
        run: Run { reached, effects, ..Run::default() },
    };
    let stop = grid.blocks.iter().try_for_each(|block| machine.run_block(*block)).err();
    let (races, written, extents) = machine.memory.finish();
    Run { stop, races: races.found, racy: races.racy, written, extents, ..machine.run }
}

impl Machine<'_, '_> {
    fn run_block(&mut self, block: [u32; 3]) -> Result<(), Fault> {
        let threads = self.grid.threads() as usize;
        self.block = block;
        self.memory.start_block(block);
        self.warps.clear();
        for first in (0..threads).step_by(LANES).take(self.grid.most_warps.unwrap_or(usize::MAX)) {
            let mut warp = Warp { live: u32::MAX >> LANES.saturating_sub(threads - first), ..Warp::default() };
            warp.park(0, warp.live);
            self.warps.push(warp);
        }
        while self.warps.iter().any(|warp| warp.live != 0) {
            let moved =
                if self.settings.schedule == Schedule::BlockStep { self.step_block() } else { self.take_turns() };
            if !moved? {
                self.require_no_deadlock()?;
                self.release_barrier();
            }
        }
        self.first_effect += threads;
        Ok(())
    }

    fn warp_order(&self) -> impl Iterator<Item = usize> + use<> {
        let (count, reversed) = (self.warps.len(), self.settings.reversed);
        (0..count).map(move |at| if reversed { count - 1 - at } else { at })
    }

    /// Gives each warp a turn, and says whether any could move.
    fn take_turns(&mut self) -> Result<bool, Fault> {
        let (mut moved, is_lock_step) = (false, self.settings.schedule == Schedule::LockStep);
        for warp in self.warp_order() {
            self.turn_ends = self.run.steps + TURN;
            while self.run.steps < self.turn_ends
                && (!is_lock_step || self.warps[warp].at_barrier.is_empty())
                && let Some(group) = self.warps[warp].ready.pop()
            {
                let join = self.warps[warp].ready.last().map_or(u32::MAX, |next| next.pc);
                self.advance(warp, group, join)?;
                moved = true;
            }
        }
        Ok(moved)
    }

    /// Takes the threads that are furthest behind as far as the next jump, unless some wait at a barrier.
    fn step_block(&mut self) -> Result<bool, Fault> {
        if self.warps.iter().any(|warp| !warp.at_barrier.is_empty()) {
            return Ok(false);
        }
        let places = || self.warps.iter().flat_map(|warp| &warp.ready).map(|group| group.pc);
        let pc = places().min().unwrap_or(0);
        let join = places().filter(|other| *other > pc).min().unwrap_or(u32::MAX);
        for warp in self.warp_order() {
            if let Some(group) = self.warps[warp].ready.last().copied().filter(|group| group.pc == pc) {
                self.warps[warp].ready.pop();
                self.advance(warp, group, join)?;
            }
        }
        Ok(true)
    }

    /// Runs a group until it parts, waits, ends its turn, or gets to `join`, where others stand.
    fn advance(&mut self, warp: usize, Group { mut pc, lanes }: Group, join: u32) -> Result<(), Fault> {
        let program = self.program;
        while pc < join {
            let (op, group) = (&program.ops[pc as usize], Group { pc, lanes });
            self.run.reached[pc as usize] = true;
            self.run.steps += 1;
            let (jumping, target) = match *op {
                Op::Jump(target) => (lanes, target),
                Op::Unless(value, target) => (lanes & !self.nonzero(warp, value), target),
                Op::Exit => {
                    self.warps[warp].live &= !lanes;
                    self.release_meets(warp);
                    return Ok(());
                }
                Op::Barrier { .. } => {
                    self.warps[warp].at_barrier.push(group);
                    return Ok(());
                }
                Op::Meet(meet) => match self.meet(warp, group, meet)? {
                    true => (0, 0),
                    false => return Ok(()),
                },
                _ => {
                    self.step(warp, group, op)?;
                    pc += 1;
                    continue;
                }
            };
            if self.run.steps > self.settings.budget {
                return Err(self.fault(FaultKind::NoEnd, warp, group));
            }
            if jumping != 0 && jumping != lanes {
                self.warps[warp].park(target, jumping);
                self.warps[warp].park(pc + 1, lanes & !jumping);
                return Ok(());
            }
            pc = if jumping == 0 { pc + 1 } else { target };
            if self.run.steps >= self.turn_ends {
                break;
            }
        }
        self.warps[warp].park(pc, lanes);
        Ok(())
    }

    fn require_no_deadlock(&self) -> Result<(), Fault> {
        for (at, warp) in self.warps.iter().enumerate() {
            if let Some(&group) = warp.at_meet.first() {
                let mask = self.mask_of(at, group.pc, group.lanes.trailing_zeros() as usize);
                return Err(self.fault(FaultKind::Deadlock(mask), at, group));
            }
        }
        Ok(())
    }

    /// Lets all go on that wait at a barrier, be it the same one or not.
    fn release_barrier(&mut self) {
        let mut waiting = Vec::new();
        for (at, warp) in self.warps.iter_mut().enumerate() {
            waiting.extend(warp.at_barrier.drain(..).map(|group| (at, group)));
        }
        let Some(&(first_warp, first)) = waiting.first() else { return };
        let (mut votes, mut arrived) = (0, 0);
        for &(warp, group) in &waiting {
            if group.pc != first.pc {
                self.note(FaultKind::SplitBarrier(first.pc), warp, group);
            }
            if let Op::Barrier { vote, .. } = self.program.ops[group.pc as usize] {
                votes += (self.nonzero(warp, vote) & group.lanes).count_ones();
            }
            arrived += group.lanes.count_ones();
        }
        if arrived < self.grid.threads() {
            self.note(FaultKind::ExitedBeforeBarrier, first_warp, first);
        }
        for (warp, group) in waiting {
            if let Op::Barrier { to, .. } = self.program.ops[group.pc as usize] {
                self.set(warp, to, group.lanes, &[votes.into(); LANES]);
            }
            self.warps[warp].park(group.pc + 1, group.lanes);
        }
        self.memory.races.barrier();
    }

    #[inline]
    fn get(&self, warp: usize, reg: Reg) -> &Lanes {
        match reg {
            Reg::Own(at) => &self.registers[warp * self.program.registers as usize + at as usize],
            Reg::Constant(at) => &self.constants[at as usize],
        }
    }

    /// A constant takes no value, so it stands for a result that nothing uses.
    #[inline]
    fn set(&mut self, warp: usize, reg: Reg, lanes: u32, values: &Lanes) {
        let Reg::Own(at) = reg else { return };
        let register = &mut self.registers[warp * self.program.registers as usize + at as usize];
        if lanes == self.warps[warp].live {
            *register = *values;
            return;
        }
        for lane in lanes_of(lanes) {
            register[lane] = values[lane];
        }
    }

    #[inline]
    fn nonzero(&self, warp: usize, reg: Reg) -> u32 {
        let mut lanes = 0;
        for (lane, value) in self.get(warp, reg).iter().enumerate() {
            lanes |= u32::from(*value != 0) << lane;
        }
        lanes
    }

    fn fault(&self, kind: FaultKind, warp: usize, group: Group) -> Fault {
        Fault { kind, block: self.block, thread: (warp * LANES) as u32 + group.lanes.trailing_zeros(), pc: group.pc }
    }

    /// Records a fault that the run goes on after.
    fn note(&mut self, kind: FaultKind, warp: usize, group: Group) {
        if !self.run.faults.iter().any(|known| std::mem::discriminant(&known.kind) == std::mem::discriminant(&kind)) {
            self.run.faults.push(self.fault(kind, warp, group));
        }
    }
}
