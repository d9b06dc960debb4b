//! Barriers, shuffles and votes. Every thread that one names must reach that same instruction.

use super::POISON;
use super::memory::Memory;
use super::program::{Lanes, Op, Program, Register, Update, lanes};
use super::warp::Warp;
use crate::error::{Result, error};

pub(crate) struct Meeting {
    pub(crate) kind: MeetingKind,
    /// What each thread brings.
    pub(crate) value: Register,
    /// The mask of lanes, or the barrier's number.
    pub(crate) group: Register,
    pub(crate) results: Vec<Register>,
}

pub(crate) enum MeetingKind {
    Block(Vote),
    /// `bar.warp.sync`, the only meeting within a warp that orders memory accesses.
    Warp,
    Vote(Vote),
    Shuffle {
        mode: Shuffle,
        lane: Register,
        bounds: Register,
    },
    Reduce(Update),
}

#[derive(Clone, Copy)]
pub(crate) enum Vote {
    All,
    Any,
    Uniform,
    Count,
    Ballot,
}

#[derive(Clone, Copy)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Vote {
    fn tally(self, ayes: u32, voters: u32, ballot: u32) -> u64 {
        match self {
            Self::All => (ayes == voters).into(),
            Self::Any => (ayes > 0).into(),
            Self::Uniform => (ayes == 0 || ayes == voters).into(),
            Self::Count => ayes.into(),
            Self::Ballot => ballot.into(),
        }
    }
}

impl Shuffle {
    /// The lane to read, if it is in range.
    fn source(self, lane: usize, operand: u64, bounds: u64) -> Option<usize> {
        let [lane, b, clamp, segment] =
            [lane as u64, operand, bounds, bounds >> 8].map(|x| x as i32 & 31);
        let bound = lane & segment | clamp & !segment;
        let source = match self {
            Self::Up => return (lane - b >= bound).then_some((lane - b) as usize),
            Self::Down => lane + b,
            Self::Butterfly => lane ^ b,
            Self::Index => lane & segment | b & !segment,
        };
        (source <= bound).then_some(source as usize)
    }
}

fn meeting_at(program: &Program, at: usize) -> &Meeting {
    match &program.code[at].op {
        Op::Meet(meeting) => meeting,
        _ => unreachable!("a thread waits only at a meeting"),
    }
}

impl Warp {
    /// The lanes that wait at an instruction with the given `group` operand.
    fn arrived(&self, meeting: &Meeting, at: usize, group: u32) -> u32 {
        self.select(self.waiting, |lane| {
            self.at[lane] == at && self.registers[meeting.group][lane] as u32 == group
        })
    }

    fn ballot(&self, meeting: &Meeting, members: u32) -> u32 {
        self.select(members, |lane| self.registers[meeting.value][lane] & 1 == 1)
    }

    fn release(&mut self, meeting: &Meeting, members: u32, results: &[Lanes]) {
        for lane in lanes(members, false) {
            for (&register, result) in meeting.results.iter().zip(results) {
                self.registers[register][lane] = result[lane];
            }
            self.at[lane] += 1;
        }
        self.waiting &= !members;
        self.ready |= members;
    }

    /// Completes the warp-wide meetings at which everyone has arrived.
    pub(super) fn meet_within(&mut self, memory: &mut Memory) {
        let program = memory.program;
        let mut unseen = self.waiting;
        while let Some(leader) = lanes(unseen, false).next() {
            let meeting = meeting_at(program, self.at[leader]);
            let named = self.registers[meeting.group][leader] as u32;
            let members = self.arrived(meeting, self.at[leader], named);
            unseen &= !members;
            let values = &self.registers[meeting.value];
            let mut results = [[0; 32]; 2];
            match meeting.kind {
                _ if members != named & self.present => continue,
                MeetingKind::Block(_) => continue,
                MeetingKind::Warp => {
                    if let Some(races) = &mut memory.races {
                        races.warp_barrier(self.first, members);
                    }
                }
                MeetingKind::Vote(vote) => {
                    let ballot = self.ballot(meeting, members);
                    results[0].fill(vote.tally(ballot.count_ones(), members.count_ones(), ballot));
                }
                MeetingKind::Reduce(ref update) => {
                    let total = lanes(members, false)
                        .map(|lane| values[lane])
                        .reduce(|a, b| update(a, b, 0));
                    results[0].fill(total.unwrap_or(POISON));
                }
                MeetingKind::Shuffle {
                    mode,
                    lane: operand,
                    bounds,
                } => {
                    for lane in lanes(members, false) {
                        let source = mode.source(
                            lane,
                            self.registers[operand][lane],
                            self.registers[bounds][lane],
                        );
                        results[1][lane] = source.is_some().into();
                        let source = source.unwrap_or(lane);
                        results[0][lane] = if members >> source & 1 == 1 {
                            values[source]
                        } else {
                            POISON
                        };
                    }
                }
            }
            self.release(meeting, members, &results);
        }
    }
}

/// Completes the barrier at which a stopped block waits. Returns false if all threads have exited.
pub(super) fn meet_across(warps: &mut [Warp], program: &Program, threads: u32) -> Result<bool> {
    let Some(warp) = warps.iter().find(|warp| warp.waiting != 0) else {
        return Ok(false);
    };
    let leader = warp.waiting.trailing_zeros() as usize;
    let at = warp.at[leader];
    let meeting = meeting_at(program, at);
    let group = warp.registers[meeting.group][leader] as u32;
    let (arrived, named) = if let MeetingKind::Block(vote) = meeting.kind {
        let arrived: u32 = warps
            .iter()
            .map(|warp| warp.arrived(meeting, at, group).count_ones())
            .sum();
        if arrived == threads {
            let ayes = warps
                .iter()
                .map(|warp| warp.ballot(meeting, warp.present).count_ones())
                .sum();
            for warp in warps {
                warp.release(meeting, warp.present, &[[vote.tally(ayes, threads, 0); 32]]);
            }
            return Ok(true);
        }
        (arrived, threads)
    } else {
        (
            warp.arrived(meeting, at, group).count_ones(),
            (group & warp.present).count_ones(),
        )
    };
    let (thread, source) = (
        warp.first + leader,
        &program.sources[program.code[at].source],
    );
    Err(error!(
        LAUNCH_FAILED,
        "thread {thread} waits at `{source}`, which {arrived} of {named} threads reach"
    ))
}
