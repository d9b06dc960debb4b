//! Index-set splitting: a loop over `chain` or `chunks` becomes several, in which no iteration tests its index.
//!
//! ```text
//! for v in a.chain(b) { .. }    =>    for v in a { .. }  for v in b { .. }
//! for c in x.chunks(4) { .. }   =>    for c in x.chunks_exact(4) { .. }  and a loop for any short chunk
//! ```

use std::rc::Rc;

use super::{Iter, IterKind};
use crate::ir::{Op, Value};
use crate::lower::Lowerer;

/// An iterator as it is before and after an index.
struct Split {
    index: Value,
    sides: [Rc<Iter>; 2],
    /// Whether at most one index follows, which is not worth splitting again.
    is_last: bool,
}

impl Lowerer {
    /// Iterators that give this one's items between them.
    pub(crate) fn segments(&mut self, iter: &Iter) -> Vec<Rc<Iter>> {
        let iter = Rc::new(iter.clone());
        let Some(Split {
            index,
            sides: [before, after],
            is_last,
        }) = self.split(&iter)
        else {
            return vec![iter];
        };
        let before = before.then(self.op(Op::Min, &[iter.count, index]), IterKind::Take);
        let (mut segments, after) = (self.segments(&before), self.skip(&after, index));
        match is_last {
            true => segments.push(Rc::new(after)),
            false => segments.extend(self.segments(&after)),
        }
        segments
    }

    /// The first `chain` or `chunks` whose index rises with the iterator's own.
    fn split(&mut self, iter: &Rc<Iter>) -> Option<Split> {
        match iter.kind {
            IterKind::Chain => {
                let index = iter.inputs[0].count;
                let second = iter.inputs[1].then(iter.count, IterKind::Second(index));
                let sides = [iter.inputs[0].clone(), Rc::new(second)];
                return Some(Split {
                    index,
                    sides,
                    is_last: false,
                });
            }
            IterKind::Chunks(ref row, size, len) => {
                let index = self.op(Op::Div, &[len, size]);
                let whole = Iter::source(index, false, IterKind::Pieces(row.clone(), size, size));
                return Some(Split {
                    index,
                    sides: [whole, iter.clone()],
                    is_last: true,
                });
            }
            IterKind::Every(_, step) if self.known(step) != Some(1) => return None,
            IterKind::Rev | IterKind::Concatenated(_) => return None,
            _ => {}
        }
        let mut inputs = iter.inputs.iter().enumerate();
        let (position, inner) = inputs.find_map(|(at, input)| Some((at, self.split(input)?)))?;
        let index = match iter.kind {
            IterKind::Every(first, _) => self.saturating_sub(inner.index, first),
            IterKind::Second(start) => self.saturating_add(start, inner.index),
            _ => inner.index,
        };
        let sides = inner.sides.map(|side| {
            let mut copy = iter.clone();
            Rc::make_mut(&mut copy).inputs[position] = side;
            copy
        });
        Some(Split {
            index,
            sides,
            ..inner
        })
    }
}
