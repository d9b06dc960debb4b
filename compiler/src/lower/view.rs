//! Views: rows, matrices and constant tables, whose elements lie in memory.

use super::{Lowerer, Res, SymValue, Ty};
use crate::ir::{Access, InstKind, Op, Role, Scalar, SystemValue, Value};

/// A box-shaped part of an array, of any rank. Indexing fixes an axis, and slicing narrows one. With
/// every axis fixed, it is the place of one element.
#[derive(Clone)]
pub(super) struct View {
    pub(super) storage: Storage,
    /// One for each axis of the whole array, outermost first.
    pub(super) axes: Vec<Axis>,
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
        };
        let axes = shape.into_iter().map(axis).collect();
        View { storage, axes }
    }

    pub(super) fn operand_view(&mut self, operand: usize) -> View {
        let dims = self.signature.operands[operand].core.clone();
        let len = |dim| self.system_value(SystemValue::Dim(dim), Scalar::Usize);
        let shape = dims.into_iter().map(len).collect();
        self.whole_view(Storage::Operand(operand), shape)
    }

    /// Narrows the first axis that is not fixed to `len` elements from `offset`, or fixes it there.
    pub(super) fn subview(&mut self, view: &View, offset: Value, len: Option<Value>) -> View {
        let mut view = view.clone();
        if let Some(axis) = view.axes.iter_mut().find(|axis| axis.len.is_some()) {
            let start = self.op(Op::Add, &[offset, axis.start]);
            *axis = Axis { start, len };
        }
        view
    }

    pub(super) fn is_mutable(&self, view: &View) -> bool {
        matches!(view.storage, Storage::Operand(at) if self.signature.operands[at].role != Role::In)
    }

    /// A constant's part is a nested array, and an operand's is a slice, a matrix or an element.
    pub(super) fn view_type(&self, view: &View) -> Ty {
        match (view.storage, view.rank()) {
            (Storage::Constant(constant), rank) => {
                let levels = rank..view.axes.len();
                levels
                    .fold(&self.constants[constant].ty, |ty, _| &ty.args()[0])
                    .clone()
            }
            (Storage::Operand(operand), 0) => Ty::element_of(&self.signature.operands[operand]),
            (Storage::Operand(operand), rank) => Ty::View(
                Box::new(Ty::element_of(&self.signature.operands[operand])),
                rank,
            ),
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
