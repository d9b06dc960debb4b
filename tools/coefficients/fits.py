"""Every constant and polynomial of the math library, by the file that uses it."""

import mpmath as mp
from remez import Function
from writer import Writer


def constants(w: Writer) -> None:
    """Numbers that are not polynomials."""
    w.constant("ROUNDER", 3 * 2 ** (w.bits - 2))
    w.split("LN_2", mp.ln2)
    w.split("SHORT_LN_2", mp.ln2, w.pick(15, 42))
    w.constant("LOG2_E", 1 / mp.ln2)
    w.split("THIRD", mp.mpf(1) / 3)
    w.constant("FRAC_2_PI", 2 / mp.pi)
    w.constant("FRAC_PI_2_TAIL", w.split("FRAC_PI_2", mp.pi / 2))
    w.split("SHORT_FRAC_PI_2", mp.pi / 2, 2)
    w.constant("STIRLING", mp.log(2 * mp.pi) / 2 - 0.5)
    # Rounded down, so that an infinite exponent times both parts does not cancel.
    head = mp.ldexp(mp.floor(mp.ldexp(mp.log10(2), w.bits + 1)), -w.bits - 1)
    w.constant("LOG10_2", head)
    w.constant("LOG10_2_LO", mp.log10(2) - head)
    if w.type == "f64":
        w.constant("LOG2_E_LO", 1 / mp.ln2 - float(1 / mp.ln2))
        w.split("LOG10_E", 1 / mp.ln10)
        with mp.workprec(2200):
            words = [int(mp.ldexp(2 / mp.pi, 64 * i)) % 2**64 for i in range(32)]
        w.words("FRAC_2_PI_WORDS", "2 / pi in base 2^64, from its integer part on.", words)


def _odd_tail(f: Function) -> Function:
    """(f(s) - s) / s^3 as a function of s^2."""
    return lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def _fit_odd(w: Writer, name: str, f: Function, edge: mp.mpf, terms: int) -> None:
    w.fit(
        name.upper(),
        f"{name}(r) = r + r^3 P(r^2)",
        _odd_tail(f),
        lambda z: z * mp.sqrt(z) / f(mp.sqrt(z)),
        (0, edge**2),
        terms,
    )


def exp(w: Writer) -> None:
    """exp.rs."""
    edge = mp.ln2 / 2 * 1.001
    for name, size, terms in (("EXP", mp.exp, w.pick(5, 10)), ("EXP_M1", mp.expm1, w.pick(5, 11))):
        w.fit(
            name,
            "exp(r) = 1 + r + r^2 P(r)",
            lambda r: (mp.expm1(r) - r) / r**2,
            _relative_to(size, 2),
            (-edge, edge),
            terms,
        )
    w.fit(
        "EXP2",
        "2^r = 1 + r P(r)",
        lambda r: (2**r - 1) / r,
        lambda r: r / 2**r,
        (-0.5, 0.5),
        w.pick(6, 11),
    )


def _relative_to(size: Function, power: int) -> Function:
    """The weight of a polynomial that is multiplied by `x^power` in a result of this size."""
    return lambda x: x**power / size(x)


def _fit_even(w: Writer, name: str, f: Function, edge: mp.mpf, terms: int) -> None:
    w.fit(
        name.upper(),
        f"{name}(r) = 1 + r^2 P(r^2)",
        lambda z: (f(mp.sqrt(z)) - 1) / z,
        lambda z: z / f(mp.sqrt(z)),
        (0, edge**2),
        terms,
    )


def hyperbolic(w: Writer) -> None:
    """hyperbolic.rs."""
    edge = mp.ln2 / 2 * 1.001
    _fit_odd(w, "sinh", mp.sinh, edge, w.pick(2, 5))
    _fit_even(w, "cosh", mp.cosh, edge, w.pick(3, 5))
    _fit_odd(w, "tanh", mp.tanh, 0.55, w.pick(4, 10))
    _fit_odd(w, "atanh", mp.atanh, 0.29, w.pick(4, 9))


def log(w: Writer) -> None:
    """log.rs."""
    if w.type == "f64":
        form = "2 atanh(s) = 2 s + s^3 P(s^2)"
        squares = (0, (3 - 2 * mp.sqrt(2)) ** 2)
        w.fit("LN", form, lambda z: 2 * _odd_tail(mp.atanh)(z), lambda z: z / 2, squares, 7)
        return
    interval = (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1)
    form = "ln(1 + f) = f + f^2 P(f)"
    w.fit("LN", form, lambda f: (mp.log1p(f) - f) / f**2, _relative_to(mp.log1p, 2), interval, 9)
    for base in (2, 10):
        _fit_log(w, f"LOG{base}", base, interval, 10)


def _fit_log(w: Writer, name: str, base: int, interval: tuple[mp.mpf, mp.mpf], terms: int) -> None:
    def f(x: mp.mpf) -> mp.mpf:
        return mp.log(1 + x, base)

    form = f"log{base}(1 + f) = f P(f)"
    w.fit(name, form, lambda x: f(x) / x, _relative_to(f, 1), interval, terms)


def power(w: Writer) -> None:
    """power.rs."""
    w.fit(
        "WIDE_LN",
        "atanh(s) = s + s^3 / 3 + s^5 P(s^2)",
        lambda z: (_odd_tail(mp.atanh)(z) - mp.mpf(1) / 3) / z,
        lambda z: z**2,
        (0, (3 - 2 * mp.sqrt(2)) ** 2),
        w.pick(3, 7),
    )
    w.fit("CBRT", "m^(-2/3) = P(m)", lambda m: mp.cbrt(m**-2), lambda m: mp.cbrt(m**2), (1, 2), 6)
    up, down = mp.cbrt(0.25), mp.cbrt(4)
    steps = [(up + down) / 2 - 1, (up - down) / 2, 1]
    w.array("CBRT_STEP", "2^(-2j/3) = P(j) for j = -1, 0, 1.", steps)


def trig(w: Writer) -> None:
    """trig.rs and inverse_trig.rs."""
    # The quadrant of a large angle is found with a rounded 2 / pi.
    edge = w.pick(0.83, 0.786)
    _fit_odd(w, "sin", mp.sin, edge, w.pick(3, 6))
    w.fit(
        "COS",
        "cos(r) = 1 - r^2 / 2 + r^4 P(r^2)",
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
        lambda z: z**2 / mp.cos(mp.sqrt(z)),
        (0, edge**2),
        w.pick(3, 6),
    )
    if w.type == "f32":
        _fit_odd(w, "tan", mp.tan, edge, 7)
    _fit_odd(w, "asin", mp.asin, 0.5, w.pick(5, 12))
    _fit_odd(w, "atan", mp.atan, 0.55, w.pick(5, 13))


def erf(w: Writer) -> None:
    """erf.rs."""
    w.fit(
        "ERF_NEAR",
        "erf(a) = a + a P(a^2)",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        (0, 1),
        w.pick(6, 12),
    )
    w.fit(
        "ERF_FAR",
        "erf(1 + u) = 1 - P(u)^4",
        lambda u: mp.root(mp.erfc(1 + u), 4),
        lambda u: 4 * mp.erfc(1 + u) ** 0.75,
        (0, w.pick(3, 5)),
        w.pick(9, 21),
    )
    pivot, top = w.pick((2, 10.1), (3, 27.3))

    def excess(u: mp.mpf) -> mp.mpf:
        a = pivot * u / (1 - u)
        return (1 + 2 * a) * mp.erfc(a) * mp.exp(a * a) - 1

    w.fit(
        "ERFC",
        f"(1 + 2a) exp(a^2) erfc(a) = 1 + u P(u - 1/2), where u = a / (a + {pivot})",
        lambda t: excess(t + 0.5) / (t + 0.5),
        lambda t: (t + 0.5) / (1 + excess(t + 0.5)),
        (-0.5, top / (top + pivot) - 0.5),
        w.pick(9, 23),
    )


def gamma(w: Writer) -> None:
    """gamma.rs."""

    def near(v: mp.mpf) -> mp.mpf:
        x = 1.25 * (1 + v) / (1 - v)
        return mp.loggamma(x) / ((x - 1) * (x - 2))

    form = "lgamma(x) = (x - 1) (x - 2) P(v), where v = (x - 5/4) / (x + 5/4)"
    w.fit("LGAMMA_NEAR", form, near, lambda v: 1 / near(v), (-3 / 7, 7 / 17), w.pick(11, 24))

    def far(z: mp.mpf) -> mp.mpf:
        x = 1 / mp.sqrt(z)
        return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    form = "lgamma(x) = (x - 1/2) ln(x) - x + ln(2 pi) / 2 + P(1 / x^2) / x"
    w.fit("LGAMMA_FAR", form, far, mp.sqrt, (0, 1 / 9), w.pick(3, 10))

    def digamma_near(v: mp.mpf) -> mp.mpf:
        return mp.digamma(2 * (1 + v) / (1 - v))

    form = "digamma(x) = P(v), where v = (x - 2) / (x + 2)"
    w.fit("DIGAMMA_NEAR", form, digamma_near, lambda _: 1, (-1 / 3, 1 / 3), w.pick(10, 21))

    def digamma_far(z: mp.mpf) -> mp.mpf:
        x = 1 / mp.sqrt(z)
        return (mp.digamma(x) - mp.log(x) + 1 / (2 * x)) / z

    form = "digamma(x) = ln(x) - 1 / 2x + P(1 / x^2) / x^2"
    w.fit("DIGAMMA_FAR", form, digamma_far, lambda z: z, (0, 1 / 9), w.pick(3, 10))
    _fit_odd(w, "sin_pi_over_pi", lambda r: mp.sinpi(r) / mp.pi, 0.5, w.pick(4, 8))


def fast(w: Writer) -> None:
    """fast.rs."""
    if w.type == "f32":
        w.fit("APPROX_EXP2", "2^r = 1 + r P(r)", lambda r: (2**r - 1) / r, lambda r: r / 2**r, (-0.5, 0.5), 4)
        _fit_log(w, "APPROX_LOG2", 2, (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1), 7)


GROUPS = (constants, exp, hyperbolic, log, power, trig, erf, gamma, fast)
