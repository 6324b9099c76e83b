import csv
import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.errors import BeltsightError
from trainer.data.reading import read_labelled

CLEAN = """image,labels,group,boxes
Öl/a.png,good,roll1,
Öl/b.png,hole,roll1,"[[1, 2, 3, 4]]"
Öl/c.png,hole;stain,roll2,
"""
SEMICOLONS = """image;labels;group;boxes
Öl/a.png;good;roll1;
Öl/b.png;hole;roll1;[[1, 2, 3, 4]]
Öl/c.png;"hole;stain";roll2;
"""
LINES = CLEAN.splitlines(keepends=True)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    (folder / "Öl").mkdir()
    for name in "abc":
        (folder / "Öl" / f"{name}.png").touch()
    return folder / "labels.csv"


def read(table, content):
    table.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labelled(table).examples


def test_a_clean_table(table):
    assert [(each.path.name, each.labels, each.group, each.boxes) for each in read(table, CLEAN)] == [
        ("a.png", ("good",), "roll1", ()),
        ("b.png", ("hole",), "roll1", ((1, 2, 3, 4),)),
        ("c.png", ("hole", "stain"), "roll2", ()),
    ]


SAVED = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t").replace("hole\tstain", "hole;stain"),
    "header case": CLEAN.replace("image,labels,group", " Image ,LABEL,Group"),
    "blank rows": "\n,,,\n".join(CLEAN.splitlines()),
    "title": "Photos, loom 3; image labels\n\n" + CLEAN,
    "repeated header": CLEAN + LINES[0],
    "backslashes": CLEAN.replace("/", "\\"),
    "path case": CLEAN.replace("Öl/a.png", "öL/A.PNG"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "label case": CLEAN.replace(",hole,roll1", ",Hole ,Roll 1"),
    "full stop and invisible mark": CLEAN.replace("good", "good.").replace("hole;", "ho\u200ble;"),
    "reversed": "".join([LINES[0], *LINES[:0:-1]]),
    "repeated row": CLEAN + LINES[2],
    "other columns": "".join(f"{first},{line}" for first, line in zip(["label", *"xyz"], LINES, strict=True)),
    "short rows": CLEAN.replace(",\n", "\n"),
    "one bare box": CLEAN.replace("[[1, 2, 3, 4]]", "[1, 2, 3, 4]"),
}


@pytest.mark.parametrize("name", SAVED)
def test_as_a_spreadsheet_saves_it(table, name):
    assert read(table, SAVED[name]) == read(table, CLEAN)


def test_a_row_for_each_box(table):
    assert read(table, CLEAN + 'Öl/b.png,hole,roll1,"[[0,0,5,5]]"')[1].boxes == ((0, 0, 5, 5), (1, 2, 3, 4))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "line 2: is not UTF-8.*CSV UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: is not UTF-8"),
        ("", "no header row"),
        ("".join(LINES[1:]), "no header row"),
        (LINES[0], "has no images"),
        (CLEAN.replace("group", "Labels"), "'labels' twice"),
        ("Title\n\n" + CLEAN.replace("good", ""), "row 4: .* has no label"),
        (CLEAN.replace("good", "#N/A"), "row 2: .* has no label"),
        (CLEAN.replace("Öl/b.png", ""), "row 3: names no image"),
        (CLEAN.replace("Öl/b.png", r"D:\photos\b.png"), "row 3: .*photos.* is not a file"),
        (SEMICOLONS.replace('"', ""), "row 4: has 5 cells"),
        ("image;labels;group\nÖl/a.png;good;\nÖl/c.png;hole;stain;\n", "row 3: has 4 cells"),
        (CLEAN.replace("hole;stain", '"hole, stain"'), "row 4: .* one label or several"),
        (CLEAN.replace(']]"', "]]"), "row 3: is not valid CSV"),
        (CLEAN.replace(", 4]]", "]]"), "row 3: its boxes"),
        (CLEAN.replace("1, 2, 3, 4", "0.1, 0.2, 0.3, 0.4"), "row 3: .* covers no pixel"),
        (CLEAN + "Öl/../Öl/a.png,hole,roll1,\n", "row 5: .*'hole', and row 2 labels it 'good'"),
        (CLEAN + "Öl/a.png,good,roll9,\n", "row 5: .* another group than row 2"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_ambiguous_is_named(table, content, message):
    with pytest.raises(BeltsightError, match=f"labels.csv.*{message}"):
        read(table, content)


def test_a_workbook_is_named(tmp_path):
    (tmp_path / "labels.xlsx").write_bytes(b"PK")
    with pytest.raises(BeltsightError, match=r"workbook.*CSV UTF-8"):
        read_labelled(tmp_path / "labels.xlsx")


@seeded
@given(
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(["image", "labels", "group", "boxes", "remark"]),
    st.permutations(range(3)),
    st.text(st.characters(codec="utf-8")),
)
def test_any_dialect_order_and_remark_give_the_same_examples(table, delimiter, quoting, columns, order, remark):
    clean = read(table, CLEAN)
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, delimiter=delimiter, quoting=quoting)
        writer.writeheader()
        for each in (clean[index] for index in order):
            cells = {"image": each.path, "labels": ";".join(each.labels), "group": each.group}
            writer.writerow(cells | {"boxes": json.dumps(each.boxes), "remark": remark})
    assert read_labelled(table).examples == clean


@seeded
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text('\0\r\n\t ,;"[]\\/.~-1eNa\u200b', max_size=6))
def test_any_damage_is_read_or_named(table, at, removed, inserted):
    try:
        examples = read(table, CLEAN[:at] + inserted + CLEAN[at + removed :])
    except BeltsightError as error:
        assert str(table.parent) in str(error)
    else:
        assert all(example.path.is_file() and example.labels for example in examples)
