"""Answers for the accuracy tests from mpmath and NumPy. Numbers travel as raw doubles.

errors NAME TYPE    reads (x, y, result) rows, and writes each result's error in ULP
numpy NAME TYPE     reads (x, y) rows, and writes what that ufunc gives
data                prints the folder of NumPy's validation set
"""

import sys
from collections.abc import Callable
from pathlib import Path

import mpmath as mp
import numpy as np

# Past this, exponentials are out of any float's range, and mpmath only gets slower.
FAR = 2000


def near(x: mp.mpf) -> mp.mpf:
    return max(-FAR, min(x, FAR))


def power(x: mp.mpf, y: mp.mpf) -> mp.mpf:
    if x < 0 and not mp.isint(y):
        return mp.nan
    size = mp.exp(near(y * mp.log(abs(x))))
    return -size if x < 0 and not mp.isint(y / 2) else size


def is_pole(x: mp.mpf) -> bool:
    return bool(x <= 0 and mp.isint(x))


def lgamma(x: mp.mpf) -> mp.mpf:
    return mp.inf if is_pole(x) else mp.re(mp.loggamma(x))


def log(x: mp.mpf, base: mp.mpf) -> mp.mpf:
    if x < 0 or base < 0:
        return mp.nan
    return mp.log(x) * mp.inf if base == 1 else mp.log(x, base)


UNARY: dict[str, Callable[[mp.mpf], mp.mpf]] = {
    "exp": lambda x: mp.exp(near(x)),
    "exp2": lambda x: 2 ** near(x),
    "exp_m1": lambda x: mp.expm1(near(x)),
    "ln": mp.log,
    "log2": lambda x: mp.log(x, 2),
    "ln_1p": mp.log1p,
    "sinh": lambda x: mp.sinh(near(x)),
    "cosh": lambda x: mp.cosh(near(x)),
    "tanh": lambda x: mp.tanh(near(x)),
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "sigmoid": lambda x: 1 / (1 + mp.exp(-near(x))),
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "erf": lambda x: mp.erf(near(x)),
    "erfc": lambda x: mp.erfc(near(x)),
    "lgamma": lgamma,
    "digamma": lambda x: mp.nan if is_pole(x) else mp.digamma(x),
}
BINARY: dict[str, Callable[[mp.mpf, mp.mpf], mp.mpf]] = {
    "log": log,
    "powf": power,
    "powi": power,
    "atan2": mp.atan2,
    "hypot": mp.hypot,
}


def exact(name: str, x: mp.mpf, y: mp.mpf) -> mp.mpf:
    value = BINARY[name](x, y) if name in BINARY else (UNARY.get(name) or getattr(mp, name))(x)
    return mp.nan if isinstance(value, mp.mpc) else value


def error(name: str, dtype: str, x: float, y: float, result: float) -> float:
    wanted = exact(name, mp.mpf(x), mp.mpf(y))
    if mp.isnan(wanted) or mp.isnan(result):
        return 0 if mp.isnan(wanted) and mp.isnan(result) else np.inf
    info = np.finfo(dtype)
    top = mp.ldexp(1, info.maxexp)
    wanted, got = (max(-top, min(mp.mpf(value), top)) for value in (wanted, result))
    absolute = name == "digamma" or (name == "lgamma" and x < 0)
    size = max(abs(wanted), 1 if absolute else float(info.smallest_normal))
    exponent = min(mp.frexp(size)[1], info.maxexp) - 1
    return float(mp.ldexp(abs(got - wanted), info.nmant - exponent))


def main(command: str, name: str = "", dtype: str = "") -> None:
    if command == "data":
        print(Path(np.__file__).parent / "_core" / "tests" / "data")
        return
    numbers = np.frombuffer(sys.stdin.buffer.read())
    if command == "errors":
        mp.mp.prec = 100
        answers = np.array([error(name, dtype, *row) for row in numbers.reshape(-1, 3).tolist()])
    else:
        with np.errstate(all="ignore"):
            ufunc = getattr(np, name)
            answers = ufunc(*numbers.reshape(-1, 2).astype(dtype).T[: ufunc.nin])
    sys.stdout.buffer.write(answers.astype(np.float64).tobytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
