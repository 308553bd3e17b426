"""Means with 95% intervals, and paired differences. Each value is one row's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist, fmean

LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
_TINY = 1e-12


@dataclass(frozen=True, slots=True)
class Estimate:
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.2f} ({self.low:.2f} to {self.high:.2f})"


@dataclass(frozen=True, slots=True)
class Difference(Estimate):
    p: float
    """How often chance alone gives a difference this large, in any of the variants that were compared."""
    better: int
    worse: int
    """Counts of rows."""
    never_held: bool = False
    """The score was 0 on every row, in both variants."""

    @property
    def significant(self) -> bool:
        return self.p < LEVEL

    @property
    def verdict(self) -> str:
        if self.significant:
            return "better" if self.mean > 0 else "worse"
        if self.never_held:
            return "never held"
        return "may be only noise" if self.better or self.worse else "no row changed"

    def __str__(self) -> str:
        return f"{self.mean:+.2f} ({self.low:+.2f} to {self.high:+.2f})"


def estimate(values: Sequence[float]) -> Estimate:
    """Wilson's interval if every value is 0 or 1, else Student's."""
    count, mean = len(values), fmean(values)
    if _are_binary(values):
        shrink = 1 + _Z**2 / count
        centre = (mean + _Z**2 / (2 * count)) / shrink
        half = _Z * math.sqrt(mean * (1 - mean) / count + _Z**2 / (4 * count**2)) / shrink
    else:
        centre, half = mean, _half_width(values)
    return Estimate(mean, max(min(centre - half, mean), 0.0), min(max(centre + half, mean), 1.0))


def difference(first: Sequence[float], second: Sequence[float]) -> Difference:
    """McNemar's exact test and Bonett and Price's interval if every value is 0 or 1, else the paired t-test."""
    steps = [b - a if abs(b - a) > _TINY else 0.0 for a, b in zip(first, second, strict=True)]
    count, mean = len(steps), fmean(steps)
    better, worse = sum(step > 0 for step in steps), sum(step < 0 for step in steps)
    if _are_binary(first) and _are_binary(second):
        up, down = (better + 1) / (count + 2), (worse + 1) / (count + 2)
        centre, half = up - down, _Z * math.sqrt((up + down - (up - down) ** 2) / (count + 2))
        p = _sign_test(better, worse)
    else:
        centre, half, error = mean, _half_width(steps), _standard_error(steps)
        p = _two_tails(abs(mean) / error, count - 1) if _TINY < error < math.inf else float(abs(mean) < _TINY)
        # A few rows that move alike have almost no spread, which proves no more than their signs do.
        p = max(p, _sign_test(better + worse, 0))
    low, high = max(min(centre - half, mean), -1.0), min(max(centre + half, mean), 1.0)
    return _with_p(Difference(mean, low, high, p, better, worse, not any(first) and not any(second)), p)


def corrected(steps: Mapping[str, Difference], tried: int) -> dict[str, Difference]:
    """Holm's correction for having tried so many. Without it, one in twenty that change nothing would seem to."""
    result, p = {}, 0.0
    for rank, name in enumerate(sorted(steps, key=lambda name: steps[name].p)):
        p = max(p, min(steps[name].p * (tried - rank), 1.0))
        result[name] = _with_p(steps[name], p)
    return result


def _with_p(step: Difference, p: float) -> Difference:
    """The interval must not claim what the test does not."""
    return replace(step, p=p) if p < LEVEL else replace(step, p=p, low=min(step.low, 0.0), high=max(step.high, 0.0))


def _are_binary(values: Sequence[float]) -> bool:
    return all(value in (0, 1) for value in values)


def _sign_test(better: int, worse: int) -> float:
    count = better + worse
    whole = math.lgamma(count + 1) - count * math.log(2)
    chances = (whole - math.lgamma(k + 1) - math.lgamma(count - k + 1) for k in range(min(better, worse) + 1))
    return min(2 * sum(map(math.exp, chances)), 1.0)


def _standard_error(values: Sequence[float]) -> float:
    count, mean = len(values), fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / (count - 1) / count) if count > 1 else math.inf


def _half_width(values: Sequence[float]) -> float:
    return _critical_t(len(values) - 1) * _standard_error(values) if len(values) > 1 else math.inf


def _two_tails(t: float, degrees: int) -> float:
    """For whole degrees of freedom, Student's distribution is a finite sum, which spares a large library."""
    angle, is_odd = math.atan(t / math.sqrt(degrees)), degrees % 2
    squared = math.cos(angle) ** 2
    term, total = math.cos(angle) if is_odd else 1.0, 0.0
    for power in range(is_odd, degrees - 1, 2):
        total += term
        term *= squared * (power + 1) / (power + 2)
    inside = math.sin(angle) * total
    return max(1 - ((angle + inside) * 2 / math.pi if is_odd else inside), 0.0)


@cache
def _critical_t(degrees: int) -> float:
    low, high = _Z, 13.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if _two_tails(middle, degrees) > LEVEL else (low, middle)
    return high
