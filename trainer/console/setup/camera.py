"""A station's camera during set-up: its picture with the meters, and recording from it."""

import time
from typing import Any

import cv2
import numpy as np

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.prepare import Box, Pixels
from edge_runtime.mqtt.requests import FrameFetcher, fetch_frame
from trainer.console.jobs import Job
from trainer.console.setup.photos import Batch, Photos
from trainer.console.setup.products import Product
from trainer.console.setup.thumbnails import in_8_bits

SHOWN_SIDE = 1600
FOCUS_SIDE = 1024
WHITE, TOO_MUCH_WHITE, TOO_DARK = 250, 0.02, 64
"""A level that counts as burnt out, the share of such pixels that is too much, and the least for the brightest."""
ANSWER_S = 4
ASK_EVERY_S = 0.05
NOTHING_NEW_S = 60


def camera_of(product: Product) -> tuple[str, str]:
    """The station and the camera. Raises BeltsightError."""
    if product.station is None or product.camera is None:
        raise BeltsightError("Choose the product's camera first.")
    return product.station, product.camera


def present_frame(broker: BrokerConfig, product: Product) -> tuple[Frame, float]:
    """The camera's last frame, and its age in seconds by the station's clock and ours. Raises BeltsightError."""
    present = fetch_frame(broker, *camera_of(product), ANSWER_S)
    frame = present and cv2.imdecode(np.frombuffer(present.png, np.uint8), cv2.IMREAD_UNCHANGED)
    if present is None or frame is None:
        raise BeltsightError("The camera has not given a frame yet. Check its cable, or trigger it.")
    return np.asarray(frame), time.time() - present.time.timestamp()


def metered(frame: Frame, region: Box | None) -> tuple[bytes, dict[str, Any]]:
    """A JPEG for the page; and the frame's size, with the focus and the exposure of the region."""
    pixels = in_8_bits(frame)
    height, width = pixels.shape[:2]
    fits = region is not None and region[0] + region[2] <= width and region[1] + region[3] <= height
    x, y, w, h = region if region and fits else (0, 0, width, height)
    part, scale = pixels[y : y + h, x : x + w], min(1, SHOWN_SIDE / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    jpeg = cv2.imencode(".jpg", cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))[1].tobytes()
    return jpeg, {"width": width, "height": height, "focus": _focus(part), **_exposure(part)}


def record(
    broker: BrokerConfig, product: Product, photos: Photos, batch: Batch, frames: int, job: Job
) -> dict[str, int]:
    """Keep `frames` frames that differ. Those that were kept stay, however it ends. Raises BeltsightError."""
    kept, repeats, last, news_s = 0, 0, None, time.monotonic()
    with FrameFetcher(broker, *camera_of(product)) as fetcher:
        if earlier := fetcher.fetch(None, ANSWER_S):  # it may be old, and show something else
            last = earlier.frame
        while kept < frames:
            job.show(f"Recording ({repeats:,} repeats skipped)" if repeats else "Recording", kept, frames)
            job.check()
            if time.monotonic() - news_s > NOTHING_NEW_S:
                raise BeltsightError(
                    f"The camera has shown nothing new for {NOTHING_NEW_S} s, so recording ended with {kept:,} of "
                    f"{frames:,} frames. Start the line, and record again."
                )
            if (present := fetcher.fetch(last, ANSWER_S)) is None:
                job.cancelled.wait(ASK_EVERY_S)
                continue
            last = present.frame
            if photos.add(batch, f"frame-{last}.png", present.png):
                kept, news_s = kept + 1, time.monotonic()
            else:
                repeats += 1
                job.cancelled.wait(ASK_EVERY_S)
    return {"kept": kept, "repeats": repeats}


def _focus(pixels: Pixels) -> float:
    """The fine detail in the middle, in thousandths of the brightness. Most of a sensor's noise is finer still."""
    top, left = (max(0, (side - FOCUS_SIDE) // 2) for side in pixels.shape[:2])
    grey = pixels[top : top + FOCUS_SIDE, left : left + FOCUS_SIDE].mean(axis=2, dtype=np.float32)
    detail = cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 2)
    return round(1000 * float(detail.std()) / max(float(grey.mean()), 1), 1)


def _exposure(pixels: Pixels) -> dict[str, Any]:
    step = 1 + max(pixels.shape[:2]) // FOCUS_SIDE
    levels = pixels[::step, ::step].max(axis=2)
    white, brightest = float((levels >= WHITE).mean()), float(np.percentile(levels, 99.9))
    exposure = "bright" if white > TOO_MUCH_WHITE else "dark" if brightest < TOO_DARK else "good"
    return {"exposure": exposure, "brightest": round(brightest / 255, 3), "burnt_out": round(white, 4)}
