//! Working memory: `vec!`, `collect`, and local arrays that are indexed by data.
//!
//! Each is a view of a scratch operand. Its element type and its length are known only once the whole
//! body is lowered, so the operand is a placeholder until [`layout`] replaces it.

mod arrays;
mod layout;
mod spare;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use syn::Macro;

use super::iter::Iter;
use super::{Lowerer, Res, Slot, Storage, SymValue, Ty, View};
use crate::ir::{FailureKind, Op, Role, Scalar, SourceSpan, SystemValue, Value};
use crate::syntax::macros::repeated;

#[derive(Default)]
pub(super) struct WorkingMemory {
    buffers: Vec<Buffer>,
    /// Whether a helper is lowered on its own, so that its lengths may be any values.
    pub(super) is_unsized: bool,
    /// The local arrays to keep in memory, by their declarations.
    pub(super) in_memory: BTreeSet<String>,
    /// The local arrays that have been indexed by data, and could be kept in memory.
    pub(super) indexed_by_data: Rc<RefCell<BTreeSet<String>>>,
    /// The declaration of each variable that could be.
    candidates: Vec<(Slot, String)>,
}

struct Buffer {
    /// The placeholder's position in the signature.
    operand: usize,
    /// The length that the body asks for.
    len: Value,
    /// The length that the call provides: a placeholder for its core dimension.
    capacity: Value,
    /// Whether it stands for an array, which is copied where a `Vec` is moved.
    is_array: bool,
    span: SourceSpan,
}

impl WorkingMemory {
    fn buffer(&self, view: &View) -> Option<&Buffer> {
        (self.buffers.iter()).find(|buffer| Some(buffer.operand) == view.operand())
    }

    /// Whether the view is of working memory.
    pub(super) fn holds(&self, view: &View) -> bool {
        self.buffer(view).is_some()
    }
}

impl Lowerer {
    /// `vec![value; len]`.
    pub(super) fn vec_macro(&mut self, call: &Macro) -> Res<SymValue> {
        let Some([value, len]) = repeated(call) else {
            let help = "use an array such as `[a, b, c]`, or write `vec![value; len]`";
            return self.unsupported(&call.path, "`vec!` with a list of elements", help);
        };
        let (value, len) = (self.expr(&value)?, self.expr(&len)?);
        self.blame(call.bang_token.span);
        let len = self.scalar_of(&len, Scalar::Usize)?;
        let (element, value) = self.storable(value)?;
        let (view, capacity) = self.allocate(element, len, false);
        self.initialize(&view, capacity, &mut |_, _| Ok(value.clone()))
    }

    /// `to_vec` of a row, or `clone` of a `Vec`.
    pub(super) fn copy_to_vec(&mut self, row: &View) -> Res<SymValue> {
        let (element, len) = (self.view_type(row).args()[0].clone(), self.item_count(row));
        let (view, _) = self.allocate(element, len, false);
        self.initialize(&view, len, &mut |this, index| {
            let entry = this.subview(row, index, None);
            this.load(&entry)
        })
    }

    /// `collect` of an iterator that gives at most one item for each index.
    pub(super) fn collect_to_vec(&mut self, items: &Rc<Iter>) -> Res<SymValue> {
        let element = self.item_type(items);
        let (whole, _) = self.allocate(element.clone(), items.count, false);
        let len = self.for_each_at(items, &mut |this, position, item| {
            let item = this.ascribe(item, &element)?;
            let ((_, value), entry) = (this.storable(item)?, this.subview(&whole, position, None));
            this.store(&entry, &value, &[]);
            Ok(SymValue::unit())
        })?;
        let start = self.size(0);
        Ok(SymValue::View(self.subview(&whole, start, Some(len))))
    }

    /// The value's type, and the value with a number for each scalar of that.
    fn storable(&mut self, value: SymValue) -> Res<(Ty, SymValue)> {
        let value = self.materialize(value)?;
        let ty = self.type_of(&value);
        let value = self.ascribe(value, &ty)?;
        if !is_plain_data(&value) {
            return self.error(
                "working memory holds numbers, and arrays, tuples and structs of them",
                "write the element's type, as in `None::<f32>`; for a matrix, index one `vec![value; m * n]`",
            );
        }
        Ok((ty, value))
    }

    /// A view of `len` new elements, and the length of the memory that holds them.
    fn allocate(&mut self, element: Ty, len: Value, is_array: bool) -> (View, Value) {
        let operand = self.placeholder(Role::Scratch, 1, element);
        let capacity = self.system_value(SystemValue::Dim(0), Scalar::Usize);
        if self.known(len).is_none() {
            // The two differ only if the body's arithmetic has wrapped around.
            let fits = self.op(Op::Le, &[len, capacity]);
            self.check(FailureKind::Other, fits, "capacity overflow");
        }
        self.working.buffers.push(Buffer {
            operand,
            len,
            capacity,
            is_array,
            span: self.span,
        });
        let mut view = self.whole_view(Storage::Operand(operand), vec![len]);
        view.is_slice = true;
        (view, capacity)
    }

    /// Sets the first `count` elements, and gives the view.
    fn initialize(
        &mut self,
        view: &View,
        count: Value,
        value_at: &mut dyn FnMut(&mut Self, Value) -> Res<SymValue>,
    ) -> Res<SymValue> {
        self.repeat(count, &mut |this, index| {
            let (value, entry) = (value_at(this, index)?, this.subview(view, index, None));
            this.store(&entry, &value, &[]);
            Ok(SymValue::unit())
        })?;
        Ok(SymValue::View(view.clone()))
    }
}

/// The slice that a written `Vec<T>` acts as.
pub(super) fn as_slice(ty: &syn::Type) -> Option<syn::Type> {
    let syn::Type::Path(named) = ty else {
        return None;
    };
    let last = named
        .path
        .segments
        .last()
        .filter(|last| last.ident == "Vec")?;
    let element = super::ty::type_arguments(&last.arguments).next()?;
    Some(syn::parse_quote!([#element]))
}

/// Whether it is made of numbers alone.
fn is_plain_data(value: &SymValue) -> bool {
    !value.contains(|part| !matches!(part, SymValue::Scalar(_)) && part.parts().is_none())
}
