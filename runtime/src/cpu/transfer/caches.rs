//! What the processor says of its caches, which decides where prefetching and non-temporal stores pay.

use std::sync::OnceLock;

/// No call that moves fewer bytes than the first number counts as large, and every call that moves the second does.
/// A server's huge cache is shared with many other cores.
const LARGE_BYTES: (usize, usize) = (12 << 20, 48 << 20);

#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Caches {
    /// Calls that move this many bytes do not fit the last-level cache.
    large_bytes: usize,
    /// Whether a loop over a few dense arrays is fastest when it is left to the hardware. AMD's cores then
    /// gain nothing from prefetching, and lose by the extra pass that non-temporal stores take.
    pub(in crate::cpu) streams_unaided: bool,
}

impl Caches {
    /// Those of this machine, if a call that moves so many bytes exceeds them.
    #[inline]
    pub(in crate::cpu) fn exceeded_by(bytes: usize) -> Option<Self> {
        (bytes >= LARGE_BYTES.0)
            .then(Self::get)
            .filter(|caches| bytes >= caches.large_bytes)
    }

    /// Those of this machine. The first call asks the processor.
    pub(in crate::cpu) fn get() -> Self {
        static CACHES: OnceLock<Caches> = OnceLock::new();
        *CACHES.get_or_init(|| {
            let (last_level, is_amd) = detect();
            let large_bytes =
                last_level.map_or(LARGE_BYTES.1, |bytes| bytes.saturating_add(bytes / 2));
            Self {
                large_bytes: large_bytes.clamp(LARGE_BYTES.0, LARGE_BYTES.1),
                streams_unaided: is_amd,
            }
        })
    }
}

/// The bytes of the largest cache, if that is known, and whether the processor is AMD's.
#[cfg(all(target_arch = "x86_64", not(miri)))]
fn detect() -> (Option<usize>, bool) {
    #[allow(
        unused_unsafe,
        reason = "the function is safe only in later versions of Rust"
    )]
    // SAFETY: every x86-64 machine has the instruction.
    let cpuid = |leaf, subleaf| unsafe { std::arch::x86_64::__cpuid_count(leaf, subleaf) };
    let is_amd = cpuid(0, 0).ebx.to_le_bytes() == *b"Auth";
    // Both makers describe each cache in the same way, under different numbers.
    let (leaf, last_leaf) = match is_amd {
        true => (0x8000_001D, cpuid(0x8000_0000, 0).eax),
        false => (4, cpuid(0, 0).eax),
    };
    let caches = (0..8)
        .filter(|_| leaf <= last_leaf)
        .map(|number| cpuid(leaf, number));
    let sizes = caches
        .take_while(|cache| cache.eax & 0x1F != 0)
        .map(|cache| {
            let (ways, partitions, line, sets) = (
                cache.ebx >> 22,
                cache.ebx >> 12 & 0x3FF,
                cache.ebx & 0xFFF,
                cache.ecx,
            );
            [ways, partitions, line, sets]
                .map(|less_one| less_one as usize + 1)
                .into_iter()
                .fold(1, usize::saturating_mul)
        });
    (sizes.max(), is_amd)
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
fn detect() -> (Option<usize>, bool) {
    (None, false)
}
