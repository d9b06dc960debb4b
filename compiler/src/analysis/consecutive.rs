//! Finds the indices that are consecutive in most vectors: a linear value that is clamped or wrapped at the borders.
//!
//! A few scalar tests then tell whether a gather can be a dense load.
//!
//! ```text
//! %1 = max %i, 1          i, if the first lane is at least 1
//! %2 = sub %1, 1
//! %3 = min %2, %last      i - 1, if the last lane is also at most `last`
//! ```

use super::uniformity::{Uniformity, Variation};
use crate::ir::{Function, Inst, InstKind, Op, Value};

/// The most operations between the linear value and the index.
const LONGEST: usize = 12;

/// One operation on consecutive lanes. Its other operand is uniform, except for a condition.
#[derive(Clone, Copy)]
pub(crate) enum Link {
    Plus(Value),
    Minus(Value),
    /// It changes nothing if no lane is above this.
    AtMost(Value),
    /// It changes nothing if no lane is below this.
    AtLeast(Value),
    /// It changes nothing if every lane is below this.
    Below(Value),
    /// It changes nothing if the condition has this outcome in every lane.
    Provided(Value, bool),
}

/// How an index follows from a value whose lanes rise by one.
pub(crate) struct Chain {
    pub(crate) start: Value,
    pub(crate) links: Vec<Link>,
}

/// What the chains of one function are found from.
pub(crate) struct Chains<'f> {
    pub(crate) function: &'f Function,
    pub(crate) definitions: &'f [Option<&'f Inst>],
    pub(crate) uniformity: &'f Uniformity,
}

impl Chains<'_> {
    /// The chain of the last index, if it has one, the others are uniform, and the lanes lie along a row.
    pub(crate) fn of(&self, indices: &[Value]) -> Option<Chain> {
        let (last, leading) = indices.split_last()?;
        let is_in_one_row = self.uniformity.is_along()
            && !leading.iter().any(|index| self.uniformity.varies(*index));
        self.to(*last, LONGEST).filter(|_| is_in_one_row)
    }

    fn to(&self, value: Value, depth: usize) -> Option<Chain> {
        match self.uniformity.variation(value) {
            Variation::Linear(1) => {
                return Some(Chain {
                    start: value,
                    links: Vec::new(),
                });
            }
            Variation::Varying if depth > 0 && self.function.ty(value).is_int() => {}
            _ => return None,
        }
        let inst = self.definitions[value.index()]?;
        let InstKind::Op(op) = inst.kind else {
            return None;
        };
        let after = |source: Value, link: Link| {
            let mut chain = self.to(source, depth - 1)?;
            chain.links.push(link);
            Some(chain)
        };
        let (lanes, other) = match (op, &inst.args[..]) {
            (Op::Cast, &[source]) => return self.to(source, depth - 1),
            (Op::Select, &[condition, a, b]) => {
                // Of two moving arms, the one that needs no arithmetic is likelier the usual one.
                let takes_first = self.uniformity.varies(a)
                    && !(self.uniformity.varies(b) && self.is_made_from(a, b));
                return after(
                    if takes_first { a } else { b },
                    Link::Provided(condition, takes_first),
                );
            }
            (_, &[a, b]) if !self.uniformity.varies(b) => (a, b),
            (_, &[a, b]) if !self.uniformity.varies(a) && op.is_commutative() => (b, a),
            _ => return None,
        };
        let link = match op {
            Op::Add => Link::Plus,
            Op::Sub => Link::Minus,
            Op::Min => Link::AtMost,
            Op::Max => Link::AtLeast,
            Op::Rem => Link::Below,
            _ => return None,
        };
        after(lanes, link(other))
    }

    fn is_made_from(&self, value: Value, source: Value) -> bool {
        self.definitions[value.index()].is_some_and(|inst| inst.args.contains(&source))
    }
}
