//! The memory of one run: each thread's frame, and pages of shared and global memory.

use rustc_hash::FxHashMap;

use super::number::Scalar;
use super::program::{FIRST_GLOBAL, Program, offset_of, region_of};
use super::races::{Access, Races, Racy, Shadow};
use super::run::{Extents, FaultKind, Store, Written};
use super::world::{PAGE_BYTES, PageBytes, World};

const WORDS: usize = PAGE_BYTES / 4;
const MOST_PAGES: usize = 1 << 16;

struct Page {
    start: u64,
    /// How many of its bytes lie in the object.
    length: usize,
    bytes: PageBytes,
    /// The first and the last byte that were touched.
    touched: (u8, u8),
    shadows: [Shadow; WORDS],
    /// The last store to each word of global memory.
    stores: Option<Box<[Option<Store>; WORDS]>>,
}

/// The thread and the operation that make an access.
#[derive(Clone, Copy)]
pub struct By {
    pub thread: u32,
    pub pc: u32,
}

pub struct Memory<'r, 'p> {
    program: &'p Program,
    world: &'r mut World<'p>,
    pub races: Races,
    watches: bool,
    spoiled: Option<&'r Racy>,
    /// One byte, eight times.
    pub garbage: u64,
    frames: Vec<u8>,
    pages: Vec<Page>,
    index: FxHashMap<u64, usize>,
    /// The start and the index of the page that was used last.
    latest: (u64, usize),
    shared_pages: Vec<usize>,
    stores_made: u32,
}

#[inline]
fn read(bytes: &[u8], at: usize, length: usize) -> u64 {
    match bytes[at..at + length] {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => unreachable!("a scalar has 1, 2, 4 or 8 bytes"),
    }
}

#[inline]
fn write(bytes: &mut [u8], at: usize, length: usize, value: u64) {
    match length {
        4 => bytes[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes()),
        8 => bytes[at..at + 8].copy_from_slice(&value.to_le_bytes()),
        _ => bytes[at..at + length].copy_from_slice(&value.to_le_bytes()[..length]),
    }
}

/// The access to the word that holds an address.
#[inline]
fn access(address: u64, length: usize, By { thread, pc }: By) -> Access {
    Access { word: address & !3, bytes: ((1 << length.min(4)) - 1) << (address & 3), thread, pc }
}

impl<'r, 'p> Memory<'r, 'p> {
    pub fn new(
        program: &'p Program,
        world: &'r mut World<'p>,
        threads: usize,
        races: Races,
        settings: &super::run::Settings<'r>,
    ) -> Self {
        Memory {
            program,
            world,
            races,
            watches: settings.finds_races,
            spoiled: settings.spoiled,
            garbage: u64::from_le_bytes([settings.garbage; 8]),
            frames: vec![settings.garbage; threads * program.frame_bytes as usize],
            pages: Vec::new(),
            index: FxHashMap::default(),
            latest: (u64::MAX, 0),
            shared_pages: Vec::new(),
            stores_made: 0,
        }
    }

    pub fn start_block(&mut self, block: [u32; 3]) {
        for &page in &self.shared_pages {
            self.pages[page].bytes.fill(self.garbage as u8);
        }
        self.races.block = block;
        self.races.barrier();
    }

    /// Where some bytes lie in a thread's frame, if the address is of a local variable.
    #[inline]
    fn in_frame(&self, address: u64, length: u64, thread: u32) -> Result<Option<usize>, FaultKind> {
        let Some(object) = self.program.objects.get(region_of(address) as usize) else { return Ok(None) };
        let Some(start) = object.in_frame else { return Ok(None) };
        let offset = offset_of(address) as u64;
        if offset > object.bytes || length > object.bytes - offset {
            return Err(FaultKind::OutOfBounds);
        }
        Ok(Some(thread as usize * self.program.frame_bytes as usize + start as usize + offset as usize))
    }

    /// The page that holds a scalar, and its place there.
    #[inline]
    fn locate(&mut self, address: u64, scalar: Scalar) -> Result<(usize, usize), FaultKind> {
        let (at, length) = (address as usize % PAGE_BYTES, scalar.bytes() as usize);
        let start = address - at as u64;
        if self.latest.0 != start {
            let known = self.index.get(&start).copied();
            self.latest = (start, known.map_or_else(|| self.add_page(start, scalar), Ok)?);
        }
        let page = &mut self.pages[self.latest.1];
        if at & (length - 1) != 0 {
            return Err(FaultKind::WildAddress);
        }
        if at + length > page.length {
            return Err(FaultKind::OutOfBounds);
        }
        page.touched = (page.touched.0.min(at as u8), page.touched.1.max((at + length - 1) as u8));
        Ok((self.latest.1, at))
    }

    #[cold]
    fn add_page(&mut self, start: u64, hint: Scalar) -> Result<usize, FaultKind> {
        let (region, offset) = (region_of(start), offset_of(start));
        let is_shared = region < FIRST_GLOBAL;
        let size = match self.program.objects.get(region as usize) {
            Some(object) if region != 0 => Some(object.bytes),
            _ => self.world.size_of(region).ok_or(FaultKind::WildAddress)?,
        };
        let length = match size {
            Some(size) if offset < 0 || offset as u64 >= size => return Err(FaultKind::OutOfBounds),
            Some(size) => PAGE_BYTES.min((size - offset as u64) as usize),
            None => PAGE_BYTES,
        };
        if self.pages.len() == MOST_PAGES {
            return Err(FaultKind::NoEnd);
        }
        let bytes = if is_shared { [self.garbage as u8; PAGE_BYTES] } else { self.world.page(start, hint) };
        let shadows = [Shadow::default(); WORDS];
        self.pages.push(Page { start, length, bytes, touched: (u8::MAX, 0), shadows, stores: None });
        let at = self.pages.len() - 1;
        self.index.insert(start, at);
        self.shared_pages.extend(is_shared.then_some(at));
        Ok(at)
    }

    #[inline]
    fn is_spoiled(&self, address: u64, length: usize, by: By) -> bool {
        let Some(racy) = self.spoiled else { return false };
        let holds = |address| racy.holds(self.races.epoch, access(address, length, by));
        holds(address) || length == 8 && holds(address + 4)
    }

    #[inline]
    pub fn load(&mut self, address: u64, scalar: Scalar, by: By) -> Result<u64, FaultKind> {
        let length = scalar.bytes() as usize;
        if let Some(at) = self.in_frame(address, length as u64, by.thread)? {
            return Ok(scalar.extend(read(&self.frames, at, length)));
        }
        let (page, at) = self.locate(address, scalar)?;
        if self.is_spoiled(address, length, by) {
            return Ok(self.garbage_of(scalar));
        }
        let page = &mut self.pages[page];
        if self.watches {
            self.races.load(&mut page.shadows[at / 4], access(address, length, by));
            if length == 8 {
                self.races.load(&mut page.shadows[at / 4 + 1], access(address + 4, length, by));
            }
        }
        Ok(scalar.extend(read(&page.bytes, at, length)))
    }

    pub fn garbage_of(&self, scalar: Scalar) -> u64 {
        if scalar == Scalar::Bool { self.garbage & 1 } else { scalar.extend(self.garbage) }
    }

    #[inline]
    pub fn store(&mut self, address: u64, scalar: Scalar, mut value: u64, by: By) -> Result<(), FaultKind> {
        let length = scalar.bytes() as usize;
        if let Some(at) = self.in_frame(address, length as u64, by.thread)? {
            write(&mut self.frames, at, length, value);
            return Ok(());
        }
        let (index, at) = self.locate(address, scalar)?;
        if self.is_spoiled(address, length, by) {
            value = self.garbage;
        }
        let page = &mut self.pages[index];
        if self.watches {
            let part = length.min(4);
            for offset in (0..length).step_by(4) {
                let new = (value >> (8 * offset)) as u32 & u32::MAX >> (32 - 8 * part);
                let changes = u64::from(new) != read(&page.bytes, at + offset, part);
                let word = access(address + offset as u64, part, by);
                self.races.store(&mut page.shadows[(at + offset) / 4], word, new, changes);
            }
        }
        self.commit(index, at, scalar, value, by, false);
        Ok(())
    }

    #[inline]
    fn commit(&mut self, page: usize, at: usize, scalar: Scalar, value: u64, by: By, is_atomic: bool) {
        let (page, length) = (&mut self.pages[page], scalar.bytes() as usize);
        write(&mut page.bytes, at, length, value);
        if region_of(page.start) >= FIRST_GLOBAL {
            self.stores_made += 1;
            let (order, block) = (self.stores_made, self.races.block);
            let store = Store { order, block, thread: by.thread, pc: by.pc, scalar, is_atomic };
            let stores = page.stores.get_or_insert_with(|| Box::new([None; WORDS]));
            stores[at / 4..=(at + length - 1) / 4].fill(Some(store));
        }
    }

    /// Gives the old value.
    pub fn update(&mut self, address: u64, scalar: Scalar, by: By, new: impl Fn(u64) -> u64) -> Result<u64, FaultKind> {
        let length = scalar.bytes() as usize;
        if self.in_frame(address, length as u64, by.thread)?.is_some() {
            return Err(FaultKind::WildAddress);
        }
        let (page, at) = self.locate(address, scalar)?;
        if self.watches {
            for offset in (0..length).step_by(4) {
                let shadow = &mut self.pages[page].shadows[(at + offset) / 4];
                self.races.atomic(shadow, access(address + offset as u64, length, by));
            }
        }
        let old = scalar.extend(read(&self.pages[page].bytes, at, length));
        self.commit(page, at, scalar, new(old), by, true);
        Ok(old)
    }

    /// Notes that lanes stored to one global address at once, which real inputs seldom make them do.
    pub fn contest(&mut self, address: u64, scalar: Scalar, by: By) {
        self.races.spoil(access(address, scalar.bytes() as usize, by));
    }

    /// Fills or copies within a thread's frame at once. False if the bytes lie elsewhere.
    pub fn move_in_frame(&mut self, to: u64, from: Result<u64, u8>, length: u64, thread: u32) -> bool {
        let Ok(Some(to)) = self.in_frame(to, length, thread) else { return false };
        match from.map(|from| self.in_frame(from, length, thread)) {
            Ok(Ok(Some(from))) => self.frames.copy_within(from..from + length as usize, to),
            Ok(_) => return false,
            Err(byte) => self.frames[to..to + length as usize].fill(byte),
        }
        true
    }

    /// The pages of global memory that were written, and the span of addresses touched in each array with no known end.
    pub fn finish(self) -> (Races, FxHashMap<u64, Written>, Extents) {
        let (mut written, mut extents) = (FxHashMap::default(), FxHashMap::default());
        for page in self.pages {
            let region = region_of(page.start);
            if self.world.size_of(region) == Some(None) && page.touched.0 <= page.touched.1 {
                let (first, last) = (page.start + u64::from(page.touched.0), page.start + u64::from(page.touched.1));
                let extent: &mut (u64, u64) = extents.entry(region).or_insert((first, last));
                *extent = (extent.0.min(first), extent.1.max(last));
            }
            if let Some(stores) = page.stores {
                written.insert(page.start, Written { bytes: page.bytes, stores });
            }
        }
        (self.races, written, extents)
    }
}
