// The parameter of every entry point, and the numbers that the host and the device share.
//
// This is their only definition. The compiler makes C++ of it (`parameter.rs`), and the runtime Rust
// types that encode themselves (`cuda/plan/parameter.rs`, which also explains tasks, groups and
// terms). Addresses and strides count bytes. There must be no padding, which nvcc checks.

layout! {
    enum Limit {
        // The most threads in a block.
        BlockThreads = 256,
        // A failure is one word: the element's index, above this many bits of failure code.
        FailureCodeBits = 17,
    }

    // The bits of `Array::flags`.
    enum Flag {
        Present = 1,
        // A scalar: `address` holds its bits, and `step` those of its imaginary part.
        Immediate = 2,
        // Each thread's lanes are contiguous and aligned, so that they can move as a vector.
        Packed = 4,
        IsF16 = 8,
        IsBf16 = 16,
        // A store combines its value with what memory holds.
        Accumulates = 32,
        // All the terms of a task go into one result.
        Reduces = 64,
        // That result is divided by `Call::divisor`.
        Averages = 128,
        // The output is a scratch row, which is then copied over the row of an input.
        Replaces = 256,
    }

    // `Min` and `Max` ignore a NaN, as `f32::min` does. `Minimum` and `Maximum` propagate it.
    enum Reducer { Add, Mul, Minimum, Maximum, Min, Max, }

    // Numbers that advance along the axes as addresses do. A list of strides has `n_columns`: one
    // for each operand, and then one for each of these. `Coordinates` is their count.
    enum Coordinate { RowMajorIndex, LanesLeft, FirstTerm, Coordinates, };

    // `step` leads to the next lane, or to the next group's scratch row.
    struct Array { address: u64, step: u64, flags: u64, }

    // `mul_hi(2 * n, magic) >> shift` is `n / length`.
    struct Axis { length: u64, magic: u64, shift: u64, strides: i64[n_columns], }

    struct PlaneStride { inner: i32, outer: i32, }

    // The parallel axes, or the reduction axes.
    struct Nest {
        // The number of positions: of tasks, or of terms.
        count: u64,
        // Where all but the outermost axis end in `Call::inner_axes`.
        inner_axes_end: u32,
        // The fast path, for at most two axes whose numbers fit 32 bits. It has the inner axis's
        // length, which is 0 if the nest does not qualify, and the division by that.
        plane_length: u32,
        plane_magic: u32,
        plane_shift: u32,
        plane_strides: PlaneStride[n_columns],
        outermost: Axis,
    }

    struct Call {
        parallel: Nest,
        reduction: Nest,
        // A task's terms start at its `FirstTerm`, and go in steps of this.
        term_step: u32,
        // A group has `1 << width_log2` threads.
        width_log2: u32,
        // Whether the axis that lanes go along is a reduction axis.
        lanes_are_terms: u32,
        // The `Reducer` of a `reduce`, and the count of a mean.
        reducer: u32,
        divisor: u64,
        // The length of the axis that lanes go along, and the row-major index's stride along it.
        lane_axis_length: u64,
        lane_index_step: i64,
        // The address of the word that takes the first failure.
        failure: u64,
        seed_key: u64,
        seed_offset: u64,
        arrays: Array[n_operands],
        // The length of each core dimension.
        dims: u64[n_dims],
        // The bytes of each named constant if they fit, or else their address.
        constants: u64[n_constants],
        // For each operand: the strides of its core axes, fixed axes and complex parts.
        inner_strides: i64[n_inner_strides],
        // Innermost first: those of `parallel`, and then those of `reduction`.
        inner_axes: Axis[n_inner_axes],
    }
}
