import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.frames.prepare import FrameSpec
from edge_runtime.model.session import open_session
from trainer.features.windows import add_windows
from trainer.graph import Graph


def cut(frame, roi=None, cell=16, usual_size=None):
    graph = Graph()
    windows = add_windows(graph, FrameSpec(channels=1, roi=roi), cell, usual_size)
    numbers = windows.add_numbers(graph)
    (pixels,) = windows.add_loop(graph, numbers, lambda body, window, _: [(body.op("Identity", window), np.uint8)])
    outputs = {windows.add_origins(graph, numbers): (np.int64, None), pixels: (np.uint8, None)}
    return open_session(graph.to_model({"frame": (np.uint8, ["h", "w", 1])}, outputs), "test").run(
        None, {"frame": frame}
    )


@given(st.integers(64, 1300), st.integers(64, 1300), st.sampled_from([8, 16]))
def test_windows_cover_every_pixel_with_its_own_value(height, width, cell):
    frame = np.random.default_rng(0).integers(1, 256, (height, width, 1), np.uint8)
    origins, windows = cut(frame, cell=cell)
    pasted = np.zeros((height + cell, width + cell, 1), np.uint8)
    for (y, x), window in zip(origins, windows, strict=True):
        pasted[y : y + len(window), x : x + window.shape[1]] = window
    assert np.array_equal(pasted[:height, :width], frame)
    assert all(side % cell == 0 and side <= 24 * cell for side in windows.shape[1:3])
    assert windows.size <= 1.25 * (height + cell) * (width + cell)


@given(st.integers(64, 700), st.integers(64, 700))
def test_only_a_side_of_the_training_size_is_padded(height, width):
    frame = np.random.default_rng(0).integers(1, 256, (height, width, 1), np.uint8)
    origins, windows = cut(frame, usual_size=(width, 63))
    assert (origins[:, 0].min(), origins[:, 0].max() + windows.shape[1]) == (0, height)
    assert windows.shape[2] == cut(frame)[1].shape[2]


def test_origins_are_in_the_whole_frames_pixels():
    frame = np.random.default_rng(0).integers(0, 256, (300, 700, 1), np.uint8)
    origins, windows = cut(frame, roi=(100, 20, 512, 256))
    assert origins.tolist() == [[20, 100], [20, 356]]
    assert np.array_equal(np.hstack(windows), frame[20:276, 100:612])
