"""What a product's recipe does about a defect, by its class and size. The station has the last word on a rule."""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any

from edge_runtime.config.rules import Rule
from edge_runtime.errors import BeltsightError
from edge_runtime.model.metadata import UNKNOWN, ModelInfo
from trainer.console.learning.examples import GOOD
from trainer.console.setup.items import count_items


def rule_classes(db: sqlite3.Connection, product: int, live: ModelInfo | None) -> list[str]:
    """The classes that a rule may name: those of the product's photos, and those taught to its `live` model since."""
    names = {name for name, _ in count_items(db, product)["classes"]} | set(live.labels if live else ())
    return [*sorted(names - {GOOD, UNKNOWN}), UNKNOWN]


def check_rules(rules: Sequence[Rule], classes: Sequence[str], *, has_scale: bool) -> None:
    """Raises BeltsightError, in the page's own words, for a rule that could never decide anything."""
    for number, rule in enumerate(rules, 1):
        if strange := [name for name in rule.labels if name not in classes]:
            raise BeltsightError(f"Rule {number} names the class {strange[0]}. Choose from: {', '.join(classes)}.")
        if (rule.min_size_mm or rule.max_size_mm) and not has_scale:
            raise BeltsightError(f"Rule {number} has a size, which needs the scale. Measure the scale in step 1.")
        for earlier, other in enumerate(rules[: number - 1], 1):
            if _covers(other, rule):
                raise BeltsightError(
                    f"Rule {number} would never be used, because rule {earlier} fits the same defects first. "
                    "Move it up, or remove it."
                )


def as_settings(rules: Sequence[Rule]) -> list[Mapping[str, Any]]:
    """In the form in which a station states the rules that it uses."""
    return [rule.model_dump(mode="json", exclude_defaults=True) for rule in rules]


def _covers(rule: Rule, other: Rule) -> bool:
    has_classes = not rule.labels or (bool(other.labels) and set(other.labels) <= set(rule.labels))
    starts_lower = (rule.min_size_mm or 0) <= (other.min_size_mm or 0)
    ends_higher = (rule.max_size_mm or float("inf")) >= (other.max_size_mm or float("inf"))
    return has_classes and starts_lower and ends_higher
