# shellcheck shell=bash disable=SC2016
# The host's time for a call; the workloads beside a device copy and PyTorch; and our kernels beside Triton's.
executables . build --release -p fused-kernel-benches -p fused-kernel-gpu-bench -p fused-kernel-host-bench \
    --features cuda --bin compare --bin versus --bin host-time
# Python would take a folder named `triton` for the package.
mkdir "$bundle/peers" "$bundle/versus-peers"
cp benches/peers/*.py "$bundle/peers"
cp benches/gpu/*.py "$bundle/versus-peers"

check time-host '[ -z "$SMALL" ] || { echo "skipped: it makes 400,000 calls"; exit 77; }
./host-time'
check time-triton 'shape=${SMALL:+64 512}
shape=${shape:-16384 4096}
if python3 -c "import triton" 2>/dev/null; then
    python3 versus-peers/compile.py $shape versus-peers/built || exit
else
    echo "python3 lacks Triton, so only our kernels run"
fi
./versus $shape versus-peers/built'
check time-workloads './compare --gpu ${SMALL:+--sizes 4096 --seconds 0}'
