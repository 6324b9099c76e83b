"""From a camera's settings to its odometer."""

from edge_runtime.belt.by_counter import ByCounter
from edge_runtime.belt.by_frames import ByFrames
from edge_runtime.belt.by_trigger import ByTrigger
from edge_runtime.belt.odometer import Fix, Odometer
from edge_runtime.config.camera import CameraConfig


def odometer_for(camera: CameraConfig, fix: Fix) -> Odometer:
    """The best that the settings allow. It changes `fix` in place."""
    if camera.counter:
        return ByCounter(camera, fix)
    if camera.mm_per_frame:
        return ByTrigger(camera, fix)
    return ByFrames(camera, fix) if camera.measures_motion else Odometer(camera, fix)
