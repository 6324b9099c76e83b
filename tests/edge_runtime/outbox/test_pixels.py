import cv2
import numpy as np

from edge_runtime.outbox.pixels import PixelStore


def test_the_newest_frames_are_kept_exactly_within_the_limit(tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (10, 32, 32, 3), np.uint8)
    store = PixelStore(tmp_path, limit_bytes=10_000)
    for index, frame in enumerate(frames):
        store.keep(f"f{index}", frame)
    assert store.png("f0") is not None  # even before it is on disk
    store.stop()
    store.run()
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 10_000

    store = PixelStore(tmp_path, limit_bytes=10_000)
    assert [store.png(f"f{index}") is not None for index in range(10)] == [False] * 7 + [True] * 3
    assert np.array_equal(cv2.imdecode(np.frombuffer(store.png("f9"), np.uint8), cv2.IMREAD_UNCHANGED), frames[9])
    store.clear()
    assert not list(tmp_path.iterdir())
