"""The kernels of src/kernels.rs as Numba's ufuncs, for startup.py. Numba has no float16 or fixed axes."""

import math
import os
from typing import Any

from numba import guvectorize, vectorize

CACHE = "NUMBA_CACHE_DIR" in os.environ


@vectorize(["f4(f4, f4)"], cache=CACHE)
def swiglu(gate: float, up: float) -> float:
    return gate / (1 + math.exp(-gate)) * up


@vectorize(["f4(f4, f4, f4, f4)", "f8(f8, f8, f8, f8)"], cache=CACHE)
def haversine(lat0: float, lon0: float, lat1: float, lon1: float) -> float:
    north, east = math.sin(math.radians(lat1 - lat0) / 2), math.sin(math.radians(lon1 - lon0) / 2)
    h = north**2 + math.cos(math.radians(lat0)) * math.cos(math.radians(lat1)) * east**2
    return 12_742 * math.asin(min(math.sqrt(h), 1.0))


@vectorize(["f4(f4, f4)", "f8(f8, f8)"], identity=0, cache=CACHE)
def length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@guvectorize(["f4[:], f4[:], f4, f4[:]"], "(n),(n),()->(n)", cache=CACHE)
def rms_norm(x: Any, weight: Any, eps: float, y: Any) -> None:
    total = 0.0
    for v in x:
        total += v * v
    scale = 1 / math.sqrt(total / len(x) + eps)
    for i in range(len(x)):
        y[i] = x[i] * scale * weight[i]


@guvectorize(["f4[:], i8, f4[:]", "f8[:], i8, f8[:]"], "(n),()->(n)", cache=CACHE)
def moving_mean(a: Any, window: int, y: Any) -> None:
    total, seen = 0.0, 0
    for i in range(len(a)):
        if i >= window and not math.isnan(a[i - window]):
            total -= a[i - window]
            seen -= 1
        if not math.isnan(a[i]):
            total += a[i]
            seen += 1
        y[i] = total / seen if seen else math.nan


@guvectorize(["f8[:], f8[:], f8[:], f8[:]"], "(n),(n),(m)->(m)", cache=CACHE)
def regrid(f: Any, z: Any, levels: Any, y: Any) -> None:
    for i in range(len(levels)):
        high, end = 1, len(z) - 1
        while high < end:
            middle = (high + end) // 2
            if z[middle] <= levels[i]:
                high = middle + 1
            else:
                end = middle
        u = (levels[i] - z[high - 1]) / (z[high] - z[high - 1])
        y[i] = f[high - 1] + min(max(u, 0.0), 1.0) * (f[high] - f[high - 1])


@guvectorize(["f8[:], f8[:], f8[:]"], "(n),(n)->(n)", cache=CACHE)
def quaternion_product(p: Any, q: Any, r: Any) -> None:
    r[0] = p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3]
    r[1] = p[0] * q[1] + p[1] * q[0] + p[2] * q[3] - p[3] * q[2]
    r[2] = p[0] * q[2] - p[1] * q[3] + p[2] * q[0] + p[3] * q[1]
    r[3] = p[0] * q[3] + p[1] * q[2] - p[2] * q[1] + p[3] * q[0]
