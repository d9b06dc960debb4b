// Whole programs, some of whose arguments can plant a fault.
typedef unsigned long long u64;
#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

struct Table { u64 values[400]; };
struct Pair { u64 sum; short low; };
__device__ const short SQUARES[5] = {0, 1, 4, -9, 16};
__constant__ int PRIMES[8] = {2, 3, 5, 7};
__device__ const short* TAIL = SQUARES + 2;

__device__ __noinline__ Pair inner(const Table& table, unsigned i) {
    u64 copy[8];
    for (int k = 0; k < 8; k++) copy[k] = table.values[i + k] * k;
    return {copy[i % 8], (short)-i};
}
__device__ __noinline__ u64 outer(const Table& table, unsigned i) {
    Pair pair = inner(table, i);
    return i % 3 ? pair.sum + pair.low : inner(table, i + 1).sum;
}
KERNEL spaces(const __grid_constant__ Table first, u64* out) {
    unsigned i = INDEX;
    out[i] = outer(first, i) + SQUARES[i % 5] + PRIMES[i % 8] + TAIL[i % 3];
}
KERNEL by_value(Table table, u64* out) { out[INDEX] = table.values[399 - INDEX]; }

KERNEL collatz(unsigned* out) {
    unsigned steps = 0;
    for (u64 n = INDEX + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    out[INDEX] = steps;
}
KERNEL jump(unsigned* out) {
    unsigned value;
    asm("{ T: .branchtargets A, B, C; brx.idx %1, T; A: mov.u32 %0, 5; bra E; B: mov.u32 %0, 7; bra E; C: mov.u32 %0, 9; E: }"
        : "=r"(value) : "r"(INDEX % 3));
    out[INDEX] = value;
}

KERNEL warps(int* out) {
    int i = threadIdx.x, *mine = out + 10 * i;
    mine[0] = __shfl_up_sync(~0u, i, 3, 8);
    mine[1] = __shfl_down_sync(~0u, i, 5);
    mine[2] = __shfl_xor_sync(~0u, i, 9);
    mine[3] = __shfl_sync(~0u, i, 18, 16);
    mine[4] = __ballot_sync(~0u, i % 3 == 0);
    mine[5] = __any_sync(~0u, i == 40) + 2 * __all_sync(~0u, i < 40);
    mine[6] = i % 2 ? __reduce_add_sync(0xaaaaaaaa, i) : __reduce_min_sync(0x55555555, -i);
    mine[7] = __syncthreads_count(i % 5 == 0);
    mine[8] = !!__syncthreads_or(i == 63) + 2 * !!__syncthreads_and(i < 63);
    mine[9] = __activemask() >> i % 32 & 1;
}
KERNEL atomics(u64* out) {
    u64 i = INDEX;
    atomicAdd(out, i);
    atomicMin((long long*)out + 1, 5 - (long long)i);
    __threadfence();
    for (u64 seen = 0, old; (old = atomicCAS(out + 2, seen, seen + 2)) != seen;) seen = old;
    atomicInc((unsigned*)(out + 3), 6);
    atomicExch(out + 4, i);
}

KERNEL increment(const int* in, int* out) { out[INDEX] = in[INDEX] + 1; }
KERNEL copy4(const float4* in, float4* out) { out[INDEX] = in[INDEX]; }
KERNEL from_partner(int* out, int distance, int barrier) {
    extern __shared__ int values[];
    values[threadIdx.x] = threadIdx.x;
    if (barrier == 1) __syncthreads();
    if (barrier == 2) __syncwarp();
    out[threadIdx.x] = values[threadIdx.x % distance];
}
KERNEL small_arrays(int* out, int shared_index, int local_index) {
    __shared__ volatile int first[4], second[4];
    volatile int local[4];
    first[shared_index] = second[0] = local[local_index] = 1;
    *out = first[shared_index] + local[local_index];
}
KERNEL leaves_early(int* out, int how) {
    if (threadIdx.x == 5) return;
    if (how == 0) __syncthreads();
    if (how == 1) out[threadIdx.x] = __shfl_xor_sync(~0u, threadIdx.x, 1);
    if (how == 2) __trap();
}
