// The operations of candle's that its backward pass and ours launch, under the names and with the parameters that it expects.
// Each has one thread for each element. `layout` is null for dense arrays, and otherwise has the shape and then each array's strides.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

// The offset of this thread's element in the call's array number `array`.
__device__ size_t offset(size_t rank, const size_t* layout, int array) {
  size_t element = blockIdx.x * blockDim.x + threadIdx.x, at = 0;
  if (!layout) return element;
  for (size_t axis = rank; axis-- > 0; element /= layout[axis]) at += element % layout[axis] * layout[(array + 1) * rank + axis];
  return at;
}

#define KERNEL(name, statement, ...) \
  extern "C" __global__ void name(size_t count, size_t rank, const size_t* layout, __VA_ARGS__) { \
    const size_t i = offset(0, nullptr, 0), first = offset(rank, layout, 0); \
    if (i < count) statement; \
  }

#define KERNELS(name, T, Wide) \
  KERNEL(const_set_##name, out[first] = value, T value, T* out) \
  KERNEL(affine_##name, out[i] = T(Wide(x[first]) * Wide(factor) + Wide(term)), const T* x, T* out, T factor, T term) \
  KERNEL(badd_##name, out[i] = T(Wide(x[first]) + Wide(y[offset(rank, layout, 1)])), const T* x, const T* y, T* out)

KERNELS(f16, __half, float)
KERNELS(bf16, __nv_bfloat16, float)
KERNELS(f32, float, float)
KERNELS(f64, double, double)
