//! The keys and values of the tokens that a layer has read.

use candle_core::{DType, Device, Result, Tensor};
use fused_kernel_candle::Candle;

use crate::config::Heads;
use crate::kernels::{copy, rope};

/// The fewest positions that a cache makes room for.
const LEAST_ROOM: usize = 256;

pub(crate) struct Cache {
    /// Of shape `[heads, room, width]`, as `values` is.
    keys: Tensor,
    values: Tensor,
    len: usize,
}

impl Cache {
    pub(crate) fn new(heads: Heads) -> Result<Self> {
        let empty = || Tensor::zeros((heads.keys, 0, heads.width), DType::F32, &Device::Cpu);
        Ok(Self {
            keys: empty()?,
            values: empty()?,
            len: 0,
        })
    }

    /// Adds keys, which it rotates on the way in, and values. Gives all that it then holds.
    pub(crate) fn append(
        &mut self,
        (keys, values): (&Tensor, &Tensor),
        (cos, sin): &(Tensor, Tensor),
    ) -> Result<(Tensor, Tensor)> {
        let (start, count) = (self.len, keys.dim(1)?);
        let (heads, room, width) = self.keys.dims3()?;
        self.len += count;
        if self.len > room {
            let shape = (heads, self.len.next_power_of_two().max(LEAST_ROOM), width);
            for held in [&mut self.keys, &mut self.values] {
                let larger = Tensor::zeros(shape, DType::F32, &Device::Cpu)?;
                copy::on(Candle).map_into(&*held, &mut larger.narrow(1, 0, room)?)?;
                *held = larger;
            }
        }
        rope::on(Candle).map_into(keys, cos, sin, &mut self.keys.narrow(1, start, count)?)?;
        copy::on(Candle).map_into(values, &mut self.values.narrow(1, start, count)?)?;
        Ok((
            self.keys.narrow(1, 0, self.len)?,
            self.values.narrow(1, 0, self.len)?,
        ))
    }
}
