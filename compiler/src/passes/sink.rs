//! Code sinking: moves work that only an optional output needs under the test for that output.
//!
//! ```text
//! a = mul g, x                        if present d_w {
//! if present d_w {            =>          a = mul g, x
//!     store d_w a                         store d_w a
//! }                                   }
//! ```

use std::collections::HashMap;

use crate::ir::{Block, Effect, Function, Inst, InstKind, SystemValue, Value};

/// Where a value is used within one block.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// Only in the first arm of this branch, which tests that an operand is present. Branches are counted from the end.
    Under(usize),
    Anywhere,
}

pub(super) fn sink(mut function: Function) -> Function {
    let tests_presence = |inst: Option<&Inst>| {
        inst.is_some_and(|inst| matches!(inst.kind, InstKind::SystemValue(SystemValue::Present(_))))
    };
    let presence: Vec<_> = function
        .definitions()
        .into_iter()
        .map(tests_presence)
        .collect();
    if presence.contains(&true) {
        function.body.edit(&mut |block| sink_in(block, &presence));
    }
    function
}

fn sink_in(block: &mut Block, presence: &[bool]) {
    let mut uses: HashMap<Value, Use> = block
        .yields
        .iter()
        .map(|value| (*value, Use::Anywhere))
        .collect();
    let (mut kept, mut moved) = (Vec::<Inst>::new(), HashMap::<usize, Vec<Inst>>::new());
    for inst in std::mem::take(&mut block.insts).into_iter().rev() {
        let mut places = inst
            .results
            .iter()
            .filter_map(|result| uses.get(result))
            .copied();
        // A load stays, since a store may lie between it and its use.
        let movable =
            inst.effect() == Effect::Pure && !inst.args.is_empty() && inst.blocks().len() == 0;
        let place = places
            .next()
            .filter(|first| movable && places.all(|other| other == *first))
            .unwrap_or(Use::Anywhere);
        let mut note = |value: Value, place: Use| {
            let known = uses.entry(value).or_insert(place);
            *known = if *known == place {
                place
            } else {
                Use::Anywhere
            };
        };
        inst.args.iter().for_each(|arg| note(*arg, place));
        for (side, nested) in inst.blocks().enumerate() {
            let optional =
                side == 0 && matches!(inst.kind, InstKind::If(_)) && presence[inst.args[0].index()];
            nested.uses(&mut |value| {
                note(
                    value,
                    if optional {
                        Use::Under(kept.len())
                    } else {
                        Use::Anywhere
                    },
                )
            });
        }
        match place {
            Use::Under(test) => moved.entry(test).or_default().push(inst),
            Use::Anywhere => kept.push(inst),
        }
    }
    for (test, insts) in moved {
        let arm = kept[test].blocks_mut().next().expect("it is a branch");
        arm.insts.splice(0..0, insts.into_iter().rev());
    }
    block.insts = kept.into_iter().rev().collect();
}
