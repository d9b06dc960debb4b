//! Places: what can be read, assigned to or borrowed.

use std::rc::Rc;

use syn::{Expr, Member, UnOp};

use super::scope::Binding;
use super::slot::Slot;
use super::val::Val;
use super::{Lowerer, Res, Stop};
use crate::ir::{Access, InstKind, Op, Role, Value};

#[derive(Clone)]
pub(super) struct Place {
    pub(super) root: Root,
    pub(super) path: Vec<Step>,
}

#[derive(Clone)]
pub(super) enum Root {
    /// A temporary, or a variable that cannot change.
    Value(Val),
    Slot(Slot),
    /// An element of an operand, by its core indices.
    Element(usize, Vec<Value>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// A field, an element at a known index, or the content of an `Option`.
    Part(usize),
    Index(Value),
}

impl Place {
    pub(super) fn at(root: Root) -> Self {
        Self {
            root,
            path: Vec::new(),
        }
    }

    pub(super) fn of(value: Val) -> Self {
        Self::at(Root::Value(value))
    }

    pub(super) fn then(mut self, step: Step) -> Self {
        self.path.push(step);
        self
    }

    pub(super) fn slot(&self) -> Option<Slot> {
        match self.root {
            Root::Slot(slot) => Some(slot),
            _ => None,
        }
    }

    /// Whether no SSA value goes into naming it.
    pub(super) fn is_static(&self) -> bool {
        self.slot().is_some() && self.path.iter().all(|step| matches!(step, Step::Part(_)))
    }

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
            Expr::Path(path) => match self.variable(path) {
                Some(Binding::Slot(slot)) => Ok(Place::at(Root::Slot(slot))),
                _ => self
                    .spend()
                    .and_then(|()| self.path_expr(path))
                    .map(Place::of),
            },
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let place = self.place(&unary.expr)?;
                Ok(self.target(&place).unwrap_or(place))
            }
            Expr::Field(field) => {
                let base = self.place(&field.base)?;
                self.span = field.dot_token.span;
                self.field(base, &field.member)
            }
            Expr::Index(index) => self.index_expr(index),
            _ => self.expr(expr).map(Place::of),
        }
    }

    /// Where the `&mut` that is held in this place points.
    pub(super) fn target(&self, place: &Place) -> Option<Place> {
        let mut value = match &place.root {
            Root::Value(value) => value,
            Root::Slot(slot) => self.slot_value(*slot)?,
            Root::Element(..) => return None,
        };
        for step in &place.path {
            value = match (value, step) {
                (Val::Tuple(parts) | Val::Array(parts), Step::Part(part)) => parts.get(*part)?,
                (Val::Option(_, content), _) => content,
                _ => return None,
            };
        }
        match value {
            Val::Ref(target) => Some((**target).clone()),
            _ => None,
        }
    }

    /// The place after automatic dereferencing.
    pub(super) fn followed(&mut self, mut place: Place) -> Res<Place> {
        for _ in 0..crate::syntax::limits::NESTING {
            match self.target(&place) {
                Some(target) => place = target,
                None => return Ok(place),
            }
        }
        self.error("this reference points to itself", "use the value")
    }

    fn field(&mut self, base: Place, member: &Member) -> Res<Place> {
        let base = self.followed(base)?;
        let value = self.read(&base)?;
        let part = match (self.plain(value)?, member) {
            (Val::Tuple(fields), Member::Unnamed(index))
                if (index.index as usize) < fields.len() =>
            {
                index.index as usize
            }
            (Val::Complex(..), Member::Named(name)) if name == "re" || name == "im" => {
                usize::from(name == "im")
            }
            (other, _) => {
                return self.unexpected("a tuple or complex number with this field", &other);
            }
        };
        Ok(base.then(Step::Part(part)))
    }

    fn read_root(&mut self, root: &Root) -> Res<Val> {
        match root {
            Root::Value(value) => Ok(value.clone()),
            Root::Slot(slot) => match self.slot_value(*slot) {
                Some(value) => Ok(value.clone()),
                None => self.error(
                    "this outlives the variable that it borrows",
                    "use the value",
                ),
            },
            Root::Element(operand, indices) => Ok(self.load(*operand, indices)),
        }
    }

    pub(super) fn read(&mut self, place: &Place) -> Res<Val> {
        let root = self.read_root(&place.root)?;
        place
            .path
            .iter()
            .try_fold(root, |value, step| self.project(value, *step))
    }

    fn project(&mut self, value: Val, step: Step) -> Res<Val> {
        match (self.plain(value)?, step) {
            (Val::Tuple(parts) | Val::Array(parts), Step::Part(part)) if part < parts.len() => {
                Ok(parts[part].clone())
            }
            (Val::Array(elements), Step::Index(index)) => self.pick(index, &elements),
            (Val::Complex(re, im), Step::Part(part)) => {
                Ok(Val::Scalar(if part == 0 { re } else { im }))
            }
            (Val::Option(_, content), _) => Ok((*content).clone()),
            (other, _) => self.unexpected("a tuple or array", &other),
        }
    }

    fn pick(&mut self, index: Value, elements: &[Val]) -> Res<Val> {
        // Nothing gets past the bounds check of an empty array.
        let first = elements.first().ok_or(Stop::Diverged)?;
        let columns: Vec<_> = elements.iter().map(Val::scalars).collect();
        let same_layout = elements
            .iter()
            .all(|element| first.zip(element, &mut |_, _| index).is_ok());
        let mut position = 0;
        let picked = (same_layout
            && columns
                .iter()
                .all(|column| column.len() == columns[0].len()))
        .then(|| {
            first.map(&mut |like| {
                let args: Vec<_> = std::iter::once(index)
                    .chain(columns.iter().map(|column| column[position]))
                    .collect();
                position += 1;
                self.emit(InstKind::DynamicExtract, &args, self.var(like))
            })
        });
        self.steps += elements.len() * position;
        match picked {
            Some(Ok(picked)) => Ok(picked),
            _ => self.error(
                format!("an index cannot choose {} in a kernel", first.describe()),
                "index with a literal",
            ),
        }
    }

    pub(super) fn write(&mut self, place: &Place, value: Val) -> Res<()> {
        let value = self.settle(value)?;
        match &place.root {
            Root::Slot(slot) if self.slot_value(*slot).is_some() => {
                let value = self.copied(value)?;
                if value.names_slots() {
                    self.pinned_slots = self.slots.len();
                }
                let old = std::mem::replace(&mut self.slots[slot.index], Val::Poison);
                self.slots[slot.index] = self.updated(old, &place.path, &value)?;
            }
            Root::Element(operand, indices) if self.is_mutable(*operand) => {
                let old = self.load(*operand, indices);
                let new = self.updated(old.clone(), &place.path, &value)?;
                self.store(*operand, indices, &new, &old.scalars());
            }
            Root::Value(Val::Poison) => return Err(Stop::Poisoned),
            _ => {
                return self.error(
                    "this cannot be assigned to",
                    "declare the variable with `let mut`",
                );
            }
        }
        Ok(())
    }

    fn updated(&mut self, mut old: Val, path: &[Step], value: &Val) -> Res<Val> {
        let Some((step, rest)) = path.split_first() else {
            let value = match (&old, value) {
                (Val::Scalar(_) | Val::Complex(..) | Val::Array(_), Val::Ref(_)) => {
                    self.plain(value.clone())?
                }
                _ => value.clone(),
            };
            self.unify_vals(&old, &value)?;
            // `None` keeps the layout of what it replaces, so that a loop can carry it.
            return match old.zip(&value, &mut |old, new| {
                new.or(old).expect("one side is set")
            }) {
                Ok(merged) => Ok(merged),
                Err(_)
                    if std::mem::discriminant(&old) == std::mem::discriminant(&value)
                        || matches!(old, Val::Unset) =>
                {
                    Ok(value)
                }
                Err(_) => self.unexpected(old.describe(), &value),
            };
        };
        match (&mut old, *step) {
            (Val::Tuple(parts) | Val::Array(parts), Step::Part(part)) if part < parts.len() => {
                let parts = Rc::make_mut(parts);
                parts[part] = self.updated(
                    std::mem::replace(&mut parts[part], Val::Poison),
                    rest,
                    value,
                )?;
            }
            (Val::Array(elements), Step::Index(index)) => {
                self.steps += elements.len();
                for (position, element) in Rc::make_mut(elements).iter_mut().enumerate() {
                    let new = self.updated(element.clone(), rest, value)?;
                    let position = self.size(position);
                    let here = self.op(Op::Eq, &[index, position]);
                    *element = self.select(here, &new, element)?;
                }
            }
            (Val::Complex(re, im), Step::Part(part)) => {
                let part = if part == 0 { re } else { im };
                let new = self.updated(Val::Scalar(*part), rest, value)?;
                *part = self.scalar(new)?;
            }
            (Val::Option(_, content), _) => {
                *content = Rc::new(self.updated((**content).clone(), rest, value)?)
            }
            _ => return self.unexpected("a tuple or array", &old),
        }
        Ok(old)
    }

    pub(super) fn select(&mut self, condition: Value, then: &Val, otherwise: &Val) -> Res<Val> {
        self.unify_vals(then, otherwise)?;
        let chosen = then.zip(otherwise, &mut |a, b| match (a, b) {
            (Some(a), Some(b)) if a != b => self.op(Op::Select, &[condition, a, b]),
            _ => a.or(b).expect("one side is set"),
        });
        chosen.or_else(|_| self.unexpected(then.describe(), otherwise))
    }

    pub(super) fn is_mutable(&self, operand: usize) -> bool {
        self.signature.operands[operand].role != Role::In
    }

    /// Nests flat scalars as arrays of these lengths.
    pub(super) fn assemble(
        lengths: &[usize],
        complex: bool,
        next: &mut dyn FnMut() -> Value,
    ) -> Val {
        match lengths.split_first() {
            Some((len, inner)) => Val::array(
                (0..*len)
                    .map(|_| Self::assemble(inner, complex, next))
                    .collect(),
            ),
            None if complex => Val::Complex(next(), next()),
            None => Val::Scalar(next()),
        }
    }

    pub(super) fn load(&mut self, operand: usize, indices: &[Value]) -> Val {
        let info = self.signature.operands[operand].clone();
        let var = self.var_of(info.scalar);
        let mut components = 0..;
        Self::assemble(&info.fixed, info.complex, &mut || {
            let component = components.next().unwrap_or_default();
            self.emit(InstKind::Load(Access { operand, component }), indices, var)
        })
    }

    /// Stores the components of `value`, except those that are still what `loaded` says.
    pub(super) fn store(
        &mut self,
        operand: usize,
        indices: &[Value],
        value: &Val,
        loaded: &[Value],
    ) {
        for (component, scalar) in value.scalars().into_iter().enumerate() {
            if loaded.get(component) != Some(&scalar) {
                self.push(
                    InstKind::Store(Access { operand, component }),
                    [indices, &[scalar]].concat(),
                    Vec::new(),
                );
            }
        }
    }

    /// Follows references, and reads a constant table.
    pub(super) fn plain(&mut self, value: Val) -> Res<Val> {
        match value {
            Val::Ref(place) => {
                let place = self.followed((*place).clone())?;
                let value = self.read(&place)?;
                self.plain(value)
            }
            Val::Table(table) => Ok(self.read_table(&table)),
            Val::Poison => Err(Stop::Poisoned),
            other => Ok(other),
        }
    }

    /// Reads the constants in a value, so that it can be stored, or chosen by control flow.
    pub(super) fn settle(&mut self, value: Val) -> Res<Val> {
        match &value {
            Val::Table(_) => self.plain(value),
            Val::Path(named) if named.looks_constant() => self.scalar(value).map(Val::Scalar),
            _ => Ok(value),
        }
    }

    pub(super) fn scalar(&mut self, value: Val) -> Res<Value> {
        match self.plain(value)? {
            Val::Scalar(value) => Ok(value),
            Val::Path(named) => Ok(self.read_constant(&named)),
            other => self.unexpected("a number", &other),
        }
    }
}
