//! A small program that bounds some of a body's integers, given the dimensions and the coordinates of a call.

use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use super::DType;

/// One integer of a body: its type, and what is known of it. It refers only to earlier steps, by position.
pub type IntervalStep = (DType, IntervalRule);

/// How an interval follows from others.
#[derive(Clone, Copy, Debug)]
pub enum IntervalRule {
    /// Any value of the type.
    Unknown,
    /// The value with these bits.
    Literal(u64),
    /// The length of a core dimension.
    Dim(usize),
    /// A coordinate: the position of the index among the operands, and which of its coordinates.
    Coordinate(usize, usize),
    /// The value of the input at this position, which is one integer for each element or row. It may be any.
    Input(usize),
    /// The index of a loop with this trip count.
    Below(usize),
    /// Rust's `as`.
    Cast(usize),
    /// Either of two values.
    Union(usize, usize),
    /// An operation on two values of the type. It wraps.
    Binary(IntervalOp, usize, usize),
}

/// An operation on integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are those of Rust's operations")]
pub enum IntervalOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    And,
    Shl,
    Shr,
}

/// The integers from the first to the second, modulo the size of their type. So `i - 1` for an unsigned `i`
/// in `0..=7` is `(-1, 6)`.
type Interval = (i128, i128);

/// The interval of each step of a program.
pub(crate) struct Intervals {
    steps: &'static [IntervalStep],
    values: SmallVec<[Interval; 16]>,
}

impl Intervals {
    /// Runs the program. `coordinate` gives the values of one, given what [`IntervalRule::Coordinate`] holds.
    pub(crate) fn new(
        steps: &'static [IntervalStep],
        dims: &[usize],
        coordinate: impl Fn(usize, usize) -> Range<usize>,
    ) -> Self {
        let mut this = Self {
            steps,
            values: SmallVec::new(),
        };
        for &(dtype, rule) in steps {
            let found = match rule {
                IntervalRule::Unknown | IntervalRule::Input(_) => None,
                IntervalRule::Literal(bits) => Some((bits.into(), bits.into())),
                IntervalRule::Dim(dim) => Some((dims[dim] as i128, dims[dim] as i128)),
                IntervalRule::Coordinate(operand, component) => {
                    let values = coordinate(operand, component);
                    Some((values.start as i128, values.end as i128 - 1))
                }
                IntervalRule::Below(count) => Some((0, (this.exact(count).1 - 1).max(0))),
                IntervalRule::Cast(value) => Some(this.exact(value)),
                IntervalRule::Union(a, b) => {
                    let (a, b) = (this.values[a], this.values[b]);
                    Some((a.0.min(b.0), a.1.max(b.1)))
                }
                IntervalRule::Binary(op, a, b) => this.binary(op, a, b, dtype),
            };
            let size = size_of_type(dtype);
            // The representative nearest to zero keeps neighbouring values together.
            let centred = found
                .filter(|(low, high)| high.checked_sub(*low).is_some_and(|width| width < size))
                .map(|(low, high)| {
                    let start = (low.rem_euclid(size) + size / 2) % size - size / 2;
                    (start, start + (high - low))
                });
            this.values.push(centred.unwrap_or(range_of_type(dtype)));
        }
        this
    }

    /// The least and the greatest value of a step, in its type.
    pub(crate) fn exact(&self, step: usize) -> Interval {
        let (dtype, (low, high)) = (self.steps[step].0, self.values[step]);
        let all = range_of_type(dtype);
        let start = all.0 + (low - all.0).rem_euclid(size_of_type(dtype));
        Some((start, start + (high - low)))
            .filter(|found| found.1 <= all.1)
            .unwrap_or(all)
    }

    /// The values of a step that are indices into an axis of this length. The range may be empty.
    pub(crate) fn indices(&self, step: usize, len: usize) -> RangeInclusive<i128> {
        let ((low, high), size) = (self.values[step], size_of_type(self.steps[step].0));
        // No other representative of an index may lie in the interval.
        match low + size >= len as i128 && high < size {
            true => low.max(0)..=high.min(len as i128 - 1),
            false => 0..=len as i128 - 1,
        }
    }

    fn binary(&self, op: IntervalOp, a: usize, b: usize, dtype: DType) -> Option<Interval> {
        use IntervalOp::{Add, And, Div, Max, Min, Mul, Rem, Shl, Shr, Sub};
        let (a, b) = match op {
            Add | Sub | Mul => (self.values[a], self.values[b]),
            _ => (self.exact(a), self.exact(b)),
        };
        // For an operation that is monotonic in each argument while the other is fixed.
        let corners = |apply: fn(i128, i128) -> Option<i128>| {
            let all = [
                apply(a.0, b.0)?,
                apply(a.0, b.1)?,
                apply(a.1, b.0)?,
                apply(a.1, b.1)?,
            ];
            Some((all.into_iter().min()?, all.into_iter().max()?))
        };
        let is_shift = b.0 >= 0 && b.1 < 8 * dtype.size() as i128;
        match op {
            Add => corners(i128::checked_add),
            Sub => corners(i128::checked_sub),
            Mul => corners(i128::checked_mul),
            Min => corners(|a, b| Some(a.min(b))),
            Max => corners(|a, b| Some(a.max(b))),
            Div if b.0 > 0 => corners(i128::checked_div),
            Rem if a.0 >= 0 && b.0 > 0 && b.0 == b.1 && a.0 / b.0 == a.1 / b.0 => {
                Some((a.0 % b.0, a.1 % b.0))
            }
            Rem if a.0 >= 0 && b.0 > 0 => Some((0, a.1.min(b.1 - 1))),
            And if a.0 >= 0 && b.0 >= 0 => Some((0, a.1.min(b.1))),
            Shl if is_shift => corners(|a, b| a.checked_mul(1 << b)),
            Shr if is_shift => corners(|a, b| Some(a >> b)),
            _ => None,
        }
    }
}

/// How many values an integer type has.
fn size_of_type(dtype: DType) -> i128 {
    1 << (8 * dtype.size())
}

fn range_of_type(dtype: DType) -> Interval {
    let is_signed = matches!(
        dtype,
        DType::I8 | DType::I16 | DType::I32 | DType::I64 | DType::Isize
    );
    let low = if is_signed {
        -size_of_type(dtype) / 2
    } else {
        0
    };
    (low, low + size_of_type(dtype) - 1)
}

#[cfg(test)]
mod tests {
    use super::IntervalOp::{Add, And, Div, Max, Min, Mul, Rem, Shl, Shr, Sub};
    use super::IntervalRule::{Binary, Cast, Coordinate};
    use super::{DType, IntervalOp, Intervals};

    /// Runs `op` in `$ty`, unless its result is unspecified.
    macro_rules! run {
        ($ty:ty, $op:expr, $a:expr, $b:expr) => {{
            let (a, b) = ($a as $ty, $b as $ty);
            let result = match $op {
                Add => Some(a.wrapping_add(b)),
                Sub => Some(a.wrapping_sub(b)),
                Mul => Some(a.wrapping_mul(b)),
                Div => (b != 0).then(|| a.wrapping_div(b)),
                Rem => (b != 0).then(|| a.wrapping_rem(b)),
                Min => Some(a.min(b)),
                Max => Some(a.max(b)),
                And => Some(a & b),
                Shl => a.checked_shl(b as u32),
                Shr => a.checked_shr(b as u32),
            };
            result.map(i128::from)
        }};
    }

    #[test]
    fn an_interval_holds_every_value_that_wrapping_arithmetic_gives() {
        const OPS: [IntervalOp; 10] = [Add, Sub, Mul, Div, Rem, Min, Max, And, Shl, Shr];
        let ranges = [
            0..1,
            0..5,
            1..4,
            3..4,
            7..9,
            60..70,
            120..135,
            200..203,
            250..262,
            255..256,
        ];
        let mut narrow = 0;
        for (dtype, op) in [DType::U8, DType::I8]
            .into_iter()
            .flat_map(|dtype| OPS.map(|op| (dtype, op)))
        {
            let steps = vec![
                (DType::U64, Coordinate(0, 0)),
                (DType::U64, Coordinate(0, 1)),
                (dtype, Cast(0)),
                (dtype, Cast(1)),
                (dtype, Binary(op, 2, 3)),
            ];
            let steps = &*steps.leak();
            for pair in ranges
                .iter()
                .flat_map(|a| ranges.iter().map(move |b| [a, b]))
            {
                let intervals = Intervals::new(steps, &[], |_, which| pair[which].clone());
                let (low, high) = intervals.exact(4);
                narrow += usize::from(high - low < 32);
                for (a, b) in pair[0]
                    .clone()
                    .flat_map(|a| pair[1].clone().map(move |b| (a, b)))
                {
                    let value = if dtype == DType::U8 {
                        run!(u8, op, a, b)
                    } else {
                        run!(i8, op, a, b)
                    };
                    let Some(value) = value else { continue };
                    assert!((low..=high).contains(&value), "{dtype:?} {op:?} {a} {b}");
                    let is_index = (0..100).contains(&value);
                    assert!(
                        !is_index || intervals.indices(4, 100).contains(&value),
                        "{dtype:?} {op:?} {a} {b}"
                    );
                }
            }
        }
        assert!(narrow > 700, "only {narrow} intervals are narrow");
    }
}
