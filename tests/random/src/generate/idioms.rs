//! Patterns that the optimiser looks for, and near misses that it must leave alone.

use super::Generator;
use super::expressions::converted;
use super::scope::{Access, Variable};
use super::types::{Ty, USIZE};
use crate::Scalar;

fn is_row(variable: &Variable) -> bool {
    matches!(variable.ty, Ty::Row(..))
}

impl Generator {
    /// A little arithmetic on the integers `t` and `u`.
    fn term(&mut self, depth: usize) -> String {
        let (name, small) = (self.pick(&["t", "u"]), self.rng.u8(1..4));
        let left = if depth > 0 && self.one_in(3) {
            self.term(depth - 1)
        } else {
            name.to_owned()
        };
        let right = self.pick(&["t", "u"]);
        match self.rng.u8(..10) {
            0..4 => left,
            4 | 5 => format!("({left} {} {small})", self.pick(&["+", "-"])),
            6 => format!(
                "({left} {} {small})",
                self.pick(&["*", "/", "%", ">>", "&", "|"])
            ),
            7 => format!(
                "{left}.{}({right})",
                self.pick(&["min", "max", "saturating_sub"])
            ),
            _ => format!("({left} {} {right})", self.pick(&["+", "-"])),
        }
    }

    fn relation(&mut self) -> String {
        let right = if self.one_in(4) {
            self.rng.u8(..4).to_string()
        } else {
            self.term(1)
        };
        format!(
            "{} {} {right}",
            self.term(1),
            self.pick(&["<", "<=", ">", ">=", "==", "!="])
        )
    }

    /// Comparisons of which one may or may not follow from another.
    pub(super) fn related(&mut self, ty: &Ty) -> Option<String> {
        let scalar = ty.scalar()?;
        let subject = if scalar.is_int() {
            scalar
        } else {
            self.scalar_where(Scalar::is_int)
        };
        let [t, u] = [(); 2].map(|()| self.strong(&subject.into()));
        let [outer, inner, last] = [(); 3].map(|()| self.relation());
        let [a, b] = [(); 2].map(|()| self.term(1));
        let text = format!(
            "({{ let (t, u) = ({t}, {u}); if {outer} {{ if {inner} {{ {a} }} else {{ !{b} }} }} else {{ ({last}) as {subject} }} }})"
        );
        Some(converted(&text, subject, scalar))
    }

    /// A read of a row at a computed index, under a guard that may not suffice.
    pub(super) fn guarded_read(&mut self, ty: &Ty) -> Option<String> {
        let row = self.choose(Access::Read, is_row)?;
        let (name, element, wanted) = (&row.name, self.scalar_in(&row.ty)?, ty.scalar()?);
        let counter = self.choose(Access::Read, |variable| variable.below.is_some());
        let t = counter.map_or_else(|| self.strong(&USIZE), |counter| counter.name);
        let u = if self.rng.bool() {
            format!("{name}.len()")
        } else {
            self.strong(&USIZE)
        };
        let (index, other) = (self.term(1), self.leaf(&element.into()));
        let guard = if self.dares() {
            self.relation()
        } else {
            format!("{index} < {name}.len()")
        };
        let read = match self.rng.u8(..6) {
            0 => format!("{name}.get({index}).copied().unwrap_or({other})"),
            1 => format!(
                "{name}.{}().map_or({other}, |t| *t)",
                self.pick(&["first", "last"])
            ),
            2 => format!(
                "if {} && {guard} {{ {name}[{index}] }} else {{ {other} }}",
                self.relation()
            ),
            _ => format!("if {guard} {{ {name}[{index}] }} else {{ {other} }}"),
        };
        Some(converted(
            &format!("({{ let (t, u) = ({t}, {u}); {read} }})"),
            element,
            wanted,
        ))
    }

    /// A reduction and a later loop that compute the same costly term, as a softmax does.
    pub(super) fn two_passes(&mut self) -> Option<String> {
        let input = self
            .choose(Access::Read, is_row)
            .filter(|_| self.may_loop(true))?;
        let output = self.choose(Access::Write, is_row)?;
        let (x, y) = (&input.name, &output.name);
        let [from, to] = [self.scalar_in(&input.ty)?, self.scalar_in(&output.ty)?];
        let real = self.scalar_where(Scalar::is_float);
        let shift = self.constant(|this| this.enclosed(None, |this| this.leaf(&real.into())));
        let function = self.pick(&["exp", "exp", "tanh", "sin"]);
        let term =
            |item: &str| format!("({} - {shift}).§{function}()", converted(item, from, real));
        let terms = format!(
            "{x}.iter(){}",
            self.pick(&["", "", "", ".rev()", ".skip(1)", ".take(3)"])
        );
        let end = match self.rng.u8(..3) {
            0 => format!(").fold(0.0, {real}::§max)"),
            1 => ").fold(0.0, |t, u| t + u)".to_owned(),
            _ => format!(" as i8 as {real}).sum()"),
        };
        let between = if self.one_in(3) {
            self.row_method()
        } else {
            None
        };
        let total = self.bind(real);
        let value = converted(
            &format!("({} / {total})", term(&format!("{x}[t]"))),
            real,
            to,
        );
        let length = if self.one_in(4) || input.ty.dim() != output.ty.dim() {
            format!("{x}.len().min({y}.len())")
        } else {
            format!("{x}.len()")
        };
        self.nested(true, |_| ());
        Some(format!(
            "let {total}: {real} = {terms}.map(|&t| {}{end}; {} for t in 0..{length} {{ {y}[t] = {value}; }}",
            term("t"),
            between.unwrap_or_default()
        ))
    }

    /// A running value that is written along a row. A GPU's threads may share some of these, and must not share others.
    pub(super) fn scan(&mut self) -> Option<String> {
        let row = self.choose(Access::Write, is_row)?;
        let (name, element) = (&row.name, row.ty.parts().remove(0));
        let is_ordered = |it: &Scalar| it.is_int() || (it.is_float() && !it.is_half());
        let scalar = (element.scalar().filter(is_ordered)).filter(|_| self.may_loop(true))?;
        let mut updates = vec![
            "if t > S { S = t; }",
            "if t <= S { S = t; }",
            "S = if S < t { S } else { t };",
        ];
        updates.extend(match scalar.is_int() {
            true => &[
                "S = S.wrapping_add(t);",
                "if t & 1 == 0 { S = S.wrapping_sub(t); }",
                "S = t.wrapping_sub(S);",
                "S = S.wrapping_mul(t | 1);",
                "S ^= t;",
                "S = S.max(t) | 1;",
            ][..],
            false => &["S += t;"],
        });
        let (state, index, first) = (self.name("scan"), self.name("i"), self.strong(&element));
        let term = self.nested(true, |this| {
            this.scoped(|this| {
                this.declare(&index, USIZE, false).below = row.ty.dim();
                this.frozen(|this| this.enclosed(None, |this| this.strong(&element)))
            })
        });
        let update = self.pick(&updates).replace('S', &state);
        let mut steps = [update, format!("{name}[{index}] = {state};")];
        self.rng.shuffle(&mut steps);
        let (order, steps) = (self.pick(&["", "", ".rev()"]), steps.join(" "));
        let term = format!("if {index} % 3 == 0 {{ {term} }} else {{ {name}[{index}] }}");
        Some(format!(
            "{{ let mut {state} = {first}; for {index} in (0..{name}.len()){order} {{ let t = {term}; {steps} }} }}"
        ))
    }

    /// A method that changes a row.
    pub(super) fn row_method(&mut self) -> Option<String> {
        let row = self
            .choose(Access::Write, is_row)
            .filter(|_| self.may_loop(true))?;
        let (name, element) = (&row.name, row.ty.parts().remove(0));
        let length = format!("{name}.len()");
        self.nested(true, |this| this.on_one_line(|this| this.frozen(|this| {
            Some(match this.rng.u8(..7) {
                0 => format!("{name}.fill({});", this.without(name, |this| this.weak(&element))),
                1 => {
                    let [a, b] = [(); 2].map(|()| this.index(&length, row.ty.dim()));
                    format!("{{ let (t, u) = ({a}, {b}); {name}.swap(t, u); }}")
                }
                2 => {
                    let source = this.choose(Access::Read, |other| other.ty == row.ty && other.name != *name)?;
                    format!("{name}.copy_from_slice({});", source.name)
                }
                3 => format!("{{ let (t, u) = {name}.split_at_mut({length} / 2); for (t, u) in t.iter_mut().zip(u) {{ std::mem::swap(t, u); }} }}"),
                4 => format!("for t in {name}.chunks_exact_mut({}) {{ t[0] = t[1]; }}", this.rng.u8(2..4)),
                5 => {
                    let bounds = this.bounds(name);
                    format!("{{ let t = {bounds}; {name}[t].fill({}); }}", this.without(name, |this| this.leaf(&element)))
                }
                _ => this.without(name, |this| this.enclosed(None, |this| {
                    let item = this.name("v");
                    this.declare(&item, element.clone(), true).behind(1);
                    format!("{name}.iter_mut().for_each(|{item}| {{ {} }});", this.store(&format!("*{item}"), &element))
                })),
            })
        })))
    }

    pub(super) fn matrix_row(&mut self) -> Option<String> {
        let matrix = self.choose(Access::Read, |variable| {
            matches!(variable.ty, Ty::Matrix(_))
        })?;
        let index = self.index(&format!("{}.nrows()", matrix.name), Some(1));
        let element = self.scalar_in(&matrix.ty)?;
        let (first, last) = (self.leaf(&element.into()), self.bind(element));
        self.nested(true, |_| ());
        Some(format!(
            "let {last} = {}.row({index}).iter().fold({first}, |t, &u| if t == u {{ t }} else {{ u }});",
            matrix.name
        ))
    }
}
