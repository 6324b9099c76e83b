"""Data sets for the papers' experiments, and splits that are made before any fitting."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.decode import read_image
from edge_runtime.frames.prepare import FrameSpec
from trainer.data.reading import read_labelled

IMAGE_SIZE = (25, 24)  # the 600 features of the fabric paper
SPLIT_ATTEMPTS = 100


@dataclass(frozen=True)
class DataSet:
    """Features X, labels y (1-D or multi-hot), each sample's source `groups`, and the published training rows."""

    name: str
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None
    n_published_train: int | None = None


def load(path):
    """A CSV of `image,labels[,group]`, a folder of class folders, or an .npz file. Images become 600 grey pixels.

    An .npz holds `y` with `X` or `images`, or `X_train`, `Y_train`, `X_test` and `Y_test`.
    """
    path = Path(path)
    if path.suffix == ".npz":
        return _load_arrays(path)
    examples = read_labelled(path).examples
    names = sorted({label for example in examples for label in example.labels})
    multi_hot = np.array([[name in example.labels for name in names] for example in examples], int)
    y = multi_hot if multi_hot.sum(axis=1).max() > 1 else multi_hot.argmax(axis=1)
    groups = np.array([example.group for example in examples])
    return DataSet(
        (path if path.is_dir() else path.resolve().parent).name,
        _pixels(read_image(example.path) for example in examples),
        y,
        groups if len(set(groups)) < len(groups) else None,
    )


def draw(data, train_counts, test_counts, random):
    """Random training and test rows, so many from each class. A test count of None takes all that are left.

    The groups are first halved at random, so that no source image is on both sides.
    """
    classes = np.unique(data.y)
    for _ in range(SPLIT_ATTEMPTS):
        may_train = may_test = np.ones(len(data.y), bool)
        if data.groups is not None:
            may_train = random_half(data.groups, random)
            may_test = ~may_train
        train, test, enough = [], [], True
        for label, n_train, n_test in zip(classes, train_counts, test_counts, strict=True):
            train.append(random.permutation(np.flatnonzero(may_train & (data.y == label)))[:n_train])
            left = np.setdiff1d(np.flatnonzero(may_test & (data.y == label)), train[-1])
            test.append(random.permutation(left)[:n_test])
            enough &= len(train[-1]) == n_train and len(test[-1]) >= (n_test or 1)
        if enough:
            return np.concatenate(train), np.concatenate(test)
    raise BeltsightError(f"{data.name}: has too few samples or groups for this split. Lower --per-class.")


def random_half(groups, random):
    """Which samples are in a random half of the groups."""
    names = random.permutation(np.unique(groups))
    return np.isin(groups, names[: len(names) // 2])


def _load_arrays(path):
    with np.load(path) as file:
        if "X_train" in file:
            X, y = (np.concatenate([file[f"{name}_train"], file[f"{name}_test"]]) for name in "XY")
            return DataSet(path.stem, X.astype(float), y, n_published_train=len(file["X_train"]))
        return DataSet(path.stem, file["X"].astype(float) if "X" in file else _pixels(file["images"]), file["y"])


def _pixels(frames):
    grey = (FrameSpec(channels=1, min_side=1).prepare(frame) for frame in frames)
    return np.array(
        [cv2.resize(image.astype("f"), IMAGE_SIZE, interpolation=cv2.INTER_AREA).ravel() for image in grey], float
    )
