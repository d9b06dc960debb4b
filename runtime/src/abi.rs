//! What generated code and the runtime tell each other.

use std::any::TypeId;
use std::sync::OnceLock;

use smallvec::SmallVec;

/// The type of the scalars in an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are those of the Rust types")]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    Isize,
    U8,
    U16,
    U32,
    U64,
    Usize,
    F16,
    Bf16,
    F32,
    F64,
}

impl DType {
    /// The size of one scalar, in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::Isize | Self::U64 | Self::Usize | Self::F64 => 8,
        }
    }
}

/// What a kernel does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reads it.
    In,
    /// Updates it in place.
    InOut,
    /// Writes all of it, unless it fails, and reads only what it has written.
    Out,
    /// As `Out`, in a row of working memory that the runtime provides.
    Scratch,
}

/// One parameter or result of a kernel.
#[derive(Debug)]
pub struct Operand {
    /// Its name in errors.
    pub name: &'static str,
    /// What the kernel does with it.
    pub role: Role,
    /// The type of the scalars that the CPU code loads and stores.
    pub dtype: DType,
    /// Whether each element is a real and an imaginary scalar.
    pub complex: bool,
    /// The core dimensions, outermost first, as indices into [`Kernel::dims`]. At most two.
    pub core: &'static [usize],
    /// The lengths of the trailing axes of `[T; N]`, which follow the core axes.
    pub fixed: &'static [usize],
    /// Whether it may be absent.
    pub optional: bool,
    /// Whether the caller's array may be `f16` or `bf16`, which the runtime then converts.
    pub narrow: bool,
    /// Whether the CPU code heeds [`Stream::adds`].
    pub can_add: bool,
    /// For a gradient, the operand whose shape it is summed to.
    pub gradient_of: Option<usize>,
}

/// The class of a failure, which the compiler takes from the operation that can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// An integer division or remainder by zero.
    DivisionByZero,
    /// The least signed integer, divided by -1.
    Overflow,
    /// An index or a range that is not inside its row or array.
    OutOfBounds,
    /// Any other, such as an `assert!`, whatever its message says.
    Other,
}

/// A way in which a kernel can fail.
#[derive(Debug)]
pub struct Failure {
    /// Its class.
    pub kind: FailureKind,
    /// What the plain function's panic would say.
    pub cause: &'static str,
    /// The source file.
    pub file: &'static str,
    /// The line in it.
    pub line: u32,
}

/// Compiled code that processes `frame.count` elements or rows.
pub type Body = unsafe fn(&Frame<'_>);

/// One kernel for one choice of types, or its gradient.
#[derive(Debug)]
pub struct Kernel {
    /// The function's name.
    pub name: &'static str,
    /// The parameters in order, less any `Rng`; then the returned values; then scratch rows.
    ///
    /// For a gradient: the kernel's `In` operands; one `In` cotangent for each of its float outputs;
    /// one optional `Out` for each input that has a gradient; then scratch rows.
    pub operands: &'static [Operand],
    /// The names of the core dimensions. An elementwise kernel has none.
    pub dims: &'static [&'static str],
    /// Whether it takes an `Rng`, and so reads `Frame::seed` and `Frame::indices`.
    pub random: bool,
    /// Failure code `n` is entry `n - 1`. Empty if the kernel cannot fail.
    pub failures: &'static [Failure],
    /// Whether it calls an opaque helper, which may panic.
    pub opaque: bool,
    /// The named constants, which a GPU gets as arguments.
    pub constants: &'static [Constant],
    /// The estimated work for one element or row, in additions of 32-bit numbers: a fixed part,
    /// a part for each position of the longest core dimension, and a part for each pair of them.
    pub cost: [u32; 3],
    /// For each SIMD level, code whose lanes are consecutive elements, or consecutive rows.
    pub across: [Body; 3],
    /// For each SIMD level, code that takes one row at a time, with lanes along it. It gives the
    /// same bits as `across`. Every kernel with core dimensions has it.
    pub along: Option<[Body; 3]>,
    /// Whether a loop over a row must keep its order, so that `along` runs it without lanes.
    pub scans: bool,
    /// The work that `across` can keep from one line to the next.
    pub kept: &'static [Kept],
    /// The plain function in a plain loop. A gradient has none.
    ///
    /// It takes the layout of `along`, except that components are innermost and dense, as Rust lays
    /// out `[T; N]`. It zeroes `Out` rows itself, and panics where the function does.
    pub reference: Option<Body>,
    /// The gradient.
    pub vjp: Option<&'static Kernel>,
    /// Its position among the combinations of the function's `types(..)`.
    pub variant: u32,
    /// Whether this is a gradient.
    pub gradient: bool,
    /// The GPU code of all variants and their gradients.
    pub cuda: CudaImage,
    /// The function, and through it the helpers, for [`Item::shadowed`].
    pub item: &'static Item,
    /// Caches that answer.
    pub shadowed: OnceLock<Option<&'static str>>,
}

/// Costly work that depends on only some of the inputs.
#[derive(Debug)]
pub struct Kept {
    /// A bit for each of those.
    pub operands: u128,
    /// How many results it has. Each takes up to 8 bytes for an element.
    pub values: usize,
}

/// Room for the results of some [`Kept`] work, along a line that is rounded up to [`MAX_LANES`].
#[derive(Clone, Copy, Debug)]
pub struct Memo {
    /// Aligned to a cache line. Null if the results are not wanted.
    pub ptr: *mut u8,
    /// Whether the last call of the body left them there.
    pub is_filled: bool,
}

/// The GPU code of one function.
#[derive(Clone, Copy, Debug)]
pub enum CudaImage {
    /// There is none: why, and what to do about it.
    Missing(&'static str),
    /// What nvcc made.
    Built(&'static Fatbin),
}

impl CudaImage {
    /// The image, which is left out of the binary if nothing could launch it.
    pub const fn built(fatbin: &'static Fatbin) -> Self {
        if cfg!(feature = "cuda") {
            Self::Built(fatbin)
        } else {
            Self::Missing("the `cuda` feature of `fused-kernel` is off")
        }
    }
}

/// A module that the CUDA driver can load.
#[derive(Debug)]
pub struct Fatbin {
    /// The file that nvcc wrote.
    pub bytes: &'static Aligned<[u8]>,
    /// What it holds code for, such as `sm_80, sm_90, compute_90`.
    pub targets: &'static str,
    /// Its entry points.
    pub entries: &'static [CudaEntry],
}

/// Bytes at an address that the CUDA driver accepts.
#[derive(Debug)]
#[repr(C, align(16))]
pub struct Aligned<Bytes: ?Sized>(pub Bytes);

/// One `__global__` function. Its parameter is the `Call` of the CUDA source.
#[derive(Debug)]
pub struct CudaEntry {
    /// Its symbol.
    pub name: &'static str,
    /// As [`Kernel::variant`].
    pub variant: u32,
    /// As [`Kernel::gradient`].
    pub gradient: bool,
    /// Whether it can combine its outputs, across positions or with what memory holds.
    pub folds: bool,
    /// If it has no body, and only combines the partial results of another entry, their type.
    pub finishes: Option<DType>,
    /// The type in which it accesses narrow arrays by vectors. Without one, it accesses all arrays
    /// by scalars, and narrow ones in any type.
    pub storage: Option<DType>,
    /// The consecutive elements, or positions in a row, that a thread takes at a time.
    pub lanes: u32,
    /// Whether several threads may share a row.
    pub shares_rows: bool,
    /// The outputs that it first writes to a scratch row. Those rows follow the kernel's operands.
    pub staged: &'static [usize],
    /// The axes that its `Call` has room for.
    pub axes: usize,
    /// Whether the `Call` is too large for a parameter, which is then its address on the device.
    pub spilled: bool,
}

/// The most lanes that any body processes in one step.
pub const MAX_LANES: usize = 64;

/// The most rows that a body works on at a time.
pub const MOST_TOGETHER: usize = 4;

/// A sweep aligns its stores in a row of this many bytes. In a shorter one, the extra step costs more.
pub const SHORTEST_ALIGNED: usize = 3 << 10;

/// The iterations of a row's loop that are reduced as one block. Blocks are then combined in pairs.
pub const BLOCK: u64 = 4096;

/// Where a body finds one operand. Strides count scalars.
///
/// The scalar for element or row `e`, core indices `i` and `j`, and component `c` is at
/// `ptr + e * step + i * outer + j * inner + c * component`. With one core dimension, its index is `j`.
///
/// For `across`, `step` is 1; or it is 0 for an input that is the same in every lane, and then each
/// scalar is followed by copies, [`MAX_LANES`] in all or `count` if that is fewer. For `along`,
/// `inner` is 1. Nothing beyond `count` is touched. Without core dimensions, an output may be
/// exactly an input; nothing else that is written may overlap anything.
#[derive(Clone, Copy, Debug)]
pub struct Stream {
    /// Aligned to the scalar. Null if the operand is absent.
    pub ptr: *mut u8,
    /// From one element or row to the next.
    pub step: isize,
    /// Along the first of two core dimensions.
    pub outer: isize,
    /// Along the last core dimension.
    pub inner: isize,
    /// From one scalar of an `[T; N]` or `Complex` to the next, in row-major order.
    pub component: isize,
    /// Whether the body adds its results to what is there.
    pub adds: bool,
}

impl Stream {
    /// That of an operand which is absent.
    pub const ABSENT: Self = Self {
        ptr: std::ptr::null_mut(),
        step: 0,
        outer: 0,
        inner: 0,
        component: 0,
        adds: false,
    };
}

/// One call of a [`Body`].
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// How many elements or rows. At least one.
    pub count: usize,
    /// One for each operand.
    pub streams: &'a [Stream],
    /// The length of each core dimension.
    pub dims: &'a [usize],
    /// The random seed's key and offset.
    pub seed: [u64; 2],
    /// If the kernel is random, the row-major index of each of the `count` elements or rows.
    pub indices: *const u64,
    /// One for each of [`Kernel::kept`], or none at all.
    pub memos: &'a [Memo],
    /// How many rows `along` may work on at a time: from 1 to [`MOST_TOGETHER`]. It has only
    /// that many of each scratch row.
    pub together: usize,
    /// For each operand, the bytes from an element to one that it pays to ask the cache for by then.
    /// Empty if the caches hold the arrays.
    pub leads: &'a [isize],
    /// The launcher.
    pub host: &'a dyn Host,
}

/// What a body may ask of the launcher.
pub trait Host: Sync {
    /// Reports that element or row `position` of this frame failed with `code`. The body leaves a
    /// failed element's outputs as they were, and goes on with the others.
    fn fail(&self, position: usize, code: u32);

    /// Calls `task` once for each number below `tasks`, and returns when all are done. `work` is
    /// the estimate for all of them, in the unit of [`Kernel::cost`]: where it pays, and the rows
    /// do not already keep every thread busy, they run on several threads.
    fn spread(&self, tasks: usize, work: u64, task: &(dyn Fn(usize) + Sync));
}

/// The value of a constant that a kernel names.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    /// Identifies it among its item's constants.
    pub key: u64,
    /// Its bytes: one scalar, or a flattened array.
    pub bytes: &'static [u8],
}

/// An opaque helper, on its arguments and results as words.
pub type OpaqueFn = fn(&[u64], &mut [u64]);

/// Gives the type of a function item, which is not yet a constant expression.
pub type TypeOf = fn() -> TypeId;

/// What callers need from a kernel or helper, beyond its tokens.
#[derive(Debug)]
pub struct Item {
    /// The function's name.
    pub name: &'static str,
    /// The type of the function item.
    pub function: TypeOf,
    /// The constants that its body names.
    pub constants: &'static [Constant],
    /// Each helper that it calls, and the type of the function that the same path gives there.
    pub callees: &'static [(&'static Item, TypeOf)],
    /// The function itself, if it is opaque.
    pub opaque: Option<OpaqueFn>,
}

impl Item {
    /// The constant with this key.
    pub const fn constant(&self, key: u64) -> Constant {
        let mut position = 0;
        while self.constants[position].key != key {
            position += 1;
        }
        self.constants[position]
    }

    /// The name of a helper that an unmarked function hides from its caller. The compiled kernel
    /// would then differ from the plain function, so a launch must refuse.
    pub fn shadowed(&self) -> Option<&'static str> {
        // On the stack, since `Serial` allocates nothing.
        let mut seen = SmallVec::<[_; 64]>::new();
        let mut pending = SmallVec::<[_; 64]>::from_slice(self.callees);
        while let Some((callee, called)) = pending.pop() {
            let function = (callee.function)();
            if called() != function {
                return Some(callee.name);
            }
            if !seen.contains(&function) {
                seen.push(function);
                pending.extend_from_slice(callee.callees);
            }
        }
        None
    }
}
