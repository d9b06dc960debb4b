"""The part of a `Function` that is written in PyTorch's Python interface. `mod.rs` embeds and loads it."""
