"""Times the import of seven ufuncs and a first call of each, beside the same in Numba.

Run it where `pip install numba ./examples/python` has been run.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROUNDS = 5

PROGRAM = """
import json, time
def now(): return time.perf_counter(), time.process_time()
start = now()
import numpy as np
loaded = now()
import {module} as m
x = np.linspace(1, 2, 1000).reshape(250, 4)
single = x.astype("f")
results = [
    m.swiglu(single, single), m.haversine(x, x, 3.0, 4.0), m.length(x, x), m.rms_norm(single, single, np.float32(1)),
    m.moving_mean(x, 2), m.regrid(x, x, x + 0.0005), m.quaternion_product(x, x),
]
end = now()
times = [b - a for since in (loaded, start) for a, b in zip(since, end)]
print(json.dumps([times, [result.tolist() for result in results]]))
"""


def measure(module: str, variables: dict[str, str]) -> tuple[list[float], list[object]]:
    """The times and results of one fresh process."""
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    # OpenBLAS's idle threads would spin, and count as processor time.
    environment = inherited | variables | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", PROGRAM.format(module=module)]
    times, results = json.loads(subprocess.check_output(command, env=environment, cwd=Path(__file__).parent))
    return times, results


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        contenders = {
            "fused-kernel": ("fused_example", {}),
            "Numba, cached": ("numba_example", {"NUMBA_CACHE_DIR": cache}),
            "Numba": ("numba_example", {}),
        }
        # This also fills Numba's cache, and the system's.
        ours, theirs = (measure(*contenders[name])[1] for name in ("fused-kernel", "Numba, cached"))
        np.testing.assert_allclose(np.array(ours), np.array(theirs), rtol=1e-5)
        rounds = [{name: measure(*contender)[0] for name, contender in contenders.items()} for _ in range(ROUNDS)]

    medians = {name: [statistics.median(each[name][i] for each in rounds) for i in range(4)] for name in contenders}
    print("| | After `import numpy`: wall | CPU | With it: wall | CPU |\n|---|---|---|---|---|")
    for name, times in medians.items():
        cells = [f"{time * 1e3:,.1f} ms" for time in times]
        if name != "fused-kernel":
            cells = [f"{c} ({t / o:,.0f}x)" for c, t, o in zip(cells, times, medians["fused-kernel"], strict=True)]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
