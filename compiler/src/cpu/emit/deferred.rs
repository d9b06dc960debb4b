//! Prints the writes to shared outputs that wait in buffers until a batch of an interior is done.

use super::values::{literal, mask_type};
use super::{Emitter, each};
use crate::cpu::schedule::plan::{Deferred, InteriorPlan, Places};
use crate::ir::{Inst, InstKind};

impl Emitter<'_> {
    /// Defines the buffers.
    pub(super) fn deferred_buffers(self, plan: &InteriorPlan<'_>) -> String {
        each(plan.deferred.iter().enumerate(), |(n, write)| {
            let offsets = match write.places {
                Places::Scattered => format!("let mut offsets{n} = pending::<i32>();"),
                _ => String::new(),
            };
            let ty = self.stored(write.access).register();
            format!("let mut terms{n} = pending::<{ty}>(); {offsets}")
        })
    }

    /// Defines the places of a batch's writes, none of which has run.
    pub(super) fn deferred_places(self, plan: &InteriorPlan<'_>) -> String {
        each(plan.deferred.iter().enumerate(), |(n, write)| {
            match write.places {
                Places::Scattered => String::new(),
                _ => format!(
                    "let mut place{n} = no_place::<{}>();",
                    self.stored(write.access)
                ),
            }
        })
    }

    /// Fills the current vector's entries with what writes nothing, for the writes that it may skip.
    pub(super) fn deferred_blanks(self, plan: &InteriorPlan<'_>) -> String {
        let writes = plan.deferred.iter().enumerate();
        each(
            writes.filter(|(_, write)| !write.always_runs),
            |(n, write)| {
                let (ty, identity) = (self.stored(write.access).register(), self.identity(write));
                match write.places {
                    Places::Scattered => {
                        format!("store_i32(offsets{n}.entry(filled), LANES, splat_i32(NO_PLACE));")
                    }
                    Places::One => format!(
                        "store_{ty}(terms{n}.entry(filled), LANES, splat_{ty}({identity}));"
                    ),
                    Places::Line => String::new(),
                }
            },
        )
    }

    /// The term that changes nothing, as a scalar.
    fn identity(self, write: &Deferred<'_>) -> String {
        let stored = self.stored(write.access);
        let bits = match write.inst.kind {
            InstKind::Combine(_, reducer) => reducer.identity(stored),
            _ => 0,
        };
        format!("({} as {})", literal(bits, stored), stored.register())
    }

    /// The first lane's place, and the scalars from there to the next lane's.
    fn line_address(self, write: &Deferred<'_>) -> (String, String) {
        let indices = &write.inst.args[..write.inst.args.len() - 1];
        let (pointer, stride) = self.linear_address(self.target(write.access), indices, |_| true);
        (pointer, stride.unwrap_or("0".into()))
    }

    /// Puts a write to a shared output in its buffers.
    pub(super) fn defer(self, plan: &InteriorPlan<'_>, inst: &Inst) -> String {
        let mut writes = plan.deferred.iter().enumerate();
        let found = writes.find(|(_, write)| std::ptr::eq(write.inst, inst));
        let (n, write) = found.expect("each such write is planned");
        let (&value, indices) = inst.args.split_last().expect("a store has a value");
        let (target, mut terms) = (self.target(write.access), self.as_numbers(value));
        let ty = target.stored.register();
        let place = match write.places {
            Places::Scattered => {
                let mut offsets = self.near_offsets(target, indices.iter().copied().enumerate());
                if self.mask().is_some() {
                    offsets = format!(
                        "select_i32({}, {offsets}, splat_i32(NO_PLACE))",
                        self.active("m32")
                    );
                }
                format!("store_i32(offsets{n}.entry(filled), LANES, {offsets});")
            }
            Places::One | Places::Line => {
                if self.mask().is_some() {
                    let (active, identity) =
                        (self.active(mask_type(ty.bits())), self.identity(write));
                    terms = format!("select_{ty}({active}, {terms}, splat_{ty}({identity}))");
                }
                let (pointer, stride) = self.line_address(write);
                format!("place{n} = {pointer}.wrapping_offset(-{stride} * filled as isize);")
            }
        };
        format!("{place} store_{ty}(terms{n}.entry(filled), LANES, {terms});")
    }

    /// A closure from what a place holds and a term to what it then holds.
    fn update(self, write: &Deferred<'_>) -> String {
        let stored = self.stored(write.access);
        let ty = stored.register();
        match write.inst.kind {
            InstKind::Combine(_, reducer) => {
                let op = reducer.op().name();
                format!(
                    "|old: {stored}, term: {ty}| scalar::{op}_{ty}(old as {ty}, term) as {stored}"
                )
            }
            _ => format!("|_: {stored}, term: {ty}| term as {stored}"),
        }
    }

    /// Writes with equal updates share one closure, and so one copy of the loop that calls it.
    pub(super) fn flush(self, plan: &InteriorPlan<'_>) -> String {
        let updates = Vec::from_iter(plan.deferred.iter().map(|write| self.update(write)));
        let (mut text, mut scattered) = (String::new(), String::new());
        for (n, write) in plan.deferred.iter().enumerate() {
            let first = updates
                .iter()
                .position(|other| *other == updates[n])
                .unwrap_or(n);
            if first == n {
                text += &format!("let update{n} = {};", updates[n]);
            }
            let (target, terms) = (self.target(write.access), format!("terms{n}.first(filled)"));
            let statement = match (write.places, &write.inst.kind) {
                (Places::Line, _) => {
                    format!(
                        "write_line(place{n}, {}, {terms}, update{first});",
                        self.line_address(write).1
                    )
                }
                (Places::One, InstKind::Combine(_, reducer)) => {
                    let combine = format!(
                        "scalar::{}_{}",
                        reducer.op().name(),
                        target.stored.register()
                    );
                    let total = format!("total_of({terms}, {}, {combine})", self.identity(write));
                    format!("update_place(place{n}, {total}, update{first});")
                }
                _ => {
                    let place = format!("{}.wrapping_offset(offset as isize)", self.origin(target));
                    scattered += &format!(
                        "let offset = *offsets{n}.entry(element);
                        if offset != NO_PLACE {{ update_place({place}, *terms{n}.entry(element), update{first}); }}"
                    );
                    continue;
                }
            };
            text += &format!("if !place{n}.is_null() {{ {statement} }}");
        }
        match scattered.is_empty() {
            true => text,
            false => format!(
                "{text} {} for element in 0..filled {{ {scattered} }}",
                self.pointers()
            ),
        }
    }
}
