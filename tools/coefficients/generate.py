"""Writes compiler/library/coefficients_*.rs: `python tools/coefficients/generate.py`."""

import subprocess
from pathlib import Path

import mpmath as mp
from writer import Writer

LIBRARY = Path(__file__).resolve().parents[2] / "compiler" / "library"
HEADER = """\
// Written by tools/coefficients/generate.py. Polynomials list their highest power first.
"""


def constants(w: Writer) -> None:
    """Numbers that several functions use."""
    w.constant("ROUNDER", 3 * 2 ** (w.bits - 2))
    w.split("LOG2_E", 1 / mp.ln2)
    w.split("LN_2", mp.ln2)
    w.split("SHORT_LN_2", mp.ln2, w.pick(15, 42))
    w.split("THIRD", mp.mpf(1) / 3)


def exponentials(w: Writer) -> None:
    """The polynomials of exp.rs and hyperbolic.rs."""
    edge = mp.ln2 / 2 * 1.001
    w.fit(
        "EXP",
        "exp(r) = 1 + r + r^2 P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.exp(r),
        (-edge, edge),
        w.pick(5, 10),
    )
    w.fit(
        "TANH",
        "tanh(r) = r + r^3 P(r^2)",
        lambda z: (mp.tanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / mp.tanh(mp.sqrt(z)),
        (0, 0.55**2),
        w.pick(4, 10),
    )


def atanh_tail(z: mp.mpf) -> mp.mpf:
    """(atanh(s) - s) / s^3, where z = s^2."""
    return (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def logarithms(w: Writer) -> None:
    """The polynomials of log.rs and power.rs."""
    squares = (0, (3 - 2 * mp.sqrt(2)) ** 2)
    if w.type == "f32":
        w.fit(
            "LN",
            "ln(1 + f) = f + f^2 P(f)",
            lambda f: (mp.log1p(f) - f) / f**2,
            lambda f: f**2 / mp.log1p(f),
            (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1),
            9,
        )
    else:
        form = "2 atanh(s) = 2 s + s^3 P(s^2)"
        w.fit("LN", form, lambda z: 2 * atanh_tail(z), lambda z: z / 2, squares, 7)
    w.fit(
        "WIDE_LN",
        "atanh(s) = s + s^3 / 3 + s^5 P(s^2)",
        lambda z: (atanh_tail(z) - mp.mpf(1) / 3) / z,
        lambda z: z**2,
        squares,
        w.pick(3, 7),
    )


def main() -> None:
    """Writes and formats both files."""
    mp.mp.prec = 320
    for float_type in ("f32", "f64"):
        writer = Writer(float_type)
        for group in (constants, exponentials, logarithms):
            group(writer)
        path = LIBRARY / f"coefficients_{float_type}.rs"
        path.write_text("\n".join([HEADER, *writer.items, ""]))
        subprocess.run(["rustfmt", "--edition", "2024", path], check=True)


if __name__ == "__main__":
    main()
