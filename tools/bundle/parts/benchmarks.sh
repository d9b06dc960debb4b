# shellcheck shell=bash disable=SC2016
# The host's time for a call; the workloads beside a device copy and PyTorch; and our kernels beside Triton's.
executables . build --release -p fused-kernel-benches -p fused-kernel-gpu-bench -p fused-kernel-host-bench \
    --features cuda --bin compare --bin versus --bin host-time
mkdir "$bundle/peers" "$bundle/triton"
cp benches/peers/*.py "$bundle/peers"
cp benches/gpu/*.py "$bundle/triton"

check time-host '[ -z "$SMALL" ] || { echo "skipped: it makes 400,000 calls"; exit 77; }
./host-time'
check time-triton 'shape=${SMALL:+64 512}
shape=${shape:-16384 4096}
if python3 -c "import triton" 2>/dev/null; then
    python3 triton/compile.py $shape triton/built || exit
else
    echo "python3 lacks Triton, so only our kernels run"
fi
./versus $shape triton/built'
check time-workloads './compare --gpu ${SMALL:+--sizes 4096 --seconds 0}'
