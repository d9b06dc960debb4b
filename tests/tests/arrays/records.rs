//! Structs and enums as the elements of arrays.

use fused_kernel::ndarray::{Array1, ArrayD, ArrayView1, ArrayViewMut1, Axis, s};
use fused_kernel::{Checker, Error, fused, prelude::*};
use fused_kernel_tests::{
    Item, On, Outcome, assert_near, assert_same, like_plain, near_plain, noise, same_on_cpus,
};

use crate::layouts::{below, layouts};

/// No variant is zero, so memory that was merely cleared holds none.
#[fused]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Solid = 3,
    Liquid = 7,
}

/// It has padding after `phase`, after `charge`, and at its end.
#[fused]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Grain {
    phase: Phase,
    mass: f64,
    charge: i16,
    place: [f32; 2],
    is_free: bool,
}

#[fused]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tally {
    count: u32,
    mass: f64,
}

impl Outcome for Grain {
    fn flatten(&self, items: &mut Vec<Item>) {
        (
            self.phase as u8,
            self.mass,
            self.charge,
            self.place,
            self.is_free,
        )
            .flatten(items);
    }
}

impl Outcome for Tally {
    fn flatten(&self, items: &mut Vec<Item>) {
        (self.count, self.mass).flatten(items);
    }
}

fn grains(len: usize, seed: u64) -> Array1<Grain> {
    noise::<f32, _>(len, seed).mapv(|x| Grain {
        phase: if x > 0.5 { Phase::Liquid } else { Phase::Solid },
        mass: f64::from(x) + 3.0,
        charge: (x * 1e4) as i16,
        place: [x, 1.0 - x],
        is_free: x > -1.0,
    })
}

#[fused_kernel]
fn melt(grain: &mut Grain, into: Phase, near: Option<Grain>) -> (Grain, Phase) {
    let before = *grain;
    if grain.is_free {
        grain.phase = into;
        grain.place[1] += near.map_or(0.5, |near| near.place[0]);
    }
    grain.charge = -grain.charge;
    (
        Grain {
            mass: 1.0,
            ..before
        },
        before.phase,
    )
}

#[test]
fn a_struct_is_passed_alone_or_in_an_array_and_is_updated_and_returned() {
    let numbered = |phases: ArrayD<Phase>| phases.mapv(|phase| phase as u8);
    for (len, layout) in [(1, 0), (67, 0), (67, 2), (300, 0)] {
        let near = grains(len, 2);
        like_plain(0, |on| {
            let all = &mut layouts(&grains(len, 1))[layout];
            let (first, phases) = melt::on(on)
                .map(&mut *all, Phase::Liquid, Some(&near))
                .unwrap();
            let (second, _) = melt::on(on).map(&mut *all, &phases, Some(near[0])).unwrap();
            let (third, _) = melt::on(on).map(&mut *all, Phase::Solid, Absent).unwrap();
            (first, numbered(phases), second, third, all.clone())
        });
    }
    let checker = Checker::new(Parallel).ulps(0);
    melt::on(&checker)
        .map(&mut grains(20, 3), Phase::Liquid, Absent)
        .unwrap();
}

#[test]
fn padding_is_no_part_of_a_value() {
    let melted = |on: On, padding: u8| {
        let mut all = grains(40, 10);
        for grain in &mut all {
            let Grain {
                phase,
                mass,
                charge,
                place,
                is_free,
            } = *grain;
            let to = std::ptr::from_mut(grain);
            // SAFETY: every field is written again before the struct is read.
            unsafe {
                to.write_bytes(padding, 1);
                ((*to).phase, (*to).mass, (*to).charge) = (phase, mass, charge);
                ((*to).place, (*to).is_free) = (place, is_free);
            }
        }
        let (before, _) = melt::on(on).map(&mut all, Phase::Liquid, Absent).unwrap();
        (before, all)
    };
    assert_same(
        &like_plain(0, |on| melted(on, 0xff)),
        &melted(On::Reference, 0),
    );
}

/// Most of `free` is never written.
#[fused_kernel]
fn sift(pairs: &[[Grain; 2]], #[out] free: &mut [Grain]) -> usize {
    let mut count = 0;
    for [first, second] in pairs {
        if first.is_free && second.phase == Phase::Liquid {
            free[count] = *first;
            count += 1;
        }
    }
    count
}

#[test]
fn an_output_row_starts_with_the_first_variant_of_each_enum() {
    for rows in [1, 20] {
        let pairs = grains(rows * 60, 4)
            .into_shape_with_order((rows, 30, 2))
            .unwrap();
        for pairs in layouts(&pairs) {
            let (free, counts) = like_plain(0, |on| sift::on(on).map(&pairs)).unwrap();
            assert!(counts[0] > 0);
            assert_eq!(free[[0, 29]], Grain::default());
        }
    }
}

#[fused_kernel]
fn tally(which: u32, all: ArrayView1<Grain>, mut by_phase: ArrayViewMut1<Tally>) {
    let grain = all[which as usize];
    let tally = &mut by_phase[usize::from(grain.phase == Phase::Liquid)];
    tally.count += 1;
    tally.mass += grain.mass;
}

#[test]
fn structs_are_gathered_and_scattered() {
    let which = below(50, 400, 5);
    for all in layouts(&grains(50, 6)) {
        let [solid, liquid] = near_plain(1e-12, |on| {
            let mut by_phase = [Tally {
                count: 1,
                mass: 0.5,
            }; 2];
            (tally::on(on).map(&which, &all, &mut by_phase)).map(|()| by_phase)
        })
        .unwrap();
        assert_eq!(solid.count + liquid.count, 402);
    }
    for on in On::all() {
        let outcome = tally::on(on).map(
            &[0, 9],
            grains(20, 7).slice(s![..9]),
            &mut [Tally::default(); 2],
        );
        assert!(
            matches!(outcome, Err(Error::Failed { index: 1, .. })),
            "{on}: {outcome:?}"
        );
    }
}

#[fused_kernel(grad)]
fn energy(me: Grain, others: &[Grain]) -> f64 {
    let charge = f64::from(me.charge);
    let pull = |other: &Grain| other.mass * f64::from(other.place[1]);
    charge * me.mass * others.iter().map(pull).sum::<f64>()
}

#[test]
fn a_structs_gradient_is_the_same_struct() {
    let (me, others) = (grains(19, 8), grains(5, 9));
    let (by_me, by_others) =
        same_on_cpus(1e-4, |on| energy::on(on).vjp(&me, &others, 1.0)).unwrap();
    let pull: f64 = others
        .iter()
        .map(|it| it.mass * f64::from(it.place[1]))
        .sum();
    let weight = me
        .map(|it| f64::from(it.charge) * it.mass)
        .sum_axis(Axis(0))[()];
    let expected = me.mapv(|me| Grain {
        mass: f64::from(me.charge) * pull,
        ..Grain::default()
    });
    assert_near(&by_me, &expected, 1e-12);
    let expected = others.mapv(|other| Grain {
        mass: weight * f64::from(other.place[1]),
        place: [0.0, (weight * other.mass) as f32],
        ..Grain::default()
    });
    assert_near(&by_others, &expected, 1e-4);
}

#[fused]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Span<T> {
    low: T,
    high: T,
}

#[fused]
type Twins = [Tally; 2];

#[fused_fn(types(T = [f32, i32]))]
fn hull(a: Span<T>, b: Span<T>) -> Span<T> {
    Span {
        low: a.low.min(b.low),
        high: a.high.max(b.high),
    }
}

#[fused_kernel(types(T = [f32, i32]), combine = hull)]
fn extent(twins: Twins, by: Span<T>) -> Span<T> {
    Span {
        low: by.low - twins[0].count as T,
        high: by.high + twins[1].mass as T,
    }
}

#[test]
fn a_struct_may_be_generic_aliased_or_combined() {
    let twins = below(40, (50, 2), 11).mapv(|count| Tally {
        count,
        mass: f64::from(count),
    });
    let [low, high] =
        [0, 1].map(|side| twins.column(side).iter().map(|it| it.count).max().unwrap() as i32);
    for on in On::all() {
        let whole = extent::on(on).combine(0, &twins, Span { low: 1, high: 2 });
        assert_eq!(
            whole.unwrap()[[]],
            Span {
                low: 1 - low,
                high: 2 + high
            },
            "{on}"
        );
        let each = extent::on(on).map(
            &twins,
            Span {
                low: 0.5f32,
                high: 0.0,
            },
        );
        assert_eq!(
            each.unwrap()[7].low,
            0.5 - twins[[7, 0]].count as f32,
            "{on}"
        );
    }
}
