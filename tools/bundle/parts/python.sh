# shellcheck shell=bash disable=SC2016
# Kernels as Python functions: on a small DLPack library's CUDA arrays, and on PyTorch's CUDA tensors.
mkdir "$bundle/python"
PYO3_BUILD_EXTENSION_MODULE=1 tests/with-cuda cargo build -p fused-test-python --features cuda
strip -o "$bundle/python/functions.so" "$target/debug/libfunctions.so"
cp tests/python/tests/*.py "$bundle/python"
python3 -m pip install --quiet --no-compile --target "$bundle/python" "$(grep ^pytest tests/requirements.txt)"

check test-python-dlpack 'python3 -c "import numpy" 2>/dev/null || { echo "skipped: python3 lacks NumPy"; exit 77; }
cd python && python3 -m pytest -q -rs test_cuda.py'
check test-python-pytorch 'python3 -c "import torch; assert torch.cuda.is_available() and torch.__version__ >= (2, 16)" 2>/dev/null ||
    { echo "skipped: python3 lacks PyTorch 2.16 with a GPU"; exit 77; }
cd python && TEST_DEVICE=cuda python3 -m pytest -q -rs test_pytorch.py test_torch_op.py'
