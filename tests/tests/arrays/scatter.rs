//! Shared outputs on the CPU, at sizes that take private copies and phases, against loops written here.

use std::process::Command;

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, s};
use fused_kernel::prelude::*;
use fused_kernel::rayon::ThreadPoolBuilder;
use fused_kernel_tests::{On, Outcome, assert_near, assert_same};

#[fused_kernel(storage(bf16))]
fn tally(
    bin: u32,
    weight: f32,
    mut count: ArrayViewMut1<u32>,
    mut sum: ArrayViewMut1<f32>,
    mut peak: ArrayViewMut1<f32>,
) {
    let bin = bin as usize;
    count[bin] += 1;
    sum[bin] += weight;
    peak[bin] = peak[bin].max(weight);
}

#[fused_kernel]
fn place(slot: u32, value: u32, mut out: ArrayViewMut1<u32>) {
    out[slot as usize] = value;
}

/// The transpose of a stencil with a clamped border.
#[fused_kernel]
fn smear(#[index] [y, x]: [usize; 2], value: f32, mut out: ArrayViewMut2<f32>) {
    let (h, w) = out.dim();
    out[[y.saturating_sub(1), x]] += value;
    out[[(y + 1).min(h - 1), (x + 1) % w]] += 0.5 * value;
}

#[fused_kernel(grad, storage(bf16))]
fn look_up(id: u32, table: ArrayView2<f32>, #[out] y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = table[[id as usize, i]];
    }
}

#[fused_kernel]
fn count_in_row(value: u8, bins: &mut [u32]) {
    bins[value as usize] += 1;
}

#[fused_kernel::fused]
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Soft = 3,
    Stiff = 5,
}

#[fused_kernel::fused]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Spring {
    kind: Kind,
    rate: f64,
    rest: f32,
}

#[fused_kernel(grad(all, shared))]
fn pull(which: u32, all: ArrayView1<Spring>, shared: Spring) -> f64 {
    let own = all[which as usize];
    2.0 * own.rate + f64::from(own.rest) + 3.0 * shared.rate - f64::from(shared.rest)
}

/// Numbers below `limit` in no order.
fn scrambled(len: usize, limit: u32) -> Array1<u32> {
    Array1::from_shape_fn(len, |at| {
        ((at as u32).wrapping_mul(0x9E37_79B9) >> 7) % limit
    })
}

/// Floats whose sums depend on their order.
fn weights(len: usize) -> Array1<f32> {
    scrambled(len, 9973).mapv(|n| (n as f32 - 4000.0) / 977.0)
}

/// Asserts that every SIMD level and number of threads gives the same bits, and returns that.
#[track_caller]
fn on_every_cpu<R: Outcome>(body: impl Fn(On) -> R) -> R {
    let first = body(On::Parallel);
    On::cpus()
        .into_iter()
        .for_each(|on| assert_same(&body(on), &first));
    first
}

#[test]
fn heavy_collisions_give_the_same_bits_on_any_threads() {
    const LEN: usize = 50_000;
    // One place, a few with a copy for each task, and so many that copies do not pay.
    for bins in [1, 7, 3000, 60_000] {
        let (bin, weight) = (scrambled(LEN, bins as u32), weights(LEN));
        let (count, sum, peak) = on_every_cpu(|on| {
            // The sums are every other entry of their array, backwards.
            let (mut count, mut sum, mut peak) = (
                Array1::ones(bins),
                Array1::ones(2 * bins),
                Array1::from_elem(bins, f32::NAN),
            );
            tally::on(on)
                .map(
                    &bin,
                    &weight,
                    &mut count,
                    sum.slice_mut(s![..;-2]),
                    &mut peak,
                )
                .unwrap();
            (count, sum, peak)
        });
        let (mut counts, mut sums, mut peaks) = (
            Array1::<u32>::ones(bins),
            Array1::<f64>::ones(2 * bins),
            Array1::from_elem(bins, f32::NAN),
        );
        for (&bin, &weight) in bin.iter().zip(&weight) {
            let bin = bin as usize;
            counts[bin] += 1;
            sums[2 * (bins - bin) - 1] += f64::from(weight);
            peaks[bin] = peaks[bin].max(weight);
        }
        assert_same(&(count, peak), &(counts, peaks));
        assert_near(&sum, &sums.mapv(|sum| sum as f32), 1e-4);
    }
}

#[test]
fn narrow_floats_add_up_in_f32() {
    // In `bf16`, a running sum of ones stops at 256.
    for (len, bins) in [(4096, 2), (32_768, 2), (4096, 1 << 19)] {
        let (bin, ones) = (
            Array1::from_shape_fn(len, |at| (at % 2 * (bins - 1)) as u32),
            Array1::from_elem(len, bf16::ONE),
        );
        let sum = on_every_cpu(|on| {
            let (mut sum, mut peak) = (
                Array1::from_elem(bins, bf16::from_f32(-1024.0)),
                Array1::from_elem(bins, bf16::ZERO),
            );
            tally::on(on)
                .map(&bin, &ones, &mut Array1::zeros(bins), &mut sum, &mut peak)
                .unwrap();
            assert_eq!(peak[bins - 1], bf16::ONE);
            assert!(
                sum.slice(s![1..bins - 1])
                    .iter()
                    .all(|it| it.to_f32() == -1024.0)
            );
            vec![sum[0], sum[bins - 1]]
        });
        assert_eq!(sum, [bf16::from_f32((len / 2 - 1024) as f32); 2]);
    }
}

#[test]
fn rows_of_a_narrow_table_add_up_in_f32() {
    // Three ids get 512 ones each, and the last is that of the table's last row.
    let (shape, mut ids) = (
        (8001, 130),
        Array1::from_shape_fn(1536, |at| at as u32 % 3 * 4000),
    );
    let (table, ones) = (Array2::from_elem(shape, bf16::ZERO), [bf16::ONE; 130]);
    for on in On::cpus() {
        let mut wider = Array2::from_elem((shape.0, shape.1 + 1), bf16::from_f32(-8.0));
        let gradient = wider.slice_mut(s![.., 1..]);
        look_up::on(on)
            .vjp_add_into(&ids, &table, &ones, gradient)
            .unwrap();
        let used = wider.slice(s![..;4000, 1..]);
        assert!(used.iter().all(|it| it.to_f32() == 504.0), "{on}");
        assert!(
            wider
                .row(1)
                .into_iter()
                .chain(wider.column(0))
                .all(|it| it.to_f32() == -8.0)
        );
    }
    ids[700] = 8001;
    let error = look_up::vjp_add_into(&ids, &table, &ones, &mut table.clone()).unwrap_err();
    assert!(matches!(error, Error::Failed { index: 700, .. }), "{error}");
}

#[test]
fn the_last_store_in_row_major_order_stays() {
    // Transposed inputs would otherwise be visited column by column.
    let slots = scrambled(30_000, 50)
        .into_shape_with_order((150, 200))
        .unwrap();
    let values = Array2::from_shape_fn((150, 200), |(i, j)| (200 * i + j) as u32);
    let mut expected = Array1::from_elem(60, 7);
    (slots.t().iter().zip(values.t())).for_each(|(&slot, &value)| expected[slot as usize] = value);
    for on in On::cpus().into_iter().chain([On::Reference]) {
        let mut out = Array1::from_elem(60, 7);
        place::on(on).map(slots.t(), values.t(), &mut out).unwrap();
        assert_eq!(out, expected, "{on}");
    }
}

const IMAGE: (usize, usize) = (512, 320);

#[test]
fn the_strips_of_a_stencil_lose_no_addition() {
    let values = weights(IMAGE.0 * IMAGE.1)
        .into_shape_with_order(IMAGE)
        .unwrap();
    // The second case starts at another row, and clamps two rows to the last.
    for (rows, height) in [(0..IMAGE.0, IMAGE.0), (3..IMAGE.0, IMAGE.0 - 1)] {
        let run = |on| {
            let mut out = Array2::ones((height, IMAGE.1));
            smear::on(on)
                .map(
                    [rows.clone(), 0..IMAGE.1],
                    values.slice(s![rows.clone(), ..]),
                    &mut out,
                )
                .unwrap();
            out
        };
        assert_near(&on_every_cpu(run), &run(On::Reference), 1e-5);
    }
}

#[test]
fn a_gradient_by_a_table_touches_only_the_rows_that_were_read() {
    let (ids, table) = (
        scrambled(96, 40).mapv(|id| id * 20),
        Array2::zeros((800, 70)),
    );
    let cotangent = scrambled(96 * 70, 9)
        .mapv(|n| n as f32)
        .into_shape_with_order((96, 70))
        .unwrap();
    let mut expected = Array2::<f32>::zeros(table.dim());
    (ids.iter().zip(cotangent.rows()))
        .for_each(|(&id, row)| expected.row_mut(id as usize).scaled_add(1.0, &row));
    let narrow = |array: &Array2<f32>| array.mapv(bf16::from_f32);
    let (fresh, overwritten, added, in_bf16) = on_every_cpu(|on| {
        let [mut overwritten, mut added] =
            [(); 2].map(|()| Array2::ones((70, 800)).reversed_axes());
        let mut in_bf16 = narrow(&added);
        look_up::on(on)
            .vjp_into(&ids, &table, &cotangent, &mut overwritten)
            .unwrap();
        look_up::on(on)
            .vjp_add_into(&ids, &table, &cotangent, &mut added)
            .unwrap();
        look_up::on(on)
            .vjp_add_into(&ids, &narrow(&table), &narrow(&cotangent), &mut in_bf16)
            .unwrap();
        (
            look_up::on(on).vjp(&ids, &table, &cotangent).unwrap(),
            overwritten,
            added,
            in_bf16,
        )
    });
    assert!(fresh == expected.view().into_dyn() && overwritten == expected);
    assert!(added == &expected + 1.0 && in_bf16 == narrow(&added));

    // With no rows at all, the gradient is still set to zero.
    let mut gradient = Array2::ones(table.dim());
    look_up::vjp_into(
        ids.slice(s![..0]),
        &table,
        cotangent.slice(s![..0, ..]),
        &mut gradient,
    )
    .unwrap();
    assert_eq!(gradient, table);
}

#[test]
fn threads_that_split_rows_by_their_id_add_in_the_order_of_the_rows() {
    let (ids, table) = (
        scrambled(120, 25).mapv(|id| id * 16),
        Array2::zeros((400, 200)),
    );
    let cotangent = weights(120 * 200)
        .into_shape_with_order((120, 200))
        .unwrap();
    let mut expected = Array2::<f32>::zeros(table.dim());
    (ids.iter().zip(cotangent.rows()))
        .for_each(|(&id, row)| expected.row_mut(id as usize).scaled_add(1.0, &row));
    for on in [On::Parallel, On::Pool] {
        assert!(
            look_up::on(on).vjp(&ids, &table, &cotangent).unwrap() == expected.view().into_dyn()
        );
        let mut bad = ids.clone();
        (bad[77], bad[101]) = (400, 999);
        let error = look_up::on(on).vjp(&bad, &table, &cotangent).unwrap_err();
        assert!(matches!(error, Error::Failed { index: 77, .. }), "{error}");
    }
}

#[test]
fn a_long_sum_into_a_row_does_not_stall() {
    #[fused_kernel(grad(weights), storage(bf16))]
    fn weigh(which: u32, #[dim(k, n)] weights: ArrayView2<f32>, x: &[f32], #[out] y: &mut [f32]) {
        for i in 0..y.len() {
            y[i] = x[i] * weights[[which as usize, i]];
        }
    }
    // Added one by one in `f32`, each 1 would vanish beside the first term.
    let x = Array2::from_shape_fn(
        (1025, 19),
        |(row, _)| if row == 0 { 16_777_216.0 } else { 1.0 },
    );
    let weights = Array2::<f32>::ones((2, 19));
    let (full, narrow) = on_every_cpu(|on| {
        let mut narrow = weights.mapv(bf16::from_f32);
        let [table, ones] = [&weights, &Array2::ones(x.dim())].map(|it| it.mapv(bf16::from_f32));
        weigh::on(on)
            .vjp_add_into(1, &table, &ones, &ones, &mut narrow)
            .unwrap();
        (weigh::on(on).vjp(1, &weights, &x, 1.0).unwrap(), narrow)
    });
    let rows = |first: f32, second| Array2::from_shape_fn((2, 19), |(row, _)| [first, second][row]);
    assert_eq!(full, rows(0.0, 16_778_240.0).into_dyn());
    assert_eq!(narrow, rows(1.0, 1026.0).mapv(bf16::from_f32));
}

#[test]
fn the_float_fields_of_structs_are_summed_over_many_tasks() {
    let spring = |kind, rate, rest| Spring { kind, rate, rest };
    let (which, one) = (
        Array1::from_shape_fn(40_000, |at| at as u32 % 2),
        spring(Kind::Stiff, 1.0, 1.0),
    );
    for on in [On::Parallel, On::Pool] {
        let (all, shared) = pull::on(on).vjp(&which, &[one; 3], one, 1.0).unwrap();
        let [used, unused] =
            [20_000.0, 0.0].map(|count| spring(Kind::Soft, 2.0 * f64::from(count), count));
        assert_eq!(all.as_slice().unwrap(), [used, used, unused]);
        assert_eq!(
            shared.as_slice().unwrap(),
            [spring(Kind::Soft, 120_000.0, -40_000.0)]
        );

        let (mut all, mut shared) = ([one; 3], [one]);
        pull::on(on)
            .vjp_add_into(&which, &[one; 3], &[one], 1.0, (&mut all, &mut shared))
            .unwrap();
        assert_eq!(all[1..], [spring(Kind::Stiff, 40_001.0, 20_001.0), one]);
        assert_eq!(shared, [spring(Kind::Stiff, 120_001.0, -39_999.0)]);
    }
}

#[test]
fn wrong_shared_outputs_are_errors_before_anything_is_written() {
    let message = count_in_row::map(&[1, 2, 2], &mut [0; 4])
        .unwrap_err()
        .to_string();
    assert!(
        message.ends_with("declare `mut bins: ArrayViewMut1<u32>`, with no `#[dim]`"),
        "{message}"
    );

    let mut square = Array2::zeros((2, 2));
    let error = place::map(&[1], 5, &mut square).unwrap_err();
    assert!(
        matches!(&error, Error::Shape(message) if message.contains("must have rank 1")),
        "{error}"
    );
    let error = smear::map(.., &[1.0], &mut Array2::zeros((2, 2))).unwrap_err();
    assert!(
        matches!(&error, Error::Shape(message) if message.contains("pass its shape")),
        "{error}"
    );

    let mut both = Array1::from(vec![1, 0, 3, 2]);
    let raw = both.raw_view_mut();
    // SAFETY: no element is accessed through either view, since the call is refused.
    let (slots, out): (ArrayView1<u32>, _) =
        unsafe { (raw.deref_into_view(), raw.deref_into_view_mut()) };
    let error = place::map(slots.slice(s![1..]), 9, out).unwrap_err();
    assert!(
        matches!(&error, Error::Argument(message) if message.contains("`out` may overlap `slot`")),
        "{error}"
    );
    assert_eq!(both.to_vec(), [1, 0, 3, 2]);
    assert_eq!(square.sum(), 0);
}

/// The test runs itself in another process, which has the variable.
#[test]
#[cfg_attr(
    not(target_arch = "x86_64"),
    ignore = "under qemu or in WebAssembly, a program cannot start itself"
)]
fn each_distinct_call_is_explained_once() {
    const VARIABLE: &str = "FUSED_KERNEL_EXPLAIN";
    if std::env::var_os(VARIABLE).is_some() {
        let pool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let (bin, weight) = (scrambled(40_000, 8), weights(80_000));
        let (ids, mut table) = (scrambled(3000, 4096), Array2::<f32>::zeros((4096, 256)));
        look_up::on(&pool)
            .vjp_add_into(&ids, &table.clone(), &[1.0; 256], &mut table)
            .unwrap();
        for _ in 0..2 {
            smear::on(&pool)
                .map(IMAGE, 1.0, &mut Array2::zeros(IMAGE))
                .unwrap();
            tally::on(&pool)
                .map(
                    &bin,
                    weight.slice(s![..;2]),
                    &mut [0; 8],
                    &mut [0.0; 8],
                    &mut [0.0; 8],
                )
                .unwrap();
        }
        return;
    }
    let name = "scatter::each_distinct_call_is_explained_once";
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child
        .args(["--exact", name])
        .env(VARIABLE, "1")
        .output()
        .unwrap();
    let text = String::from_utf8(output.stderr).unwrap();
    let facts = [
        ("smear::map(", 1),
        ("weight: f32 [40000] by [2]", 1),
        ("threads: 2,", 3),
        ("split the rows by `id`", 1),
        ("phases whose places lie apart", 1),
        ("in private copies of 32 bytes", 3),
    ];
    for (fact, count) in facts {
        assert_eq!(text.matches(fact).count(), count, "{fact} in:\n{text}");
    }
}
