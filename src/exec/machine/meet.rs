//! Shuffles, votes and warp syncs.

use super::{Group, Machine};
use crate::exec::number::{LANES, Lanes, lanes_of};
use crate::exec::program::{Meet, MeetKind, Op};
use crate::exec::run::{Fault, FaultKind, Schedule};

impl Machine<'_, '_> {
    fn meet_at(&self, pc: u32) -> Meet {
        match self.program.ops[pc as usize] {
            Op::Meet(meet) => meet,
            _ => unreachable!("lanes wait for each other only at a `Meet`"),
        }
    }

    pub(super) fn mask_of(&self, warp: usize, pc: u32, lane: usize) -> u32 {
        self.get(warp, self.meet_at(pc).mask)[lane] as u32
    }

    /// The lanes of a group that give this mask.
    fn giving(&self, warp: usize, group: Group, mask: u32) -> u32 {
        let (masks, mut lanes) = (self.get(warp, self.meet_at(group.pc).mask), 0);
        for (lane, given) in masks.iter().enumerate() {
            lanes |= u32::from(*given as u32 == mask) << lane;
        }
        lanes & group.lanes
    }

    /// Says whether the whole group may go on at once. If not, it has been set to wait.
    pub(super) fn meet(&mut self, warp: usize, group: Group, meet: Meet) -> Result<bool, Fault> {
        let (mut left, mut teams) = (group.lanes, smallvec::SmallVec::<[(u32, u32); 4]>::new());
        while left != 0 {
            let mask = self.mask_of(warp, group.pc, left.trailing_zeros() as usize);
            let lanes = self.giving(warp, group, mask);
            teams.push((mask, lanes));
            left &= !lanes;
        }
        if self.settings.schedule != Schedule::Independent {
            // In lock step a wrong mask does no harm, and a shuffle can read any lane that runs along.
            let are_exact = teams.iter().all(|(mask, lanes)| mask & group.lanes == *lanes);
            if !are_exact || matches!(meet.kind, MeetKind::Shuffle(_)) {
                teams = smallvec::smallvec![(group.lanes, group.lanes)];
            }
        } else if let Some(&(mask, lanes)) = teams.iter().find(|(mask, lanes)| lanes & !mask != 0) {
            return Err(self.fault(FaultKind::OutsideOwnMask(mask), warp, Group { lanes: lanes & !mask, ..group }));
        } else if teams.iter().any(|(mask, lanes)| mask & self.warps[warp].live != *lanes) {
            self.warps[warp].at_meet.push(group);
            self.release_meets(warp);
            return Ok(false);
        }
        for (mask, lanes) in teams {
            self.perform(warp, mask, &[Group { lanes, ..group }]);
        }
        Ok(true)
    }

    /// Lets each set of lanes go on whose mask names no live lane that has not come. They may stand at several places.
    pub(super) fn release_meets(&mut self, warp: usize) {
        let mut untried = self.warps[warp].at_meet.iter().fold(0, |lanes, group| lanes | group.lanes);
        while let Some(&first) = self.warps[warp].at_meet.iter().find(|group| group.lanes & untried != 0) {
            let mask = self.mask_of(warp, first.pc, (first.lanes & untried).trailing_zeros() as usize);
            let (mut team, mut present) = (Vec::new(), 0);
            for &group in &self.warps[warp].at_meet {
                let lanes = self.giving(warp, group, mask);
                if lanes != 0 && self.meet_at(group.pc).kind == self.meet_at(first.pc).kind {
                    team.push(Group { lanes, ..group });
                    present |= lanes;
                }
            }
            untried &= !present;
            if present == mask & self.warps[warp].live {
                self.perform(warp, mask, &team);
                let state = &mut self.warps[warp];
                state.at_meet.retain(|group| {
                    group.lanes &= !present;
                    group.lanes != 0
                });
                team.into_iter().for_each(|group| state.park(group.pc + 1, group.lanes));
            }
        }
    }

    fn perform(&mut self, warp: usize, mask: u32, team: &[Group]) {
        let kind = self.meet_at(team[0].pc).kind;
        if kind == MeetKind::Sync {
            return self.memory.races.warp_sync(warp, mask);
        }
        let (mut values, mut present, mut votes): (Lanes, u32, u32) = ([0; LANES], 0, 0);
        for group in team {
            let given = self.get(warp, self.meet_at(group.pc).value);
            for lane in lanes_of(group.lanes) {
                values[lane] = given[lane];
                votes |= u32::from(given[lane] != 0) << lane;
            }
            present |= group.lanes;
        }
        for group in team {
            let meet = self.meet_at(group.pc);
            let (sources, mut results) = (*self.get(warp, meet.source), [0; LANES]);
            for lane in lanes_of(group.lanes) {
                let source = sources[lane] as usize;
                results[lane] = match kind {
                    MeetKind::Shuffle(_) if source < LANES && present >> source & 1 == 1 => values[source],
                    MeetKind::Shuffle(_) | MeetKind::Sync => {
                        self.run.read_absent_lane = true;
                        u64::from_le_bytes([self.settings.absent; 8])
                    }
                    MeetKind::Ballot => votes.into(),
                    MeetKind::Any => (votes != 0).into(),
                    MeetKind::All => (votes == present).into(),
                    MeetKind::AllNamed => (votes == present && mask & !self.warps[warp].live == 0).into(),
                    MeetKind::Uniform => (votes == 0 || votes == present).into(),
                    MeetKind::Match => {
                        lanes_of(present).filter(|other| values[*other] == values[lane]).map(|other| 1 << other).sum()
                    }
                };
            }
            self.set(warp, meet.to, group.lanes, &results);
        }
    }
}
