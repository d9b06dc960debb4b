"""Turns numbers into Rust constants of one float type."""

from dataclasses import dataclass, field
from typing import TypeVar

import mpmath as mp
import numpy as np
from remez import Function, minimax, rounded

T = TypeVar("T")


@dataclass
class Writer:
    """Collects the constants of one type."""

    type: str
    items: list[str] = field(default_factory=list)

    @property
    def bits(self) -> int:
        """The type's significant bits."""
        return self.pick(24, 53)

    def pick(self, single: T, double: T) -> T:
        """The value for this type."""
        return single if self.type == "f32" else double

    def literal(self, value: mp.mpf) -> str:
        """The shortest literal of the nearest float."""
        nearest = float(rounded(mp.mpf(value), self.bits))
        return str(np.float32(nearest) if self.type == "f32" else nearest).replace("e+", "e")

    def constant(self, name: str, value: mp.mpf) -> None:
        """A constant, rounded to nearest."""
        name = f"{name}_{self.type.upper()}"
        self.items.append(f"const {name}: {self.type} = {self.literal(value)};")

    def split(self, name: str, value: mp.mpf, bits: int | None = None) -> mp.mpf:
        """`NAME`, which has `bits` significant bits, and `NAME_LO`. Returns what both miss."""
        head = rounded(+value, bits or self.bits)
        self.constant(name, head)
        self.constant(f"{name}_LO", value - head)
        return value - head - rounded(value - head, self.bits)

    def words(self, name: str, about: str, values: list[int]) -> None:
        """An array of `u64`."""
        body = ", ".join(f"{value:#021_x}" for value in values)
        self.items.append(f"\n// {about}\nconst {name}: [u64; {len(values)}] = [{body}];")

    def array(self, name: str, about: str, values: list[mp.mpf]) -> None:
        """An array of constants."""
        name = f"{name}_{self.type.upper()}"
        body = ", ".join(map(self.literal, values))
        self.items.append(f"\n// {about}\nconst {name}: [{self.type}; {len(values)}] = [{body}];")

    def fit(
        self,
        name: str,
        form: str,
        target: Function,
        weight: Function,
        interval: tuple[mp.mpf, mp.mpf],
        terms: int,
    ) -> None:
        """A polynomial, highest power first. `weight` turns its error into the result's."""
        low, high = map(mp.mpf, interval)
        coefficients, error = minimax(target, weight, low, high, terms, self.bits)
        about = f"{form}, within 2^{float(mp.log(error, 2)):.1f}."
        self.array(name, about, coefficients[::-1])
