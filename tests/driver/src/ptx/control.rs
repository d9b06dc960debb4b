//! Branches, calls, and the instructions at which threads meet.

use super::instruction::{Decoder, Operand};
use super::link::Symbol;
use super::transfer::{ORDERINGS, update};
use crate::error::{Result, ensure, error};
use crate::machine::{Meeting, MeetingKind, Op, Shuffle, Vote};

pub(super) fn decode(d: &mut Decoder) -> Result {
    let op = match d.name {
        "membar" | "fence" => {
            d.ignore(ORDERINGS);
            return Ok(());
        }
        // It changes no value, and cannot fault.
        "prefetch" => {
            d.ignore(&["global", "L2"]);
            return Ok(());
        }
        "bra" => {
            d.ignore(&["uni"]);
            let [Operand::Name(target)] = d.operands()? else {
                return Err(d.unknown());
            };
            Op::Branch(d.linker.target(target)?)
        }
        "brx" => {
            d.ignore(&["idx", "uni"]);
            let [index, Operand::Name(table)] = d.operands()? else {
                return Err(d.unknown());
            };
            let Symbol::Targets(targets) = d.linker.symbol(table)? else {
                return Err(d.unknown());
            };
            Op::Switch(d.register(&index)?, targets)
        }
        "call" => return call(d),
        "ret" => {
            d.ignore(&["uni"]);
            d.linker.link.map_or(Op::Exit, Op::Return)
        }
        "exit" => Op::Exit,
        "trap" => Op::Trap,
        "activemask" => {
            d.ty()?;
            Op::ActiveMask(d.destination()?)
        }
        _ => Op::Meet(Box::new(meeting(d)?)),
    };
    d.emit(op);
    Ok(())
}

fn call(d: &mut Decoder) -> Result {
    use Operand::{List, Name};
    d.ignore(&["uni"]);
    let (results, name, arguments) = match d.operands.clone()[..] {
        [List(ref results), Name(name), List(ref arguments)] => {
            (results.clone(), name, arguments.clone())
        }
        [List(ref results), Name(name)] => (results.clone(), name, Vec::new()),
        [Name(name), List(ref arguments)] => (Vec::new(), name, arguments.clone()),
        [Name(name)] => (Vec::new(), name, Vec::new()),
        _ => return Err(d.unknown()),
    };
    let Symbol::Function(frame) = d.linker.symbol(name)? else {
        return Err(d.unknown());
    };
    let agrees = (arguments.len(), results.len()) == (frame.parameters.len(), frame.results.len());
    ensure!(agrees, INVALID_PTX, "the wrong number of arguments");
    for (argument, to) in arguments.iter().zip(frame.parameters) {
        let (from, size) = parameter(d, argument)?;
        d.emit(Op::Pass { to, from, size });
    }
    let after = d.linker.label();
    d.assign(frame.link, [], move |[]| after as u64);
    d.emit(Op::Branch(frame.start));
    d.linker.place(after);
    for (result, from) in results.iter().zip(frame.results) {
        let (to, size) = parameter(d, result)?;
        d.emit(Op::Pass { to, from, size });
    }
    Ok(())
}

fn parameter(d: &mut Decoder, operand: &Operand) -> Result<(u64, usize)> {
    if let Operand::Name(name) = operand
        && let Symbol::Variable { address, size } = d.linker.symbol(name)?
    {
        return Ok((address, size));
    }
    Err(error!(
        INVALID_PTX,
        "an argument must be a `.param` variable"
    ))
}

fn vote(d: &mut Decoder, words: &[&str]) -> Result<Vote> {
    d.ty()?;
    Ok(match d.required(words)? {
        "all" | "and" => Vote::All,
        "any" | "or" => Vote::Any,
        "uni" => Vote::Uniform,
        "popc" => Vote::Count,
        _ => Vote::Ballot,
    })
}

fn meeting(d: &mut Decoder) -> Result<Meeting> {
    let reduces = d.required(&["sync", "red"])? == "red";
    let zero = d.linker.constant(0);
    let (kind, value, group) = match d.name {
        "shfl" => {
            d.ty()?;
            let mode = match d.required(&["up", "down", "bfly", "idx"])? {
                "up" => Shuffle::Up,
                "down" => Shuffle::Down,
                "bfly" => Shuffle::Butterfly,
                _ => Shuffle::Index,
            };
            let [value, lane, bounds, members] = d.sources()?;
            (MeetingKind::Shuffle { mode, lane, bounds }, value, members)
        }
        "vote" => {
            let [value, members] = d.sources()?;
            (
                MeetingKind::Vote(vote(d, &["all", "any", "uni", "ballot"])?),
                value,
                members,
            )
        }
        "redux" => {
            let [value, members] = d.sources()?;
            let operation = d.required(&["add", "min", "max", "and", "or", "xor"])?;
            let super::types::Type::Int(t) = d.ty()? else {
                return Err(d.unknown());
            };
            (MeetingKind::Reduce(update(operation, t)), value, members)
        }
        _ => {
            d.ignore(&["cta", "aligned"]);
            if reduces {
                let [barrier, value] = d.sources()?;
                (
                    MeetingKind::Block(vote(d, &["and", "or", "popc"])?),
                    value,
                    barrier,
                )
            } else {
                let [group] = d.operands()?;
                let kind = if d.flag("warp") {
                    MeetingKind::Warp
                } else {
                    MeetingKind::Block(Vote::All)
                };
                return Ok(Meeting {
                    kind,
                    value: zero,
                    group: d.register(&group)?,
                    results: Vec::new(),
                });
            }
        }
    };
    Ok(Meeting {
        kind,
        value,
        group,
        results: d.destinations()?,
    })
}
