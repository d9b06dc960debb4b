//! Iteration over the entries or the parts of a view of any rank.
//!
//! An iterator has one count and one index. Where the count is a product of lengths, its loop becomes a
//! nest, and an item is found from the nest's indices. Only an adapter that moves the index, such as
//! `skip`, makes that take a division.

use std::collections::HashMap;

use super::{Lower, Lowerer, Res, SymValue, View};
use crate::ir::{Op, Value};

/// Emits an inner loop of a nest, which it is given, and whatever goes around that.
type Around<'a> = &'a dyn Fn(&mut Lowerer, Lower) -> Res<SymValue>;

/// What is known of the counts and positions of views.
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
    pub(super) fn length(&self, dim: usize) -> Option<Value> {
        self.lengths.get(&dim).copied()
    }

    pub(super) fn shape_of(&self, count: Value) -> Option<Vec<Value>> {
        self.shapes.get(&count).cloned()
    }

    /// Whether two counts are products of the same lengths.
    pub(super) fn is_same_count(&self, a: Value, b: Value) -> bool {
        (self.shapes.get(&a)).is_some_and(|shape| self.shapes.get(&b) == Some(shape))
    }
}

impl View {
    /// The lengths of the axes that an iteration runs along. A constant is an array of arrays.
    fn iterated_shape(&self) -> Vec<Value> {
        let axes = self.axes.iter().filter(|axis| !axis.in_item);
        let most = if self.is_constant() { 1 } else { usize::MAX };
        axes.filter_map(|axis| axis.len).take(most).collect()
    }
}

impl Lowerer {
    /// As [`Self::operand_view`], for a parameter. Those with one dimension get one value for its length.
    pub(super) fn parameter_view(&mut self, operand: usize) -> View {
        let view = self.operand_view(operand);
        if self.blocks.len() == 1 {
            let dims = self.signature.operands[operand].core.iter().copied();
            self.flattened.lengths.extend(dims.zip(view.shape()));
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
        around: Around,
        body: &mut dyn FnMut(&mut Self, Value) -> Res<SymValue>,
    ) -> Res<SymValue> {
        if let Some(len) = shape.get(outer.len()) {
            return self.repeat(*len, &mut |this, index| {
                let outer = [outer, &[index]].concat();
                let mut inner = |this: &mut Self| this.loop_nest(shape, &outer, around, body);
                match outer.len() < shape.len() {
                    true => around(this, &mut inner),
                    false => inner(this),
                }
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
}
