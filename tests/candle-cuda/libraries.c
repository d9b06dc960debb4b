// What candle calls in cuBLAS and cuRAND when it opens and closes a device. The tests use neither library.

#include <stdlib.h>

#define SUCCEEDS(name) int name(void) { return 0; }
#define OPENS(name) int name(void** handle) { static char opened; *handle = &opened; return 0; }
#define IS_NEVER_CALLED(name) int name(void) { abort(); }

OPENS(cublasCreate_v2)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasDestroy_v2)
OPENS(curandCreateGenerator)
SUCCEEDS(curandSetPseudoRandomGeneratorSeed)
SUCCEEDS(curandSetStream)
SUCCEEDS(curandDestroyGenerator)

// candle also refers to these. The last two are a real driver's, but not the test driver's.
IS_NEVER_CALLED(cublasDgemmStridedBatched)
IS_NEVER_CALLED(cublasGemmStridedBatchedEx)
IS_NEVER_CALLED(cuMemcpyPeerAsync)
IS_NEVER_CALLED(cuModuleLoad)
