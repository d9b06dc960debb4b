//! Covers the fields of an element with *windows*: runs of 1, 2 or 4 words that each lane reads or writes at once.
//!
//! A window holds no padding, and no field that must not be touched. What no window can hold goes lane by lane.
//!
//! ```text
//! position: [f32; 3]    velocity: [f32; 3]    id: u32    alive: bool    padding
//! [ window of 4 words     ]
//!                 [ window of 4 words                ]    by lane
//! ```

use std::ops::Range;

use super::plan::Windows;
use crate::ir::Operand;

/// The windows for the fields that are `wanted`, within those that are `allowed`. Both have an entry for each field.
pub(super) fn windows(info: &Operand, allowed: &[bool], wanted: &[bool]) -> Windows {
    let size = |field: usize| info.scalar_of(field).bits() as usize / 8;
    let words =
        |field: usize| info.offset_of(field) / 4..(info.offset_of(field) + size(field)).div_ceil(4);
    let count = words(allowed.len() - 1).end;
    // For each word, how many of its bytes may be touched, and whether it is needed.
    let (mut bytes, mut needed) = (vec![0; count], vec![false; count]);
    for field in (0..allowed.len()).filter(|field| allowed[*field]) {
        for word in words(field) {
            bytes[word] += size(field).min(4);
            needed[word] |= wanted[field];
        }
    }
    let is_full = |word: usize| bytes.get(word) == Some(&4);
    let mut found = Vec::<Range<usize>>::new();
    for word in (0..count).filter(|word| needed[*word] && is_full(*word)) {
        if found.last().is_some_and(|last| last.contains(&word)) {
            continue;
        }
        let ahead = (word..word + 4).take_while(|word| is_full(*word));
        let end = ahead.filter(|word| needed[*word]).last().unwrap_or(word) + 1;
        // Three words take a window of four, which may overlap the one before, or else one of two.
        let wide = (end - word).next_power_of_two();
        let starts = [Some(word), end.checked_sub(wide)].into_iter().flatten();
        let window = starts
            .map(|start| start..start + wide)
            .find(|it| it.clone().all(is_full));
        found.push(window.unwrap_or(word..word + 2));
    }
    let by_lane =
        (0..allowed.len()).filter(|field| wanted[*field] && !is_full(words(*field).start));
    Windows {
        words: found,
        by_lane: by_lane.collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Record, RecordField, Role, Scalar};

    fn record(size: usize, fields: &[(usize, Scalar)]) -> Operand {
        let field = |&(offset, scalar)| RecordField {
            offset,
            scalar,
            zero: 0,
        };
        let record = Record {
            name: "R".into(),
            size,
            align: 4,
            fields: fields.iter().map(field).collect(),
        };
        Operand {
            record: Some(record),
            ..Operand::new("r".into(), Role::InOut, Scalar::F32)
        }
    }

    #[test]
    fn windows_hold_every_wanted_field_and_nothing_that_is_not_allowed() {
        use Scalar::{Bool, F32, F64, I16, U8};
        let fields = [
            (0, U8),
            (8, F64),
            (16, F32),
            (20, I16),
            (22, U8),
            (23, Bool),
            (24, F32),
            (28, F32),
            (32, I16),
        ];
        let info = record(40, &fields);
        let bytes =
            |field: usize| fields[field].0..fields[field].0 + fields[field].1.bits() as usize / 8;
        let chosen =
            |bits: u32| Vec::from_iter((0..fields.len()).map(|field| bits >> field & 1 == 1));
        for bits in 1..1 << fields.len() {
            for (allowed, wanted) in [(chosen(!0), chosen(bits)), (chosen(bits), chosen(bits))] {
                let Windows { words, by_lane } = windows(&info, &allowed, &wanted);
                let touched = Vec::from_iter(words.iter().flat_map(|it| 4 * it.start..4 * it.end));
                let is_allowed = |byte| {
                    (0..fields.len()).any(|field| allowed[field] && bytes(field).contains(byte))
                };
                assert!(touched.iter().all(is_allowed));
                for field in (0..fields.len()).filter(|field| wanted[*field]) {
                    assert_ne!(
                        by_lane.contains(&field),
                        bytes(field).all(|byte| touched.contains(&byte))
                    );
                }
            }
        }
        assert_eq!(windows(&info, &chosen(!0), &chosen(!0)).words, [2..6, 6..8]);
    }
}
