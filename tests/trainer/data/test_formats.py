import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.annotate import save_png
from trainer.data.reading import read_labelled

PHOTO = None
GOOD, HOLE = (("good",), ()), (("hole",), ((20, 10, 40, 20),))
YOLO = "1 0.2 0.2 0.2 0.2\r\n"
NAMES = "stain\nhole\n"


def labelme(*shapes, **more):
    shapes = [{"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes]
    return json.dumps({"shapes": shapes, "imageWidth": 200, "imageHeight": 100, "imageData": None} | more)


def voc(objects=""):
    return f"<annotation><size><width>200</width><height>100</height></size>{objects}</annotation>"


def coco(*names, category=7):
    """The last image has the hole."""
    return json.dumps(
        {
            "images": [{"id": at, "file_name": name, "width": 200, "height": 100} for at, name in enumerate(names)],
            "annotations": [{"image_id": len(names) - 1, "category_id": category, "bbox": [20, 10, 40, 20]}],
            "categories": [{"id": 7, "name": "hole"}, {"id": 8, "name": "unused"}],
        }
    )


LABELME = labelme(("hole", "rectangle", [[60, 30], [20, 10]]))
VOC = voc(
    "<object><name>hole</name><bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>30</ymax></bndbox></object>"
)
FLAT = {"a.png": PHOTO, "b.png": PHOTO}
IMAGES = {"images/a.png": PHOTO, "images/b.png": PHOTO}
LAYOUTS = {
    "labelme": FLAT | {"a.json": labelme(), "b.json": LABELME},
    "labelme with a bom": FLAT | {"a.json": labelme(), "b.JSON": "\ufeff" + LABELME},
    "labelme polygon": FLAT
    | {"a.json": labelme(flags={"hole": False}), "b.json": labelme(("hole", None, [[20, 15], [60, 10], [30, 30]]))},
    "labelme in class folders": {"good/a.png": PHOTO, "Hole/b.png": PHOTO, "Hole/b.json": LABELME},
    "labelme in a batch": {"good/a.png": PHOTO, "monday/b.png": PHOTO, "monday/b.json": LABELME},
    "voc": FLAT | {"a.xml": voc(), "b.xml": VOC},
    "voc devkit": {f"JPEGImages/{name}.png": PHOTO for name in "abc"}
    | {"Annotations/a.xml": voc(), "Annotations/b.xml": VOC, "SegmentationClass/b.png": PHOTO}
    | {"ImageSets/Main/train.txt": "a\nb\n", "ImageSets/Main/test.txt": "c\n"},
    "yolo": FLAT | {"a.txt": "", "b.txt": YOLO, "classes.txt": NAMES},
    "yolo polygon": FLAT | {"a.txt": "\n", "b.txt": "1 0.1 0.1 0.3 0.1 0.3 0.3", "obj.names": NAMES},
    "yolo images/train": {"images/train/a.png": PHOTO, "images/train/b.png": PHOTO, "images/val/c.png": PHOTO}
    | {"labels/train/a.txt": "", "labels/train/b.txt": YOLO, "data.yaml": "names:\n  0: no\n  1: hole\n"},
    "yolo train/images": {"train/images/a.png": PHOTO, "train/images/b.png": PHOTO, "valid/images/c.png": PHOTO}
    | {"train/labels/a.txt": "", "train/labels/b.txt": YOLO, "data.yaml": "nc: 2\nnames: ['stain', 'hole']\n"},
    "coco": IMAGES | {"result.json": coco("a.png", "D:\\export\\images\\b.png")},
    "coco splits": {"train2017/a.png": PHOTO, "train2017/b.png": PHOTO, "val2017/a.png": PHOTO}
    | {"annotations/instances_train2017.json": coco("a.png", "b.png"), "annotations/val2017.json": coco("a.png")},
    "two formats": FLAT | {"a.xml": voc(), "b.xml": VOC, "b.json": LABELME},
}


def read(root, files, data="."):
    for name, content in files.items():
        if content is PHOTO:
            save_png(np.zeros((100, 200), np.uint8), root / name)
        else:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(example.labels, example.boxes) for example in read_labelled(root / data).examples]


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_examples(tmp_path, name):
    assert read(tmp_path, LAYOUTS[name]) == [GOOD, HOLE]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("yolo images/train", "images/train"),
        ("yolo train/images", "train"),
        ("coco", "result.json"),
        ("coco splits", "annotations/instances_train2017.json"),
    ],
)
def test_one_part_of_a_set_can_be_given(tmp_path, name, data):
    assert read(tmp_path, LAYOUTS[name], data) == [GOOD, HOLE]


def test_circles_points_and_good_parts_beside_bad_ones(tmp_path):
    shapes = ("stain", "circle", [[50, 50], [53, 54]]), ("hole", "point", [[7, 8]]), ("OK", "point", [[1, 1]])
    found = read(tmp_path, {"a.png": PHOTO, "a.json": labelme(*shapes)})
    assert found == [(("hole", "stain"), ((7, 8, 1, 1), (45, 45, 10, 10)))]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (FLAT | {"b.json": LABELME}, "a.png: has no label file"),
        (IMAGES | {"all.json": coco("b.png")}, "a.png: has no label file"),
        ({"good/b.png": PHOTO, "good/b.xml": VOC}, "b.png: is in the folder 'good'.*b.xml marks 'hole'"),
        (LAYOUTS["labelme"] | {"b.json": LABELME[:-9]}, "b.json: is not valid LabelMe"),
        (LAYOUTS["labelme"] | {"b.json": LABELME.encode("utf-16")}, "b.json, line 1: is not UTF-8"),
        (LAYOUTS["labelme"] | {"b.json": LABELME.replace("200", "400")}, "b.json: was drawn on 400 x 100"),
        (LAYOUTS["labelme"] | {"b.json": labelme(("hole", "point", [[900, 1]]))}, "b.json: has a box outside"),
        (LAYOUTS["labelme"] | {"b.jpg": PHOTO}, "b.json: may belong to"),
        (LAYOUTS["labelme"] | {"b.xml": voc()}, "b.png: has other labels in .*b.json than in .*b.xml"),
        (LAYOUTS["voc"] | {"b.xml": VOC[:-9]}, "b.xml: is not valid Pascal VOC"),
        (LAYOUTS["voc"] | {"b.xml": VOC.replace(">60<", "><")}, "b.xml, object 1: needs numbers"),
        (LAYOUTS["yolo"] | {"b.txt": YOLO + "2 0.2 0.2 0.2 0.2"}, "b.txt, line 2: class 2 has no name"),
        (LAYOUTS["yolo"] | {"b.txt": "1 20 10 40 20"}, "b.txt, line 1: has numbers outside 0 to 1"),
        (LAYOUTS["yolo"] | {"b.txt": "1 0,2 0,2 0,2 0,2"}, "b.txt, line 1: is not a row of numbers"),
        (FLAT | {"a.txt": "", "b.txt": YOLO}, "b.txt: is a YOLO file without class names"),
        (IMAGES | {"all.json": coco("a.png", "b.png", category=9)}, "all.json, annotation 1: .* category 9"),
        (IMAGES | {"all.json": coco("a.png", "b.png", "c.png")}, "all.json: lists 'c.png'"),
        ({"x/a.png": PHOTO, "y/a.png": PHOTO, "set.json": coco("a.png")}, "set.json: 'a.png' may be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_is_named(tmp_path, files, message):
    with pytest.raises(BeltsightError, match=message):
        read(tmp_path, files)


LABEL_FILES = [
    ("labelme", "b.json"),
    ("voc", "b.xml"),
    ("yolo", "b.txt"),
    ("yolo images/train", "data.yaml"),
    ("coco", "result.json"),
]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.sampled_from(LABEL_FILES),
    st.floats(0, 1),
    st.integers(0, 3),
    st.sampled_from(["", "\0", "\n", " ", '"', "<", "[", ":", "-", "nan", "e999", "9" * 400, "null", "&", ";"]),
)
def test_any_damage_is_read_or_named(tmp_path_factory, target, place, removed, inserted):
    (layout, name), root = target, tmp_path_factory.mktemp("set")
    text = LAYOUTS[layout][name]
    at = int(place * len(text))
    try:
        found = read(root, LAYOUTS[layout] | {name: text[:at] + inserted + text[at + removed :]})
    except BeltsightError as error:
        assert str(root) in str(error)
    else:
        assert all(labels and np.isfinite(boxes).all() for labels, boxes in found)
