//! Loops, which all end, and the ways out of them.

use super::Generator;
use super::expressions::bare;
use super::scope::{Access, Target};
use super::types::{Ty, USIZE};
use crate::Scalar;

impl Generator {
    /// `break`, `continue` or `return`.
    pub(super) fn jump(&mut self) -> Option<String> {
        if self.targets.is_empty() || self.one_in(6) {
            let ty = self.returns.clone().filter(|_| self.one_in(2))?;
            return Some(if ty == Ty::Tuple(Vec::new()) {
                "return".to_owned()
            } else {
                format!("return {}", self.strong(&ty))
            });
        }
        let at = self.rng.usize(..self.targets.len());
        let Target {
            label,
            is_loop,
            value,
        } = self.targets[at].clone();
        let is_innermost = is_loop && at + 1 == self.targets.len();
        let label = if is_innermost && !self.one_in(4) {
            String::new()
        } else {
            format!(" {label}")
        };
        Some(match value {
            _ if is_loop && self.one_in(3) => format!("continue{label}"),
            Some(ty) => format!("break{label} {}", self.strong(&ty)),
            None => format!("break{label}"),
        })
    }

    /// The loop that `body` writes, with a label if a jump inside names it.
    pub(super) fn looping(
        &mut self,
        over_row: bool,
        value: Option<Ty>,
        body: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let label = self.name("'l");
        self.targets.push(Target {
            label: label.clone(),
            is_loop: true,
            value,
        });
        let text = self.nested(over_row, |this| this.scoped(body));
        self.targets.pop();
        let is_named = [' ', ';', ')', ',']
            .iter()
            .any(|end| text.contains(&format!("{label}{end}")));
        if is_named {
            format!("{label}: {text}")
        } else {
            text
        }
    }

    /// Runs `body` one loop level deeper, which limits further nesting.
    pub(super) fn nested<T>(&mut self, over_row: bool, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.loops, self.row_loops);
        self.loops += 1;
        self.row_loops += usize::from(over_row);
        self.degree = self.degree.max(self.row_loops);
        let result = body(self);
        (self.loops, self.row_loops) = outer;
        result
    }

    pub(super) fn may_loop(&self, over_row: bool) -> bool {
        self.loops < 3 && (!over_row || self.row_loops < 2)
    }

    /// A range of at most some twenty integers.
    fn short_range(&mut self, scalar: Scalar) -> String {
        let start = self.rng.i8(if scalar.is_signed() { -2 } else { 0 }..3);
        let range = match self.rng.u8(..8) {
            0 => format!("{scalar}::MAX - 2..={scalar}::MAX"),
            1 if self.loops == 0 => format!("{start}..19_{scalar}"),
            1..4 => format!(
                "{start}..{}{}_{scalar}",
                self.pick(&["", "="]),
                self.rng.u8(..5)
            ),
            4 => format!("({} % 4)..4", self.strong(&scalar.into())),
            _ => format!(
                "{start}..{}({} % 6)",
                self.pick(&["", "="]),
                self.strong(&scalar.into())
            ),
        };
        match self.rng.u8(..8) {
            0 => format!("({range}).rev()"),
            1 => format!("({range}).step_by({})", self.rng.u8(1..4)),
            _ => range,
        }
    }

    pub(super) fn counted_loop(&mut self) -> Option<String> {
        if !self.may_loop(false) {
            return None;
        }
        let scalar = self.scalar_where(Scalar::is_int);
        if self.rng.bool() {
            let range = self.short_range(scalar);
            return Some(self.looping(false, None, |this| {
                format!("for {} in {range} {}", this.bind(scalar), this.body())
            }));
        }
        let (counter, most) = (self.counter(scalar), self.rng.u8(1..7));
        let condition = self.enclosed(self.returns.clone(), Self::condition);
        let is_while = self.rng.bool();
        let text = self.looping(false, None, |this| {
            let body = this.body();
            if is_while {
                format!(
                    "while {counter} < {most} && {condition} {{ {counter} += 1;{}",
                    &body[1..]
                )
            } else {
                format!(
                    "loop {{ {counter} += 1; if {counter} > {most} || {condition} {{ break; }}{}",
                    &body[1..]
                )
            }
        });
        Some(format!("let mut {counter} = 0_{scalar}; {text}"))
    }

    /// Declares a variable that only its loop changes.
    fn counter(&mut self, scalar: Scalar) -> String {
        let name = self.name("n");
        self.declare(&name, scalar.into(), true).access = Access::Read;
        name
    }

    pub(super) fn loop_expression(&mut self, ty: &Ty) -> String {
        self.scoped(|this| {
            let (counter, most) = (this.counter(Scalar::U8), this.rng.u8(1..5));
            let last = this.enclosed(None, |this| this.strong(ty));
            let text = this.looping(false, Some(ty.clone()), |this| {
                format!(
                    "loop {{ {counter} += 1; if {counter} > {most} {{ break {last}; }}{}",
                    &this.body()[1..]
                )
            });
            format!("({{ let mut {counter} = 0_u8; {text} }})")
        })
    }

    /// `for i in 0..x.len()`, which writes `y[i]` if there is such a row.
    pub(super) fn row_loop(&mut self) -> Option<String> {
        let is_row =
            |variable: &super::Variable| matches!(variable.ty, Ty::Row(..) | Ty::Matrix(_));
        let written = if self.one_in(4) {
            None
        } else {
            self.choose(Access::Write, is_row)
        };
        let row = written
            .clone()
            .or_else(|| self.choose(Access::Read, is_row))
            .filter(|_| self.may_loop(true))?;
        let (length, dim) = match row.ty {
            Ty::Row(_, dim) => ("len", dim),
            _ => self.pick(&[("nrows", 1), ("ncols", 0)]),
        };
        let length = format!("{}.{length}()", row.name);
        let range = match self.rng.u8(..10) {
            0 => format!("1..{length}"),
            1 => format!("(0..{length}).rev()"),
            2 => format!("(0..{length}).step_by(2)"),
            3 => format!(
                "0..{length}.min({})",
                bare(self.frozen(|this| this.strong(&USIZE)))
            ),
            _ => format!("0..{length}"),
        };
        // A loop that changes nothing but its own element can be vectorised.
        let is_independent = written.is_some() && !self.one_in(3);
        let write = |this: &mut Self| {
            let index = this.name("i");
            this.declare(&index, USIZE, false).below = Some(dim);
            let body = match written.as_ref().map(|row| (row, row.ty.parts().remove(0))) {
                Some((row, ty)) => this.block(2, |this| {
                    let place = this.project(row, &ty);
                    this.store(&place, &ty)
                }),
                None => this.body(),
            };
            format!("for {index} in {range} {body}")
        };
        Some(if is_independent {
            self.frozen(|this| this.enclosed(None, |this| this.looping(true, None, write)))
        } else {
            self.looping(true, None, write)
        })
    }
}
