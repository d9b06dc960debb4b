//! The working memory of sorts.

use crate::ir::{Scalar, SystemValue};
use crate::lower::{Lowerer, Res, SymValue, View};

impl Lowerer {
    /// New working memory, with the type and length of a row. Its capacity is that of the axis along
    /// which the row lies, so that the row's own length may depend on data.
    pub(crate) fn spare_row(&mut self, row: &View) -> Res<SymValue> {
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
        let element = self.view_type(row).args()[0].clone();
        let ((whole, _), start) = (self.allocate(element, capacity, false), self.size(0));
        Ok(SymValue::View(self.subview(
            &whole,
            start,
            row.axes[axis].len,
        )))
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
