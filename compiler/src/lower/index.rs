//! Indexing and slicing, with their bounds checks.

use syn::ExprIndex;

use super::infer::Class;
use super::place::{Place, Root, Step};
use super::val::{Range, Row, Table, Val};
use super::{Lowerer, Res};
use crate::ir::FailureKind::OutOfBounds;
use crate::ir::{Op, Scalar, SystemValue, Value};

impl Lowerer {
    pub(super) fn index_value(&mut self, index: Val) -> Res<Value> {
        let index = self.scalar(index)?;
        self.constrain(index, Class::Is(Scalar::Usize))?;
        Ok(index)
    }

    /// The length of an operand's first or second core dimension.
    pub(super) fn core_len(&mut self, operand: usize, axis: usize) -> Value {
        let dim = self.signature.operands[operand].core[axis];
        self.context(SystemValue::Dim(dim), Scalar::Usize)
    }

    pub(super) fn length(&mut self, sequence: &Val) -> Res<Value> {
        match sequence {
            Val::Row(row) => Ok(row.len),
            Val::Array(elements) => Ok(self.size(elements.len())),
            Val::Table(table) if !table.lengths.is_empty() => Ok(self.size(table.lengths[0])),
            other => self.unexpected("a row or an array", other),
        }
    }

    pub(super) fn check_index(&mut self, index: Value, len: Value) {
        if self
            .known(index)
            .zip(self.known(len))
            .is_none_or(|(index, len)| index >= len)
        {
            let inside = self.op(Op::Lt, &[index, len]);
            self.check_as(OutOfBounds, inside, "index out of bounds");
        }
    }

    pub(super) fn index_expr(&mut self, expr: &ExprIndex) -> Res<Place> {
        let base = self.place(&expr.expr)?;
        let index = self.expr(&expr.index)?;
        self.span = expr.bracket_token.span.join();
        let base = self.followed(base)?;
        let sequence = self.read(&base)?;
        match (sequence, index) {
            (Val::Matrix(operand), Val::Array(pair) | Val::Tuple(pair)) if pair.len() == 2 => {
                let mut indices = Vec::new();
                for (axis, index) in pair.iter().enumerate() {
                    indices.push(self.index_value(index.clone())?);
                    let len = self.core_len(operand, axis);
                    self.check_index(indices[axis], len);
                }
                Ok(Place::at(Root::Element(operand, indices)))
            }
            (
                Val::Array(_),
                Val::Range(Range {
                    start: None,
                    end: None,
                    ..
                }),
            ) => Ok(base),
            (sequence, Val::Range(range)) => self.slice(sequence, range).map(Place::of),
            (sequence, index) => {
                let len = self.length(&sequence)?;
                let index = self.index_value(index)?;
                self.check_index(index, len);
                self.element(base, index)
            }
        }
    }

    /// The element at an index that is in range.
    pub(super) fn element(&mut self, sequence: Place, index: Value) -> Res<Place> {
        Ok(match self.read(&sequence)? {
            Val::Row(row) => {
                let inner = self.op(Op::Add, &[index, row.start]);
                Place::at(Root::Element(
                    row.operand,
                    row.outer.into_iter().chain([inner]).collect(),
                ))
            }
            Val::Table(table) => {
                let lengths: std::rc::Rc<[usize]> = table.lengths[1..].into();
                let stride =
                    self.size(lengths.iter().product::<usize>() << usize::from(table.complex));
                let offset = self.op(Op::Mul, &[index, stride]);
                let offset = self.op(Op::Add, &[table.offset, offset]);
                let part = Table {
                    offset,
                    lengths,
                    ..table
                };
                Place::of(if part.lengths.is_empty() {
                    self.read_table(&part)
                } else {
                    Val::Table(part)
                })
            }
            Val::Array(elements) => match self.known(index).filter(|index| *index < elements.len())
            {
                Some(index) => sequence.then(Step::Part(index)),
                None => sequence.then(Step::Index(index)),
            },
            other => return self.unexpected("a row or an array", &other),
        })
    }

    pub(super) fn slice(&mut self, sequence: Val, range: Range) -> Res<Val> {
        let sequence = self.plain(sequence)?;
        let len = self.length(&sequence)?;
        for bound in range.start.into_iter().chain(range.end) {
            self.constrain(bound, Class::Is(Scalar::Usize))?;
        }
        let start = range.start.unwrap_or_else(|| self.size(0));
        let mut end = range.end.unwrap_or(len);
        let inside = self.op(if range.inclusive { Op::Lt } else { Op::Le }, &[end, len]);
        self.check_as(OutOfBounds, inside, "the end of the range is out of bounds");
        if range.inclusive {
            let one = self.size(1);
            end = self.op(Op::Add, &[end, one]);
        }
        let ordered = self.op(Op::Le, &[start, end]);
        self.check_as(OutOfBounds, ordered, "the range starts after its end");
        match (sequence, self.known(start), self.known(end)) {
            (Val::Row(row), ..) => {
                let len = self.op(Op::Sub, &[end, start]);
                Ok(Val::Row(Row {
                    start: self.op(Op::Add, &[row.start, start]),
                    len,
                    ..row
                }))
            }
            (Val::Array(elements), Some(start), Some(end)) => elements
                .get(start..end)
                .map(|part| Val::array(part.to_vec()))
                .ok_or(super::Stop::Diverged),
            _ => self.error(
                "a slice of a small array needs literal bounds in a kernel",
                "loop over the indices, or use `skip` and `take`",
            ),
        }
    }
}
