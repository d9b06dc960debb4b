//! Fields, indices and sub-slices.

use super::Generator;
use super::expressions::bare;
use super::scope::{Access, Variable};
use super::types::{Dim, Ty, USIZE};
use crate::Scalar;

impl Generator {
    /// A place of the wanted type, and the variable that it is in.
    pub(super) fn place(&mut self, wanted: &Ty, access: Access) -> Option<(String, Variable)> {
        // Prefer a row with an index known to be in range: any other index fails on an empty row.
        let is_free = self.one_in(3);
        let indices = self.find(Access::Read, |variable| variable.below.is_some());
        let dims: Vec<_> = indices
            .iter()
            .filter_map(|&at| self.variables[at].below)
            .collect();
        let variable = self.choose(access, |variable| match variable.ty {
            Ty::Row(_, dim) if !is_free && !dims.contains(&dim) => false,
            Ty::Option(_) if variable.is_unique => false,
            _ => !variable.is_weak && variable.ty.holds(wanted),
        })?;
        Some((self.project(&variable, wanted), variable))
    }

    pub(super) fn project(&mut self, variable: &Variable, wanted: &Ty) -> String {
        let (mut place, mut ty) = (variable.place.clone(), variable.ty.clone());
        while ty != *wanted {
            let parts = ty.parts();
            let part = self.pick(&Vec::from_iter(
                (0..parts.len()).filter(|&at| parts[at].holds(wanted)),
            ));
            place = match ty {
                Ty::Scalar(_) => format!("{place}.{}", ["re", "im"][part]),
                Ty::Tuple(_) => format!("{place}.{part}"),
                Ty::Record(ref record) => format!("{place}.{}", record.variants[0].fields[part].0),
                Ty::View(ref view) => format!("{place}{}", self.subscript(&place, view)),
                Ty::Array(_, length) if self.fuel == 0 || self.one_in(3) => {
                    format!("{place}[{}]", self.rng.usize(..length))
                }
                Ty::Array(_, length) => {
                    format!("{place}[{}]", self.index(&length.to_string(), None))
                }
                Ty::Row(_, dim) => format!(
                    "{place}[{}]",
                    self.index(&format!("{place}.len()"), Some(dim))
                ),
                _ => {
                    let [i, j] = [("nrows", 1), ("ncols", 0)]
                        .map(|(length, dim)| self.index(&format!("{place}.{length}()"), Some(dim)));
                    format!("{place}[[{i}, {j}]]")
                }
            };
            ty = parts[part].clone();
        }
        place
    }

    /// An index that is usually below `length`.
    pub(super) fn index(&mut self, length: &str, dim: Option<Dim>) -> String {
        let counter = self.choose(Access::Read, |variable| {
            dim.is_some() && variable.below == dim
        });
        if let Some(Variable { name: i, .. }) = counter {
            match self.rng.u8(..14) {
                0 => return format!("{length} - 1 - {i}"),
                1 => return format!("{i}.saturating_sub({})", self.rng.u8(1..4)),
                2 => return format!("({i} + 1) % {length}"),
                3 if self.may_fail => return format!("{i} {} 1", self.pick(&['+', '-', '|'])),
                4 => {}
                _ => return i,
            }
        }
        if self.fuel == 0 {
            return self.pick(&[
                "0".to_owned(),
                format!("{length} - 1"),
                format!("{length} / 2"),
            ]);
        }
        self.fuel -= 1;
        let index = self.frozen(|this| this.strong(&USIZE));
        match self.rng.u8(..3) {
            0 if self.dares() => bare(index),
            0 => format!("{index}.min({length} - 1)"),
            _ => format!("{index} % {length}"),
        }
    }

    /// A range of a row.
    pub(super) fn bounds(&mut self, row: &str) -> String {
        let [a, b] = [(); 2].map(|()| match self.rng.u8(..4) {
            0 if self.may_fail => self.frozen(|this| this.strong(&USIZE)),
            0 | 1 => format!("{row}.len() / {}", self.rng.u8(2..4)),
            _ => format!(
                "{}.min({row}.len())",
                self.frozen(|this| this.strong(&USIZE))
            ),
        });
        match self.rng.u8(..4) {
            0 if self.may_fail => format!("{a}..{}{b}", self.pick(&["", "="])),
            0 | 1 => format!("{a}.."),
            _ => format!("..{b}"),
        }
    }

    /// `if let Some(..) = ..`, and what `body` writes with the content in scope.
    pub(super) fn if_let(
        &mut self,
        option: &Variable,
        body: impl FnOnce(&mut Self) -> String,
    ) -> (String, String) {
        let Ty::Option(inner) = &option.ty else {
            unreachable!("{} is not an option", option.ty)
        };
        let (name, writes) = (
            self.name("v"),
            option.is_unique && option.access == Access::Write,
        );
        let borrow = match (option.is_unique, writes) {
            (false, _) => "",
            (true, false) => "&",
            (true, true) => "&mut ",
        };
        let body = self.without(&option.name, |this| {
            let content = this.declare(&name, (**inner).clone(), writes);
            if option.is_unique {
                content.is_mutable = true;
                content.behind(2);
            }
            body(this)
        });
        (
            format!("if let Some({name}) = {borrow}{}", option.place),
            body,
        )
    }

    /// Some scalar type that a value holds.
    pub(super) fn scalar_in(&mut self, ty: &Ty) -> Option<Scalar> {
        ty.scalar().or_else(|| {
            self.pick_any(&ty.parts())
                .and_then(|part| self.scalar_in(&part))
        })
    }
}
