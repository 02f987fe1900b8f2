//! Interned functions of the thread, and partitions of a block. They depend on its size alone, so runs share them.

use std::hash::Hash;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Threads;
use crate::analysis::Uniformity;
use crate::ir::BinaryOp;
use crate::sema::constant::wrapping;
use crate::warp::WARP_SIZE;

/// A number for each thread, 0 for thread 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Table(u32);

impl Table {
    pub const ZERO: Table = Table(0);
}

/// A class for each thread, numbered in the order of their first members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Partition(u32);

impl Partition {
    pub const UNIFORM: Partition = Partition(0);
}

/// A table and the constant that is added to it.
pub type Known = (Table, i64);

struct Entry {
    values: Rc<[i64]>,
    range: (i64, i64),
    partition: Option<Partition>,
}

pub struct Tables {
    pub size: usize,
    pub everyone: Threads,
    entries: Vec<Entry>,
    ids: FxHashMap<Rc<[i64]>, Table>,
    results: FxHashMap<(BinaryOp, Known, Known), Known>,
    truths: FxHashMap<Known, Threads>,
    indicators: FxHashMap<Threads, Known>,
    classes: Vec<(Rc<[u16]>, Uniformity)>,
    partitions: FxHashMap<Rc<[u16]>, Partition>,
    meets: FxHashMap<(Partition, Partition), Partition>,
    gates: FxHashMap<(Known, Partition), Partition>,
    permutations: FxHashMap<(Known, Partition), Partition>,
    tiles: FxHashMap<usize, Partition>,
}

impl Tables {
    pub fn new(size: usize) -> Self {
        let mut tables = Tables {
            size,
            everyone: (0..size).collect(),
            entries: Vec::new(),
            ids: FxHashMap::default(),
            results: FxHashMap::default(),
            truths: FxHashMap::default(),
            indicators: FxHashMap::default(),
            classes: Vec::new(),
            partitions: FxHashMap::default(),
            meets: FxHashMap::default(),
            gates: FxHashMap::default(),
            permutations: FxHashMap::default(),
            tiles: FxHashMap::default(),
        };
        tables.intern(vec![0; size]);
        tables.intern_classes(vec![0; size]);
        tables
    }

    pub fn numbers_held(&self) -> usize {
        self.entries.len() * self.size
    }

    pub fn intern(&mut self, mut values: Vec<i64>) -> Known {
        let first = values[0];
        values.iter_mut().for_each(|value| *value = value.wrapping_sub(first));
        if let Some(&table) = self.ids.get(values.as_slice()) {
            return (table, first);
        }
        let range = values.iter().fold((0, 0), |(low, high), &value| (value.min(low), value.max(high)));
        let table = Table(self.entries.len() as u32);
        let values: Rc<[i64]> = values.into();
        self.ids.insert(values.clone(), table);
        self.entries.push(Entry { values, range, partition: None });
        (table, first)
    }

    pub fn values(&self, table: Table) -> &[i64] {
        &self.entries[table.0 as usize].values
    }

    pub fn range(&self, (table, constant): Known) -> (i64, i64) {
        let (low, high) = self.entries[table.0 as usize].range;
        (low.saturating_add(constant), high.saturating_add(constant))
    }

    pub fn apply(&mut self, op: BinaryOp, left: Known, right: Known) -> Known {
        match (op, left.0, right.0) {
            (_, Table::ZERO, Table::ZERO) => return (Table::ZERO, wrapping(op, left.1, right.1)),
            (BinaryOp::Add, table, Table::ZERO)
            | (BinaryOp::Add, Table::ZERO, table)
            | (BinaryOp::Sub, table, Table::ZERO) => {
                return (table, wrapping(op, left.1, right.1));
            }
            // Constants pass through linear steps, so that one result serves every trip of a loop.
            (BinaryOp::Add | BinaryOp::Sub, ..) if left.1 != 0 || right.1 != 0 => {
                return (self.apply(op, (left.0, 0), (right.0, 0)).0, wrapping(op, left.1, right.1));
            }
            (BinaryOp::Mul, _, Table::ZERO) if left.1 != 0 => {
                return (self.apply(op, (left.0, 0), right).0, wrapping(op, left.1, right.1));
            }
            _ => {}
        }
        if let Some(&result) = self.results.get(&(op, left, right)) {
            return result;
        }
        let pairs = self.values(left.0).iter().zip(self.values(right.0));
        let values = pairs.map(|(a, b)| wrapping(op, a.wrapping_add(left.1), b.wrapping_add(right.1))).collect();
        let result = self.intern(values);
        self.results.insert((op, left, right), result);
        result
    }

    /// The threads for which it is not 0.
    pub fn truth(&mut self, known: Known) -> Threads {
        let values = &self.entries[known.0.0 as usize].values;
        *self
            .truths
            .entry(known)
            .or_insert_with(|| (0..values.len()).filter(|&t| values[t].wrapping_add(known.1) != 0).collect())
    }

    pub fn indicator(&mut self, threads: Threads) -> Known {
        if let Some(&known) = self.indicators.get(&threads) {
            return known;
        }
        let known = self.intern((0..self.size).map(|thread| threads.contains(thread).into()).collect());
        self.indicators.insert(threads, known);
        known
    }

    pub fn classes(&self, partition: Partition) -> &[u16] {
        &self.classes[partition.0 as usize].0
    }

    pub fn uniformity(&self, partition: Partition) -> Uniformity {
        self.classes[partition.0 as usize].1
    }

    /// Each lane agrees with the same lane of every other warp.
    pub fn repeats_by_warp(&self, partition: Partition) -> bool {
        let classes = self.classes(partition);
        classes.iter().zip(classes.iter().skip(WARP_SIZE)).all(|(a, b)| a == b)
    }

    /// The widest group within which the members of `among` have the same key.
    pub fn agreement<K: PartialEq>(among: Threads, key: impl Fn(usize) -> K) -> Uniformity {
        let mut widest = Uniformity::Block;
        let mut members = among.iter();
        let Some(mut previous) = members.next() else { return widest };
        for thread in members {
            if key(thread) != key(previous) {
                widest = widest.min(Uniformity::Lanes(1 << (thread ^ previous).ilog2().min(5)));
                if widest == Uniformity::THREAD {
                    break;
                }
            }
            previous = thread;
        }
        widest
    }

    fn intern_classes(&mut self, classes: Vec<u16>) -> Partition {
        if let Some(&partition) = self.partitions.get(classes.as_slice()) {
            return partition;
        }
        let partition = Partition(self.classes.len() as u32);
        let uniformity = Self::agreement(self.everyone, |thread| classes[thread]);
        let classes: Rc<[u16]> = classes.into();
        self.partitions.insert(classes.clone(), partition);
        self.classes.push((classes, uniformity));
        partition
    }

    pub fn partition_by<K: Hash + Eq>(&mut self, key: impl Fn(&Self, usize) -> K) -> Partition {
        let mut numbers = FxHashMap::with_capacity_and_hasher(self.size, Default::default());
        let classes = (0..self.size).map(|thread| {
            let next = numbers.len() as u16;
            *numbers.entry(key(self, thread)).or_insert(next)
        });
        self.intern_classes(classes.collect())
    }

    pub fn partition(&mut self, table: Table) -> Partition {
        if let Some(partition) = self.entries[table.0 as usize].partition {
            return partition;
        }
        let partition = self.partition_by(|tables, thread| tables.values(table)[thread]);
        self.entries[table.0 as usize].partition = Some(partition);
        partition
    }

    /// Aligned groups of `width` threads.
    pub fn tiles(&mut self, width: usize) -> Partition {
        if let Some(&partition) = self.tiles.get(&width) {
            return partition;
        }
        let partition = self.intern_classes((0..self.size).map(|thread| (thread / width.max(1)) as u16).collect());
        self.tiles.insert(width, partition);
        partition
    }

    /// Threads share a class of the result if they share one in both.
    pub fn meet(&mut self, a: Partition, b: Partition) -> Partition {
        if a == b || b == Partition::UNIFORM {
            return a;
        }
        if a == Partition::UNIFORM {
            return b;
        }
        if let Some(&partition) = self.meets.get(&(a, b)) {
            return partition;
        }
        let partition = self.partition_by(|tables, thread| (tables.classes(a)[thread], tables.classes(b)[thread]));
        self.meets.insert((a, b), partition);
        partition
    }

    /// The partition after each thread has taken the value of thread `source`.
    pub fn permuted(&mut self, partition: Partition, source: Known) -> Partition {
        if let Some(&permuted) = self.permutations.get(&(source, partition)) {
            return permuted;
        }
        let permuted = self.partition_by(|tables, thread| {
            tables.classes(partition).get((tables.values(source.0)[thread] + source.1) as usize).copied()
        });
        self.permutations.insert((source, partition), permuted);
        permuted
    }

    /// The partition of `factor` times a symbol: threads whose factor is 0 agree, whatever the symbol.
    pub fn gate(&mut self, factor: Known, symbol: Partition) -> Partition {
        if let Some(&partition) = self.gates.get(&(factor, symbol)) {
            return partition;
        }
        let partition = self.partition_by(|tables, thread| {
            let value = tables.values(factor.0)[thread].wrapping_add(factor.1);
            (value, if value == 0 { 0 } else { tables.classes(symbol)[thread] })
        });
        self.gates.insert((factor, symbol), partition);
        partition
    }
}
