//! The sizes on which a call's plan depends, each with a job in which only that size changes.

use fused_kernel_suites::Sweep;

use crate::data::matrix;
use crate::{dense, layouts, rows, searches};

/// The elements of a job whose shape changes.
const ELEMENTS: usize = 1 << 20;

macro_rules! sweeps {
    ($($name:ident: $size:ident in $range:expr => $job:expr;)*) => {
        &[$(Sweep { name: stringify!($name), range: $range, make: |$size| Box::new($job) }),*]
    };
}

pub(super) const SWEEPS: &[Sweep] = sweeps! {
    axpby_elements: n in 1 << 12..=1 << 22 => dense::axpby(n);
    hash_elements: n in 1 << 12..=1 << 20 => dense::hash_u64(n);
    view_stride: n in 1..=32 => layouts::strided(ELEMENTS / 8, n);
    view_last_axis: n in 2..=512 => layouts::all_but_3_columns(ELEMENTS / 4, n);
    bias_length: n in 2..=2048 => layouts::bias_on_rows(matrix(ELEMENTS, n));
    sum_row_length: n in 2..=1 << 14 => rows::sum_rows(matrix(ELEMENTS, n));
    sum_columns: n in 2..=1 << 14 => rows::sum_columns(matrix(ELEMENTS, n));
    reduce_row_length: n in 2..=4096 => rows::reduce_rows(matrix(ELEMENTS, n));
    rms_norm_row_length: n in 2..=4096 => rows::rms_norm_rows(matrix(ELEMENTS, n));
    cumsum_row_length: n in 2..=1 << 19 => rows::cumsum_rows(matrix(ELEMENTS, n));
    welford_column_length: n in 1 << 8..=1 << 18 => rows::welford_columns((n, 8));
    top_k_rows: n in 1..=128 => searches::best_of_rows((n, 1 << 14), 8);
    take_table_length: n in 1 << 8..=1 << 20 => searches::take_from(ELEMENTS / 4, n);
};
