//! The working memory of sorts.

use crate::ir::{Op, Scalar, SystemValue, Value};
use crate::lower::{Lowerer, Res, SymValue, Ty, View};

impl Lowerer {
    /// New working memory, with the type and length of a row.
    pub(crate) fn spare_row(&mut self, row: &View) -> Res<SymValue> {
        self.spare_memory(row, self.view_type(row).args()[0].clone(), None)
    }

    /// New working memory, as long as a row, or `most` if that is less. Its capacity follows from the axis along
    /// which the row lies, so that the row's own length may depend on data.
    pub(crate) fn spare_memory(
        &mut self,
        row: &View,
        element: Ty,
        most: Option<Value>,
    ) -> Res<SymValue> {
        let axis = row.axes.iter().position(|axis| axis.len.is_some());
        let (Some(operand), Some(axis), 1) = (row.operand(), axis, row.rank()) else {
            return self.unexpected("a row", &SymValue::View(row.clone()));
        };
        let capacity = match self.working.buffer(row) {
            Some(buffer) => buffer.len,
            None => {
                let dim = self.signature.operands[operand].core[axis];
                self.system_value(SystemValue::Dim(dim), Scalar::Usize)
            }
        };
        let mut limited = |len| most.map_or(len, |most| self.op(Op::Min, &[len, most]));
        let (len, capacity) = (row.axes[axis].len.map(&mut limited), limited(capacity));
        let ((whole, _), start) = (self.allocate(element, capacity, false), self.size(0));
        Ok(SymValue::View(self.subview(&whole, start, len)))
    }

    /// An array's elements after `change` has had them as a row. There is at least one.
    pub(crate) fn through_memory(
        &mut self,
        elements: &[SymValue],
        change: impl FnOnce(&mut Self, SymValue) -> Res<SymValue>,
    ) -> Res<SymValue> {
        let (ty, len) = (
            self.storable(elements[0].clone())?.0,
            self.size(elements.len()),
        );
        let (row, _) = self.allocate(ty, len, false);
        let mut entries = Vec::new();
        for (position, element) in elements.iter().enumerate() {
            let (index, (_, value)) = (self.size(position), self.storable(element.clone())?);
            let entry = self.subview(&row, index, None);
            self.store(&entry, &value, &[]);
            entries.push(entry);
        }
        change(self, SymValue::View(row))?;
        let changed = entries.iter().map(|entry| self.load(entry));
        changed.collect::<Res<_>>().map(SymValue::array)
    }
}
