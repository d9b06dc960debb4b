//! Views: rows, ndarray views and constant tables, whose elements lie in memory.

use super::{Lowerer, Place, Res, Root, SymValue, Ty};
use crate::ir::{Access, InstKind, Op, Operand, Role, Scalar, SystemValue, Value};

/// A box-shaped part of an array, of any rank. Indexing fixes an axis, and slicing narrows one. With
/// every axis fixed, it is the place of one element.
#[derive(Clone)]
pub(super) struct View {
    pub(super) storage: Storage,
    /// One for each axis of the whole array, outermost first.
    pub(super) axes: Vec<Axis>,
    /// Whether it is known to be a slice, on which a method of ndarray's could only be the user's own.
    pub(super) is_slice: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storage {
    /// A position in the signature. The axes are the operand's core dimensions.
    Operand(usize),
    /// A position among the named constants. The axes are the levels of its nested arrays.
    Constant(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) start: Value,
    /// `None` if the axis is fixed at `start`.
    pub(super) len: Option<Value>,
    /// Whether each item of an iteration has this axis, as a row has the last one.
    pub(super) in_item: bool,
}

impl View {
    /// The length of each axis that is not fixed.
    pub(super) fn shape(&self) -> impl Iterator<Item = Value> {
        self.axes.iter().filter_map(|axis| axis.len)
    }

    pub(super) fn rank(&self) -> usize {
        self.shape().count()
    }

    pub(super) fn is_constant(&self) -> bool {
        matches!(self.storage, Storage::Constant(_))
    }

    pub(super) fn operand(&self) -> Option<usize> {
        match self.storage {
            Storage::Operand(operand) => Some(operand),
            Storage::Constant(_) => None,
        }
    }

    pub(super) fn free_axes(&mut self) -> impl Iterator<Item = &mut Axis> {
        self.axes.iter_mut().filter(|axis| axis.len.is_some())
    }

    /// Whether the two differ only in their SSA values, so that control flow can choose between them.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let mut pairs = self.axes.iter().zip(&other.axes);
        self.storage == other.storage && pairs.all(|(a, b)| a.len.is_some() == b.len.is_some())
    }

    /// The place of an operand's element, or else a temporary that holds the view.
    pub(super) fn into_place(self) -> Place {
        match self.rank() {
            0 => Place::at(Root::Element(self)),
            _ => Place::of(SymValue::View(self)),
        }
    }

    fn indices(&self) -> Vec<Value> {
        self.axes.iter().map(|axis| axis.start).collect()
    }
}

impl Lowerer {
    /// All of an array whose axes have these lengths.
    pub(super) fn whole_view(&mut self, storage: Storage, shape: Vec<Value>) -> View {
        let axis = |len| Axis {
            start: self.size(0),
            len: Some(len),
            in_item: false,
        };
        let axes = shape.into_iter().map(axis).collect();
        let is_slice = false;
        View {
            storage,
            axes,
            is_slice,
        }
    }

    /// Adds an operand of which only the role, the rank and the element type mean anything.
    pub(super) fn placeholder(&mut self, role: Role, rank: usize, element: Ty) -> usize {
        let position = self.signature.operands.len();
        let operand = Operand::new(String::new(), role, Scalar::U8);
        self.signature
            .operands
            .push(operand.with_core(vec![0; rank]));
        self.element_types.insert(position, element);
        position
    }

    pub(super) fn operand_view(&mut self, operand: usize) -> View {
        let dims = self.signature.operands[operand].core.clone();
        let len = |dim| match self.flattened.length(dim) {
            Some(known) => known,
            None => self.system_value(SystemValue::Dim(dim), Scalar::Usize),
        };
        let shape = dims.into_iter().map(len).collect();
        self.whole_view(Storage::Operand(operand), shape)
    }

    /// Narrows the first axis that is not fixed to `len` elements from `offset`, or fixes it there.
    pub(super) fn subview(&mut self, view: &View, offset: Value, len: Option<Value>) -> View {
        self.narrowed(view, 0, offset, len)
    }

    /// As [`Self::subview`], for any of the axes that are not fixed.
    pub(super) fn narrowed(
        &mut self,
        view: &View,
        axis: usize,
        offset: Value,
        len: Option<Value>,
    ) -> View {
        let mut view = view.clone();
        if let Some(axis) = view.free_axes().nth(axis) {
            (axis.start, axis.len) = (self.op(Op::Add, &[offset, axis.start]), len);
        }
        view
    }

    pub(super) fn is_shared(&self, view: &View) -> bool {
        (view.operand()).is_some_and(|at| self.signature.operands[at].is_shared())
    }

    pub(super) fn is_mutable(&self, view: &View) -> bool {
        matches!(view.storage, Storage::Operand(at) if self.signature.operands[at].role != Role::In)
    }

    /// A constant's part is a nested array, and an operand's is a slice, a view or an element.
    pub(super) fn view_type(&self, view: &View) -> Ty {
        let element = |operand: usize| match self.element_types.get(&operand) {
            Some(element) => element.clone(),
            None => Ty::element_of(&self.signature.operands[operand], &self.records),
        };
        match (view.storage, view.rank()) {
            (Storage::Constant(constant), rank) => {
                let levels = rank..view.axes.len();
                levels
                    .fold(&self.constants[constant].ty, |ty, _| &ty.args()[0])
                    .clone()
            }
            (Storage::Operand(operand), 0) => element(operand),
            (Storage::Operand(operand), rank) => Ty::View(Box::new(element(operand)), rank),
        }
    }

    /// Reads one element of an operand, or any part of a constant.
    pub(super) fn load(&mut self, view: &View) -> Res<SymValue> {
        let (ty, mut indices) = (self.view_type(view), view.indices());
        if let Storage::Constant(constant) = view.storage {
            // The IR sees a table as one flat array of scalars.
            let (mut level, mut offset) = (self.constants[constant].ty.clone(), self.size(0));
            for index in &indices[..indices.len() - view.rank()] {
                level = level.args()[0].clone();
                let skipped = self.op_by(Op::Mul, *index, level.scalars());
                offset = self.op(Op::Add, &[offset, skipped]);
            }
            indices = vec![offset];
        }
        let mut components = 0..;
        self.build_numbers(&ty, &mut |this, var| {
            let component = components.next().unwrap_or_default();
            match view.storage {
                Storage::Operand(operand) => {
                    this.emit(InstKind::Load(Access { operand, component }), &indices, var)
                }
                Storage::Constant(constant) => {
                    let index = this.op_by(Op::Add, indices[0], component);
                    this.emit(InstKind::LoadConst(constant), &[index], var)
                }
            }
        })
    }

    /// Writes one element of an operand, except for the components that still equal those `loaded`.
    pub(super) fn store(&mut self, view: &View, value: &SymValue, loaded: &[Value]) {
        let Storage::Operand(operand) = view.storage else {
            unreachable!("a constant is not mutable");
        };
        for (component, scalar) in value.scalars().into_iter().enumerate() {
            if loaded.get(component) != Some(&scalar) {
                let args = [view.indices(), vec![scalar]].concat();
                self.push(
                    InstKind::Store(Access { operand, component }),
                    args,
                    Vec::new(),
                );
            }
        }
    }
}
