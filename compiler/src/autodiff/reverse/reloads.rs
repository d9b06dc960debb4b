//! How a replayed loop gets the values that it loaded from a row which has been written since.
//!
//! A load is *stable* in a loop if it gives one value for each address during a run of that loop: the
//! loop does not write the row, or no two iterations load the same address. Such a load copies what it
//! reads to a *shadow* row, where the replay finds it. That costs one store for each load.
//!
//! ```text
//! loop [i] n {                    loop [i] n {
//!     a = load y i-1      =>          a = load y i-1
//!     store y i, a * x[i]             store y_shadow i-1, a
//! }                                   ..
//! ```
//!
//! A loop in which a load is not stable *carries* the row: the row is part of its state.

use std::collections::HashMap;

use crate::analysis::memory::{Memory, Site};
use crate::autodiff::rules::is_in_rule;
use crate::ir::{Access, Addressing, Function, Inst, Operand, Role, Signature, Value};

#[derive(Clone, Copy)]
pub(super) struct Reload {
    /// How many of the loops around the load, from the outermost, carry its row. It is stable in the others.
    pub(super) stable_from: usize,
    /// `None` if it is stable in no loop, or if the row itself still holds the values.
    pub(super) shadow: Option<Access>,
}

/// Plans each load of a row that the kernel writes, and adds the shadows to the gradient's signature.
pub(super) fn reloads(
    function: &Function,
    memory: &Memory,
    kernel: &Signature,
    signature: &mut Signature,
) -> HashMap<Value, Reload> {
    let (literals, mut reloads) = (function.literals(), HashMap::new());
    let is_inside = |site: &Site, of: &Inst| site.loops().any(|inst| std::ptr::eq(inst, of));
    for site in memory.sites.iter().filter(|site| !site.writes()) {
        let (row, loops) = (site.access.operand, Vec::from_iter(site.loops()));
        if kernel.operands[row].role == Role::In || is_in_rule(site) {
            continue;
        }
        let is_write = |site: &Site| site.access.operand == row && site.writes();
        let is_stable = |of: &&Inst| {
            !(memory.sites.iter()).any(|other| is_write(other) && is_inside(other, of))
                || site.moves_with(of, &literals)
        };
        let stable_from = loops.len() - loops.iter().copied().rev().take_while(is_stable).count();
        let is_overwritten = loops.get(stable_from).is_some_and(|stable| {
            let since = memory.sites.iter().skip_while(|it| !is_inside(it, stable));
            let in_scope = |it: &&Site| stable_from == 0 || is_inside(it, loops[stable_from - 1]);
            since.take_while(in_scope).any(is_write)
        });
        let loaded = site.inst.results[0];
        let shadow = is_overwritten.then(|| {
            let info = &kernel.operands[row];
            let name = format!("{}_shadow_{}", info.name, signature.operands.len());
            signature.operands.push(Operand {
                addressing: match info.addressing {
                    Addressing::Local => Addressing::Local,
                    _ => Addressing::PerRow,
                },
                core: info.core.clone(),
                zeroed: false,
                ..Operand::new(name, Role::Scratch, function.ty(loaded))
            });
            Access {
                operand: signature.operands.len() - 1,
                component: 0,
            }
        });
        let reload = Reload {
            stable_from,
            shadow,
        };
        reloads.insert(loaded, reload);
    }
    reloads
}
