// The parameter of every entry point, and the numbers that the host and the device share.
//
// This is their only definition. The compiler makes C++ of it (`parameter.rs`), and the runtime Rust
// types that encode themselves (`cuda/plan/mod.rs` explains tasks, groups and terms). Addresses and
// strides count bytes. Only the end of `Call` may have padding, which nvcc checks.
//
// A field with an `if` is only in the parameters that need it, and elsewhere reads as zero.

layout! {
    enum Limit {
        // The most threads in a block.
        BlockThreads = 256,
        BlockThreadsLog2 = 8,
        // The slots of a tile in shared memory, with their gaps (`prelude/transpose.cuh`).
        TransposedSlots = 264,
        // The same for an entry that keeps rows in registers.
        ResidentThreads = 512,
        // A failure is one word: the element's index, above this many bits of failure code.
        FailureCodeBits = 17,
        // Added to a count of axes that are in `Call::wide_axes`.
        AreWide = 128,
        // The most outputs of one launch that combines partial results.
        FinishedOutputs = 4,
        // An array's flags hold the number of its set of strides, above this many bits.
        FlagBits = 24,
    }

    // The bits of `Call::flags`.
    enum Flag {
        Present = 1,
        // One element, whose bytes are in its address if they fit, and otherwise in the column's words.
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
        // Float additions to this shared output go to a table of sums (`prelude/scatter.cuh`).
        Tabled = 512,
        // The launch only finds the size of the terms for those tables, and leaves this output as it is.
        Surveys = 1024,
        // Each block combines into a copy of this shared output, at offset `address` of shared memory.
        Private = 2048,
        // The input is contiguous along the lanes of a tile, and goes through shared memory (`prelude/transpose.cuh`).
        Transposed = 4096,
        // The size of this output's table follows from a count of its terms, which lies in the cell before the first.
        Counted = 8192,
        // The launch only makes that count. For a `Settle` entry: it only clears the cells.
        Prepares = 16384,
        // One `f32` at `address` stands for every scalar of this narrow row.
        Repeated = 32768,
    }

    // `Min` and `Max` ignore a NaN, as `f32::min` does. `Minimum` and `Maximum` propagate it.
    enum Reducer { Add, Mul, Minimum, Maximum, Min, Max, }

    // Numbers that advance along the axes as addresses do. A list of strides ends with
    // one for each of these. `Coordinates` is their count.
    enum Coordinate { RowMajorIndex, LanesLeft, FirstTerm, Coordinates, }

    // The words of a `Tabled` output: the addresses of the cells and of their keys, the number of
    // cells, and the output's lowest address. Without keys, there is a cell for each place from there on.
    enum TableWord { Cells, Keys, Slots, Lowest, TableWords, }
    enum Cell { CellBytes = 16, }
    // A `Counted` table is a hash table only if the output has more than this many places for each term.
    enum Sparsity { PlacesPerTerm = 64, }

    // The words of an output that is a segmented sum (`prelude/segments.cuh`): the addresses of its visits' keys and captured
    // words, the number of their slots, the lowest bit in which its rows' addresses differ, and the columns that get terms.
    enum ListWord { VisitKeys, Captures, VisitSlots, RowShift, RowColumns, ListWords, }
    // The terms in a node of a segment's tree, the bits of a key that one pass sorts by, and the blocks whose counts are loaded at once.
    enum Segmented { FanIn = 32, DigitBits = 8, CountBatch = 16, }
    // The words of a list that is sorted (`prelude/sort.cuh`): the addresses of a second list and of each block's
    // counts, the slots for each block, the first bit to sort by, and the steps that this launch takes.
    enum SortWord { SpareKeys, DigitCounts, TileSlots, LowestBit, FirstStep, LastStep, SortWords, }

    // The words of a `Private` output: its own address, and its size.
    enum PrivateWord { Home, PrivateBytes, PrivateWords, }

    // Values of `Call::phase`, besides the number of a loop: the code outside all loops, and a row that is not split.
    // A resident row also has a phase that stores it (`prelude/split.cuh`).
    enum Phase { StoringPhase = 253, LastPhase = 254, AllPhases = 255, };

    // A *set* is a step and a stride along each axis. Each array has its own, unless the parameter would
    // then be large. Then `n_sets` is less than `n_arrays`, and arrays with equal strides share a set.
    // An `Axis` has a stride for each set, and a `WideAxis` one for each array.
    //
    // `mul_hi(2 * n, magic) >> shift` is `n / length`.
    struct Axis { length: u32, magic: u32, shift: u32, strides: i32[n_strides], }
    struct WideAxis { length: u64, magic: u64, shift: u64, strides: i64[n_columns], }

    struct Call {
        // The numbers of positions on the parallel axes and on the reduction axes.
        tasks: u64,
        terms: u64,
        // Unless `axes` has room for all the axes, sets and numbers: the address of a `WideAxis` for each parallel axis
        // and then each reduction axis, innermost first. If sets are shared, an `i64` step for each array lies before them.
        wide_axes: u64,
        // The count of a mean.
        divisor: u64,
        // `LanesLeft` at the origin. It is positive wherever a thread's last lane has an element.
        lanes_left: i64,
        // The row-major index's stride from one lane to the next.
        lane_index_step: i64,
        // The address of two words: the first failure, and the `ticket` of the call that it belongs to.
        failure: u64 if can_fail,
        ticket: u64 if can_fail,
        seed_key: u64 if is_seeded,
        seed_offset: u64 if is_seeded,
        // The address where the parts of a row exchange results.
        exchange: u64 if has_rows,
        addresses: u64[n_arrays],
        // The length of each core dimension.
        dims: u64[n_dims],
        // The bytes of each named constant if they fit, or else their address.
        constants: u64[n_constants],
        // For each array: the strides of its core axes, fixed axes and complex parts, and then its own words.
        words: u64[n_words],
        flags: u32[n_arrays],
        // A step leads to the next lane or, in units of 16 bytes, to the next scratch row.
        steps: i32[n_sets],
        // Innermost first: the parallel axes from the start, and the reduction axes from the end.
        axes: Axis[n_axes],
        // A task's terms start at its `FirstTerm`, and go in steps of this.
        term_step: u32,
        // The terms of a sum, on one axis, in which every lane has an element and every input is a vector.
        // For a `Dense` entry, those of all its tasks together, which are the array's elements.
        dense_terms: u32,
        // The distance between a thread's lanes, in elements.
        lane_span: u32,
        // The parts of a row.
        row_parts: u32 if has_rows,
        parallel_axes: u8,
        reduction_axes: u8,
        // A group, or a task of a tile, has `1 << width_log2` threads, and a row `1 << parts_log2` groups.
        width_log2: u8,
        parts_log2: u8,
        phase: u8,
        // The loops of a split resident row whose totals lie at `exchange`.
        published_loops: u8,
        // Whether the axis that lanes go along is a reduction axis.
        lanes_are_terms: u8,
        // The `Reducer` of a `reduce`.
        reducer: u8,
    }
}
