//! Indexing and slicing with their bounds checks, and the intrinsic methods of arrays and views.

use syn::ExprIndex;

use crate::ir::FailureKind::OutOfBounds;
use crate::ir::{Op, Scalar, Value};
use crate::lower::{Lowerer, Place, Range, Res, Step, Stop, SymValue, Ty};

impl Lowerer {
    /// The length of an array, or the number of a view's items.
    pub(crate) fn length(&mut self, sequence: &SymValue) -> Res<Value> {
        let len = match sequence {
            SymValue::View(view) => Some(self.item_count(view)),
            SymValue::Array(elements) => Some(self.size(elements.len())),
            _ => None,
        };
        len.map_or_else(|| self.unexpected("a row or an array", sequence), Ok)
    }

    pub(crate) fn index_expr(&mut self, expr: &ExprIndex) -> Res<Place> {
        let (base, index) = (self.place(&expr.expr)?, self.expr(&expr.index)?);
        self.blame(expr.bracket_token.span.join());
        let (base, sequence) = self.autoderef(base)?;
        match (&sequence, &index) {
            _ if sequence.is_marked() => self.marked_index(expr, base, index),
            (SymValue::View(view), SymValue::Array(indices) | SymValue::Tuple(indices))
                if indices.len() == view.rank() && !view.is_constant() =>
            {
                let mut entry = view.clone();
                for (index, len) in indices.iter().zip(view.shape()) {
                    let index = self.checked_index(index, len)?;
                    entry = self.subview(&entry, index, None);
                }
                Ok(entry.into_place())
            }
            (SymValue::Array(_), SymValue::Range(range)) if range.start.or(range.end).is_none() => {
                Ok(base)
            }
            (_, SymValue::Range(range)) => self.slice(base, sequence, *range),
            _ => self.checked_element(base, &index),
        }
    }

    fn checked_element(&mut self, sequence: Place, index: &SymValue) -> Res<Place> {
        let len = self.read(&sequence).and_then(|whole| self.length(&whole))?;
        let index = self.checked_index(index, len)?;
        self.element(sequence, index)
    }

    /// The index, once it is known to be below `len`.
    pub(super) fn checked_index(&mut self, index: &SymValue, len: Value) -> Res<Value> {
        let index = self.scalar_of(index, Scalar::Usize)?;
        let known = self.known(index).zip(self.known(len));
        if known.is_none_or(|(index, len)| index >= len) {
            let inside = self.op(Op::Lt, &[index, len]);
            self.check(OutOfBounds, inside, "index out of bounds");
        }
        Ok(index)
    }

    /// The element at an index that is in range.
    pub(crate) fn element(&mut self, sequence: Place, index: Value) -> Res<Place> {
        Ok(match self.read(&sequence)? {
            SymValue::View(view) => match self.view_item(&view, index) {
                entry if entry.rank() == 0 && entry.is_constant() => Place::of(self.load(&entry)?),
                item => item.into_place(),
            },
            SymValue::Array(elements) => {
                let known = self.known(index).filter(|index| *index < elements.len());
                if known.is_none() {
                    self.note_index_by_data(&sequence);
                }
                sequence.then(known.map_or(Step::Index(index), Step::Part))
            }
            other => return self.unexpected("a row or an array", &other),
        })
    }

    /// A range of the sequence that is in `place`.
    fn slice(&mut self, place: Place, sequence: SymValue, range: Range) -> Res<Place> {
        let sequence = self.deref_value(sequence)?;
        let len = self.length(&sequence)?;
        for bound in range.start.into_iter().chain(range.end) {
            self.scalar_of(&bound.into(), Scalar::Usize)?;
        }
        let (start, mut end) = (
            range.start.unwrap_or_else(|| self.size(0)),
            range.end.unwrap_or(len),
        );
        let inside = self.op(if range.inclusive { Op::Lt } else { Op::Le }, &[end, len]);
        self.check(OutOfBounds, inside, "the end of the range is out of bounds");
        if range.inclusive {
            end = self.op_by(Op::Add, end, 1);
        }
        let ordered = self.op(Op::Le, &[start, end]);
        self.check(OutOfBounds, ordered, "the range starts after its end");
        match (sequence, self.known(start), self.known(end)) {
            (SymValue::View(view), ..) => {
                let len = self.op(Op::Sub, &[end, start]);
                Ok(Place::of(SymValue::View(self.subview(
                    &view,
                    start,
                    Some(len),
                ))))
            }
            (SymValue::Array(elements), Some(start), Some(end)) => {
                let len = elements.get(start..end).ok_or(Stop::Diverged)?.len();
                Ok(place.then(Step::Slice { start, len }))
            }
            _ => self.error(
                "a slice of a small array needs literal bounds in a kernel",
                "loop over the indices, or use `skip` and `take`",
            ),
        }
    }

    /// The methods of a row, a small array or a table, on which the library's `impl [T]` is built.
    pub(super) fn sequence_method(
        &mut self,
        place: &Place,
        sequence: &SymValue,
        name: &str,
        args: &[SymValue],
    ) -> Res<Option<SymValue>> {
        let row = match sequence {
            SymValue::View(row) if !row.is_constant() => Some(row),
            _ => None,
        };
        if let Some(view) = row {
            let result = self.view_method(view, name, args)?;
            let counts_entries = matches!(name, "len" | "iter" | "iter_mut" | "into_iter");
            if result.is_some() || (view.rank() > 1 && !counts_entries) {
                return Ok(result);
            }
        }
        let len = self.length(sequence)?;
        let read = |this: &mut Self, index| {
            this.element(place.clone(), index)
                .and_then(|element| this.read(&element))
        };
        Ok(Some(match (name, args, row) {
            ("len", [], _) => len.into(),
            ("as_slice", [], _) => sequence.clone(),
            ("iter" | "iter_mut", [], _) => {
                SymValue::Iter(self.elements(place.clone(), name == "iter_mut")?)
            }
            ("into_iter", [], _) => SymValue::Iter(self.iterator(sequence.clone())?),
            ("map", [function], None) => {
                let array = self.deref_value(sequence.clone())?;
                self.collect(
                    function,
                    array.parts().map_or(&[], |elements| elements),
                    &Ty::Infer,
                )?
            }
            ("get", [index], _) if !matches!(index, SymValue::Range(_)) => {
                let index = self.scalar_of(index, Scalar::Usize)?;
                let inside = self.op(Op::Lt, &[index, len]);
                let mut found = |this: &mut Self| Ok(SymValue::option(inside, read(this, index)?));
                self.branch(inside, &mut found, &mut |_| {
                    Ok(SymValue::option(inside, SymValue::Unset))
                })?
            }
            ("get_unchecked", [SymValue::Scalar(index)], _) if self.in_library() => {
                read(self, *index)?
            }
            ("windows" | "chunks_exact" | "chunks_exact_mut", [size], Some(row)) => {
                let size = self.scalar_of(size, Scalar::Usize)?;
                SymValue::Iter(self.pieces(row, len, size, name == "windows"))
            }
            ("chunks" | "chunks_mut", [size], Some(row)) => {
                let size = self.scalar_of(size, Scalar::Usize)?;
                SymValue::Iter(self.chunks(row, len, size))
            }
            _ => return Ok(None),
        }))
    }
}
