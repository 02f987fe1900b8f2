//! Finds accesses that nothing orders.
//!
//! A barrier starts a new epoch, and forgets all that came before. Within an epoch, two warps are never in order.
//! Two lanes of one warp are if a chain of warp syncs leads from the one to the other:
//!
//! ```text
//! lane 0:  s[0] = 1;  sync(0b011);                           the store has tick 0
//! lane 1:             sync(0b011);  sync(0b110);             lane 1 has seen lane 0 up to tick 1
//! lane 2:                           sync(0b110);  x = s[0];  and so has lane 2: no race
//! ```
//!
//! So the order in which the lanes really ran does not matter. A store of the value that is already there races with
//! no earlier access, since many threads may set one flag.

use rustc_hash::FxHashSet;

use super::number::{LANES, lanes_of};

/// Past this many pairs of statements, more say nothing new.
const MOST_RACES: usize = 64;

/// One thread's access to some bytes of an aligned word.
#[derive(Clone, Copy)]
pub struct Access {
    pub word: u64,
    /// One bit for each byte.
    pub bytes: u8,
    pub thread: u32,
    pub pc: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Race {
    pub address: u64,
    pub block: [u32; 3],
    /// The thread and the operation of the two accesses.
    pub sides: [(u32, u32); 2],
}

impl Race {
    pub fn is_within_warp(&self) -> bool {
        self.sides[0].0 / LANES as u32 == self.sides[1].0 / LANES as u32
    }

    pub fn operations(&self) -> (u32, u32) {
        let [(_, first), (_, second)] = self.sides;
        (first.min(second), first.max(second))
    }
}

/// The loads and stores whose value a race leaves open, by epoch, word, thread and operation.
#[derive(Default)]
pub struct Racy(FxHashSet<(u32, u64, u32, u32)>);

impl Racy {
    pub fn holds(&self, epoch: u32, access: Access) -> bool {
        self.0.contains(&(epoch, access.word, access.thread, access.pc))
    }

    /// Those that the two sides of some races make.
    pub fn of(&self, races: &[Race]) -> Racy {
        let operations = FxHashSet::from_iter(races.iter().flat_map(|race| race.sides).map(|(_, pc)| pc));
        Racy(self.0.iter().filter(|(.., pc)| operations.contains(pc)).copied().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The heads of a word's three lists of records. 0 ends a list.
#[derive(Clone, Copy, Default)]
pub struct Shadow {
    epoch: u32,
    loads: u32,
    stores: u32,
    atomics: u32,
}

/// Like accesses by some lanes of one warp.
#[derive(Clone, Copy, Default)]
struct Record {
    warp: u8,
    bytes: u8,
    /// A store that changed nothing, and is therefore listed with the loads.
    is_idle_store: bool,
    lanes: u32,
    tick: u32,
    pc: u32,
    /// What a store left in its bytes.
    value: u32,
    next: u32,
}

#[derive(Clone, Default)]
struct Clock {
    tick: u32,
    /// Every lane has seen the accesses from before this tick.
    seen_by_all: u32,
    /// The same for each lane, of each other lane.
    seen: [[u32; LANES]; LANES],
}

pub struct Races {
    pub epoch: u32,
    pub block: [u32; 3],
    pub found: Vec<Race>,
    pub racy: Racy,
    in_lock_step: bool,
    clocks: Vec<Clock>,
    records: Vec<Record>,
}

impl Races {
    pub fn new(warps: usize, in_lock_step: bool) -> Races {
        let (clocks, records) = (vec![Clock::default(); warps], vec![Record::default()]);
        Races { epoch: 1, block: [0; 3], found: Vec::new(), racy: Racy::default(), in_lock_step, clocks, records }
    }

    pub fn barrier(&mut self) {
        self.epoch += 1;
        self.records.truncate(1);
    }

    pub fn warp_sync(&mut self, warp: usize, mask: u32) {
        let clock = &mut self.clocks[warp];
        clock.tick += 1;
        if mask == u32::MAX {
            clock.seen_by_all = clock.tick;
            return;
        }
        let mut joined = [0; LANES];
        for lane in lanes_of(mask) {
            for (latest, seen) in joined.iter_mut().zip(clock.seen[lane]) {
                *latest = seen.max(*latest);
            }
            joined[lane] = clock.tick;
        }
        for lane in lanes_of(mask) {
            clock.seen[lane] = joined;
        }
    }

    /// The lanes of a record that may still be running beside this access.
    #[inline]
    fn unordered(&self, record: &Record, access: Access) -> u32 {
        let (warp, lane) = (access.thread as usize / LANES, access.thread as usize % LANES);
        if record.bytes & access.bytes == 0 {
            return 0;
        }
        if usize::from(record.warp) != warp {
            return record.lanes;
        }
        let clock = &self.clocks[warp];
        if self.in_lock_step || record.tick < clock.seen_by_all {
            return 0;
        }
        let mut lanes = record.lanes & !(1 << lane);
        for other in lanes_of(lanes) {
            if record.tick < clock.seen[lane][other] {
                lanes &= !(1 << other);
            }
        }
        lanes
    }

    fn list(&self, mut next: u32) -> impl Iterator<Item = &Record> {
        std::iter::from_fn(move || {
            let record = self.records.get(next as usize).filter(|_| next != 0)?;
            next = record.next;
            Some(record)
        })
    }

    #[inline]
    fn push(&mut self, head: &mut u32, access: Access, value: u32, is_idle_store: bool) {
        let (warp, lanes) = ((access.thread as usize / LANES) as u8, 1 << (access.thread as usize % LANES));
        let (tick, Access { bytes, pc, .. }) = (self.clocks[usize::from(warp)].tick, access);
        let last = &mut self.records[*head as usize];
        if *head != 0 && (last.warp, last.bytes, last.tick, last.pc, last.value) == (warp, bytes, tick, pc, value) {
            last.lanes |= lanes;
            return;
        }
        self.records.push(Record { warp, bytes, is_idle_store, lanes, tick, pc, value, next: *head });
        *head = self.records.len() as u32 - 1;
    }

    fn report(&mut self, record: &Record, lanes: u32, access: Access) {
        let other = u32::from(record.warp) * LANES as u32 + lanes.trailing_zeros();
        let sides = [(other, record.pc), (access.thread, access.pc)];
        let race = Race { address: access.word, block: self.block, sides };
        let is_alike =
            |known: &Race| known.operations() == race.operations() && known.is_within_warp() == race.is_within_warp();
        if self.found.len() < MOST_RACES && !self.found.iter().any(is_alike) {
            self.found.push(race);
        }
    }

    pub fn spoil(&mut self, access: Access) {
        self.racy.0.insert((self.epoch, access.word, access.thread, access.pc));
    }

    fn spoil_earlier(&mut self, record: &Record, lanes: u32, word: u64) {
        for lane in lanes_of(lanes) {
            let thread = (usize::from(record.warp) * LANES + lane) as u32;
            self.spoil(Access { word, bytes: record.bytes, thread, pc: record.pc });
        }
    }

    #[inline]
    fn renew(&self, shadow: &mut Shadow) {
        if shadow.epoch != self.epoch {
            *shadow = Shadow { epoch: self.epoch, ..Shadow::default() };
        }
    }

    /// A store that may or may not have happened yet, and whose value no store that surely has gives too.
    fn open_store(&self, shadow: &Shadow, access: Access) -> Option<(Record, u32)> {
        let mut settled = None;
        for store in self.list(shadow.stores) {
            let lanes = self.unordered(store, access);
            if lanes == 0 || settled == Some((store.bytes, store.value)) {
                continue;
            }
            let settles = |other: &Record| {
                (other.bytes, other.value) == (store.bytes, store.value) && self.unordered(other, access) != other.lanes
            };
            if !self.list(shadow.stores).any(settles) {
                return Some((*store, lanes));
            }
            settled = Some((store.bytes, store.value));
        }
        None
    }

    fn open_atomic(&self, shadow: &Shadow, access: Access) -> Option<(Record, u32)> {
        self.list(shadow.atomics).map(|atomic| (*atomic, self.unordered(atomic, access))).find(|(_, lanes)| *lanes != 0)
    }

    #[inline]
    pub fn load(&mut self, shadow: &mut Shadow, access: Access) {
        self.renew(shadow);
        if shadow.stores | shadow.atomics != 0
            && let Some((record, lanes)) = self.open_store(shadow, access).or_else(|| self.open_atomic(shadow, access))
        {
            self.report(&record, lanes, access);
            self.spoil(access);
        }
        self.push(&mut shadow.loads, access, 0, false);
    }

    pub fn atomic(&mut self, shadow: &mut Shadow, access: Access) {
        self.renew(shadow);
        if let Some((store, lanes)) = self.open_store(shadow, access) {
            self.report(&store, lanes, access);
            self.spoil_earlier(&store, lanes, access.word);
        }
        self.check_loads(shadow, access);
        self.push(&mut shadow.atomics, access, 0, false);
    }

    /// Reports the loads that may yet see what this access writes, and drops from the list those that cannot.
    fn check_loads(&mut self, shadow: &mut Shadow, access: Access) {
        let mut next = std::mem::take(&mut shadow.loads);
        while next != 0 {
            let (at, load) = (next, self.records[next as usize]);
            next = load.next;
            let lanes = self.unordered(&load, access);
            if lanes != 0 {
                self.report(&load, lanes, access);
                match load.is_idle_store {
                    true => self.spoil(access),
                    false => self.spoil_earlier(&load, lanes, access.word),
                }
            }
            if load.bytes & !access.bytes != 0 {
                self.records[at as usize].next = std::mem::replace(&mut shadow.loads, at);
            }
        }
    }

    pub fn store(&mut self, shadow: &mut Shadow, access: Access, value: u32, changes: bool) {
        self.renew(shadow);
        if !changes {
            let follows_store = self.list(shadow.stores).any(|store| store.bytes & access.bytes != 0);
            let head = if follows_store { &mut shadow.stores } else { &mut shadow.loads };
            return self.push(head, access, value, !follows_store);
        }
        self.check_loads(shadow, access);
        if let Some((atomic, lanes)) = self.open_atomic(shadow, access) {
            self.report(&atomic, lanes, access);
            self.spoil(access);
        }
        let (mut next, mut rivals) = (std::mem::take(&mut shadow.stores), 0);
        while next != 0 {
            let (at, store) = (next, self.records[next as usize]);
            next = store.next;
            let (lanes, warp) = (self.unordered(&store, access), access.thread as usize / LANES);
            // Lanes that store to one place in one statement leave one of their values, in lock step or not.
            let is_rival = lanes != 0
                && (usize::from(store.warp), store.pc, store.tick) == (warp, access.pc, self.clocks[warp].tick);
            if lanes != 0 && !is_rival {
                self.report(&store, lanes, access);
                self.spoil(access);
            }
            rivals += usize::from(is_rival);
            if is_rival && rivals < LANES || store.bytes & !access.bytes != 0 {
                self.records[at as usize].next = std::mem::replace(&mut shadow.stores, at);
            }
        }
        self.push(&mut shadow.stores, access, value, false);
    }
}
