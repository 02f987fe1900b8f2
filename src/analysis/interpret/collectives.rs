//! What barriers, shuffles and votes compute, and the facts of their sites.

use super::Interpreter;
use super::active_mask::ActiveMask;
use super::value::Party;
use crate::analysis::domain::{ANY, Active, Freedom, Int, Op, Partition, Taint, Threads, Traits};
use crate::analysis::survey::Site;
use crate::analysis::trace::Cover;
use crate::analysis::{Fault, SiteFacts, Uniformity, Witness};
use crate::builtins::{self, Meaning};
use crate::ir::{BinaryOp, Members, Operation, Shuffle};
use crate::source::Loc;
use crate::warp::{WARP_SIZE, warp_of};

/// Whether every member gets the same value from a collective. CUB gives its result to the first alone.
fn gives_one_result(site: &Site) -> bool {
    site.intrinsic.members == Members::Mask || builtins::of_group(&site.name).is_some_and(|row| row.is(Meaning::Reduce))
}

impl<'u> Interpreter<'u> {
    /// `args` are those after the mask or the group.
    pub(super) fn collective(&mut self, site: &Site, loc: &'u Loc, party: Party, args: &[Int]) -> Int {
        self.interest += 1;
        args.iter().for_each(|&arg| self.note_use(arg));
        let party = match party {
            Party::Mask(mask) => Party::Mask(self.algebra.wrap(mask, 4, false)),
            _ => party,
        };
        let operation = site.intrinsic.operation;
        let arg = |at: usize| args.get(at).copied().unwrap_or(Int::UNSET);
        let width = match party {
            Party::Tile(size) => Some(size),
            Party::Coalesced(_) | Party::Unknown => None,
            _ => args
                .get(2)
                .map_or(Some(WARP_SIZE as i64), |width| width.as_constant())
                .filter(|width| (1..=WARP_SIZE as i64).contains(width) && width.count_ones() == 1)
                .map(|width| width as usize),
        };
        let source = match (operation, width) {
            (Operation::Shuffle(kind), Some(width)) if arg(1).is_known() => {
                Some(self.source_lanes(kind, arg(1), width))
            }
            _ => None,
        };
        let from_active_mask = matches!(party, Party::Mask(mask) | Party::Coalesced(mask) if self.algebra.taint(mask).has(Taint::ACTIVE_MASK));
        self.note_site(site, party, width, source, from_active_mask);
        let is_sound = self.check_participation(site, loc, party);
        if from_active_mask {
            self.note_active_mask_use(site, party, arg(1));
        } else if let Some(origin) = &mut self.active_mask {
            origin.shuffled_since |= matches!(operation, Operation::Shuffle(_));
        }
        let result = match operation {
            Operation::Sync | Operation::SyncVote => {
                let cover = match party {
                    Party::Grid | Party::Cluster => Cover::Grid,
                    Party::Block => Cover::Block,
                    Party::Tile(size) => Cover::Tile(size),
                    Party::Mask(mask) | Party::Coalesced(mask) => Cover::Mask(mask),
                    Party::Implicit | Party::Unknown => Cover::Protocol,
                };
                self.wait(cover, loc);
                let traits = self.algebra.derived(args);
                self.algebra.fresh(Traits { taint: traits.taint, ..Traits::uniform(Freedom::Free) })
            }
            Operation::ActiveMask => {
                let misuse = self.defect(Fault::ActiveMaskAsGroup, site, self.split_warp_witness());

                let partition = self.algebra.tables.tiles(WARP_SIZE);
                let mask = self.algebra.fresh(Traits {
                    partition,
                    taint: Taint::ACTIVE_MASK,
                    range: (1, 0xffff_ffff),
                    ..Traits::uniform(Freedom::Opaque)
                });
                self.active_mask =
                    Some(ActiveMask { loc, mask: mask.sym, active: self.flow.active, misuse, shuffled_since: false });
                mask
            }
            Operation::Shuffle(kind) => {
                let absent = source.filter(|_| is_sound).and_then(|source| self.absent_sources(site, party, source));
                self.shuffled(kind, party, (arg(0), arg(1)), width, source, absent)
            }
            Operation::Ballot => self.ballot(party, arg(0)),
            Operation::Any | Operation::All if self.is_uniform_in(party, arg(0)) => self.algebra.truth(arg(0)),
            Operation::Any | Operation::All if let Some(vote) = self.known_vote(operation, party, arg(0)) => vote,
            Operation::Any | Operation::All | Operation::Uni => {
                let vote = self.group_result(party, args);
                self.algebra.truth(vote)
            }
            Operation::Collective if gives_one_result(site) => self.group_result(party, args),
            Operation::Match | Operation::Collective => {
                let (group, unknown) = (self.group_result(party, args), self.algebra.unknown());
                self.blend(&[group, unknown])
            }
        };
        if from_active_mask && matches!(operation, Operation::Any | Operation::All | Operation::Ballot) {
            self.note_loose_vote(result);
        }
        result
    }

    /// The classes of threads that get the same result from a collective.
    fn partition_of(&mut self, party: Party) -> Partition {
        match party {
            Party::Grid | Party::Cluster | Party::Block => Partition::UNIFORM,
            Party::Tile(size) => self.algebra.tables.tiles(size),
            Party::Mask(mask) | Party::Coalesced(mask) => {
                let (warps, masks) = (self.algebra.tables.tiles(WARP_SIZE), self.algebra.partition(mask));
                self.algebra.tables.meet(warps, masks)
            }
            Party::Implicit => self.algebra.tables.tiles(WARP_SIZE),
            Party::Unknown => self.algebra.tables.tiles(1),
        }
    }

    fn is_uniform_in(&mut self, party: Party, value: Int) -> bool {
        let (groups, classes) = (self.partition_of(party), self.algebra.partition(value));
        party != Party::Unknown && self.algebra.tables.meet(groups, classes) == groups
    }

    fn group_traits(&mut self, party: Party, args: &[Int]) -> Traits {
        let mut traits = self.algebra.derived(args);
        traits.taint = traits.taint | Taint::SHUFFLE;
        if let Party::Mask(mask) | Party::Coalesced(mask) = party {
            traits.taint = traits.taint | self.algebra.taint(mask);
        }
        if traits.freedom == Freedom::Fixed || party == Party::Unknown {
            traits.freedom = Freedom::Opaque;
        }
        // Warps that work on the same values, as in the last step of a block's all-reduce, get the same result.
        let is_repeated = self.algebra.tables.size > WARP_SIZE
            && self.algebra.tables.repeats_by_warp(traits.partition)
            && !matches!(party, Party::Grid | Party::Cluster | Party::Block);
        let partition = self.partition_of(party);
        if is_repeated
            && partition == self.algebra.tables.tiles(WARP_SIZE)
            && self.control_of(self.flow).together == Uniformity::Block
            && self.algebra.tables.size.is_multiple_of(WARP_SIZE)
            && !traits.taint.has(Taint::ACTIVE_MASK)
        {
            return Traits { partition: Partition::UNIFORM, range: ANY, garbage: None, ..traits };
        }
        Traits { partition, range: ANY, garbage: None, ..traits }
    }

    fn group_result(&mut self, party: Party, args: &[Int]) -> Int {
        let traits = self.group_traits(party, args);
        self.algebra.fresh(traits)
    }

    fn known_vote(&mut self, operation: Operation, party: Party, predicate: Int) -> Option<Int> {
        let holds = self.algebra.truth(predicate);
        let sought = if operation == Operation::All { self.algebra.not(holds) } else { holds };
        let ballot = sought.is_known().then(|| self.ballot(party, sought)).filter(|ballot| ballot.is_known())?;
        let found = self.algebra.truth(ballot);
        Some(if operation == Operation::All { self.algebra.not(found) } else { found })
    }

    fn ballot(&mut self, party: Party, predicate: Int) -> Int {
        let holds = self.algebra.truth(predicate);
        let voters = self.algebra.narrow(self.flow.active, holds);
        let spans_warp = match party {
            Party::Mask(mask) if mask.is_known() => {
                let callers = self.algebra.threads(self.flow.active);
                callers.iter().all(|thread| callers.0[warp_of(thread)] & !(self.algebra.at(mask, thread) as u32) == 0)
            }
            Party::Mask(mask) => matches!(self.algebra.op(mask.sym), Op::Ballot(_)),
            _ => party == Party::Implicit || party == Party::Tile(WARP_SIZE),
        };
        if !spans_warp {
            return self.group_result(party, &[predicate]);
        }
        let is_sure = self.algebra.literals_beyond(voters, self.flow.active).is_empty()
            && self
                .algebra
                .literals(voters)
                .iter()
                .all(|literal| self.algebra.uniformity_of(literal.sym) >= Uniformity::WARP);
        if is_sure {
            let threads = *self.algebra.threads(voters);
            return self.algebra.tabulate(|_, thread| threads.0[warp_of(thread)].into());
        }
        let membership = self.algebra.membership(voters, Active::EVERYONE);
        let traits = Traits { range: (0, 0xffff_ffff), ..self.group_traits(party, &[membership]) };
        self.algebra.symbol(Op::Ballot(voters), |_| traits)
    }

    /// The thread that each thread reads.
    fn source_lanes(&mut self, kind: Shuffle, arg: Int, width: usize) -> Int {
        if let Some(&source) = self.shuffle_sources.get(&(kind, arg, width)) {
            return source;
        }
        let source = self.algebra.tabulate(|algebra, thread| {
            let (arg, first) = (algebra.at(arg, thread) as usize % width.max(WARP_SIZE), thread / width * width);
            let source = match kind {
                Shuffle::Index => first + arg % width,
                Shuffle::Up => thread.checked_sub(arg).filter(|&source| source >= first).unwrap_or(thread),
                Shuffle::Down => thread + arg,
                Shuffle::Xor => thread ^ arg,
            };
            (if source < first + width { source } else { thread }) as i64
        });
        self.shuffle_sources.insert((kind, arg, width), source);
        source
    }

    fn shuffled(
        &mut self,
        kind: Shuffle,
        party: Party,
        (value, arg): (Int, Int),
        width: Option<usize>,
        source: Option<Int>,
        absent: Option<(Threads, usize)>,
    ) -> Int {
        let mut traits = self.group_traits(party, &[value, arg]);
        let operands = self.algebra.derived(&[value, arg]).partition;
        let is_repeated = self.algebra.tables.size > WARP_SIZE && self.algebra.tables.repeats_by_warp(operands);
        let lanes_differ = match kind {
            _ if is_repeated => Freedom::Opaque,
            Shuffle::Up | Shuffle::Down => Freedom::Free,
            Shuffle::Index | Shuffle::Xor => Freedom::Coarse,
        };
        let is_warp_uniform = self.algebra.uniformity(value.sym.into()) >= Uniformity::WARP;
        let Some(source) = source else {
            if is_warp_uniform
                && self.algebra.uniformity(value) >= Uniformity::WARP
                && !traits.taint.has(Taint::ACTIVE_MASK)
            {
                return value;
            }
            let segments = match party {
                Party::Coalesced(_) => self.partition_of(party),
                _ => self.algebra.tables.tiles(width.filter(|_| kind == Shuffle::Index).unwrap_or(1)),
            };
            let arguments = self.algebra.partition(arg);
            traits.partition = self.algebra.tables.meet(segments, arguments);
            if self.algebra.tables.uniformity(traits.partition) < Uniformity::WARP {
                traits.freedom = traits.freedom.max(lanes_differ);
            }
            return self.algebra.fresh(traits);
        };
        let last = self.algebra.tables.size - 1;
        let inherited = self.algebra.garbage_of(value).map(|(marked, shuffle)| {
            (
                (0..=last)
                    .filter(|&thread| marked.contains(self.algebra.at(source, thread) as usize))
                    .collect::<Threads>(),
                shuffle,
            )
        });
        let garbage = [inherited, absent].into_iter().flatten().reduce(|a, b| (a.0 | b.0, a.1));
        traits.garbage = garbage.and_then(|garbage| self.algebra.mark_garbage(garbage));
        if is_warp_uniform && traits.garbage.is_none() && !traits.taint.has(Taint::ACTIVE_MASK) {
            let known = self
                .algebra
                .tabulate(|algebra, thread| algebra.at(value, (algebra.at(source, thread) as usize).min(last)));
            return Int { sym: value.sym, ..known };
        }
        let classes = self.algebra.partition(value);
        traits.partition = self.algebra.tables.permuted(classes, (source.table, source.constant));
        // A butterfly leaves all lanes with the same value, which the partition does not show.
        if kind != Shuffle::Index {
            traits.freedom = traits.freedom.max(lanes_differ);
        }
        self.algebra.fresh(traits)
    }

    fn note_site(
        &mut self,
        site: &Site,
        party: Party,
        width: Option<usize>,
        source: Option<Int>,
        from_active_mask: bool,
    ) {
        let threads = *self.algebra.threads(self.flow.active);
        let reach = match (site.intrinsic.operation, source) {
            (_, Some(source)) => {
                let distance = self.algebra.binary(BinaryOp::BitXor, source, self.rank);
                threads
                    .iter()
                    .map(|thread| self.algebra.at(distance, thread) as usize + 1)
                    .max()
                    .unwrap_or(1)
                    .next_power_of_two()
            }
            (Operation::Shuffle(kind), None) if kind != Shuffle::Xor => width.unwrap_or(WARP_SIZE),
            _ => WARP_SIZE,
        };
        let is_sure = self
            .algebra
            .literals(self.flow.active)
            .iter()
            .all(|literal| self.algebra.uniformity_of(literal.sym) >= Uniformity::WARP);
        let mut warps = threads.0.into_iter().filter(|&lanes| lanes != 0);
        let callers = warps.next().filter(|&first| is_sure && warps.all(|lanes| lanes == first));
        let example = (!self.facts.sites.contains_key(&site.loc)).then(|| Witness {
            text: format!("in {}, {} can reach it", self.describe_block(), threads.describe("thread")),
            read: source.map_or(Vec::new(), |source| {
                self.words(threads.iter().map(|thread| self.algebra.at(source, thread) as usize).collect())
            }),
            ..self.picture(threads)
        });
        let facts = SiteFacts {
            intrinsic: site.intrinsic,
            name: site.name.clone(),
            function: self.frame().function.key,
            in_ptx: site.in_ptx,
            control: Some(self.control_of(self.flow)),
            reach: reach.min(WARP_SIZE) as u8,
            width: width.map(|width| width.min(WARP_SIZE) as u8),
            callers,
            mask: match party {
                Party::Mask(mask) => mask.as_constant().map(|mask| mask as u32),
                _ => None,
            },
            active_mask: self.active_mask.as_ref().filter(|_| from_active_mask).map(|origin| *origin.loc),
            example,
        };
        self.facts.note_site(site.loc, facts);
    }
}
