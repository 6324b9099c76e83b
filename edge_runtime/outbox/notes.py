"""The small values that are stored in step with the events."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from edge_runtime.outbox.database import is_counter


class Notes:
    """The caller's `values`, and the outbox's own `counters`. `changed` names those that the file lacks."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.counters: Counter[str] = Counter()
        self.changed: set[str] = set()

    def update(self, values: Mapping[str, Any]) -> None:
        """Set some of the caller's notes."""
        self.values.update(values)
        self.changed.update(values)

    def count(self, name: str, more: int) -> int:
        """Raise a counter, and return it."""
        if more:
            self.counters[name] += more
            self.changed.add(name)
        return self.counters[name]

    def adopt(self, found: Mapping[str, Any]) -> None:
        """Fill in the values that are missing, and raise the counters that are behind."""
        for name, value in found.items():
            if is_counter(name):
                self.counters[name] = max(self.counters[name], value)
            else:
                self.values.setdefault(name, value)

    def changed_rows(self) -> list[tuple[str, str]]:
        """For the file's table of notes."""
        return [(name, json.dumps(self.values.get(name, self.counters[name]))) for name in self.changed]
