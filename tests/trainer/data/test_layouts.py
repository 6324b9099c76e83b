"""Sets as they are published, and as labelling tools export them."""

import json

import cv2
import numpy as np
import pytest

from edge_runtime.errors import BeltsightError
from trainer.data.reading import read_good, read_labelled

PHOTO = np.random.default_rng(0).integers(60, 200, (100, 200), np.uint8)
BLANK = np.zeros_like(PHOTO)
BOX = (20, 10, 40, 20)


def painted(value, background=BLANK):
    mask = background.copy()
    mask[10:30, 20:60] = value
    return mask


MASK = painted(255)
RED = painted((83, 50, 250), np.dstack([BLANK] * 3))
LABELMAP = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nstain:9,9,9::\nhole:250,50,83::\n"
CLASSES = {"good/1.png": PHOTO, "hole/1.png": PHOTO}
FLAT = {"a.png": PHOTO, "b.png": PHOTO}
UNBOXED = [(("good",), ()), (("hole",), ())]


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def write(root, files):
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else cv2.imencode(path.suffix, content)[1])
    return root


def read(root, files, data=".", purpose="train"):
    labelled = read_labelled(write(root, files) / data, purpose)
    return sorted((each.labels, each.boxes) for each in labelled.examples), " ".join(labelled.notes)


def voc(inside="", segmented=0):
    item = f"<object><name>hole</name>{inside}</object>" if inside else ""
    return f"<annotation><segmented>{segmented}</segmented>{item}</annotation>"


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def coco(**mark):
    images = [{"id": 0, "file_name": "a.png"}, {"id": 1, "file_name": "b.png"}]
    marks = [{"image_id": 1, "category_id": 1} | mark]
    return json.dumps({"images": images, "annotations": marks, "categories": [{"id": 1, "name": "hole"}]})


def labelme(*labels, **flags):
    return json.dumps(
        {"shapes": [{"label": label, "points": [[20, 10], [60, 30]]} for label in labels], "flags": flags}
    )


VOC = voc(tags(bndbox=tags(xmin=20, ymin=10, xmax=60, ymax=30)))
DEVKIT = under("JPEGImages", FLAT) | {"Annotations/a.xml": voc()}
YOLO = FLAT | {"a.txt": "", "data.yaml": "names: [hole]"}
MVTEC = under("test", CLASSES) | {"train/good/1.png": PHOTO}
AD2 = under("test_public", CLASSES) | {"test_public/ground_truth/hole/1_mask.png": MASK}
AD2 |= dict.fromkeys(["train/good/1.png", "validation/good/1.png", "test_private/1.png"], PHOTO)
IMAGES = under("images", CLASSES)
MARKED = {
    "MVTec LOCO": (MVTEC | {"ground_truth/hole/1/000.png": MASK}, "test"),
    "MVTec AD 2": (AD2, "test_public"),
    "MVTec in capitals": (under("Test", CLASSES) | {"Ground_Truth/Hole/1_MASK.PNG": MASK}, "Test"),
    "MVTec 3D": (
        {"good/rgb/1.png": PHOTO, "good/gt/1.png": BLANK, "hole/rgb/1.png": PHOTO, "hole/gt/1.png": MASK},
        ".",
    ),
    "BTAD": (MVTEC | {"ground_truth/hole/1.bmp": MASK}, "test"),
    "VisA": (under("Data/Images", CLASSES) | {"Data/Masks/hole/1.png": painted(1)}, "."),
    "VisA's images": (under("Data/Images", CLASSES) | {"Data/Masks/hole/1.png": painted(1)}, "Data/Images"),
    "magnetic tile": (
        {"good/Imgs/1.jpg": PHOTO, "good/Imgs/1.png": BLANK, "hole/Imgs/2.jpg": PHOTO, "hole/Imgs/2.png": MASK},
        ".",
    ),
    "AITEX": (CLASSES | {"Mask_images/1_mask1.png": MASK, "Mask_images/1_mask2.png": MASK}, "."),
    "suffix": (CLASSES | {"good/1_GT.png": BLANK, "hole/1_GT.png": MASK}, "."),
    "prefix": ({"good/img_1.png": PHOTO, "hole/img_2.png": PHOTO, "hole/mask_2.png": MASK}, "."),
    "any suffix": (CLASSES | {"good/1_bin.png": BLANK, "hole/1_bin.png": MASK}, "."),
    "any folder": (CLASSES | {"truth/1.png": MASK}, "."),
    "any folder, by class": (CLASSES | {"truth/good/1.png": BLANK, "truth/hole/1.png": MASK}, "."),
    "a folder for each class": (CLASSES | {"hole_masks/1.png": MASK}, "."),
    "JPEG mask": (CLASSES | {"masks/hole/1.jpg": MASK}, "."),
    "black on white": (CLASSES | {"masks/hole/1.png": 255 - MASK}, "."),
    "brush layer": (CLASSES | {"masks/hole/1.png": np.dstack([BLANK, BLANK, BLANK + 255, MASK])}, "."),
    "CVAT's VOC": (
        DEVKIT
        | {"Annotations/b.xml": voc(segmented=1), "labelmap.txt": LABELMAP}
        | {"SegmentationClass/b.png": RED, "SegmentationObject/b.png": RED // 2},
        ".",
    ),
    "CVAT's masks": (
        under("JPEGImages", FLAT)
        | {"SegmentationClass/a.png": RED * 0, "SegmentationClass/b.png": painted(2), "labelmap.txt": LABELMAP},
        ".",
    ),
    "flat VOC": ({"images/good/a.png": PHOTO, "images/hole/b.png": PHOTO, "annotations/b.xml": VOC}, "."),
    "VOC in capitals": (under("IMAGES", FLAT) | {"ANNOTATIONS/A.XML": voc(), "ANNOTATIONS/B.XML": VOC}, "."),
    "VOC in any folder": (under("images", FLAT) | {"xmls/a.xml": voc(), "xmls/b.xml": VOC}, "."),
    "VOC turned by CVAT": (
        DEVKIT
        | {
            "Annotations/b.xml": voc(
                tags(bndbox=tags(xmin=30, ymin=0, xmax=50, ymax=40))
                + tags(attributes=tags(attribute=tags(name="rotation", value=270)))
            )
        },
        ".",
    ),
    "roLabelImg": (
        DEVKIT | {"Annotations/b.xml": voc(tags(robndbox=tags(cx=40, cy=20, w=20, h=40, angle=np.pi / 2)))},
        ".",
    ),
    "LabelMe's XML": (
        DEVKIT | {"Annotations/b.xml": voc(tags(polygon=tags(pt=tags(x=20, y=30)) + tags(pt=tags(x=60, y=10))))},
        ".",
    ),
    "COCO turned by CVAT": (FLAT | {"all.json": coco(bbox=[30, 0, 20, 40], attributes={"rotation": 90})}, "."),
    "COCO without boxes": (FLAT | {"all.json": coco(segmentation=[[20, 10, 60, 10, 30, 30]])}, "all.json"),
    "COCO beside the given folder": (under("images", FLAT) | {"result.json": coco(bbox=BOX)}, "images"),
    "LabelMe's special names": (
        FLAT | {"a.json": labelme("_background_"), "b.json": labelme("hole", "__ignore__")},
        ".",
    ),
    "YOLO keypoints": (YOLO | {"b.txt": "0 .2 .2 .2 .2 .9 .9", "data.yaml": "kpt_shape: [1, 2]\nnames: [hole]"}, "."),
    "Roboflow's Darknet": (FLAT | {"a.txt": "", "b.TXT": "0 .2 .2 .2 .2", "_darknet.labels": "hole"}, "."),
    "a CSV's masks": (
        CLASSES | {"m.png": MASK, "set.csv": "image,label,mask\ngood/1.png,good,\nhole/1.png,hole,m.png"},
        "set.csv",
    ),
}


@pytest.mark.parametrize("name", MARKED)
def test_marks_are_read_wherever_they_lie(tmp_path, name):
    assert read(tmp_path, *MARKED[name])[0] == [(("good",), ()), (("hole",), (BOX,))]


@pytest.mark.parametrize(
    "files",
    [
        FLAT | {"a_GT.png": BLANK, "b_GT.png": MASK},
        under("images", FLAT) | {"labels/a.png": BLANK, "labels/b.png": painted(1)},
        under("images/train", FLAT) | {"annotations/training/a.png": BLANK, "annotations/training/b.png": MASK},
        under("kos01", FLAT | {"a_label.bmp": BLANK, "b_label.bmp": MASK}),
    ],
)
def test_masks_alone_label_their_photos(tmp_path, files):
    assert read(tmp_path, files)[0] == [(("defect",), (BOX,)), (("good",), ())]


def test_a_mask_of_many_levels_is_no_photo(tmp_path):
    files = CLASSES | {"masks/hole/1.png": painted(np.arange(150, 230, 2))}
    assert read(tmp_path, files)[0] == [(("good",), ()), (("hole",), (BOX,))]


def test_a_soft_edged_mask_is_no_photo(tmp_path):
    files = {"good/1.jpg": PHOTO, "hole/1.jpg": PHOTO, "hole/1.png": cv2.GaussianBlur(MASK, (0, 0), 1.5)}
    assert read(tmp_path, files)[0] == [(("good",), ()), (("hole",), (BOX,))]


@pytest.mark.parametrize(
    "files",
    [
        {"good/1.png": PHOTO, "mask/1.png": PHOTO, "missing label/1_label.png": PHOTO},
        {"good/1.png": MASK, "chipped/1.png": painted(255)[::-1]},
        {"good/1.png": PHOTO, "lamp off/1.png": BLANK},
        {"good/1.png": painted(PHOTO[10:30, 20:60]), "label/1.png": painted(PHOTO[10:30, 20:60])},
    ],
    ids=["named like masks", "silhouettes", "a black frame", "parts on black"],
)
def test_photos_are_not_taken_for_masks(tmp_path, files):
    assert read(tmp_path, files) == (sorted(((name.split("/")[0],), ()) for name in files), "")


def test_mvtec_ad_2_is_measured_on_its_public_test_photos(tmp_path):
    found = read_labelled(write(tmp_path, AD2), "evaluate").examples
    assert [each.path.parent for each in found] == [tmp_path / "test_public/good", tmp_path / "test_public/hole"]


def test_a_mask_for_a_test_photo_does_not_mark_its_namesake_in_training(tmp_path):
    files = under("train", CLASSES) | under("test", CLASSES) | {"ground_truth/hole/1_mask.png": MASK}
    assert read(tmp_path, files)[0] == read(tmp_path, files, "train")[0] == UNBOXED


def test_cvat_tags_in_a_voc_export_are_labels(tmp_path):
    lists = under("ImageSets/Main", {"default.txt": "a\nb\n", "hole_default.txt": "a -1\nb  1\n"})
    assert read(tmp_path, DEVKIT | {"Annotations/b.xml": voc()} | lists) == (UNBOXED, "")


def test_lists_in_any_letter_case_divide_a_set(tmp_path):
    files = CLASSES | {"imagesets/main/Train.TXT": "Good/1", "imagesets/main/Validation.txt": "HOLE/1"}
    assert read(tmp_path, files)[0] + read(tmp_path, files, purpose="evaluate")[0] == UNBOXED


CVAT = '<annotations><version>1.1</version><image name="hole/1.png"/></annotations>'


@pytest.mark.parametrize(
    ("files", "data", "note"),
    [
        (IMAGES | {"annotations.xml": CVAT}, ".", "annotations.xml: is a CVAT XML export"),
        (IMAGES | {"annotations.xml": CVAT}, "images", "annotations.xml: is a CVAT XML export"),
        (CLASSES | {"hole/1.json": '{"marks": [[1, 2]]}'}, ".", "hole/1.json. If they hold marks"),
        (CLASSES | {"set.csv": "image,labels,split"}, ".", "Tables were not read"),
        (CLASSES | {"stain/1.dat": "pixels"}, ".", "stain/1.dat"),
        (CLASSES | {"hole/1.CR2": "raw"}, ".", "hole/1.CR2"),
        (CLASSES | {"masks/other.png": MASK}, ".", "Masks that belong to no photo"),
        (CLASSES | {"c.png": PHOTO, "c.json": labelme("__ignore__")}, ".", "only __ignore__ were left out: 1"),
        (CLASSES | {"c.png": PHOTO, "c.json": labelme(__ignore__=True)}, ".", "only __ignore__ were left out: 1"),
        (CLASSES | {"s.csv": "image,label,xmin\ngood/1.png,good,\nhole/1.png,hole,3"}, "s.csv", "xmin were not read"),
        (
            CLASSES
            | {"hole/1_GT.png": MASK, "s.csv": "image,label\ngood/1.png,good\nhole/1.png,hole\nhole/1_GT.png,hole"},
            "s.csv",
            "Masks among the photos were left out: 1",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(tmp_path, files, data, note):
    found, notes = read(tmp_path, files, data)
    assert found == UNBOXED
    assert note in notes


@pytest.mark.parametrize("given", ["file", "folder"])
@pytest.mark.parametrize(
    ("name", "content", "tool"),
    [
        ("annotations.xml", CVAT, "CVAT.*COCO 1.0"),
        ("p.json", '[{"data": {"image": "a.png"}, "annotations": [{"result": []}]}]', "Label Studio.*COCO"),
        ("p.csv", "annotation_id,image,label,lead_time\n1,/data/upload/1/a.png,hole,2", "Label Studio.*COCO"),
        ("train.manifest", '{"source-ref": "s3://bucket/a.png"}', "Lookout for Vision.*CSV"),
        ("default.json", '{"items": [{"annotations": [{"label_id": 0}]}]}', "Datumaro.*COCO"),
        ("via.json", '{"a.png1": {"regions": [{"shape_attributes": {}}]}}', "VGG Image Annotator.*COCO"),
        ("ann/a.png.json", '{"objects": [{"classTitle": "hole"}]}', "Supervisely.*COCO"),
        ("a.json", '[{"image": "a.png", "annotations": [{"coordinates": {"x": 1}}]}]', "Create ML.*COCO"),
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n", "TensorFlow CSV.*COCO"),
        ("_classes.csv", "filename, good, hole\na.png, 1, 0\nb.png, 0, 1\n", "Roboflow.*folder"),
    ],
)
def test_an_export_is_recognised_with_the_one_to_use(tmp_path, name, content, tool, given):
    with pytest.raises(BeltsightError, match=f"{name}: is .*{tool}"):
        read(tmp_path, under("images/default", FLAT) | {name: content}, name if given == "file" else ".")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (DEVKIT | {"Annotations/b.xml": voc(segmented=1)}, "b.xml: says that .*b.png has a mask"),
        (DEVKIT | {"Annotations/b.xml": voc(tags(segm=tags(mask="m.png")))}, "b.xml, object 1: has <segm>"),
        (FLAT | {"all.json": coco(segmentation={"counts": [1]})}, "annotation 1: has marks, but neither"),
        (FLAT | {"all.json": coco(bbox=[0.1, 0.1, 0.2, 0.2])}, "annotation 1: .* covers no pixel"),
        (YOLO | {"b.txt": "0 .2 .2 .2 .2 .78"}, "b.txt, line 1: is neither a box nor a polygon"),
        (YOLO | {"b.txt": "0 .2 .2 .2 .2 .1 .1 2 .3 .3 2"}, "b.txt, line 1: is neither a box nor a polygon"),
        (CLASSES | {"good/1_mask.png": MASK}, "is in the folder 'good', and .*1_mask.png marks"),
        (CLASSES | {"stain/1.png": PHOTO, "masks/1.png": MASK}, "masks/1.png: may belong to"),
        (FLAT | {"b_mask.png": MASK}, "a.png: has no label file or mask"),
        (FLAT | {"set.csv": "image,labels"}, "is in no class folder.*set.csv"),
        ({"masks/1.png": MASK}, "has masks, such as .* and no photos"),
        ({"belt.mp4": ""}, "has no photos. Videos were left out: .*belt.mp4. To learn from one"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_is_refused(tmp_path, files, message):
    with pytest.raises(BeltsightError, match=message):
        read(tmp_path, files)


def split_table(*splits):
    rows = [
        f"{name}.png,{'hole' if name == 'd' else 'good'},{split}" for name, split in zip("abcd", splits, strict=False)
    ]
    return {f"{name}.png": PHOTO for name in "abcd"} | {"set.csv": "\n".join(["image,labels,Split", *rows])}


@pytest.mark.parametrize(
    ("splits", "purpose", "used"),
    [
        (("Training", "val", " TEST"), "train", "a"),
        (("Training", "val", " TEST"), "evaluate", "c"),
        (("train", "validation", "train"), "evaluate", "b"),
        (("", "", ""), "evaluate", "abc"),
    ],
)
def test_a_split_column_is_honoured(tmp_path, splits, purpose, used):
    found = read_labelled(write(tmp_path, split_table(*splits)) / "set.csv", purpose).examples
    assert "".join(each.path.stem for each in found) == used


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        (("train", ""), "row 3: has no split"),
        (("tset",), "row 2: has the split 'tset'"),
        (("test",), "has no training"),
    ],
)
def test_a_doubtful_split_is_refused(tmp_path, splits, message):
    with pytest.raises(BeltsightError, match=message):
        read(tmp_path, split_table(*splits), "set.csv")


def test_a_threshold_is_set_on_good_validation_rows_and_never_on_masks(tmp_path):
    write(tmp_path, split_table("train", "val", "test", "val") | {"ok/1.png": PHOTO, "ok/1_GT.png": BLANK})
    for data, name in (("set.csv", "b.png"), ("ok", "1.png")):
        assert [path.name for path in read_good(tmp_path / data, "good")[0]] == [name]
