//! Views: rows, ndarray views and constant tables, whose elements lie in memory.

use std::collections::HashMap;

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

/// What lets a loop over the items along several axes be a nest of loops, with no division.
#[derive(Default)]
pub(super) struct Flattened {
    /// The length of each core dimension that the body's outermost block has read.
    lengths: HashMap<usize, Value>,
    /// The lengths whose product is each count of items.
    shapes: HashMap<Value, Vec<Value>>,
    /// The lengths and the indices of the nest that computes each row-major position.
    nests: HashMap<Value, [Vec<Value>; 2]>,
}

impl Flattened {
    pub(super) fn shape_of(&self, count: Value) -> Option<Vec<Value>> {
        self.shapes.get(&count).cloned()
    }

    /// Whether two counts are products of the same lengths.
    pub(super) fn is_same_count(&self, a: Value, b: Value) -> bool {
        (self.shapes.get(&a)).is_some_and(|shape| self.shapes.get(&b) == Some(shape))
    }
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

    /// The lengths of the axes that an iteration runs along. A constant is an array of arrays.
    fn iterated_shape(&self) -> Vec<Value> {
        let axes = self.axes.iter().filter(|axis| !axis.in_item);
        let most = if self.is_constant() { 1 } else { usize::MAX };
        axes.filter_map(|axis| axis.len).take(most).collect()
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

    /// As [`Self::operand_view`], for a parameter. Those with one dimension get one value for its length.
    pub(super) fn parameter_view(&mut self, operand: usize) -> View {
        let view = self.operand_view(operand);
        if self.blocks.len() == 1 {
            let dims = self.signature.operands[operand].core.iter().copied();
            self.flattened.lengths.extend(dims.zip(view.shape()));
        }
        view
    }

    pub(super) fn operand_view(&mut self, operand: usize) -> View {
        let dims = self.signature.operands[operand].core.clone();
        let len = |dim| match self.flattened.lengths.get(&dim) {
            Some(known) => *known,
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

    /// How many items an iteration over the view has.
    pub(super) fn item_count(&mut self, view: &View) -> Value {
        let shape = view.iterated_shape();
        let product = |count, len| self.op(Op::Mul, &[count, len]);
        let count = shape.iter().copied().reduce(product);
        let count = count.unwrap_or_else(|| self.size(1));
        if shape.len() > 1 {
            self.flattened.shapes.insert(count, shape);
        }
        count
    }

    /// The item at a row-major position, which is in range.
    pub(super) fn view_item(&mut self, view: &View, position: Value) -> View {
        let shape = view.iterated_shape();
        let indices = match self.flattened.nests.get(&position) {
            Some([lengths, indices]) if *lengths == shape => indices.clone(),
            _ => self.unravel(position, &shape),
        };
        let (mut item, mut indices) = (view.clone(), indices.into_iter());
        for axis in item.free_axes() {
            if !std::mem::take(&mut axis.in_item)
                && let Some(index) = indices.next()
            {
                (axis.start, axis.len) = (self.op(Op::Add, &[index, axis.start]), None);
            }
        }
        item
    }

    /// The index along each axis of a row-major position.
    fn unravel(&mut self, mut position: Value, shape: &[Value]) -> Vec<Value> {
        let mut indices = vec![position; shape.len()];
        for axis in (1..shape.len()).rev() {
            indices[axis] = self.op(Op::Rem, &[position, shape[axis]]);
            position = self.op(Op::Div, &[position, shape[axis]]);
            indices[0] = position;
        }
        indices
    }

    /// Emits a loop for each axis of `shape` after those whose indices are `outer`, and hands `body`
    /// the row-major position.
    pub(super) fn loop_nest(
        &mut self,
        shape: &[Value],
        outer: &[Value],
        body: &mut dyn FnMut(&mut Self, Value) -> Res<SymValue>,
    ) -> Res<SymValue> {
        if let Some(len) = shape.get(outer.len()) {
            return self.repeat(*len, &mut |this, index| {
                this.loop_nest(shape, &[outer, &[index]].concat(), body)
            });
        }
        let mut position = outer[0];
        for (index, len) in outer.iter().zip(shape).skip(1) {
            let skipped = self.op(Op::Mul, &[position, *len]);
            position = self.op(Op::Add, &[skipped, *index]);
        }
        let nest = [shape.to_vec(), outer.to_vec()];
        self.flattened.nests.insert(position, nest);
        body(self, position)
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
