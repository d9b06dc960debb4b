//! Elements of many fields, which lanes read and write through transposed words.

use fused_kernel::ndarray::{Array1, Array2, s};
use fused_kernel::{fused, prelude::*};
use fused_kernel_tests::{Item, Outcome, like_plain, noise};

use crate::layouts::layouts;

/// Two words of narrow fields, a field of two words, and one that shares its word with padding.
#[fused]
#[derive(Clone, Copy, Default)]
struct Mixed {
    level: i8,
    is_lit: bool,
    charge: i16,
    colour: [u8; 2],
    weight: f16,
    age: i64,
    place: [f32; 3],
    id: u32,
    mass: f64,
    tag: u16,
}

impl Outcome for Mixed {
    fn flatten(&self, items: &mut Vec<Item>) {
        (
            self.level,
            self.is_lit,
            self.charge,
            self.colour,
            self.weight,
        )
            .flatten(items);
        (self.age, self.place, self.id, self.mass, self.tag).flatten(items);
    }
}

fn mixed(len: usize, seed: u64) -> Array1<Mixed> {
    noise::<f32, _>(len, seed).mapv(|x| Mixed {
        level: (x * 60.0) as i8,
        is_lit: x > 0.3,
        charge: (x * -1e4) as i16,
        colour: [(x * 100.0) as u8, (x * -100.0) as u8],
        weight: f16::from_f32(x),
        age: (f64::from(x) * 1e15) as i64,
        place: [x, 1.0 - x, x * x],
        id: x.to_bits(),
        mass: f64::from(x) / 3.0,
        tag: (x.abs() * 3e4) as u16,
    })
}

/// Lengths with no whole vector, with nothing else, and with both.
const LENGTHS: [usize; 3] = [3, 64, 141];

/// It leaves some fields as they are. Its roots make lanes pay.
#[fused_kernel]
fn age(it: &mut Mixed, other: Mixed) -> Mixed {
    let before = *it;
    it.level = it.level.wrapping_sub(other.level);
    it.is_lit ^= other.charge < 0;
    it.colour[1] = other.colour[0];
    it.age = it
        .age
        .wrapping_add(i64::from(other.charge) + i64::from(other.id));
    it.place[2] = (it.place[0] * other.weight.to_f32()).abs().sqrt();
    it.tag = it.tag.wrapping_add(other.tag);
    Mixed {
        mass: other.mass.abs().sqrt(),
        ..before
    }
}

#[test]
fn fields_of_every_size_are_updated_in_place_at_any_step() {
    for (len, layout) in LENGTHS.into_iter().zip([2, 0, 2]) {
        let others = mixed(len, 2);
        like_plain(0, |on| {
            let all = &mut layouts(&mixed(len, 1))[layout];
            let first = age::on(on).map(&mut *all, &others).unwrap();
            let second = age::on(on).map(&mut *all, others[0]).unwrap();
            (first, second, all.clone())
        });
    }
}

#[fused_kernel]
fn brightest(all: &[Mixed], #[out] glow: &mut [f32]) -> i64 {
    for i in 0..all.len() {
        glow[i] = all[i].place[1] * f32::from(all[i].level) + f32::from(all[i].tag);
    }
    all.iter().map(|it| it.age).fold(i64::MIN, i64::max)
}

#[test]
fn a_row_of_structs_has_lanes_along_it() {
    for len in LENGTHS {
        like_plain(0, |on| brightest::on(on).map(&mixed(len, 3))).unwrap();
    }
}

#[fused_kernel]
fn differences(a: [f32; 7]) -> ([f32; 5], [u8; 6]) {
    let wide: [f32; 5] = std::array::from_fn(|i| a[i + 2] - a[i]);
    (wide, std::array::from_fn(|i| (a[i + 1] * 99.0) as u8))
}

#[test]
fn arrays_of_more_than_four_numbers_need_no_tile() {
    for len in LENGTHS {
        for a in layouts(&noise::<f32, _>((len, 7), 4)) {
            like_plain(0, |on| differences::on(on).map(&a)).unwrap();
        }
    }
}

/// It reads and writes only some scalars of each six.
#[fused_kernel]
fn spread(x: &[f32], y: &mut [f32]) {
    for (from, to) in x.chunks_exact(6).zip(y.chunks_exact_mut(6)) {
        (to[0], to[1], to[2], to[5]) = (from[1], from[2] + from[3], from[4], from[4] * 2.0);
    }
}

#[test]
fn a_constant_stride_in_a_row_touches_only_the_scalars_that_it_names() {
    for len in LENGTHS {
        let x = noise::<f32, _>((2, 6 * len), 5);
        let y = like_plain(0, |on| {
            let mut y = Array2::from_elem(x.dim(), 7.0);
            spread::on(on).map(&x, &mut y).unwrap();
            y
        });
        assert!(y.slice(s![.., 3..;6]).iter().all(|kept| *kept == 7.0));
    }
}
