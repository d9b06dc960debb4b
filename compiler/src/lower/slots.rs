//! Slots, which hold the current value of each mutable variable.
//!
//! Assignment replaces a slot's value, and control flow merges the slots of its paths into new SSA
//! values. Lowering also uses slots for its own state, such as the total of a `fold`.

use std::ops::{Index, IndexMut};
use std::rc::Rc;
use std::sync::Arc;

use syn::Ident;

use super::{Binding, Env, Lowerer, Res, SymValue};

/// Indices are reused once a variable is gone, and ids are not.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Slot {
    pub(super) index: usize,
    id: usize,
}

#[derive(Default)]
pub(super) struct Slots {
    pub(super) values: Vec<SymValue>,
    /// The id of each slot, and the name of the user's variable in it.
    pub(super) owners: Vec<(usize, Option<Arc<str>>)>,
    next_id: usize,
    /// How many slots must outlive their blocks, since a variable may name them.
    pub(super) pinned: usize,
}

impl Slots {
    pub(super) fn add(&mut self, value: impl Into<SymValue>) -> Slot {
        let (index, id) = (self.values.len(), self.next_id);
        self.next_id += 1;
        self.values.push(value.into());
        self.owners.truncate(index);
        self.owners.push((id, None));
        Slot { index, id }
    }

    /// The variable's value, unless it is gone.
    pub(super) fn get(&self, Slot { index, id }: Slot) -> Option<&SymValue> {
        self.values
            .get(index)
            .filter(|_| self.owners[index].0 == id)
    }

    /// Leaves the slot unset, so that control flow has nothing to merge.
    pub(super) fn take(&mut self, slot: Slot) -> SymValue {
        std::mem::take(&mut self[slot])
    }
}

impl Index<Slot> for Slots {
    type Output = SymValue;

    fn index(&self, slot: Slot) -> &SymValue {
        &self.values[slot.index]
    }
}

impl IndexMut<Slot> for Slots {
    fn index_mut(&mut self, slot: Slot) -> &mut SymValue {
        &mut self.values[slot.index]
    }
}

impl Lowerer {
    pub(super) fn set_slot(&mut self, slot: Slot, value: SymValue) -> Res<SymValue> {
        let value = self.materialize(value)?;
        self.unify_values(&self.slots[slot].clone(), &value)?;
        self.slots[slot] = value;
        Ok(SymValue::unit())
    }

    /// The value once it is moved or copied: its closures and iterators get state of their own.
    pub(super) fn copied(&mut self, mut value: SymValue) -> Res<SymValue> {
        if let Some(parts) = value.parts().filter(|_| value.names_slots()) {
            let parts = parts.iter().map(|part| self.copied(part.clone()));
            return Ok(value.with_parts(parts.collect::<Res<_>>()?));
        }
        match &mut value {
            SymValue::Closure(closure) if !closure.captures.is_empty() => {
                Rc::make_mut(closure).env = self.capture(&closure.env, &closure.captures)?;
            }
            SymValue::Iter(iter) => *iter = self.copied_iterator(iter)?,
            _ => {}
        }
        Ok(value)
    }

    /// A scope inside `outer` that has its own copy of these mutable variables.
    pub(super) fn capture(&mut self, outer: &Env, names: &[Ident]) -> Res<Env> {
        let mut env = self.scopes.open(outer.frame.clone(), Some(outer.clone()));
        for name in names {
            if let Some(&Binding::Slot(slot)) = self.scopes.find(outer, name) {
                let copy =
                    self.copied(self.slots.get(slot).cloned().unwrap_or(SymValue::Poison))?;
                let copy = Binding::Slot(self.slots.add(copy));
                self.scopes.bind(&mut env, name, copy);
            }
        }
        Ok(env)
    }
}
