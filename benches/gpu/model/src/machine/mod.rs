//! Executes one block of machine code. NVIDIA does not document it, so the meanings are inferred from the mnemonics.
//!
//! Where a warp's threads diverge, those at the lowest address run first.

mod float;
mod integer;
mod registers;
mod transfer;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use self::registers::{Lanes, Registers, each, lanes_in};
use self::transfer::Spaces;
use crate::caches::Caches;
use crate::gpu::{PIPE_LATENCY, TAKEN_BRANCH_STALL};
use crate::replay::{Pipe, Step, Trace, Traffic};
use crate::sass::{INSTRUCTION_BYTES, Instruction, Operand};
use crate::{Launch, Memory};

/// Where the constants hold the launch's shape, the top of the stack, and the parameters.
const SHAPE_OFFSET: usize = 0;
const STACK_OFFSET: usize = 0x28;
const PARAMETER_OFFSET: usize = 0x210;
const CONSTANT_BYTES: usize = 8192;

struct Warp<'a> {
    registers: Registers<'a>,
    /// Each thread's next instruction.
    next: Lanes,
    /// The threads that have not exited, and those of them that wait for the rest of their warp.
    alive: u32,
    waiting: u32,
    /// The threads that will meet at each convergence barrier.
    members: BTreeMap<&'a str, u32>,
    steps: Vec<Step>,
}

pub(crate) fn run_block(
    launch: &Launch,
    block: [u32; 2],
    memory: &mut Memory,
    caches: &mut Caches,
) -> Result<Trace> {
    let mut constants = vec![0; CONSTANT_BYTES];
    let shape = [
        launch.block[0],
        launch.block[1],
        1,
        launch.grid[0],
        launch.grid[1],
        launch.grid[2],
    ]
    .map(u32::to_le_bytes);
    for (offset, bytes) in [
        (SHAPE_OFFSET, shape.as_flattened()),
        (STACK_OFFSET, &transfer::STACK_BYTES.to_le_bytes()),
        (PARAMETER_OFFSET, &launch.parameters),
    ] {
        constants[offset..][..bytes.len()].copy_from_slice(bytes);
    }
    let warp = |first: u32| Warp {
        registers: Registers::new(&constants, block, launch.block[0], first),
        next: [0; 32],
        alive: u32::MAX >> (first + 32).saturating_sub(launch.threads()),
        waiting: 0,
        members: BTreeMap::new(),
        steps: Vec::new(),
    };
    let mut warps = Vec::from_iter((0..launch.threads()).step_by(32).map(warp));
    let mut spaces = Spaces::new(memory, caches);
    while warps.iter().any(|warp| warp.alive != 0) {
        for warp in &mut warps {
            warp.run_to_barrier(&launch.code.instructions, &mut spaces)?;
        }
    }
    Ok(warps.into_iter().map(|warp| warp.steps).collect())
}

impl<'a> Warp<'a> {
    fn run_to_barrier(&mut self, code: &'a [Instruction], spaces: &mut Spaces) -> Result<()> {
        while self.alive != 0 {
            let ready = lanes_in(self.alive & !self.waiting).map(|lane| self.next[lane]);
            let at = ready
                .min()
                .context("a warp's threads wait for each other")?;
            let here = self.alive & registers::mask(|lane| self.next[lane] == at);
            let inst = &code[at as usize];
            let guard = inst
                .guard
                .as_ref()
                .map_or(!0, |guard| self.registers.predicate(guard));
            if here & guard != 0 && self.awaited(inst) & self.alive & !here != 0 {
                self.waiting |= here;
                continue;
            }
            self.waiting &= !here;
            lanes_in(here).for_each(|lane| self.next[lane] += 1);
            self.registers.active = here & guard;
            let mut step = Step {
                control: inst.control,
                pipe: pipe(inst),
                traffic: Traffic {
                    latency: PIPE_LATENCY,
                    ..Traffic::default()
                },
                is_barrier: false,
            };
            if self.registers.active != 0 {
                let executed = self.execute(inst, spaces, &mut step);
                executed.with_context(|| format!("at `{}`", inst.text))?;
            }
            self.steps.push(step);
            if step.is_barrier {
                break;
            }
        }
        Ok(())
    }

    /// The threads that must all have reached the instruction.
    fn awaited(&self, inst: &Instruction) -> u32 {
        match (inst.opcode.as_str(), inst.operands.first()) {
            ("BSYNC", Some(Operand::Named(barrier))) => self.members[barrier.as_str()],
            ("WARPSYNC", Some(mask)) if !inst.has("ALL") => {
                self.registers.int(mask)[self.alive.trailing_zeros() as usize]
            }
            ("WARPSYNC" | "BAR", _) => !0,
            _ => 0,
        }
    }

    fn execute(
        &mut self,
        inst: &'a Instruction,
        spaces: &mut Spaces,
        step: &mut Step,
    ) -> Result<()> {
        let (r, operands) = (&mut self.registers, &inst.operands[..]);
        let condition = operands.first().filter(|first| first.is_predicate());
        let chosen = r.active & condition.map_or(!0, |condition| r.predicate(condition));
        let targets = match (inst.opcode.as_str(), operands) {
            ("BRA", _) if inst.has("DIV") => return Ok(()),
            ("BRA" | "CALL", [.., Operand::Bits(target)]) => each(|_| *target as u32),
            ("RET", [target, ..]) => r.int(target),
            ("EXIT", _) => {
                (self.alive, self.waiting) = (self.alive & !chosen, 0);
                return Ok(());
            }
            ("BSSY", [Operand::Named(barrier), _]) => {
                self.members.insert(barrier, chosen);
                return Ok(());
            }
            ("BREAK", [.., Operand::Named(barrier)]) => {
                self.members
                    .entry(barrier)
                    .and_modify(|members| *members &= !chosen);
                self.waiting = 0;
                return Ok(());
            }
            ("BAR", _) => {
                ensure!(inst.has("SYNC"), "only plain barriers are modelled");
                step.is_barrier = true;
                return Ok(());
            }
            ("NOP" | "BSYNC" | "WARPSYNC" | "ENDCOLLECTIVE" | "YIELD" | "DEPBAR", _) => {
                return Ok(());
            }
            _ if integer::execute(r, inst) || float::execute(r, inst) => return Ok(()),
            _ => match transfer::execute(r, inst, spaces)? {
                Some(traffic) => {
                    step.traffic = traffic;
                    return Ok(());
                }
                None => bail!("the model lacks this instruction"),
            },
        };
        lanes_in(chosen).for_each(|lane| self.next[lane] = targets[lane] / INSTRUCTION_BYTES);
        if chosen != 0 {
            step.control.stall += TAKEN_BRANCH_STALL;
        }
        Ok(())
    }
}

fn pipe(inst: &Instruction) -> Pipe {
    match inst.opcode.as_str() {
        _ if inst.is_uniform => Pipe::Uniform,
        "IADD3" | "VIADD" | "LOP3" | "PLOP3" | "SHF" | "LEA" | "SEL" | "FSEL" | "ISETP"
        | "FSETP" | "FMNMX" | "VIMNMX" | "VIADDMNMX" | "PRMT" | "MOV" | "SGXT" | "P2R" | "R2P"
        | "F2FP" | "I2FP" | "CS2R" | "IABS" => Pipe::Logic,
        "IMAD" | "DADD" | "DMUL" | "DFMA" => Pipe::IntegerProduct,
        "MUFU" | "I2F" | "F2I" | "F2F" | "FRND" | "FLO" | "POPC" => Pipe::Special,
        _ => Pipe::FullRate,
    }
}
