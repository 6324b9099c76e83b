"""Checks of the estimators' settings. By scikit-learn's convention they run in `fit`, and not in the constructor."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Raise ValueError unless `value` is an integer of `least` or more."""
    _require(isinstance(value, Integral) and int(value) >= least, name, value, f"an integer of {least} or more")


def check_number(name: str, value: Any, *, allow_zero: bool = False, most: float = math.inf) -> None:
    """Raise ValueError unless `value` is a finite, positive number of at most `most`."""
    number = float(value) if isinstance(value, Real) else math.nan
    valid = math.isfinite(number) and (number >= 0 if allow_zero else number > 0) and number <= most
    expected = "a number of 0 or more" if allow_zero else "a number above 0"
    _require(valid, name, value, expected if math.isinf(most) else f"{expected}, up to {most:g}")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Raise ValueError unless `value` is one of `choices`."""
    _require(isinstance(value, str) and value in choices, name, value, " or ".join(map(repr, choices)))


def check_flag(name: str, value: Any) -> None:
    """Raise ValueError unless `value` is a boolean."""
    _require(isinstance(value, bool | np.bool_), name, value, "True or False")


def _require(valid: bool, name: str, value: Any, expected: str) -> None:
    if not valid:
        raise ValueError(f"The setting {name} is {value!r}. Give {expected}.")
