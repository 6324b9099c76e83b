"""A CSV with the columns image and labels, and optionally group, split, boxes and mask, as a spreadsheet saves it."""

import csv
import io
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from edge_runtime.errors import BeltsightError
from trainer.data.example import Example, LabelBox, label_keys, name_key, own_group, split_labels
from trainer.data.formats.layout import split_of
from trainer.data.formats.masks import read_mask
from trainer.data.formats.splits import Purpose, pick_split
from trainer.data.formats.text import read_text

MAX_TITLE_ROWS = 50
_DELIMITERS = ",;\t|"
_COLUMNS = {"image": "images", "labels": "label", "group": "groups", "boxes": "box", "mask": "masks", "split": "subset"}
"""Each column's name, and the one that is taken if no column has it."""
_OTHER_MARKS = re.compile(r"[xy]_?(min|max|[012])?|.*(bbox|bound|polygon|segment|mask|points|pixels).*|rle")
_NO_VALUE = frozenset({"", "-", "?", "n/a", "#n/a", "nan", "null", "#ref!", "#value!", "#name?"})
_BOXES = TypeAdapter(list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]])

Row = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""


class _RowError(Exception):
    """What is wrong with a row, and the cure."""


def read_table(table: Path, purpose: Purpose) -> tuple[list[Example], list[str]]:
    """One example for each image that is meant for `purpose`, and notes.

    Rows that repeat an image must agree on its labels, and add their boxes.
    """
    if table.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise BeltsightError(f"{table}: is a workbook. Save its sheet as 'CSV UTF-8', and give that file.")
    header, rows = _find_header(table, read_text(table))
    columns, finder = _find_columns(table, header), _Finder(table.parent)
    width = max(len(header), min((len(cells) for _, cells in rows), default=0))
    examples: dict[Path, tuple[int, Example]] = {}
    splits: dict[Path, str] = {}
    divided = "split" in columns and any("split" in _named(cells, columns) for _, cells in rows)
    for number, cells in rows:
        try:
            _check_width(cells, len(header), width, columns["labels"])
            example = _example(named := _named(cells, columns), finder)
            first, earlier = examples.setdefault(real := example.path.resolve(), (number, example))
            examples[real] = first, _merged(earlier, example, first)
            if divided and splits.setdefault(real, split := _split(named)) != split:
                raise _RowError(f"puts {example.path} in another split than row {first} does. Keep it in one.")
        except _RowError as error:
            raise BeltsightError(f"{table}, row {number}: {error}") from error
    _check_commas(table, list(examples.values()))
    wanted, notes = None, list[str]()
    if divided:
        wanted, notes = pick_split(table, splits.values(), purpose, "change or remove its split column")
    if others := [
        name for at, name in enumerate(header) if at not in columns.values() and _OTHER_MARKS.fullmatch(name)
    ]:
        notes.append(
            f"{table}: its columns {', '.join(others)} were not read. If they hold marks, put those in a column "
            "'boxes' as [[x, y, width, height]], or give a mask's path in a column 'mask'."
        )
    return [example for real, (_, example) in examples.items() if splits.get(real) == wanted], notes


def _rows(table: Path, text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    number = 0
    try:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict)
        for number, cells in enumerate(reader, 1):
            if any(cells := [cell.strip() for cell in cells]):
                yield number, cells
    except csv.Error as error:
        raise BeltsightError(
            f"{table}, row {number + 1}: is not valid CSV ({error}). Close its quotes, or save it from a spreadsheet."
        ) from error


def _find_header(table: Path, text: str) -> tuple[list[str], list[Row]]:
    """The header's names and the rows below it. The delimiter is the one under which a header appears."""
    for delimiter in _DELIMITERS:
        top: list[Row] = []
        with suppress(BeltsightError):  # under the wrong delimiter, good rows may be malformed
            top += itertools.islice(_rows(table, text, delimiter, strict=False), MAX_TITLE_ROWS + 1)
        for start, cells in top:
            header = [name_key(cell) for cell in cells]
            if all({name, _COLUMNS[name]} & set(header) for name in ("image", "labels")):
                below = (row for row in _rows(table, text, delimiter, strict=True) if row[0] > start)
                return header, [row for row in below if [name_key(cell) for cell in row[1]] != header]
    raise BeltsightError(
        f"{table}: has no header row with the columns 'image' and 'labels'. It begins {text[:60]!r}. "
        "Name the columns so, and save the file as 'CSV UTF-8'."
    )


def _find_columns(table: Path, header: list[str]) -> dict[str, int]:
    columns = {}
    for name, other in _COLUMNS.items():
        used = name if name in header else other
        if header.count(used) > 1:
            raise BeltsightError(f"{table}: its header has the column {used!r} twice. Remove or rename one.")
        if used in header:
            columns[name] = header.index(used)
    return columns


def _check_width(cells: list[str], named: int, usual: int, labels_at: int) -> None:
    """A delimiter in an unquoted cell pushes the rest of the row under the wrong columns."""
    if any(cells[named:]) or (len(cells) > usual and any(cells[labels_at + 1 :])):
        raise _RowError(
            f"has {len(cells)} cells, and the header has {named}. "
            'Put quotes around a cell that holds a comma or a semicolon, as in "hole;stain".'
        )


def _named(cells: list[str], columns: dict[str, int]) -> dict[str, str]:
    """The cells that have a value, by their column's name."""
    return {
        name: cells[at] for name, at in columns.items() if at < len(cells) and cells[at].casefold() not in _NO_VALUE
    }


def _split(cells: dict[str, str]) -> str:
    if split := split_of((cell := cells.get("split", "")).rstrip(".")):
        return split
    problem = f"has the split {cell[:60]!r}" if cell else "has no split"
    raise _RowError(f"{problem}. Write train, val or test or, to use every row, rename that column.")


def _example(cells: dict[str, str], finder: "_Finder") -> Example:
    if "image" not in cells:
        raise _RowError("names no image. Fill in its path, or remove the row.")
    if not (labels := split_labels(cells.get("labels", ""))):
        raise _RowError(f"{cells['image']!r} has no label. Write 'good' or its defect, or remove the row.")
    path = finder.find(cells["image"])
    boxes = _boxes(cells.get("boxes"))
    if "mask" in cells:
        mask = read_mask(finder.find(cells["mask"]))
        boxes = tuple(sorted({*boxes, *mask.boxes(path, mask.shapes)}))
    return Example(path, labels, name_key(cells.get("group", "")) or own_group(path), boxes)


def _boxes(cell: str | None) -> tuple[LabelBox, ...]:
    if cell is None:
        return ()
    try:
        boxes = _BOXES.validate_json(f"[{cell}]" if re.match(r"\[\s*[-\d]", cell) else cell)
    except ValidationError as error:
        raise _RowError(f"its boxes {cell[:60]!r} are not a list such as [[x, y, width, height]].") from error
    for box in boxes:
        if min(box[2:]) <= 0 or max(box[2:]) < 1:
            raise _RowError(f"the box {list(box)} covers no pixel. Give x, y, width and height in pixels.")
    return tuple(sorted(set(boxes)))


def _merged(earlier: Example, again: Example, earlier_row: int) -> Example:
    if label_keys(earlier.labels) != label_keys(again.labels):
        raise _RowError(
            f"labels {again.path} {';'.join(again.labels)!r}, and row {earlier_row} labels it "
            f"{';'.join(earlier.labels)!r}. Keep one row, with ';' between the labels if both are true."
        )
    if earlier.group != again.group:
        raise _RowError(f"puts {again.path} in another group than row {earlier_row} does. Give both the same group.")
    boxes = tuple(sorted({*earlier.boxes, *again.boxes}))
    return replace(earlier, path=min(earlier.path, again.path), labels=max(earlier.labels, again.labels), boxes=boxes)


def _check_commas(table: Path, examples: list[tuple[int, Example]]) -> None:
    """Beside the class `hole`, the label `hole, stain` may be one class or two."""
    known = {name_key(label) for _, example in examples for label in example.labels}
    for number, example in examples:
        for label in example.labels:
            if "," in label and known.intersection(label_keys(label.split(","))):
                raise BeltsightError(
                    f"{table}, row {number}: {label!r} may be one label or several. "
                    "Put ';' between labels, or name the class without a comma."
                )


class _Finder:
    """Finds files as Windows and macOS do, so that a table written there works anywhere."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, cell: str) -> Path:
        written = Path(cell.replace("\\", "/"))
        with suppress(OSError, ValueError):
            for path in (self._folder / cell, self._folder / written):
                if path.is_file():
                    return path
            path = self._folder
            for part in written.parts:
                path = path / part if (path / part).exists() else self._in_any_case(path, part)
            if path.is_file():
                return path
        raise _RowError(
            f"{cell[:200]!r} is not a file. Give the image's path, absolute or relative to {self._folder.resolve()}."
        )

    def _in_any_case(self, folder: Path, name: str) -> Path:
        def folded(text: str) -> str:
            return unicodedata.normalize("NFC", text).casefold()

        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            for path in sorted(folder.iterdir()):
                self._listings[folder][folded(path.name)].append(path)
        matches = self._listings[folder][folded(name)]
        if len(matches) > 1:
            raise _RowError(f"{name!r} may be {matches[0]} or {matches[1]}. Write it in the file's own letter case.")
        return matches[0] if matches else folder / name
