//! Coordinates into a view: neighbours with each kind of border, and near misses of those.
//!
//! In a template, `@` is a coordinate or a loop's index, `$` the axis's length, `#k` a small
//! number and `#d` a small signed offset. Each of the last two is one number throughout.

use super::Generator;
use super::scope::Access;
use super::types::Axis;
use crate::Scalar;

/// These are below the length, unless that is zero.
const BOUNDED: &[&str] = &[
    // Clamped.
    "(@ as i32 + #d).clamp(0, $ as i32 - 1) as usize",
    "(@ as i64 + #d as i64).max(0).min($ as i64 - 1) as usize",
    "(@ + #k).min($ - 1)",
    "(@ + 1).saturating_sub(#k).min($ - 1)",
    "@.saturating_add_signed(#d as isize).min($ - 1)",
    "if @ + #k < $ { @ + #k } else { $ - 1 }",
    // Wrapped.
    "(@ + #k) % $",
    "(@ + 4 * $ - #k) % $",
    "(@ as isize + #d as isize).rem_euclid($ as isize) as usize",
    "if @ == 0 { $ - 1 } else { (@ - 1) % $ }",
    // Mirrored.
    "{ let t = (@ as i32 + #d).abs(); t.min(2 * ($ as i32 - 1) - t).max(0) as usize }",
    "{ let t = (@ as i32 + #d).rem_euclid(2 * $ as i32) as usize; if t < $ { t } else { 2 * $ - 1 - t } }",
    "@.abs_diff(#k).min($ - 1)",
    "($ - 1).saturating_sub(@)",
    // These are not consecutive, though a vector's first and last lanes may suggest so.
    "(@ as u8).wrapping_add(230 + #k) as usize % $",
    "(@ ^ [1, 2, 3, 6][#k]).min($ - 1)",
    "(2 * @ + #k).min($ - 1)",
    "(@ / 2 + #k) % $",
    "(@ + @ % 3) % $",
];

/// These may be beyond either end.
const UNBOUNDED: &[&str] = &[
    "@",
    "(@ + #k)",
    "@.wrapping_sub(#k)",
    "(@ + #k).wrapping_sub(1)",
    "((@ as i32 + #d) as usize)",
    "@.wrapping_add_signed(#d as isize)",
    "(2 * @ + #k)",
];

impl Generator {
    /// A variable that counts along the axis, or else along any, and whether it is the former.
    fn counter_for(&mut self, axis: &Axis) -> Option<(String, bool)> {
        let own = self.choose(Access::Read, |it| {
            it.below.is_some() && it.below == axis.dim
        });
        match own.filter(|_| !self.one_in(12)) {
            Some(own) => Some((own.name, true)),
            None if self.rng.bool() => None,
            None => Some((
                self.choose(Access::Read, |it| it.below.is_some())?.name,
                false,
            )),
        }
    }

    fn filled(&mut self, templates: &[&str], counter: &str, length: &str) -> String {
        let is_int = |ty: Option<Scalar>| ty.is_some_and(Scalar::is_int);
        let source = self.choose(Access::Read, |it| {
            is_int(it.ty.scalar()) && !it.is_weak && it.below.is_none()
        });
        let offset = match source.filter(|_| self.one_in(4)) {
            Some(source) => format!("({} as i32 % 3)", source.place),
            None => format!("({}_i32)", self.rng.i8(-3..=3)),
        };
        let template = self.pick(templates).replace("#d", &offset);
        let template = template.replace("#k", &self.rng.u8(..4).to_string());
        template.replace('@', counter).replace('$', length)
    }

    /// A function of the counter that rises by 0, 1 or more at a step, or falls.
    fn piecewise(&mut self, counter: &str, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return counter.to_owned();
        };
        let (a, k) = (self.piecewise(counter, depth), self.rng.u8(1..24));
        let depth = depth.min(self.rng.u8(..2));
        match self.rng.u8(..9) {
            0 => format!("({a} + {k})"),
            1 => format!("{a}.saturating_sub({k})"),
            2 => format!("{a}.min({k})"),
            3 => format!("{a}.max({k})"),
            4 => format!("({a} % {k})"),
            5 => format!("({a} + {})", self.piecewise(counter, depth)),
            6 => format!("{a}.saturating_sub({})", self.piecewise(counter, depth)),
            7 => format!("{a}.min({})", self.piecewise(counter, depth)),
            _ => format!("{a}.max({})", self.piecewise(counter, depth)),
        }
    }

    /// A coordinate that is nearly always in range.
    pub(super) fn coordinate(&mut self, axis: &Axis) -> String {
        let Axis { length, times, .. } = axis;
        let Some((counter, is_own)) = self.counter_for(axis) else {
            self.fuel = self
                .fuel
                .max(usize::from(self.statements > 0 && self.one_in(2)));
            return self.index(length, None);
        };
        match self.rng.u8(..12) {
            0..9 if is_own && *times > 1 => {
                format!("{times} * {counter} + {}", self.rng.usize(..*times))
            }
            0..3 if is_own => counter,
            3 if self.dares() => self.filled(UNBOUNDED, &counter, length),
            4 => format!("{}.min({length} - 1)", self.piecewise(&counter, 3)),
            5 => format!("{} % {length}", self.piecewise(&counter, 2)),
            _ => self.filled(BOUNDED, &counter, length),
        }
    }

    /// A coordinate that may be a little out of range.
    pub(super) fn unbounded(&mut self, axis: &Axis) -> Option<String> {
        let (counter, _) = self.counter_for(axis)?;
        Some(self.filled(UNBOUNDED, &counter, &axis.length))
    }
}
