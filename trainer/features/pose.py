"""Finding a part's pose in a thumbnail, as ONNX nodes. Training runs the same nodes, so there is no NumPy form.

A coarse search correlates the reference with the thumbnail at every place and angle. Its best candidates are refined
by Lucas-Kanade steps in their inverse compositional form, which cost one GridSample and one MatMul each.

Points are x and y, counted from the corner of the first pixel. Angles are in radians, clockwise on the screen.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.model.session import open_session
from trainer.backbones.grid import average
from trainer.graph import Graph

Picture = NDArray[np.float32]
"""(height, width, channels), with levels from 0 to 255."""

COARSE, COARSER, LARGE = 4, 6, 80
"""The search's step in the thumbnail's pixels: COARSER for a reference of LARGE x LARGE pixels or more."""
ANGLE_STEP = math.radians(10)
CANDIDATES = 6
"""A part at any angle has a candidate in each of so many sectors, since its sides may differ only in a detail."""
BLUR, BROAD_BLUR = 1.0, 2.5
LEVELS = ((BROAD_BLUR, 400, 4), (BLUR, 1500, 2), (BLUR, 1500, 2))
"""Each level's blur in pixels, its number of points, and its steps. The last has only the best candidate."""
EDGE_GAIN = 4.0
"""The weight of the edges beside the colours. Variants of a part share their edges, whatever their colours."""
DAMPING = 1e-3
"""It keeps a round part from spinning, and a long one from sliding."""
LEAST_CONTRAST = 2.0
"""In levels. An even picture has no match, whatever its noise is like."""
_QUARTER_TURN = np.array([[0.0, 1.0], [-1.0, 0.0]])


@dataclass(frozen=True)
class Reference:
    """The `appearance` of a usual part, in a thumbnail's pixels, and how far either way a good one may be turned."""

    appearance: Picture
    turn: float


@dataclass(frozen=True)
class Pose:
    """Where the reference's centre lies in a picture, how it is turned, and their correlation."""

    centre: NDArray[np.floating]
    angle: float
    match: float = 1

    def moved(self, shift: NDArray[np.floating], angle: float) -> "Pose":
        """The pose of a new reference that lies at `shift` and `angle` in the old one."""
        return Pose(self.centre + shift @ _rotation(self.angle), self.angle + angle, self.match)

    def cut(self, picture: Picture, size: tuple[int, int]) -> Picture:
        """What lies under a reference of this width and height."""
        rotation = _rotation(self.angle)
        corner = self.centre - 0.5 - (np.array(size) - 1) / 2 @ rotation
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        matrix = np.column_stack([rotation.T, corner])
        cut = cv2.warpAffine(picture, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(cut, np.float32).reshape(size[1], size[0], -1)


@dataclass(frozen=True)
class PoseNodes:
    """Names in a graph: `centre` (1, 1, 2), `angle` (1, 1, 1) and the scalar `match`."""

    centre: str
    angle: str
    match: str


def appearances(thumbnails: list[Picture]) -> list[Picture]:
    """Each thumbnail with its edges as one more channel."""
    graph = Graph()
    result = graph.op("Transpose", add_appearance(graph, "x", thumbnails[0].shape[2]), perm=[0, 2, 3, 1])
    session = open_session(graph.to_model({"x": ("f", None)}, {result: ("f", None)}), "Appearance")
    return [session.run(None, {"x": _planes(each)})[0][0] for each in thumbnails]


def find_poses(reference: Reference, pictures: list[Picture]) -> list[Pose]:
    """The pose in each of `pictures`, which are appearances."""
    graph = Graph()
    nodes = add_pose(graph, "x", reference)
    outputs = dict.fromkeys((nodes.centre, nodes.angle, nodes.match), ("f", None))
    session = open_session(graph.to_model({"x": ("f", [1, pictures[0].shape[2], None, None])}, outputs), "Pose")
    results = (session.run(None, {"x": _planes(each)}) for each in pictures)
    return [Pose(centre.ravel(), angle.item(), match.item()) for centre, angle, match in results]


def add_appearance(graph: Graph, thumbnail: str, channels: int) -> str:
    """From (1, channels, height, width) to the same with one more channel, for the strength of its edges."""
    sobel = np.outer([1, 2, 1], [-1, 0, 1]) / 8
    kernels = np.tile(np.stack([sobel, sobel.T])[:, None], (channels, 1, 1, 1))
    slopes = graph.op("Conv", _add_border(graph, thumbnail, 1), kernels * EDGE_GAIN, group=channels)
    squares = graph.op("ReduceSum", graph.op("Mul", slopes, slopes), [1])
    return graph.op("Concat", thumbnail, graph.op("Sqrt", squares), axis=1)


def add_pose(graph: Graph, appearance: str, reference: Reference) -> PoseNodes:
    """Find the reference in `appearance` (1, channels, height, width)."""
    channels = reference.appearance.shape[2]
    sharp = _add_blur(graph, appearance, channels, BLUR)
    broad = _add_blur(graph, average(graph, sharp, 2), channels, math.sqrt(BROAD_BLUR**2 - BLUR**2 - 0.25) / 2)
    centre, angle = _add_search(graph, broad, reference)
    for number, (blur, count, steps) in enumerate(LEVELS):
        picture, pixel = (sharp, 1.0) if blur == BLUR else (broad, 2.0)
        half = graph.op("Mul", graph.cast(graph.op("Gather", graph.op("Shape", picture), [3, 2]), "f"), pixel / 2)
        points, template, solver = _linearised(reference.appearance, blur, count)
        stored = graph.constant(np.column_stack([template, solver]))
        basis, limits = _add_grid_basis(graph, points, half, pixel)
        for _ in range(steps):
            rotation = add_rotation(graph, angle)
            state = graph.op("Concat", graph.cut(rotation, 0, 1, axis=1), graph.op("Sub", centre, half), axis=2)
            grid = graph.op("MatMul", graph.op("Flatten", state), basis)
            grid = graph.op("Min", graph.op("Max", grid, limits[0]), limits[1])
            seen = _add_samples(graph, picture, grid, len(points))
            match, turn, shift = graph.ops("Split", 3, graph.op("MatMul", seen, stored), [1, 1, 2], axis=2)
            gain = graph.op("Max", match, 0.3)
            centre = graph.op("Sub", centre, graph.op("MatMul", graph.op("Div", shift, gain), rotation))
            angle = graph.op("Sub", angle, graph.op("Div", turn, gain))
            if reference.turn < math.pi:
                angle = graph.op("Clip", angle, -reference.turn, reference.turn)
        if number == len(LEVELS) - 2:
            best = graph.op("ArgMax", graph.op("Reshape", match, [-1]))
            centre, angle = (graph.op("Gather", each, best) for each in (centre, angle))
    return PoseNodes(centre, angle, graph.op("Squeeze", match))


def add_rotation(graph: Graph, angle: str) -> str:
    """From angles (n, 1, 1) to matrices (n, 2, 2) that turn rows of x and y."""
    cosine, sine = graph.op("Cos", angle), graph.op("Sin", angle)
    return graph.op("Add", graph.op("Mul", cosine, np.eye(2)), graph.op("Mul", sine, _QUARTER_TURN))


def _add_search(graph: Graph, halved: str, reference: Reference) -> tuple[str, str]:
    """The centres (candidates, 1, 2) and angles (candidates, 1, 1) of the best normalised correlations."""
    if reference.turn < math.pi:
        reach = round(reference.turn / ANGLE_STEP)
        angles, candidates = ANGLE_STEP * np.arange(-reach, reach + 1), 1
    else:
        angles, candidates = np.arange(-math.pi, math.pi - 1e-6, ANGLE_STEP), CANDIDATES
    step = COARSER if reference.appearance[..., 0].size >= LARGE**2 else COARSE
    kernels = _search_kernels(reference.appearance, angles, step)
    rows, columns = kernels.shape[2:]
    small = average(graph, halved, step // 2)
    # The part's centre is sought wherever three quarters of the reference's width and height are in the frame.
    pads = np.array([rows, columns]) // 4 + 1
    missing = graph.op("Max", graph.op("Sub", [rows, columns], graph.op("Shape", small, start=2)), 0)
    pad = graph.op("Add", graph.op("Div", missing, 2), pads)
    small = graph.op("Pad", small, graph.op("Concat", [0, 0], pad, [0, 0], pad, axis=0), mode="edge")

    def local_mean(x: str) -> str:
        return graph.op("AveragePool", graph.op("AveragePool", x, kernel_shape=[rows, 1]), kernel_shape=[1, columns])

    mean = local_mean(small)
    variance = graph.op("Sub", local_mean(graph.op("Mul", small, small)), graph.op("Mul", mean, mean))
    spread = graph.op("Sqrt", graph.op("Max", graph.op("ReduceSum", variance, [1]), LEAST_CONTRAST**2))
    scores = graph.op("Div", graph.op("Conv", small, kernels), spread)
    best = graph.op("ArgMax", graph.op("Reshape", scores, [candidates, 1, -1]), axis=2)
    height, width = (graph.op("Gather", graph.op("Shape", scores), axis) for axis in (2, 3))
    line = graph.op("Div", best, width)
    place = graph.op("Concat", graph.op("Mod", best, width), graph.op("Mod", line, height), axis=2)
    corner = graph.cast(graph.op("Sub", place, graph.op("Gather", pad, [1, 0])), "f")
    first = np.arange(0, len(angles), len(angles) // candidates)[:, None, None]
    angle = graph.op("Gather", angles, graph.op("Add", graph.op("Div", line, height), first))
    return graph.op("Mul", graph.op("Add", corner, [columns / 2, rows / 2]), float(step)), angle


def _search_kernels(appearance: Picture, angles: NDArray[np.floating], step: int) -> NDArray[np.float32]:
    """(angles, channels, rows, columns): the reference at each angle and at the search's size, of mean 0, length 1."""
    size = np.array(appearance.shape[1::-1])
    picture = np.dstack([_blurred(appearance, BROAD_BLUR), np.ones(size[::-1], "f")])
    picture = np.pad(picture, [(1, 1), (1, 1), (0, 0)])
    extent = np.minimum(np.max([size @ np.abs(_rotation(angle)) for angle in angles], axis=0), size.max())
    columns, rows = np.ceil(extent / step).astype(int).tolist()
    kernels = []
    for angle in angles:
        turned = Pose(size / 2 + 1, -angle).cut(picture, (columns * step, rows * step))
        small = turned.reshape(rows, step, columns, step, -1).mean(axis=(1, 3))
        values, cover = small[..., :-1], small[..., -1:]
        centred = values - cover * values.sum(axis=(0, 1)) / cover.sum()
        kernels.append(centred.transpose(2, 0, 1) / (np.linalg.norm(centred) + 1e-6))
    return np.array(kernels, np.float32)


def _linearised(appearance: Picture, blur: float, count: int) -> tuple[NDArray[np.floating], ...]:
    """About `count` points (n, 2) from the centre, the reference there, and the solver for a turn and a shift.

    The reference is (channels * n,), of length 1. The solver is (channels * n, 3), and gives 0 for the reference.
    """
    height, width = appearance.shape[:2]
    picture, step = _blurred(appearance, blur), max(1.0, math.sqrt(height * width / count))
    rows, columns = (np.arange(step / 2, side, step).astype(int) for side in (height, width))
    y, x = (each.ravel() for each in np.meshgrid(rows, columns, indexing="ij"))
    points = np.column_stack([x + 0.5 - width / 2, y + 0.5 - height / 2])
    values, down, across = (each[y, x].T.astype(float) for each in (picture, *np.gradient(picture, axis=(0, 1))))
    radius = np.sqrt((points**2).sum(axis=1).mean())
    turning = (down * points[:, 0] - across * points[:, 1]) / radius
    template, *slopes = ((each - each.mean(axis=1, keepdims=True)).ravel() for each in (values, turning, across, down))
    length = np.linalg.norm(template) + 1e-6
    template, jacobian = template / length, np.column_stack(slopes) / length
    jacobian -= np.outer(template, template @ jacobian)
    hessian = jacobian.T @ jacobian
    solver = jacobian @ np.linalg.inv(hessian + (DAMPING * np.trace(hessian) + 1e-12) * np.eye(3))
    return points, template, solver / [radius, 1, 1]


def _add_grid_basis(graph: Graph, points: NDArray[np.floating], half: str, pixel: float) -> tuple[str, list[str]]:
    """The matrix (4, 2 * n) from a cosine, a sine and a shift from the picture's middle to a grid of `points`.

    With it come the grid's limits, which repeat the picture's edge in a quarter of the time of GridSample's padding.
    """
    basis = np.array([points.ravel(), (points @ _QUARTER_TURN).ravel(), *np.tile(np.eye(2), len(points))])
    unit = graph.op("Tile", graph.op("Reciprocal", half), [len(points)])
    high = graph.op("Sub", 1.0, graph.op("Mul", unit, pixel / 2))
    return graph.op("Mul", basis, unit), [graph.op("Neg", high), high]


def _add_samples(graph: Graph, picture: str, grid: str, count: int) -> str:
    """(candidates, 1, channels * count): `picture` on each candidate's grid, with means of 0 and a length of 1."""
    seen = graph.op("GridSample", picture, graph.op("Reshape", grid, [1, -1, count, 2]))
    seen = graph.op("Transpose", graph.op("Sub", seen, graph.op("ReduceMean", seen, [3])), perm=[2, 0, 1, 3])
    seen = graph.op("Reshape", seen, [0, 1, -1])
    return graph.op("Div", seen, graph.op("Max", graph.op("ReduceL2", seen, [2]), LEAST_CONTRAST * math.sqrt(count)))


def _add_blur(graph: Graph, x: str, channels: int, sigma: float) -> str:
    kernel = np.tile(_gaussian(sigma), (channels, 1, 1, 1))
    x = graph.op("Conv", _add_border(graph, x, kernel.shape[2] // 2), kernel, group=channels)
    return graph.op("Conv", x, kernel.swapaxes(2, 3), group=channels)


def _add_border(graph: Graph, x: str, width: int) -> str:
    return graph.op("Pad", x, [0, 0, width, width] * 2, mode="edge")


def _blurred(picture: Picture, sigma: float) -> Picture:
    kernel = _gaussian(sigma)
    return np.asarray(cv2.sepFilter2D(picture, -1, kernel, kernel, borderType=cv2.BORDER_REPLICATE), np.float32)


def _gaussian(sigma: float) -> NDArray[np.float32]:
    return np.asarray(cv2.getGaussianKernel(2 * math.ceil(2 * sigma) + 1, sigma), np.float32)


def _rotation(angle: float) -> NDArray[np.float64]:
    return np.asarray(math.cos(angle) * np.eye(2) + math.sin(angle) * _QUARTER_TURN)


def _planes(picture: Picture) -> NDArray[np.float32]:
    return np.ascontiguousarray(picture.transpose(2, 0, 1)[None], np.float32)
