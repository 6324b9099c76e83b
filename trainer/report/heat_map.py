"""A frame beside what the model saw in it."""

import base64

import cv2
import numpy as np

from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.regions import DefectMap

MAX_SIDE = 640


def pictures(pixels: Pixels, defect_map: DefectMap | None, threshold: float) -> list[str]:
    """JPEG data URLs of the frame and, if there is a map, of the frame under it: red from the threshold up."""
    shrink = min(1, MAX_SIDE / max(pixels.shape))
    size = max(1, round(pixels.shape[1] * shrink)), max(1, round(pixels.shape[0] * shrink))
    frame = cv2.resize(np.repeat(pixels, 3 // pixels.shape[2], axis=2), size, interpolation=cv2.INTER_AREA)
    shown = [frame]
    if defect_map:
        usual = float(np.median(defect_map.scores))
        heat = np.zeros(pixels.shape[:2], np.uint8)
        levels = (255 * (defect_map.scores - usual) / max(threshold - usual, 1)).clip(0, 255).astype(np.uint8)
        for window, (top, left) in zip(levels, defect_map.window_origins, strict=True):
            height, width = (window.shape * defect_map.cell_size).tolist()
            if defect_map.pose is not None:
                aligned = cv2.resize(window, (width, height))
                heat = np.asarray(cv2.warpAffine(aligned, defect_map.pose, heat.shape[::-1]), np.uint8)
                continue
            part = heat[top : top + height, left : left + width]
            np.maximum(part, cv2.resize(window, (width, height))[: len(part), : part.shape[1]], out=part)
        small = cv2.resize(heat, size, interpolation=cv2.INTER_AREA)
        cover = 0.65 * small[..., None] / 255
        shown.append((frame * (1 - cover) + cv2.applyColorMap(small, cv2.COLORMAP_TURBO) * cover).astype(np.uint8))
    return [data_url(np.asarray(picture, np.uint8)) for picture in shown]


def data_url(picture: Pixels) -> str:
    """A picture as a JPEG that a page can hold."""
    content = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
