// The header that the opaque helper in kernels.rs relies on.
__device__ inline unsigned reverse_bits(unsigned word) { return __brev(word); }
