//! Finds the PTX in an image, and refuses an image that a real GPU could not run.

use crate::Setting;
use crate::error::{Result, ensure, error};
use std::ffi::CStr;

const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const PTX: usize = 1;
const COMPRESSED: usize = 0x2000 | 0x8000;

fn field(bytes: &[u8], at: usize, size: usize) -> Result<usize> {
    let field = bytes
        .get(at..at + size)
        .ok_or_else(|| error!(INVALID_IMAGE, "a cut-off fatbin"))?;
    Ok(field
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

/// # Safety
/// `image` points to a whole fatbin, or to terminated text.
pub(crate) unsafe fn ptx(image: *const u8) -> Result<String> {
    // SAFETY: the comparison stops at the first difference, so at a text's terminator.
    if !(0..4).all(|i| unsafe { *image.add(i) } == MAGIC[i]) {
        // SAFETY: what is not a fatbin is terminated.
        let text = unsafe { CStr::from_ptr(image.cast()) }.to_string_lossy();
        ensure!(
            text.contains(".version"),
            INVALID_IMAGE,
            "the image is neither a fatbin nor PTX"
        );
        return Ok(text.into_owned());
    }
    ensure!(
        image.addr().is_multiple_of(8),
        INVALID_IMAGE,
        "a fatbin must be aligned to 8 bytes"
    );
    // SAFETY: a fatbin has a header of 16 bytes, which gives the size of the rest.
    let entries = unsafe {
        let header = std::slice::from_raw_parts(image, 16);
        std::slice::from_raw_parts(image.add(field(header, 6, 2)?), field(header, 8, 8)?)
    };
    choose(entries, Setting::Capability.get() as usize)
}

fn choose(mut entries: &[u8], capability: usize) -> Result<String> {
    let (mut best, mut has_sass) = (None, false);
    while !entries.is_empty() {
        let (header, size) = (field(entries, 4, 4)?, field(entries, 8, 8)?);
        let (architecture, flags) = (field(entries, 28, 4)?, field(entries, 40, 8)?);
        let whole = header > 0 && header.saturating_add(size) <= entries.len();
        ensure!(whole, INVALID_IMAGE, "a cut-off fatbin");
        if architecture <= capability {
            if field(entries, 0, 2)? == PTX {
                best = best.max(Some((architecture, flags, &entries[header..][..size])));
            } else {
                has_sass |= architecture / 10 == capability / 10;
            }
        }
        entries = &entries[header + size..];
    }
    match best {
        Some((_, flags, _)) if flags & COMPRESSED != 0 => Err(error!(
            NOT_SUPPORTED,
            "the PTX is compressed: pass nvcc `--no-compress`"
        )),
        Some((.., text)) => Ok(String::from_utf8_lossy(text)
            .trim_end_matches('\0')
            .to_owned()),
        None if has_sass => Err(error!(
            NOT_SUPPORTED,
            "only PTX can be run, and the fatbin has none"
        )),
        None => Err(error!(
            NO_BINARY_FOR_GPU,
            "the fatbin has nothing for sm_{capability}"
        )),
    }
}
