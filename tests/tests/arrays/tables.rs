//! Kernels that look entries up in a table.

use fused_kernel::ndarray::{Array1, Axis, arr1};
use fused_kernel::prelude::*;
use fused_kernel_tests::{assert_same, like_plain, near_plain, noise};

use crate::kernels::*;
use crate::layouts::{below, layouts};

#[test]
fn rows_are_looked_up_at_any_strides_and_in_narrow_storage() {
    let ids = below(50, 23, 1);
    let rows = Vec::from_iter(ids.iter().map(|id| *id as usize));
    for table in layouts(&noise::<f32, _>((50, 37), 2)) {
        let found = like_plain(0, |on| embedding::on(on).map(&ids, &table));
        assert_same(&found.unwrap(), &table.select(Axis(0), &rows));
        let table = table.mapv(bf16::from_f32);
        let found = like_plain(0, |on| embedding::on(on).map(&ids, &table));
        assert_same(&found.unwrap(), &table.select(Axis(0), &rows));
    }
}

#[test]
fn entries_are_looked_up_and_searched_for() {
    let at = below(300, 77, 3);
    for table in layouts(&noise::<f64, _>(300, 4)) {
        let found = like_plain(0, |on| take::on(on).map(&at, &table));
        assert_same(&found.unwrap(), &at.mapv(|i| table[i as usize]));
    }
    let x = noise::<f32, _>(77, 5);
    for edges in layouts(&Array1::linspace(-1.5, 1.5, 300)) {
        let found = like_plain(0, |on| bucket::on(on).map(&edges, &x));
        let count = |x| edges.iter().filter(|edge| **edge < x).count();
        assert_same(&found.unwrap(), &x.mapv(count));
    }
}

#[test]
fn a_few_entries_of_each_row_are_updated() {
    let seen = below(90, (19, 6), 6);
    for layout in 0..3 {
        like_plain(0, |on| {
            let logits = &mut layouts(&noise::<f32, _>((19, 90), 7))[layout];
            let done = repetition_penalty::on(on).map(&mut *logits, &seen, 1.5);
            done.map(|()| logits.clone())
        })
        .unwrap();
    }
}

#[test]
fn sparse_rows_have_any_length() {
    let offsets = Vec::from_iter((0..=21u32).map(|row| row * row / 4));
    let (starts, ends, entries) = (&offsets[..21], &offsets[1..], offsets[21] as usize);
    let (column, value) = (below(40, entries, 8), noise::<f64, _>(entries, 9));
    for x in layouts(&noise::<f64, _>(40, 10)) {
        near_plain(1e-12, |on| {
            sparse_dot::on(on).map(starts, ends, &column, &value, &x)
        })
        .unwrap();
    }
}

#[test]
fn attention_follows_its_page_table() {
    let q = noise::<f32, _>((3, 20), 11);
    let [keys, values] = [12, 13].map(|seed| noise::<f32, _>((5, 4, 20), seed));
    let (pages, lens) = (below(5, (3, 3), 14), arr1(&[1, 7, 12]));
    for keys in layouts(&keys) {
        near_plain(1e-4, |on| {
            paged_attention::on(on).map(&q, &keys, &values, &pages, &lens)
        })
        .unwrap();
    }
    let q = q.mapv(f16::from_f32);
    let [keys, values] = [keys, values].map(|array| array.mapv(f16::from_f32));
    near_plain(2e-3, |on| {
        paged_attention::on(on).map(&q, &keys, &values, &pages, &lens)
    })
    .unwrap();
}
