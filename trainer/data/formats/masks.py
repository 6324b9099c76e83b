"""MVTec's masks: ground_truth/<type>/<name>_mask.png for test/<type>/<name>.png."""

from pathlib import Path

import cv2
import numpy as np

from edge_runtime.frames.decode import read_image
from trainer.data.example import LabelBox
from trainer.data.formats.annotation import Annotation, Shape

MASK_FOLDER = "ground_truth"


def mask_boxes(image: Path) -> tuple[LabelBox, ...]:
    """A box around each patch of the mask of `image`, which is an absolute path. Without a mask there are none."""
    if image.parent.parent.name.lower() != "test":
        return ()  # the names under train/ repeat those under test/
    folder = image.parents[2] / MASK_FOLDER / image.parent.name
    for path in (folder / f"{image.stem}_mask.png", folder / f"{image.stem}.png"):
        if path.is_file():
            mask = (np.atleast_3d(read_image(path)).max(axis=2) > 0).astype(np.uint8)
            patches = cv2.connectedComponentsWithStats(mask)[2][1:, :4].tolist()
            shapes = tuple(Shape("", (x, y, x + width, y + height)) for x, y, width, height in patches)
            return Annotation(path, shapes, (mask.shape[1], mask.shape[0])).boxes(image, shapes)
    return ()
