//! Global memory. Only the pages that a sample touches exist, so arrays may have their real sizes.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

const PAGE_BYTES: usize = 256;

/// What an allocation holds at first: the size of an element, and the bits of the element at an index.
pub type Contents = (u64, Box<dyn Fn(u64) -> u32>);

struct Page {
    bytes: [u8; PAGE_BYTES],
    is_stored: [bool; PAGE_BYTES],
}

/// The device's memory. It holds zeros unless it is told otherwise.
#[derive(Default)]
pub struct Memory {
    /// The size of each allocation, by its address.
    allocations: BTreeMap<u64, u64>,
    /// The start, the length and the contents of each range that was filled. The last one counts.
    fills: Vec<(u64, u64, Contents)>,
    pages: FxHashMap<u64, Box<Page>>,
}

impl Memory {
    /// Makes a range of addresses valid.
    pub fn allocate(&mut self, address: u64, bytes: u64) {
        self.allocations.insert(address, bytes);
    }

    /// Sets a range that no launch has touched yet.
    pub fn fill(&mut self, address: u64, bytes: u64, contents: Contents) {
        self.fills.push((address, bytes, contents));
    }

    /// The little-endian number of `size` bytes that a launch has stored there, if one has.
    pub fn stored(&self, address: u64, size: usize) -> Option<u32> {
        let page = self.pages.get(&(address / PAGE_BYTES as u64))?;
        let offset = address as usize % PAGE_BYTES;
        page.is_stored[offset].then(|| little_endian(&page.bytes[offset..][..size]) as u32)
    }

    /// The size of the allocation that holds the address.
    pub(crate) fn allocation_bytes(&self, address: u64) -> Result<u64> {
        let last = self.allocations.range(..=address).next_back();
        let holder = last.filter(|(start, bytes)| address - *start < **bytes);
        Ok(*holder
            .with_context(|| format!("{address:#x} is in no allocation"))?
            .1)
    }

    /// The bytes of one access, which must be aligned to its size.
    pub(crate) fn access(&mut self, address: u64, size: usize, stores: bool) -> Result<&mut [u8]> {
        ensure!(
            address.is_multiple_of(size as u64),
            "{address:#x} is misaligned"
        );
        let (number, offset) = (address / PAGE_BYTES as u64, address as usize % PAGE_BYTES);
        let fills = &self.fills;
        let page = self.pages.entry(number).or_insert_with(|| {
            let first = number * PAGE_BYTES as u64;
            let mut bytes = [0; PAGE_BYTES];
            for (start, len, (size, element)) in fills {
                for at in first.max(*start)..(first + PAGE_BYTES as u64).min(start + len) {
                    let (index, byte) = ((at - start) / size, (at - start) % size);
                    bytes[(at - first) as usize] = element(index).to_le_bytes()[byte as usize];
                }
            }
            let is_stored = [false; PAGE_BYTES];
            Box::new(Page { bytes, is_stored })
        });
        if stores {
            page.is_stored[offset..][..size].fill(true);
        }
        Ok(&mut page.bytes[offset..][..size])
    }
}

pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    (bytes.iter().rev()).fold(0, |high, &byte| high << 8 | u64::from(byte))
}
