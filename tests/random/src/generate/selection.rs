//! Minima and maxima by a comparison, orderings, sorts and `vec!`.

use super::Generator;
use super::expressions::converted;
use super::scope::{Access, Variable};
use super::types::{Ty, USIZE};
use crate::Scalar;

/// The scalar type of a row or an array.
fn item_of(variable: &Variable) -> Option<Scalar> {
    match &variable.ty {
        Ty::Row(scalar, _) => Some(*scalar),
        Ty::Array(element, _) => element.scalar(),
        _ => None,
    }
}

impl Generator {
    fn sequence(&mut self, access: Access) -> Option<(Variable, Scalar)> {
        let may_take_row = self.may_loop(true);
        let is_sequence =
            |it: &Variable| item_of(it).is_some() && (may_take_row || it.ty.is_value());
        let variable = self.choose(access, is_sequence)?;
        self.nested(!variable.ty.is_value(), |_| ());
        let item = item_of(&variable)?;
        Some((variable, item))
    }

    /// An integer with many ties, as a function of the item `@`.
    fn key(&mut self, item: Scalar) -> String {
        let ty = self.scalar_where(Scalar::is_int);
        match self.rng.u8(..3) {
            0 if item.is_int() => "@".to_owned(),
            _ => format!("({} % {})", converted("@", item, ty), self.rng.u8(2..6)),
        }
    }

    /// A total order of the items `a` and `b`. Only the caller's NaNs have a sign that is promised.
    fn order(&mut self, [a, b]: [&str; 2], item: Scalar, is_callers: bool) -> String {
        let (key, method) = match self.rng.bool() {
            true if item.is_float() && is_callers => ("@".to_owned(), "total_cmp"),
            true if item.is_float() => {
                ("(if @.is_nan() { 1.0 } else { @ })".to_owned(), "total_cmp")
            }
            _ => (self.key(item), "cmp"),
        };
        let (a, b) = if self.one_in(4) { (b, a) } else { (a, b) };
        let text = format!("{}.{method}(&{})", key.replace('@', a), key.replace('@', b));
        match self.rng.u8(..8) {
            0 => text + ".reverse()",
            1 => format!("{text}.then({})", self.order([a, b], item, is_callers)),
            2 => format!(
                "{text}.then_with(|| {})",
                self.order([b, a], item, is_callers)
            ),
            _ => text,
        }
    }

    /// An item or a position that a comparison selects from a row or an array.
    pub(super) fn selection(&mut self, ty: &Ty) -> Option<String> {
        let wanted = ty.scalar()?;
        let (sequence, item) = self.sequence(Access::Read)?;
        let is_callers = sequence.name.starts_with('p') && !sequence.is_mutable;
        let adapter = self.pick(&[
            "",
            "",
            "",
            ".rev()",
            ".skip(1)",
            ".step_by(2)",
            ".filter(|t| t.0 % 3 != 1)",
        ]);
        let pairs = format!("{}.iter().enumerate(){adapter}", sequence.place);
        let (extreme, other) = (self.pick(&["min", "max"]), self.literal(&item.into(), true));
        let items = format!("{}.iter().copied()", sequence.place);
        let position = match self.rng.u8(..9) {
            0 if item.is_int() => {
                return Some(converted(
                    &format!("{items}.{extreme}().unwrap_or_default()"),
                    item,
                    wanted,
                ));
            }
            1 => {
                let order = self.order(["t", "u"], item, is_callers);
                let test = self.pick(&["is_lt", "is_le", "is_gt", "is_ge"]);
                let text = format!(
                    "{items}.reduce(|t, u| if {order}.{test}() {{ t }} else {{ u }}).unwrap_or({other})"
                );
                return Some(converted(&text, item, wanted));
            }
            2 => {
                let sought = self.frozen(|this| this.strong(&item.into()));
                return Some(converted(
                    &format!("{}.contains(&{sought})", sequence.place),
                    Scalar::Bool,
                    wanted,
                ));
            }
            3 | 4 => format!(
                "{pairs}.{extreme}_by_key(|t| {})",
                self.key(item).replace('@', "(*t.1)")
            ),
            5 if item.is_float() && self.may_fail => {
                format!("{pairs}.{extreme}_by(|t, u| t.1.partial_cmp(u.1).unwrap())")
            }
            5 | 6 if item.is_float() => {
                let tie = self.pick(&["Less", "Equal", "Greater"]);
                format!(
                    "{pairs}.{extreme}_by(|t, u| t.1.partial_cmp(u.1).unwrap_or(std::cmp::Ordering::{tie}))"
                )
            }
            _ => format!(
                "{pairs}.{extreme}_by(|t, u| {})",
                self.order(["(*t.1)", "(*u.1)"], item, is_callers)
            ),
        };
        Some(converted(
            &format!("{position}.map_or(99, |t| t.0)"),
            Scalar::Usize,
            wanted,
        ))
    }

    /// An `Ordering` of two numbers, or an `Option` that `?` leaves early.
    pub(super) fn ordering(&mut self, ty: &Ty) -> Option<String> {
        let (wanted, item) = (ty.scalar()?, self.scalar_where(Scalar::is_number));
        let [a, b] = [(); 2].map(|()| self.strong(&item.into()));
        let number = match self.rng.u8(..3) {
            0 => format!("{} as i32", self.order(["t", "u"], item, false)),
            1 => "match t.partial_cmp(&u) { Some(std::cmp::Ordering::Less) => 5, Some(t) => t as i32, None => 7 }".to_owned(),
            _ => "let f = || -> Option<i32> { Some((t < u).then(|| t as i32)? - (u as i32).checked_sub(t as i32)?) }; \
                  f().unwrap_or_default()".to_owned(),
        };
        Some(converted(
            &format!("({{ let (t, u) = ({a}, {b}); {number} }})"),
            Scalar::I32,
            wanted,
        ))
    }

    pub(super) fn sort(&mut self) -> Option<String> {
        let (sequence, item) = self.sequence(Access::Write)?;
        let mark = self.pick(&["§sort_unstable", "sort"]);
        let call = match self.rng.u8(..3) {
            0 if item.is_int() => self.pick(&["sort_unstable()", "sort()"]).to_owned(),
            1 => format!("{mark}_by_key(|t| {})", self.key(item).replace('@', "(*t)")),
            _ => format!(
                "{mark}_by(|t, u| {})",
                self.order(["(*t)", "(*u)"], item, false)
            ),
        };
        Some(format!("{}.{call};", sequence.place))
    }

    /// A row of working memory, whose length follows from that of a parameter.
    pub(super) fn working_memory(&mut self) -> Option<String> {
        let is_parameter = |it: &Variable| it.name.starts_with('p') && matches!(it.ty, Ty::Row(..));
        let row = self
            .choose(Access::Read, is_parameter)
            .filter(|_| self.may_loop(true))?;
        let (item, name) = (self.scalar(), self.name("w"));
        let (length, dim) = match self.pick(&["", "", " + 1", " / 2", " * 2"]) {
            "" => (format!("{}.len()", row.name), row.ty.dim()?),
            change => (format!("{}.len(){change}", row.name), 2 + self.names),
        };
        let (value, index) = (self.strong(&item.into()), self.name("i"));
        let filling = self.frozen(|this| {
            this.enclosed(None, |this| {
                this.declare(&index, USIZE, false).below = Some(dim);
                this.nested(true, |this| this.strong(&item.into()))
            })
        });
        self.declare(&name, Ty::Row(item, dim), true).behind(1);
        let start = self.rng.u8(..3);
        Some(format!(
            "let mut {name} = vec![{value}; {length}]; for {index} in {start}..{name}.len() {{ {name}[{index}] = {filling}; }} \
             let {name} = &mut {name}[..];"
        ))
    }
}
