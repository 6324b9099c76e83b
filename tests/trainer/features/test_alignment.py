"""Shrinking a frame and cutting a part out of it, against NumPy and OpenCV. All photos are simulated."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge_runtime.frames.prepare import FrameSpec
from edge_runtime.model.session import open_session
from tests.support.boards import board, save_all
from trainer.features.alignment import ALIGNED_CELL, Alignment, add_aligned
from trainer.features.part import find_part
from trainer.features.part_descriptor import build_part_descriptor
from trainer.features.shrinking import add_shrunk, add_shrunk_piece
from trainer.graph import Graph


def run(graph, outputs, frame):
    content = graph.to_model({"frame": (np.uint8, [None, None, frame.shape[2]])}, dict.fromkeys(outputs, ("f", None)))
    return open_session(content, "Test").run(None, {"frame": frame})


def enlarged(photo, zoom):
    return cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)


@pytest.fixture(scope="module")
def part(tmp_path_factory):
    folder = save_all(tmp_path_factory.mktemp("boards"), (board(n, 47 * n) for n in range(8)))
    return find_part(sorted(folder.iterdir()), FrameSpec(channels=3), (160, 160), forced=False)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("step", [1, 2, 3, 8, 11])
def test_shrinking_gives_the_means_of_blocks(step, channels):
    rng = np.random.default_rng(step)
    frame = rng.integers(0, 256, (*rng.integers(9 * step, 14 * step, 2), channels), np.uint8)
    rows, columns = np.array(frame.shape[:2]) // step
    means = frame[: rows * step, : columns * step].reshape(rows, step, columns, step, -1).mean(axis=(1, 3))
    graph = Graph()
    piece = add_shrunk_piece(graph, "frame", channels, step, graph.constant([2, -3]), graph.constant([7, columns + 2]))
    whole, piece = run(graph, [add_shrunk(graph, "frame", channels, step), piece], frame)
    assert whole[0].transpose(1, 2, 0) == pytest.approx(means, abs=1e-3)
    expected = np.pad(means[2:7], [(0, 0), (3, 2), (0, 0)], mode="edge")
    assert piece[0, :, :5].transpose(1, 2, 0) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("fine", [False, True])
@pytest.mark.parametrize(("zoom", "angle", "shift"), [(1, 0, (0, 0)), (4, 30, (-35, 30)), (14, 200, (38, -25))])
def test_the_picture_is_what_lies_under_the_pose_also_beyond_the_frame(part, fine, zoom, angle, shift):
    part = replace(part, step=part.step * zoom)
    frame = enlarged(cv2.GaussianBlur(board(50, angle, shift), (0, 0), 1), zoom)
    graph, alignment = Graph(), Alignment.of(part, 20, fine, None)
    aligned = add_aligned(graph, "frame", part, alignment, None)
    (picture,), pose = run(graph, [aligned.picture, aligned.pose], frame)
    axes = pose[:, :2] * ALIGNED_CELL / alignment.cell
    matrix = np.column_stack([axes, pose[:, 2] + axes.sum(axis=1) / 2 - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpAffine(frame, matrix, picture.shape[:0:-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(picture.transpose(1, 2, 0) - expected).mean() < 0.6


@pytest.mark.parametrize(("zoom", "angle"), [(3, 20), (6, 0), (6, 45), (12, 110)])
def test_a_speck_shows_in_its_own_cell_wherever_it_lies(part, zoom, angle):
    descriptor = build_part_descriptor("texture", replace(part, step=part.step * zoom), 3)
    session, (rows, columns) = open_session(descriptor.content, "Test"), descriptor.alignment.grid
    frame = enlarged(cv2.GaussianBlur(board(50, angle) // 2, (0, 0), 2), zoom)
    (pose,) = session.run(["pose"], {"window": frame})
    cells = np.stack(np.meshgrid(np.arange(2, columns - 2, 2), np.arange(2, rows - 2, 2)), axis=2).reshape(-1, 2)
    places = (cells + np.random.default_rng(zoom).uniform(0.2, 0.8, cells.shape)) * ALIGNED_CELL
    points = (places @ pose[:, :2].T + pose[:, 2]).astype(int)
    for x, y in points:
        frame[y - 1 : y + 2, x - 1 : x + 2] += 60
    specks, pose = session.run(["specks", "pose"], {"window": frame})
    strongest = np.exp(specks[:, :32]).max(axis=1).reshape(rows, columns)
    column, row = (np.linalg.solve(pose[:, :2], (points + 0.5 - pose[:, 2]).T) // ALIGNED_CELL).astype(int)
    assert strongest[row, column].min() > 30
    assert np.median(strongest) < 15
