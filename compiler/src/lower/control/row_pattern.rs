//! Slice patterns on rows, such as `[first, rest @ ..]`, whose length is known only at run time.

use syn::Pat;
use syn::punctuated::Punctuated;

use super::pattern::{Test, is_rest};
use crate::ir::Op;
use crate::lower::{Lowerer, Place, SymValue, View};

impl Lowerer {
    pub(super) fn row_pattern(
        &mut self,
        patterns: &Punctuated<Pat, syn::Token![,]>,
        row: &View,
    ) -> Test {
        // A view does not tell `&mut [T]` from `[T]`, so nothing shows whether a variable borrows or copies.
        if self.is_mutable(row) {
            return self.unavailable(
                "a slice pattern on a mutable row or a `Vec`",
                "test its `len()`, and index it",
            );
        }
        let (len, rest) = (self.item_count(row), patterns.iter().position(is_rest));
        let least = self.size(patterns.len() - usize::from(rest.is_some()));
        let fits = self.op(rest.map_or(Op::Eq, |_| Op::Le), &[least, len]);
        let mut test = Some(fits);
        for (position, pattern) in patterns.iter().enumerate() {
            let start = match rest {
                Some(rest) if position > rest => {
                    self.op_by(Op::Sub, len, patterns.len() - position)
                }
                _ => self.size(position),
            };
            let mut part = |this: &mut Self| match rest == Some(position) {
                true => {
                    let spare = this.op(Op::Sub, &[len, least]);
                    Ok(SymValue::View(this.subview(row, start, Some(spare))))
                }
                false => {
                    let element = this.element(Place::of(SymValue::View(row.clone())), start)?;
                    this.read(&element)
                }
            };
            let part = self.branch(fits, &mut part, &mut |_| Ok(SymValue::Unset))?;
            let matches = self.pattern(pattern, Place::of(part), true)?;
            test = self.both(test, matches);
        }
        Ok(test)
    }
}
