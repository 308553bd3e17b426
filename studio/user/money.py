"""Costs as people read them."""

import contextlib
from functools import cache
from pathlib import Path

from studio.base.problems import StudioError
from studio.user.settings import Settings, home, load_settings


def money(amount: float) -> str:
    """Such as `$1,204.50`, `$0.00042` or `12.00 CHF`: in cents, but a small amount with three digits that count."""
    digits = f"{amount:,.2f}" if amount >= 1 or not amount else f"{float(f'{amount:.3g}'):.10f}".rstrip("0")
    whole, _, part = digits.partition(".")
    number, sign = f"{whole}.{part:0<2}", currency()
    return f"{number} {sign}" if sign.isalpha() else f"{sign}{number}"


def currency() -> str:
    return _currency_in(home())


@cache
def _currency_in(_: Path) -> str:
    with contextlib.suppress(StudioError):  # Damaged settings are reported where they matter.
        return load_settings().currency
    return Settings().currency
