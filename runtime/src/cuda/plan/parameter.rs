//! Fills in the parameter of a launch. `compiler/src/cuda/layout.rs` defines and explains its fields.

use self::layout::{Bytes, Coordinate, Encode, Flag, Reducer};
use super::{Axis, Launch, OperandPlan, Plan, positions};
use crate::abi::{DType, EntryKind};
use crate::call::Reduction;

/// The layout as Rust types, which encode themselves as the CUDA compiler lays them out.
pub(super) mod layout {
    use crate::shape::List;

    pub(super) type Bytes = smallvec::SmallVec<[u8; 4096]>;

    pub(super) trait Encode {
        fn encode(&self, bytes: &mut Bytes);
    }

    macro_rules! integers {
        ($($ty:ty),*) => {$(
            impl Encode for $ty {
                fn encode(&self, bytes: &mut Bytes) {
                    bytes.extend_from_slice(&self.to_le_bytes());
                }
            }
        )*};
    }
    integers!(u32, i32, u64, i64);

    impl<T: Encode> Encode for List<T> {
        fn encode(&self, bytes: &mut Bytes) {
            self.iter().for_each(|item| item.encode(bytes));
            // C++ has no empty arrays, so an empty list of words has one that is unused.
            if self.is_empty() {
                0u64.encode(bytes);
            }
        }
    }

    macro_rules! layout {
        (@type $ty:ident) => { $ty };
        (@type $ty:ident $len:ident) => { List<$ty> };
        (
            $(enum $enum:ident { $($variant:ident $(= $value:literal)?,)* })*
            ;
            $(struct $name:ident { $($field:ident: $ty:ident $([$len:ident])?,)* })*
        ) => {
            $(
                #[allow(dead_code, reason = "some variants are only for the CUDA source")]
                #[derive(Clone, Copy)]
                pub(crate) enum $enum { $($variant $(= $value)?,)* }
            )*
            $(
                pub(super) struct $name { $(pub(super) $field: layout!(@type $ty $($len)?),)* }

                impl Encode for $name {
                    fn encode(&self, bytes: &mut Bytes) {
                        $(self.$field.encode(bytes);)*
                    }
                }
            )*
        };
    }
    fused_kernel_macros::cuda_layout!();
}

impl Plan<'_> {
    /// The bytes of a launch's parameter, given the words for the constants and the workspace's address.
    pub(in crate::cuda) fn parameter(
        &self,
        launch: &Launch,
        constants: &[u64],
        workspace: u64,
    ) -> Bytes {
        let (entry, domain) = (&self.entries[launch.entry], &launch.domain);
        let (parallel, reduction) = (&launch.axes.parallel[..], &launch.axes.reduction[..]);
        let (dims, constants) = match entry.kind {
            EntryKind::Finish => (&[][..], &[][..]),
            _ => (&self.bound.dims[..], constants),
        };
        let inner_axes = [parallel, reduction].map(|axes| &axes[..axes.len() - 1]);
        let inner_strides = launch.operands.iter().flat_map(|operand| &operand.inner);
        let all_inner = inner_axes.into_iter().flatten();
        let array = |operand| array(operand, workspace);
        let call = layout::Call {
            parallel: launch.nest(parallel, inner_axes[0].len()),
            reduction: launch.nest(reduction, inner_axes[0].len() + inner_axes[1].len()),
            term_step: (launch.splits * launch.terms_per_step) as u32,
            width_log2: launch.width.ilog2(),
            lanes_are_terms: reduction.iter().any(|axis| axis.source == 0).into(),
            reducer: match self.bound.reduction {
                None | Some(Reduction::Sum | Reduction::Mean) => Reducer::Add,
                Some(Reduction::Prod) => Reducer::Mul,
                Some(Reduction::Min) => Reducer::Minimum,
                Some(Reduction::Max) => Reducer::Maximum,
            } as u32,
            divisor: self.bound.reduced_count() as u64,
            lane_axis_length: domain.lens[0],
            lane_index_step: domain.index_strides.first().copied().unwrap_or(0),
            failure: workspace,
            seed_key: self.seed.key,
            seed_offset: self.seed.offset,
            arrays: launch.operands.iter().map(array).collect(),
            dims: dims.iter().map(|&dim| dim as u64).collect(),
            constants: constants.into(),
            inner_strides: inner_strides.map(|&(_, stride)| stride).collect(),
            inner_axes: all_inner.map(|axis| launch.axis(axis)).collect(),
        };
        let mut bytes = Bytes::new();
        call.encode(&mut bytes);
        let unused = entry.parameter_bytes - bytes.len();
        bytes.extend(std::iter::repeat_n(0, unused));
        bytes
    }
}

fn array(operand: &OperandPlan, workspace: u64) -> layout::Array {
    let format = match operand.dtype {
        DType::F16 => Flag::IsF16 as u64,
        DType::Bf16 => Flag::IsBf16 as u64,
        _ => 0,
    };
    layout::Array {
        address: operand.address + if operand.in_workspace { workspace } else { 0 },
        step: operand.step.unwrap_or(operand.outer[0] as u64),
        flags: operand.flags | format,
    }
}

impl Launch {
    /// The stride of each operand along an axis, and then that of each coordinate.
    fn strides(&self, &Axis { source, scale, .. }: &Axis) -> impl Iterator<Item = i64> {
        let (domain, operands) = (&self.domain, &self.operands);
        let mut coordinates = [0; Coordinate::Coordinates as usize];
        coordinates[Coordinate::RowMajorIndex as usize] =
            domain.index_strides.get(source).copied().unwrap_or(0);
        coordinates[Coordinate::LanesLeft as usize] = -i64::from(source == 0);
        if source == domain.lens.len() {
            coordinates[Coordinate::FirstTerm as usize] = self.terms_per_step as i64;
        }
        let strides = operands.iter().map(move |operand| operand.outer[source]);
        strides
            .chain(coordinates)
            .map(move |stride| stride.wrapping_mul(scale as i64))
    }

    fn axis(&self, axis: &Axis) -> layout::Axis {
        let [magic, shift] = division(axis.len, 63);
        layout::Axis {
            length: axis.len,
            magic,
            shift,
            strides: self.strides(axis).collect(),
        }
    }

    fn nest(&self, axes: &[Axis], inner_axes_end: usize) -> layout::Nest {
        let outer = axes.last().expect("a nest has an axis");
        let inner = Axis {
            len: positions(&axes[..axes.len() - 1]),
            ..axes[0]
        };
        let pairs = || self.strides(&inner).zip(self.strides(outer));
        let fits = |number: i64| i32::try_from(number).is_ok();
        let is_plane = axes.len() <= 2
            && i32::try_from(positions(axes)).is_ok()
            && pairs().all(|(inner, outer)| fits(inner) && fits(outer));
        let [magic, shift] = division(inner.len, 31);
        let narrow = |(inner, outer)| layout::PlaneStride {
            inner: inner as i32,
            outer: outer as i32,
        };
        layout::Nest {
            count: positions(axes),
            inner_axes_end: inner_axes_end as u32,
            plane_length: if is_plane { inner.len as u32 } else { 0 },
            plane_magic: magic as u32,
            plane_shift: shift as u32,
            plane_strides: pairs().map(narrow).collect(),
            outermost: self.axis(outer),
        }
    }
}

/// The multiplier and shift with which the high half of `2 * n * multiplier`, shifted, is `n / by`,
/// for any `n` below 2^bits: the multiplier is rounded up by less than 2^shift / `by`.
fn division(by: u64, bits: u32) -> [u64; 2] {
    let shift = by.next_power_of_two().ilog2();
    let multiplier = (1u128 << (bits + shift)).div_ceil(by.max(1).into());
    [multiplier as u64, shift.into()]
}

#[cfg(test)]
mod tests {
    #[test]
    fn division_is_exact_up_to_the_largest_count() {
        for bits in [31, 63] {
            let top = (1 << bits) - 1;
            let edges = |at: u64| [at.saturating_sub(1), at, at + 1].map(|n| n.min(top));
            let numbers = || {
                (0..bits)
                    .flat_map(|bit| edges(1 << bit))
                    .chain([7, 641, 1_000_003, top / 3, top])
            };
            for by in numbers().filter(|&by| by > 0) {
                let [multiplier, shift] = super::division(by, bits);
                assert_eq!(multiplier >> bits, 1);
                for n in numbers().chain(edges(top / by * by)) {
                    let high = (u128::from(2 * n) * u128::from(multiplier)) >> (bits + 1);
                    assert_eq!(high as u64 >> shift, n / by, "{n} / {by}");
                }
            }
        }
    }
}
