//! Runs one warp until each of its threads has exited, or waits for others.

use super::POISON;
use super::memory::{Memory, write};
use super::program::{Lanes, Op, Program, lanes};
use crate::error::{Result, error};

pub(super) struct Schedule {
    pub(super) reverse: bool,
    /// For this many more instructions each lane runs alone for as long as it can, which shows
    /// races within a warp. Then lanes run together, which is many times faster.
    pub(super) apart: u64,
}

pub(super) struct Warp {
    /// The index in the block of lane 0.
    pub(super) first: usize,
    pub(super) registers: Vec<Lanes>,
    local: Vec<u8>,
    /// The next instruction of each lane, or the one at which it waits.
    pub(super) at: [usize; 32],
    pub(super) present: u32,
    pub(super) ready: u32,
    pub(super) waiting: u32,
}

impl Warp {
    pub(super) fn new(program: &Program) -> Self {
        let mut registers = vec![[POISON; 32]; program.registers];
        for &(register, value) in &program.constants {
            registers[register] = [value; 32];
        }
        let local = vec![0; 32 * program.local.size];
        Self {
            first: 0,
            registers,
            local,
            at: [0; 32],
            present: 0,
            ready: 0,
            waiting: 0,
        }
    }

    pub(super) fn start(&mut self, program: &Program, first: usize, threads: usize) {
        self.first = first;
        self.present = u32::MAX >> (32 - threads.min(32));
        self.ready = self.present;
        self.at = [program.labels[program.start]; 32];
        self.local.fill(POISON as u8);
    }

    pub(super) fn run(&mut self, memory: &mut Memory, schedule: &mut Schedule) -> Result {
        while let Some(leader) = lanes(self.ready, schedule.reverse).next() {
            if schedule.apart > 0 {
                self.advance(memory, schedule, 1 << leader, usize::MAX)?;
            } else {
                // The hindmost lanes go first, up to the next ones, so that branches join again.
                let places = || lanes(self.ready, false).map(|lane| self.at[lane]);
                let hindmost = places().min().unwrap_or(0);
                let next = places()
                    .filter(|&at| at > hindmost)
                    .min()
                    .unwrap_or(usize::MAX);
                self.advance(
                    memory,
                    schedule,
                    self.select(self.ready, |lane| self.at[lane] == hindmost),
                    next,
                )?;
            }
            if self.ready == 0 {
                self.meet_within(memory);
            }
        }
        Ok(())
    }

    pub(super) fn select(&self, mask: u32, test: impl Fn(usize) -> bool) -> u32 {
        if mask == u32::MAX {
            return (0..32).fold(0, |chosen, lane| chosen | u32::from(test(lane)) << lane);
        }
        lanes(mask, false).fold(0, |chosen, lane| chosen | u32::from(test(lane)) << lane)
    }

    fn go(&mut self, mask: u32, at: usize) {
        lanes(mask, false).for_each(|lane| self.at[lane] = at);
    }

    /// Runs lanes that are at one instruction until they part, stop or reach `limit`.
    fn advance(
        &mut self,
        memory: &mut Memory,
        schedule: &mut Schedule,
        mask: u32,
        limit: usize,
    ) -> Result {
        let program = memory.program;
        let mut at = self.at[mask.trailing_zeros() as usize];
        while at < limit {
            schedule.apart = schedule.apart.saturating_sub(1);
            let instruction = &program.code[at];
            let active = instruction.guard.map_or(mask, |(predicate, wanted)| {
                let predicate = &self.registers[predicate];
                self.select(mask, |lane| (predicate[lane] & 1 == 1) == wanted)
            });
            if let Some(counts) = &mut memory.counts {
                counts.step(program, at, mask);
            }
            at += 1;
            match &instruction.op {
                Op::Compute(compute) => compute(&mut self.registers, active),
                _ if active == 0 => {}
                &Op::Branch(label) if active == mask => at = program.labels[label],
                op => {
                    let jumps = matches!(
                        op,
                        Op::Branch(_) | Op::Switch(..) | Op::Return(_) | Op::Meet(_) | Op::Exit
                    );
                    for lane in lanes(active, schedule.reverse) {
                        if let Err(error) = self.step(op, memory, lane, active, at - 1) {
                            let source = &program.sources[instruction.source];
                            return Err(error
                                .within(format_args!("thread {}, `{source}`", self.first + lane)));
                        }
                    }
                    if jumps {
                        self.go(mask & !active, at);
                        return Ok(());
                    }
                }
            }
        }
        self.go(mask, at);
        Ok(())
    }

    #[inline(always)]
    fn step(
        &mut self,
        op: &Op,
        memory: &mut Memory,
        lane: usize,
        active: u32,
        at: usize,
    ) -> Result {
        let (registers, local, labels) =
            (&mut self.registers, &mut self.local, &memory.program.labels);
        match *op {
            Op::Compute(ref compute) => compute(registers, 1 << lane),
            Op::Load(ref access, ref values) => {
                let bytes = memory.locate(
                    access,
                    values.len(),
                    registers,
                    local,
                    self.first + lane,
                    at,
                )?;
                for (i, &register) in values.iter().enumerate() {
                    registers[register][lane] =
                        access.read(&bytes[i * access.size..][..access.size]);
                }
            }
            Op::Store(ref access, ref values) => {
                let bytes = memory.locate(
                    access,
                    values.len(),
                    registers,
                    local,
                    self.first + lane,
                    at,
                )?;
                for (i, &register) in values.iter().enumerate() {
                    write(
                        &mut bytes[i * access.size..][..access.size],
                        registers[register][lane],
                    );
                }
            }
            Op::Atomic {
                ref access,
                old,
                operands: [b, c],
                ref update,
            } => {
                let bytes = memory.locate(access, 1, registers, local, self.first + lane, at)?;
                let value = access.read(bytes);
                write(bytes, update(value, registers[b][lane], registers[c][lane]));
                registers[old][lane] = value;
            }
            Op::Pass { to, from, size } => {
                let bytes = memory.local(local, lane, from, size)?.to_vec();
                memory.local(local, lane, to, size)?.copy_from_slice(&bytes);
            }
            Op::ActiveMask(register) => registers[register][lane] = active.into(),
            Op::Branch(label) => self.at[lane] = labels[label],
            Op::Switch(index, ref targets) => {
                let index = registers[index][lane] as u32 as usize;
                let label = targets
                    .get(index)
                    .ok_or_else(|| error!(LAUNCH_FAILED, "no target {index}"))?;
                self.at[lane] = labels[*label];
            }
            Op::Return(link) => self.at[lane] = labels[registers[link][lane] as usize],
            Op::Meet(_) => {
                self.at[lane] = at;
                self.ready &= !(1 << lane);
                self.waiting |= 1 << lane;
            }
            Op::Exit => self.ready &= !(1 << lane),
            Op::Trap => return Err(error!(LAUNCH_FAILED, "the kernel trapped")),
        }
        Ok(())
    }
}
