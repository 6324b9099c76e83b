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


def test_damage_costs_only_the_damaged_frames(tmp_path):
    folder = tmp_path / "pixels"
    folder.write_text("not a folder")
    store = PixelStore(folder, limit_bytes=10_000)
    for _ in range(2):
        store.keep("good", np.zeros((8, 8, 1), np.uint8))
    store.stop()
    store.run()
    (folder / "garbled.npy").write_bytes((folder / "good.npy").read_bytes().replace(b"}", b"("))
    (folder / "dangling.npy").symlink_to("nowhere")
    (folder / "folder.npy").mkdir()
    np.save(folder / "words.npy", np.array(["no", "picture"]))
    store = PixelStore(folder, limit_bytes=10_000)
    assert [path.stem for path in folder.iterdir() if store.png(path.stem)] == ["good"]
