"""Writes compiler/library/coefficients_*.rs: `python tools/coefficients/generate.py`."""

import subprocess
from pathlib import Path

import mpmath as mp
from fits import GROUPS
from writer import Writer

LIBRARY = Path(__file__).resolve().parents[2] / "compiler" / "library"
HEADER = """\
// Written by tools/coefficients/generate.py. Polynomials list their highest power first.
"""


def main() -> None:
    """Writes and formats both files."""
    mp.mp.prec = 320
    for float_type in ("f32", "f64"):
        writer = Writer(float_type)
        for group in GROUPS:
            group(writer)
        path = LIBRARY / f"coefficients_{float_type}.rs"
        path.write_text("\n".join([HEADER, *writer.items, ""]))
        subprocess.run(["rustfmt", "--edition", "2024", path], check=True)


if __name__ == "__main__":
    main()
