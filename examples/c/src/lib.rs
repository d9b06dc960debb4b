//! Kernels as a C library, which `main.c` calls.

mod kernels;

use fused_kernel::half::{bf16, f16};

fused_kernel::export_c! {
    library demo;
    demo_rms_norm = kernels::rms_norm;
    demo_axpy = kernels::axpy;
    demo_axpy_f16 = kernels::axpy::<f32, f16>;
    demo_axpy_bf16 = kernels::axpy::<f32, bf16>;
    demo_axpy_f64 = kernels::axpy::<f64, f64>;
    demo_div_rem = kernels::div_rem;
    demo_reverse = kernels::reverse;
    demo_transform = kernels::transform;
    demo_rotate = kernels::rotate;
    demo_keep = kernels::keep;
    demo_keep_f16 = kernels::keep::<f16>;
    demo_noise = kernels::noise;
    demo_edges = kernels::edges;
    demo_tally = kernels::tally;
    demo_digit = kernels::digit;
}
