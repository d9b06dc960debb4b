//! Places: what can be read, assigned to or borrowed.

use std::rc::Rc;

use syn::{Expr, Member, UnOp};

use super::control::skip;
use super::value::either;
use super::{Binding, Lowerer, OUTLIVES, Res, Slot, Stop, SymValue, View};
use crate::ir::{InstKind, Op, Value};

/// A variable, temporary or element, and the way from there to one of its parts.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) root: Root,
    path: Vec<Step>,
}

#[derive(Clone)]
pub(super) enum Root {
    /// A temporary, or a variable that cannot change.
    Value(SymValue),
    Slot(Slot),
    /// An element in memory: a view with every axis fixed.
    Element(View),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// A field, or an array's element at a literal index.
    Part(usize),
    /// An array's element at an index that is computed at run time.
    Index(Value),
    /// So many of an array's elements, from the one at `start`.
    Slice { start: usize, len: usize },
}

impl Place {
    pub(super) fn at(root: Root) -> Self {
        let path = Vec::new();
        Self { root, path }
    }

    pub(super) fn of(value: impl Into<SymValue>) -> Self {
        Self::at(Root::Value(value.into()))
    }

    pub(super) fn then(mut self, step: Step) -> Self {
        // A fixed part of a slice is one of its array.
        let step = match (self.path.last(), step) {
            (Some(&Step::Slice { start, .. }), Step::Part(at)) => Step::Part(start + at),
            (Some(&Step::Slice { start: outer, .. }), Step::Slice { start, len }) => {
                let start = outer + start;
                Step::Slice { start, len }
            }
            _ => {
                self.path.push(step);
                return self;
            }
        };
        self.path.pop();
        self.path.push(step);
        self
    }

    /// A `&mut` to this place.
    pub(super) fn borrow(self) -> SymValue {
        SymValue::Ref(Rc::new(self))
    }

    pub(super) fn slot(&self) -> Option<Slot> {
        match self.root {
            Root::Slot(slot) => Some(slot),
            _ => None,
        }
    }

    /// Whether it is all of this variable.
    pub(super) fn is_variable(&self, slot: Slot) -> bool {
        self.slot() == Some(slot) && self.path.is_empty()
    }

    /// Whether it is a fixed part of a variable, so that no SSA value goes into naming it.
    pub(super) fn is_static(&self) -> bool {
        self.slot().is_some() && !self.path.iter().any(|step| matches!(step, Step::Index(_)))
    }

    /// A quick test that two places are identical. It may miss some that are.
    pub(super) fn is(self: &Rc<Self>, other: &Rc<Self>) -> bool {
        Rc::ptr_eq(self, other)
            || (self.slot().is_some() && self.slot() == other.slot() && self.path == other.path)
    }
}

impl Lowerer {
    pub(super) fn place(&mut self, expr: &Expr) -> Res<Place> {
        match expr {
            Expr::Paren(inner) => self.place(&inner.expr),
            Expr::Group(inner) => self.place(&inner.expr),
            Expr::Path(path) => self.path_place(path),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let place = self.place(&unary.expr)?;
                Ok(self.pointee(&place).unwrap_or(place))
            }
            Expr::Field(field) => {
                let base = self.place(&field.base)?;
                self.blame(field.dot_token.span);
                self.field(base, &field.member)
            }
            Expr::Index(index) => self.index_expr(index),
            _ => self.expr(expr).map(Place::of),
        }
    }

    /// What a variable holds, without emitting anything.
    pub(super) fn peek<'a>(&'a self, binding: &'a Binding) -> Option<&'a SymValue> {
        match binding {
            Binding::Value(value) => Some(value),
            Binding::Slot(slot) => self.slots.get(*slot),
            _ => None,
        }
    }

    /// If the place holds a `&mut`, where that points.
    pub(super) fn pointee(&self, place: &Place) -> Option<Place> {
        let root = match &place.root {
            Root::Value(value) => value,
            Root::Slot(slot) => self.slots.get(*slot)?,
            Root::Element(_) => return None,
        };
        let value = place.path.iter().try_fold(root, |value, step| match step {
            Step::Part(part) => value.parts()?.get(*part),
            Step::Index(_) | Step::Slice { .. } => None,
        });
        match value? {
            SymValue::Ref(target) => Some((**target).clone()),
            _ => None,
        }
    }

    /// Follows every `&mut`, as `.` and `[]` do. Gives the final place, and its value.
    pub(super) fn autoderef(&mut self, mut place: Place) -> Res<(Place, SymValue)> {
        for _ in 0..crate::syntax::limits::NESTING {
            match self.pointee(&place) {
                Some(target) => place = target,
                None => return self.read(&place).map(|value| (place, value)),
            }
        }
        self.error("this reference points to itself", "use the value")
    }

    fn field(&mut self, base: Place, member: &Member) -> Res<Place> {
        let (base, value) = self.autoderef(base)?;
        let value = self.deref_value(value)?;
        let part = match (&value, member) {
            (SymValue::Tuple(fields), Member::Unnamed(at)) => {
                Some(at.index as usize).filter(|at| *at < fields.len())
            }
            (SymValue::Adt(def, _), _) if !def.is_enum() => def.field(0, member),
            _ => None,
        };
        match part {
            Some(part) => Ok(base.then(Step::Part(part))),
            None => self.unexpected("a tuple or struct with this field", &value),
        }
    }

    pub(super) fn read(&mut self, place: &Place) -> Res<SymValue> {
        let root = match &place.root {
            Root::Value(value) => value.clone(),
            Root::Slot(slot) => match self.slots.get(*slot) {
                Some(value) => value.clone(),
                None => return self.error(OUTLIVES, "use the value"),
            },
            Root::Element(element) => self.load(element)?,
        };
        place.path.iter().try_fold(root, |value, step| {
            let value = self.deref_value(value)?;
            match (value.parts(), *step) {
                (Some(parts), Step::Part(part)) if part < parts.len() => Ok(parts[part].clone()),
                (Some(elements), Step::Index(index)) => self.extract(index, elements),
                (Some(elements), Step::Slice { start, len }) if start + len <= elements.len() => {
                    Ok(SymValue::array(elements[start..][..len].to_vec()))
                }
                _ => self.unexpected("a tuple or array", &value),
            }
        })
    }

    /// The element of a small array at a computed index, chosen scalar by scalar.
    fn extract(&mut self, index: Value, elements: &[SymValue]) -> Res<SymValue> {
        // Nothing gets past the bounds check of an empty array.
        let first = elements.first().ok_or(Stop::Diverged)?;
        let scalars: Vec<_> = elements.iter().map(SymValue::scalars).collect();
        let alike = scalars.iter().all(|each| each.len() == scalars[0].len())
            && elements
                .iter()
                .all(|each| first.zip(each, &mut |_, _| index).is_some());
        self.steps += elements.len() * scalars[0].len();
        let mut positions = 0..;
        let mut choose = |like| {
            let position = positions.next().unwrap_or_default();
            let choices = scalars.iter().map(|element| element[position]);
            let args = Vec::from_iter([index].into_iter().chain(choices));
            self.emit(InstKind::DynamicExtract, &args, self.var(like))
        };
        let chosen = alike.then(|| first.map(&mut choose)).flatten();
        let problem = format!("an index cannot choose {} in a kernel", first.describe());
        chosen.map_or_else(|| self.error(problem, "index with a literal"), Ok)
    }

    /// Runs `change` on a place. An entry of a shared output cannot be read, so where a computed index
    /// chooses a part of one, each part gets a branch of its own.
    pub(super) fn update(
        &mut self,
        place: &Place,
        change: &mut dyn FnMut(&mut Self, &Place) -> Res<SymValue>,
    ) -> Res<SymValue> {
        let computed = place
            .path
            .iter()
            .enumerate()
            .find_map(|(depth, step)| match step {
                Step::Index(index) => Some((depth, *index)),
                Step::Part(_) | Step::Slice { .. } => None,
            });
        let (depth, index) = match (&place.root, computed) {
            (Root::Element(entry), Some(computed)) if self.is_shared(entry) => computed,
            _ => return change(self, place),
        };
        let (root, path) = (place.root.clone(), place.path[..depth].to_vec());
        let array = self.read(&Place { root, path })?;
        for position in 0..array.parts().map_or(0, |parts| parts.len()) {
            let (is_here, mut part) = (self.op_by(Op::Eq, index, position), place.clone());
            part.path[depth] = Step::Part(position);
            self.branch(is_here, &mut |this| this.update(&part, change), &mut skip)?;
        }
        Ok(SymValue::unit())
    }

    /// Assigns to a place, and gives `()`.
    pub(super) fn write(&mut self, place: &Place, value: SymValue) -> Res<SymValue> {
        let value = self.materialize(value)?;
        self.update(place, &mut |this, place| {
            this.assign_place(place, value.clone())
        })
    }

    fn assign_place(&mut self, place: &Place, value: SymValue) -> Res<SymValue> {
        match &place.root {
            Root::Slot(slot) if self.slots.get(*slot).is_some() => {
                let value = self.copied(value)?;
                if value.names_slots() {
                    self.slots.pinned = self.slots.values.len();
                }
                let old = std::mem::replace(&mut self.slots[*slot], SymValue::Poison);
                self.slots[*slot] = self.updated(old, &place.path, &value)?;
            }
            Root::Element(element) if self.is_mutable(element) => {
                let old = self.load(element)?;
                let new = self.updated(old.clone(), &place.path, &value)?;
                self.store(element, &new, &old.scalars());
            }
            Root::Value(SymValue::Poison) => return Err(Stop::Poisoned),
            _ => {
                return self.error(
                    "this cannot be assigned to",
                    "declare the variable with `let mut`",
                );
            }
        }
        Ok(SymValue::unit())
    }

    /// `old`, with the part at `path` replaced by `value`.
    fn updated(&mut self, mut old: SymValue, path: &[Step], value: &SymValue) -> Res<SymValue> {
        use SymValue::{Adt, Array, Tuple};
        match (&mut old, path) {
            (_, []) => return self.overwritten(old, value.clone()),
            (Tuple(parts) | Array(parts) | Adt(_, parts), [Step::Part(at), rest @ ..])
                if *at < parts.len() =>
            {
                let part = &mut Rc::make_mut(parts)[*at];
                *part = self.updated(std::mem::take(part), rest, value)?;
            }
            (Array(elements), [Step::Index(index), rest @ ..]) => {
                self.steps += elements.len();
                for (position, element) in Rc::make_mut(elements).iter_mut().enumerate() {
                    let new = self.updated(element.clone(), rest, value)?;
                    let is_here = self.op_by(Op::Eq, *index, position);
                    *element = self.select(is_here, &new, element)?;
                }
            }
            (Array(elements), &[Step::Slice { start, len }, ref rest @ ..])
                if start + len <= elements.len() =>
            {
                let slice = &mut Rc::make_mut(elements)[start..][..len];
                let new = self.updated(SymValue::array(slice.to_vec()), rest, value)?;
                match new.parts().filter(|parts| parts.len() == len) {
                    Some(parts) => slice.clone_from_slice(parts),
                    None => return self.unexpected("an array of the slice's length", &new),
                }
            }
            _ => return self.unexpected("a tuple or array", &old),
        }
        Ok(old)
    }

    fn overwritten(&mut self, old: SymValue, mut new: SymValue) -> Res<SymValue> {
        // A `&mut` coerces to the shared reference that the variable holds.
        if matches!(old, SymValue::Scalar(_)) || old.parts().is_some() {
            new = self.deref_value(new)?;
        }
        self.unify_values(&old, &new)?;
        // An enum keeps the fields of its other variants, so that a loop can carry them.
        match old.zip(&new, &mut |old, new| either(new, old)) {
            Some(merged) => Ok(merged),
            None if old.is_unset()
                || std::mem::discriminant(&old) == std::mem::discriminant(&new) =>
            {
                Ok(new)
            }
            None => self.unexpected(old.describe(), &new),
        }
    }

    pub(super) fn select(
        &mut self,
        holds: Value,
        then: &SymValue,
        other: &SymValue,
    ) -> Res<SymValue> {
        self.unify_values(then, other)?;
        let chosen = then.zip(other, &mut |a, b| match (a, b) {
            (Some(a), Some(b)) if a != b => self.op(Op::Select, &[holds, a, b]),
            _ => either(a, b),
        });
        chosen.map_or_else(|| self.unexpected(then.describe(), other), Ok)
    }

    /// Follows references, and reads all of a constant table.
    pub(super) fn deref_value(&mut self, value: SymValue) -> Res<SymValue> {
        match value {
            SymValue::Ref(place) => {
                let (_, value) = self.autoderef((*place).clone())?;
                self.deref_value(value)
            }
            SymValue::View(table) if table.is_constant() => self.load(&table),
            SymValue::Poison => Err(Stop::Poisoned),
            other => Ok(other),
        }
    }

    /// Reads a named constant into SSA values, so that it can be stored, or chosen by control flow.
    pub(super) fn materialize(&mut self, value: SymValue) -> Res<SymValue> {
        match &value {
            SymValue::View(_) => self.deref_value(value),
            SymValue::Path(path) if path.looks_constant() => Ok(self.read_constant(path).into()),
            _ => Ok(value),
        }
    }

    pub(super) fn scalar(&mut self, value: SymValue) -> Res<Value> {
        match self.deref_value(value)? {
            SymValue::Scalar(value) => Ok(value),
            SymValue::Path(path) => Ok(self.read_constant(&path)),
            other => self.unexpected("a number", &other),
        }
    }

    pub(super) fn scalars(&mut self, values: Vec<SymValue>) -> Res<Vec<Value>> {
        values.into_iter().map(|value| self.scalar(value)).collect()
    }
}
