//! The adapters whose items depend on earlier ones: `scan`, `map_while`, `take_while` and `skip_while`.
//!
//! Each keeps its state in a slot. One that ends early jumps out of the loop that consumes it.

use super::{Iter, IterKind};
use crate::lower::control::{Jump, skip};
use crate::lower::{Consume, FALSE, Lower, Lowerer, Place, Res, Root, Slot, SymValue, Ty};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Adapter {
    Scan,
    MapWhile,
    TakeWhile,
    SkipWhile,
}

#[derive(Clone)]
pub(super) struct Stateful {
    pub(super) adapter: Adapter,
    /// The state of `scan`, or whether `skip_while` has stopped skipping. It also names the adapter's jump.
    pub(super) state: Slot,
    pub(super) function: SymValue,
}

impl Adapter {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Scan => "scan",
            Self::MapWhile => "map_while",
            Self::TakeWhile => "take_while",
            Self::SkipWhile => "skip_while",
        }
    }
}

impl Iter {
    /// The stateful adapters in this iterator, the last first.
    pub(super) fn stateful(&self) -> Vec<&Stateful> {
        let own = match &self.kind {
            IterKind::Stateful(own) => Some(own),
            _ => None,
        };
        let earlier = self.inputs.iter().flat_map(|input| input.stateful());
        own.into_iter().chain(earlier).collect()
    }

    /// Those that may end it before its count.
    pub(super) fn endings(&self) -> impl Iterator<Item = &Stateful> {
        (self.stateful().into_iter()).filter(|each| each.adapter != Adapter::SkipWhile)
    }

    pub(super) fn may_end_early(&self) -> bool {
        self.endings().next().is_some()
    }
}

impl Lowerer {
    /// The stateful adapter of this name, if there is one.
    pub(super) fn stateful_adapter(
        &mut self,
        name: &str,
        args: &[SymValue],
    ) -> Res<Option<IterKind>> {
        let (adapter, first, function) = match (name, args) {
            ("scan", [first, step]) => (Adapter::Scan, self.materialize(first.clone())?, step),
            ("map_while", [function]) => (Adapter::MapWhile, SymValue::unit(), function),
            ("take_while", [test]) => (Adapter::TakeWhile, SymValue::unit(), test),
            ("skip_while", [test]) => (Adapter::SkipWhile, FALSE.into(), test),
            _ => return Ok(None),
        };
        let first = self.copied(first)?;
        Ok(Some(IterKind::Stateful(Stateful {
            adapter,
            state: self.slots.add(first),
            function: function.clone(),
        })))
    }

    /// Runs `lower`, which takes the iterator's items, until an adapter ends them.
    pub(crate) fn until_ended(&mut self, iter: &Iter, lower: Lower) -> Res<SymValue> {
        let states = Vec::from_iter(iter.endings().map(|each| each.state));
        match states.is_empty() {
            true => lower(self),
            false => self.catch(Jump::Ended(states), lower),
        }
    }

    /// Hands `consume` what the adapter makes of an item, if anything.
    pub(super) fn stateful_item(
        &mut self,
        stateful: &Stateful,
        item: SymValue,
        consume: Consume,
    ) -> Res<SymValue> {
        let Stateful {
            adapter,
            state,
            function,
        } = stateful;
        let (passes, item) = match adapter {
            Adapter::TakeWhile => (self.apply_test(function, item.clone())?, item),
            Adapter::SkipWhile => {
                let mut test = |this: &mut Self| {
                    let skips = this.apply_test(function, item.clone())?;
                    let passes = this.negated_if(true, skips);
                    this.set_slot(*state, passes.into())
                };
                self.branch(self.slots[*state].scalars()[0], &mut skip, &mut test)?;
                (self.slots[*state].scalars()[0], item)
            }
            Adapter::Scan | Adapter::MapWhile => {
                let state =
                    (*adapter == Adapter::Scan).then(|| Place::at(Root::Slot(*state)).borrow());
                let args = state.into_iter().chain([item]).collect();
                match self.apply(function, args, &Ty::Infer)? {
                    SymValue::Adt(def, parts) if def.name == "Option" => {
                        (parts[0].scalars()[0], parts[1].clone())
                    }
                    other => return self.unexpected("an `Option`", &other),
                }
            }
        };
        let mut pass = |this: &mut Self| consume(this, item.clone()).and(skip(this));
        let is_own = |jump: &Jump| matches!(jump, Jump::Ended(states) if states.contains(state));
        let mut end = |this: &mut Self| this.jump(SymValue::unit(), is_own);
        match adapter {
            Adapter::SkipWhile => self.branch(passes, &mut pass, &mut skip),
            _ if self.known(passes) == Some(1) => pass(self),
            _ if item.is_unset() => end(self),
            _ => self.branch(passes, &mut pass, &mut end),
        }
    }
}
