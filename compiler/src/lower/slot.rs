//! Slots, which hold the current value of each mutable variable, and the values that own slots.

use std::rc::Rc;

use syn::Ident;

use super::scope::{Binding, Env};
use super::val::{Closure, Val};
use super::{Lowerer, Res};

/// The slot of a variable. Indices are reused once a variable is gone, and ids are not.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Slot {
    pub(super) index: usize,
    id: usize,
}

impl Val {
    /// Whether it holds a reference, a closure or something else that may name a slot.
    pub(super) fn names_slots(&self) -> bool {
        match self {
            Self::Ref(_) | Self::Closure(_) | Self::Iter(_) | Self::Rng(_) => true,
            Self::Tuple(fields) => fields.iter().any(Self::names_slots),
            Self::Array(elements) => elements.first().is_some_and(Self::names_slots),
            Self::Option(_, content) => content.names_slots(),
            _ => false,
        }
    }
}

impl Lowerer {
    pub(super) fn new_variable(&mut self, value: Val) -> Slot {
        let index = self.new_slot(value);
        Slot {
            index,
            id: self.slot_ids[index],
        }
    }

    /// A slot for the lowering's own use, which no value names.
    pub(super) fn new_slot(&mut self, value: Val) -> usize {
        let index = self.slots.len();
        self.slot_names.remove(&index);
        self.slot_ids.truncate(index);
        self.slot_ids.push(self.slots_made);
        self.slots_made += 1;
        self.slots.push(value);
        index
    }

    /// The variable's value, unless it is gone.
    pub(super) fn slot_value(&self, slot: Slot) -> Option<&Val> {
        self.slots
            .get(slot.index)
            .filter(|_| self.slot_ids[slot.index] == slot.id)
    }

    /// The value once it is moved or copied: its closures and iterators get state of their own.
    pub(super) fn copied(&mut self, value: Val) -> Res<Val> {
        Ok(match &value {
            _ if !value.names_slots() => value,
            Val::Tuple(parts) | Val::Array(parts) => {
                let parts = parts.iter().map(|part| self.copied(part.clone()));
                value.with_parts(parts.collect::<Res<_>>()?)
            }
            Val::Option(present, content) => {
                Val::Option(*present, Rc::new(self.copied((**content).clone())?))
            }
            Val::Closure(closure) if !closure.captures.is_empty() => {
                let env = self.capture(&closure.env, &closure.captures)?;
                Val::Closure(Rc::new(Closure {
                    env,
                    ..(**closure).clone()
                }))
            }
            Val::Iter(iter) => Val::Iter(self.copied_iterator(iter)?),
            _ => value,
        })
    }

    /// A scope inside `outer` that has its own copy of these mutable variables.
    pub(super) fn capture(&mut self, outer: &Env, names: &[Ident]) -> Res<Env> {
        let mut env = self.scopes.child(outer);
        for name in names {
            if let Some(&Binding::Slot(slot)) = self.scopes.find(outer, name) {
                let value = self.slot_value(slot).cloned().unwrap_or(Val::Poison);
                let copy = self.copied(value)?;
                let copy = Binding::Slot(self.new_variable(copy));
                self.scopes.bind(&mut env, name, copy);
            }
        }
        Ok(env)
    }
}
