//! Hazards between blocks, which only a barrier of the grid orders.

use rustc_hash::FxHashSet;

use super::{Finder, Pair, overlap, verb};
use crate::analysis::domain::{Freedom, Input, Int, Literal, Op, Sym, Table, Taint};
use crate::analysis::trace::{Access, Action};
use crate::analysis::{Reach, Witness};

const MOST_ACCESSES: usize = 48;

impl Finder<'_, '_> {
    pub(super) fn find_between_blocks(&mut self, times: &[usize]) {
        let accesses = &self.trace.accesses;
        let has_blocks = self.root.grid.iter().flatten().any(|&blocks| blocks > 1);
        if self.has_protocol() || !has_blocks && !self.uses_block_index() {
            return;
        }
        let (times, mut sampled) = (&times[..times.len().min(MOST_ACCESSES)], FxHashSet::default());
        for (at, &second) in times.iter().enumerate() {
            for &first in times[..=at].iter().filter(|&&first| accesses[first].writes() || accesses[second].writes()) {
                let (a, b) = (&accesses[first], &accesses[second]);
                let mut pair = None;
                if a.writes() != b.writes() && self.uses_block_index() {
                    pair = self.block_pair(a, b).or_else(|| self.gathering_pair(a, b));
                }
                if pair.is_none() && sampled.insert((self.trace.text_of(a), self.trace.text_of(b))) {
                    pair = self.sampled_block_pair(a, b);
                }
                if let Some(pair) = pair
                    && !self.is_used_by_writer(a, b)
                    && !self.is_used_by_writer(b, a)
                {
                    let text = format!(
                        "thread {} of one block {} what thread {} of another {}",
                        pair.0,
                        verb(a),
                        pair.1,
                        verb(b)
                    );
                    // One block's lanes cannot picture it.
                    let witness = Witness { text, reach: Vec::new(), ..self.describe(a, b, pair) };
                    self.report(first, second, Reach::Blocks, Some(witness));
                }
            }
        }
    }

    pub(super) fn uses_block_index(&self) -> bool {
        let by_block = |sym: Sym| self.algebra.traits(sym).taint.has(Taint::BLOCK_INDEX);
        let is_by_block = |access: &Access| {
            by_block(access.address.sym)
                || matches!(access.action, Action::Write(value) if by_block(value.sym))
                || self.algebra.literals(access.active).iter().any(|literal| by_block(literal.sym))
        };
        *self.uses_block_index.get_or_init(|| self.trace.accesses.iter().any(is_by_block))
    }

    /// Whether the kernel tells its blocks apart on that axis.
    pub(super) fn uses_axis(&self, axis: usize) -> bool {
        let is_index = |(_, input): &(Sym, Input)| *input == Input::BlockIndex(axis);
        let Some((index, _)) = self.algebra.inputs().find(is_index) else { return false };
        let has_index = |sym: Sym| self.algebra.atoms(sym).is_some_and(|atoms| atoms.contains(&index));
        let stores_index = |access: &Access| matches!(access.action, Action::Write(value) if has_index(value.sym));
        self.trace
            .accesses
            .iter()
            .take(MOST_ACCESSES)
            .any(|access| has_index(access.address.sym) || stores_index(access))
    }

    /// Every block loads the value, and only the one that an equality picks both uses it and stores there.
    fn is_used_by_writer(&self, read: &Access, write: &Access) -> bool {
        self.conditions_of_use(read).iter().any(|literal| {
            literal.holds
                && matches!(self.algebra.op(literal.sym), Op::IsZero(_))
                && self.algebra.traits(literal.sym).taint == Taint::BLOCK_INDEX
                && self.algebra.literals(write.active).contains(literal)
        })
    }

    /// Each block writes a part of its own, and some block then reads that of block 1.
    fn gathering_pair(&mut self, write: &Access, read: &Access) -> Option<Pair> {
        let algebra = self.algebra;
        let (own, shared): (Vec<_>, Vec<_>) = algebra
            .terms(write.address.sym)
            .into_iter()
            .partition(|&(term, _)| algebra.traits(term).taint.has(Taint::BLOCK_INDEX));
        let [(block, step)] = own[..] else { return None };
        let is_plain = algebra.literals(write.active).is_empty()
            && algebra
                .literals(read.active)
                .iter()
                .all(|literal| algebra.traits(literal.sym).taint != Taint::DATA && !algebra.varies(literal.sym));
        if !write.writes()
            || *algebra.op(block) != Op::Fresh
            || algebra.varies(write.address.sym)
            || shared[..] != algebra.terms(read.address.sym)[..]
            || !is_plain
        {
            return None;
        }
        self.first_pair((write, Int { sym: read.address.sym, ..write.address.plus(step) }), (read, read.address))
    }

    pub(super) fn first_pair(
        &mut self,
        (a, a_address): (&Access, Int),
        (b, b_address): (&Access, Int),
    ) -> Option<Pair> {
        let algebra = self.algebra;
        let meetings = self.overlaps.certain(algebra, (a_address, a.bytes), (b_address, b.bytes), true)?;
        let member = |class: &overlap::Class, access: &Access| {
            class.iter().map(|&t| usize::from(t)).find(|&t| algebra.threads(access.active).contains(t))
        };
        meetings.iter().find_map(|(x, y)| member(x, a).zip(member(y, b)))
    }

    /// Threads of neighbouring blocks that collide.
    fn block_pair(&mut self, a: &Access, b: &Access) -> Option<Pair> {
        let algebra = self.algebra;
        let by_block = |sym: Sym| algebra.traits(sym).taint.has(Taint::BLOCK_INDEX);
        if a.address.sym != b.address.sym
            || algebra.varies(a.address.sym)
            || algebra.exclusive(a.active, b.active)
                && !algebra.literals(a.active).iter().any(|literal| by_block(literal.sym))
        {
            return None;
        }
        let block_terms: Vec<(Sym, i64)> =
            algebra.terms(a.address.sym).into_iter().filter(|&(term, _)| by_block(term)).collect();
        let guards = |access: &Access| algebra.literals(access.active).to_vec();
        let (writer, other) = if a.writes() { (a, b) } else { (b, a) };
        // Every block stores the same value before it reads it.
        let is_common = |value: Int| value.table == Table::ZERO && !algebra.varies(value.sym) && !by_block(value.sym);
        if matches!(a.action, Action::Write(value) if is_common(value))
            && block_terms.is_empty()
            && guards(a).iter().all(|literal| !by_block(literal.sym))
            && b.action == Action::Read
        {
            return None;
        }
        let step = match block_terms[..] {
            // Any block makes the other access, and the source tells the writer by its block or not at all.
            [] if guards(other).iter().all(|literal| !by_block(literal.sym))
                && guards(writer).iter().all(|literal| by_block(literal.sym) || !algebra.varies(literal.sym))
                && !matches!(writer.action, Action::Write(value) if value.as_constant().is_some() && other.action == Action::Read) =>
            {
                0
            }
            [(term, step)]
                if *algebra.op(term) == Op::Fresh
                    && a.address != b.address
                    && !algebra.traits(term).taint.has(Taint::DATA) =>
            {
                step
            }
            _ => return None,
        };
        let is_plain = |literal: &Literal| {
            let traits = algebra.traits(literal.sym);
            let picks_block = by_block(literal.sym)
                && !matches!(algebra.op(literal.sym), Op::Negative(_))
                && literal.holds
                && step != 0;
            !picks_block
                && !traits.taint.has(Taint::ATOMIC)
                && (!algebra.varies(literal.sym)
                    || by_block(literal.sym) && traits.freedom == Freedom::Free && !traits.taint.has(Taint::DATA))
        };
        let spans_block = |access: &Access| {
            algebra.threads(access.active).count() > 1 && access.address.without_sym().as_constant().is_none()
        };
        if !guards(a).iter().chain(&guards(b)).all(is_plain)
            || !self.attempt.shape.proved && spans_block(writer) && (step == 0 || a.address.table != b.address.table)
        {
            return None;
        }
        [step, -step].into_iter().find_map(|shift| self.first_pair((a, a.address), (b, b.address.plus(shift))))
    }
}
