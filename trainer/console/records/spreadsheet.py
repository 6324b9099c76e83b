"""Events as CSV, in which no text can become a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from trainer.console.records.database import Database, from_ms
from trainer.console.records.feed import Filter, Record, all_events

_COMMON = ("id", "time", "station", "camera", "roll")
_JUDGED = ("labels", "score", "review", "model_labels", "along_mm", "across_mm", "length_mm", "width_mm", "boxes")
_JUDGED_COLUMNS = (*_COMMON, *_JUDGED, "frame", "image", "model", "sequence", "local_time")
_GAP_COLUMNS = (*_COMMON, "until", "reason", "detail", "frames", "from_mm", "to_mm", "image", "sequence", "local_time")
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, even between quotes.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[ "]*[=+\-@])|^(?=[\t\r])""")


class Export(Filter, frozen=True):
    """`bom` starts the file with a byte order mark, without which Excel does not read it as UTF-8.

    `zone` is that of the column `local_time`, which states its offset. If it is not known here, the console's is used.
    """

    bom: bool = False
    zone: str | None = None


@lru_cache(1024)  # names of stations, cameras, rolls and classes come again in every row
def as_text(cell: str, guard: str = "'") -> str:
    """Put `guard` wherever a spreadsheet would begin a formula."""
    return _FORMULA_START.sub(lambda start: start[0] + guard, cell)


def csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    """Rows as CSV text."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def events_csv(database: Database, wanted: Export) -> Iterator[str]:
    """The file, in pieces: a header, then a row for each event, newest first."""
    columns = _GAP_COLUMNS if wanted.kind == "gap" else _JUDGED_COLUMNS
    zone = ZoneInfo(wanted.zone) if wanted.zone and wanted.zone in available_timezones() else None
    yield "\ufeff" * wanted.bom + csv_lines([columns])
    for records in all_events(database, wanted):
        cells = (map(_fields(record, zone).get, columns) for record in records)
        yield csv_lines([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in cells)


def _fields(record: Record, zone: tzinfo | None) -> dict[str, Any]:
    message, time = record["message"], from_ms(record["time_ms"])
    derived = {
        "time": time.isoformat(timespec="milliseconds"),
        "local_time": time.astimezone(zone).isoformat(" ", "seconds"),
        "roll": message.get("roll"),
        "labels": ";".join(record["labels"]),
        "model_labels": ";".join(message.get("labels", [])),
        "boxes": str([region["box"] for region in message.get("regions", [])]),
    }
    return {**message, **record, **derived}
