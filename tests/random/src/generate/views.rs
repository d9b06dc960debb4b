//! Indices, whole arrays, shared outputs and loop nests over views.

use super::Generator;
use super::expressions::converted;
use super::kernel::Declared;
use super::scope::{Access, Variable};
use super::types::{Axis, Dim, Ty, USIZE, Update, View, commas};
use crate::operand::Operand;
use crate::{Addressing, Extent, Role, Scalar};
use std::rc::Rc;

/// The core dimension `l`.
const THIRD: Dim = 1 << 20;
/// Plus an axis's distance from the last: a length that the coordinate along that axis is below.
const ALONG: Dim = 1 << 21;

fn view_of(variable: &Variable) -> Option<Rc<View>> {
    match &variable.ty {
        Ty::View(view) => Some(view.clone()),
        _ => None,
    }
}

impl Generator {
    /// The parameters that the family `Arrays` adds.
    pub(super) fn array_parameters(&mut self) -> Vec<Declared> {
        let rank = self.pick(&[0, 1, 1, 2, 2, 2, 3]);
        let mut declared = Vec::from_iter((rank > 0).then(|| self.index_parameter(rank)));
        for _ in 0..self.pick(&[0, 1, 1, 1, 2]) {
            let (element, extents) = (self.element_type(), self.extents(rank));
            declared.push(self.view_parameter(Role::In, element, extents, None));
        }
        let nests = self.one_in(5);
        if nests {
            let dims = (0..self.rng.usize(2..=3)).rev();
            let extents = Vec::from_iter(dims.map(Extent::Core));
            let element = self.element_type();
            declared.push(self.view_parameter(Role::In, element, extents.clone(), None));
            let role = self.pick(&[Role::InOut, Role::Out]);
            let element = self.scalar_where(|it| it.is_number() && it != Scalar::Real);
            declared.push(self.view_parameter(role, element.into(), extents, None));
        }
        let least = usize::from(declared.len() < 2);
        for _ in 0..self.pick(&[0, 0, 1, 1, 2]).max(least) {
            declared.push(self.shared_parameter(rank));
        }
        declared
    }

    fn element_type(&mut self) -> Ty {
        let scalar = self.scalar_where(|it| it != Scalar::Real).into();
        match self.one_in(5) {
            true => Ty::Array(Box::new(scalar), self.rng.usize(2..=4)),
            false => scalar,
        }
    }

    fn index_parameter(&mut self, rank: usize) -> Declared {
        let names = Vec::from_iter((0..rank).rev().map(|from_end| {
            let name = self.name("c");
            self.declare(&name, USIZE, false).below = Some(ALONG + from_end);
            name
        }));
        let is_scalar = rank == 1 && !self.one_in(5);
        let written = match is_scalar {
            true => format!("#[index] {}: usize", names[0]),
            false => format!("#[index] [{}]: [usize; {rank}]", commas(&names)),
        };
        let addressing = self.pick(&[Addressing::Index, Addressing::Index, Addressing::Ranges]);
        let operand = Operand {
            addressing,
            fixed: if is_scalar { vec![] } else { vec![rank] },
            by_value: addressing == Addressing::Index && self.one_in(3),
            ..Operand::new("coordinates", Role::In, Scalar::Usize)
        };
        Declared { written, operand }
    }

    /// The axes of a whole array, where the index has this rank.
    pub(super) fn extents(&mut self, rank: usize) -> Vec<Extent> {
        if rank == 0 || self.one_in(4) {
            return match self.rng.u8(..6) {
                0 => vec![Extent::Free, Extent::Short],
                1 => vec![Extent::Short; self.rng.usize(2..=5)],
                _ => vec![Extent::Free],
            };
        }
        let own = if self.one_in(5) { 1 } else { rank };
        let mut extents = Vec::from_iter((0..own).rev().map(|from_end| Extent::Along {
            from_end,
            times: if from_end == 0 {
                self.pick(&[1, 1, 1, 1, 2, 3])
            } else {
                1
            },
        }));
        if self.one_in(6) {
            extents.push(Extent::Short);
            self.rng.shuffle(&mut extents);
        }
        extents
    }

    fn shared_parameter(&mut self, rank: usize) -> Declared {
        let number = self.scalar_where(|it| it.is_number() && it != Scalar::Real);
        let (role, update, element) = match self.rng.u8(..10) {
            0..5 => (Role::Summed, Update::Add, number.into()),
            5 => (Role::Compared, Update::Method("min"), number.into()),
            6 => (Role::Compared, Update::Method("max"), number.into()),
            _ => (Role::Stored, Update::Store, self.element_type()),
        };
        let rank = if self.rng.bool() { 0 } else { rank };
        let extents = self.extents(rank);
        self.view_parameter(role, element, extents, Some(update))
    }

    /// A parameter of an ndarray view: a row if its extents are core dimensions, or else a whole array.
    pub(super) fn view_parameter(
        &mut self,
        role: Role,
        element: Ty,
        extents: Vec<Extent>,
        update: Option<Update>,
    ) -> Declared {
        let (name, rank, is_mutable) = (self.name("a"), extents.len(), role != Role::In);
        let mut dims = Vec::new();
        let axes = Vec::from_iter(extents.iter().enumerate().map(|(axis, extent)| {
            let mut length = match (self.rng.u8(..4), rank, axis) {
                (0, ..) => format!("{name}.shape()[{axis}]"),
                (1, ..) => format!("{name}.len_of(Axis({axis}))"),
                (_, 1, _) => format!("{name}.len()"),
                (2, 2, _) => format!("{name}.{}()", ["nrows", "ncols"][axis]),
                _ => format!("{name}.dim().{axis}"),
            };
            // An index into a mutable view cannot borrow it.
            if is_mutable || self.rng.bool() {
                let variable = self.name("len");
                self.preamble += &format!("\n    let {variable} = {length};");
                length = variable;
            }
            let (dim, times) = match *extent {
                Extent::Core(dim) => {
                    dims.push(["n", "m", "l"][dim]);
                    (Some([0, 1, THIRD][dim]), 1)
                }
                Extent::Along { from_end, times } => (Some(ALONG + from_end), times),
                _ => (None, 1),
            };
            Axis { length, dim, times }
        }));
        let written = format!(
            "{}{}{}{name}: ArrayView{}{rank}<{element}>",
            if role == Role::Out { "#[out] " } else { "" },
            if dims.is_empty() {
                String::new()
            } else {
                format!("#[dim({})] ", commas(&dims))
            },
            if is_mutable { "mut " } else { "" },
            if is_mutable { "Mut" } else { "" },
        );
        let operand = Operand {
            addressing: if dims.is_empty() {
                Addressing::Whole
            } else {
                Addressing::Broadcast
            },
            core: extents,
            is_view: true,
            ..self.operand_of(&name, role, &element)
        };
        let view = Rc::new(View {
            element,
            axes,
            is_slice: false,
        });
        let ty = update.map_or(Ty::View(view.clone()), |update| Ty::Shared(view, update));
        self.declare(&name, ty, is_mutable).is_unique = is_mutable;
        Declared { written, operand }
    }

    /// The index of an element, with its brackets.
    pub(super) fn subscript(&mut self, name: &str, view: &View) -> String {
        let each =
            |this: &mut Self| Vec::from_iter(view.axes.iter().map(|axis| this.coordinate(axis)));
        let coordinates = self.without(name, |this| this.frozen(each));
        self.bracketed(&coordinates, view)
    }

    fn bracketed(&mut self, coordinates: &[String], view: &View) -> String {
        match coordinates {
            [only] if view.is_slice || !self.one_in(4) => format!("[{only}]"),
            [_, _, ..] if self.one_in(4) => format!("[({})]", commas(coordinates)),
            _ => format!("[[{}]]", commas(coordinates)),
        }
    }

    /// A read of a view, converted to the type.
    pub(super) fn gather(&mut self, ty: &Ty) -> Option<String> {
        let variable = self.choose(Access::Read, |it| matches!(it.ty, Ty::View(_)))?;
        let (view, name, wanted) = (view_of(&variable)?, &variable.name, ty.scalar()?);
        let scalar = self.scalar_in(&view.element)?;
        let is_plain = view.element.scalar().is_some() && !view.is_slice;
        let value = match self.rng.u8(..12) {
            0..3 if is_plain => self.zero_border(name, &view),
            3 if is_plain && self.may_loop(true) => self.along_view(name, &view, scalar),
            _ => None,
        };
        let value = value.unwrap_or_else(|| self.project(&variable, &scalar.into()));
        Some(converted(&value, scalar, wanted))
    }

    /// A read that gives another value beyond the edges.
    fn zero_border(&mut self, name: &str, view: &View) -> Option<String> {
        let coordinates = view.axes.iter().map(|axis| self.unbounded(axis));
        let coordinates = coordinates.collect::<Option<Vec<_>>>()?;
        let other = self.frozen(|this| this.literal(&view.element, true));
        let subscript = self.bracketed(&coordinates, view);
        let index = &subscript[1..subscript.len() - 1];
        let tests = coordinates.iter().zip(&view.axes);
        let tests = Vec::from_iter(tests.map(|(at, axis)| format!("{at} < {}", axis.length)));
        Some(match self.rng.u8(..3) {
            0 => format!("{name}.get({index}).copied().unwrap_or({other})"),
            1 => format!("(if let Some(t) = {name}.get({index}) {{ *t }} else {{ {other} }})"),
            _ => format!(
                "(if {} {{ {name}{subscript} }} else {{ {other} }})",
                tests.join(" && ")
            ),
        })
    }

    /// A fold of a few elements of a view, or of one of its rows or columns.
    fn along_view(&mut self, name: &str, view: &View, scalar: Scalar) -> Option<String> {
        let lane = match (&view.axes[..], self.rng.u8(..3)) {
            ([rows, _], 0) => format!("{name}.row({})", self.frozen(|this| this.coordinate(rows))),
            ([_, columns], 1) => format!(
                "{name}.column({})",
                self.frozen(|this| this.coordinate(columns))
            ),
            _ => name.to_owned(),
        };
        let (count, first) = (self.rng.u8(1..12), self.literal(&scalar.into(), true));
        let step = match scalar.is_int() {
            true => "t.wrapping_mul(3).wrapping_add(u)",
            false => "if t == u { t } else { u }",
        };
        Some(format!(
            "{lane}.iter().take({count}).fold({first}, |t, &u| {step})"
        ))
    }

    /// A statement that writes to the shared output.
    pub(super) fn scatter_to(&mut self, output: &Variable) -> String {
        let Ty::Shared(view, update) = &output.ty else {
            unreachable!("{} is not shared", output.ty)
        };
        let (name, element) = (&output.name, &view.element);
        let (coordinates, mut value) = self.on_one_line(|this| {
            this.frozen(|this| {
                let coordinates =
                    Vec::from_iter(view.axes.iter().map(|axis| this.coordinate(axis)));
                (coordinates, this.strong(element))
            })
        });
        let names = Vec::from_iter((0..coordinates.len()).map(|axis| format!("t{axis}")));
        let subscript = self.bracketed(&names, view);
        // `get_mut` passes over a place that is out of range.
        let is_tested = !matches!(update, Update::Method(_)) && self.one_in(5);
        let place = match is_tested {
            true => "*t".to_owned(),
            false => format!("{name}{subscript}"),
        };
        let is_float = element.scalar().is_some_and(Scalar::is_float);
        let mut statement = match update {
            Update::Add => {
                if is_float && self.may_reorder {
                    self.reorders = true;
                } else if is_float {
                    // Small whole numbers have the same sum in any order.
                    value = format!("({value} as i8 % 4) as {element}");
                }
                format!("{place} {} u", self.pick(&["+=", "+=", "-="]))
            }
            Update::Method(method) => {
                format!(
                    "{place} = {place}.{}{method}(u)",
                    if is_float { "§" } else { "" }
                )
            }
            Update::Store => format!("{place} = u"),
        };
        if is_tested {
            let index = &subscript[1..subscript.len() - 1];
            statement = format!("if let Some(t) = {name}.get_mut({index}) {{ {statement} }}");
        }
        format!(
            "{{ let ({}, u) = ({}, {value}); {statement}; }}",
            commas(names),
            commas(coordinates)
        )
    }

    /// A write to a shared output, by itself or for each element of a row.
    pub(super) fn scatter(&mut self) -> Option<String> {
        let output = self.choose(Access::Write, |it| matches!(it.ty, Ty::Shared(..)))?;
        let row = self.choose(Access::Read, |it| matches!(it.ty, Ty::Row(..)));
        let Some(row) = row.filter(|_| self.may_loop(true) && self.rng.bool()) else {
            return Some(self.scatter_to(&output));
        };
        Some(self.looping(true, None, |this| {
            let index = this.name("i");
            this.declare(&index, USIZE, false).below = row.ty.dim();
            let item = this.bind(row.ty.parts().remove(0));
            let (row, body) = (&row.name, this.scatter_to(&output));
            format!("for {index} in 0..{row}.len() {{ let {item} = {row}[{index}]; {body} }}")
        }))
    }

    /// A loop for each axis of a mutable view, around a store to it.
    pub(super) fn nest(&mut self) -> Option<String> {
        let is_target = |it: &Variable| view_of(it).is_some_and(|view| !view.is_slice);
        let output = self
            .choose(Access::Write, is_target)
            .filter(|_| self.loops == 0)?;
        let view = view_of(&output)?;
        let is_independent = !self.one_in(4);
        let write = |this: &mut Self| {
            let (mut heads, mut indices) = (String::new(), Vec::new());
            for Axis { length, dim, .. } in &view.axes {
                let index = this.name("i");
                this.declare(&index, USIZE, false).below = *dim;
                heads += &match this.rng.u8(..6) {
                    0 | 1 => format!("for {index} in 1..{length}.saturating_sub(1) {{ "),
                    2 if !is_independent => format!("for {index} in (0..{length}).rev() {{ "),
                    _ => format!("for {index} in 0..{length} {{ "),
                };
                indices.push(index);
            }
            let place = format!("{}[[{}]]", output.name, commas(&indices));
            let body = this.block(2, |this| {
                let term = this.gather(&view.element).unwrap_or_default();
                format!("{place} = {term}; {}", this.store(&place, &view.element))
            });
            format!("{heads}{body}{}", " }".repeat(indices.len()))
        };
        let outer = (self.loops, self.row_loops);
        (self.loops, self.row_loops, self.degree) = (2, 2, self.degree.max(2));
        let text = self.enclosed(None, |this| match is_independent {
            true => this.without(&output.name, |this| this.frozen(write)),
            false => write(this),
        });
        (self.loops, self.row_loops) = outer;
        Some(text)
    }
}
