"""`beltsight classify`."""

import itertools
import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.errors import BeltsightError, FrameError

if TYPE_CHECKING:
    from edge_runtime.frames.prepare import FrameSpec
    from edge_runtime.model.batch import Inspected


@click.command()
@click.argument("model", type=Path)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each image, and nothing else.")
@click.option("--threads", type=click.IntRange(1, 256), help="How many cores to use.  [default: all, up to 8]")
@click.option("--save", type=Path, metavar="FOLDER", help="Save each defective frame there, with its regions drawn.")
def classify(model: Path, paths: tuple[Path, ...], as_json: bool, threads: int | None, save: Path | None) -> None:
    """Inspect images, folders and videos.

    A file that cannot be inspected gets no verdict. It is named on standard error, the rest go on, and the exit
    status is 1.
    """
    from edge_runtime.events.lines import printable
    from edge_runtime.frames.files import stored_frames
    from edge_runtime.model.batch import inspect_stored
    from edge_runtime.model.inspector import Inspector
    from edge_runtime.parallel import WORKERS

    threads = threads or WORKERS
    frames = itertools.chain.from_iterable([stored_frames(path) for path in paths])
    first = list(itertools.islice(frames, 2))
    # Frames side by side use the cores better than one frame split between them.
    inspector = Inspector(model, threads if len(first) == 1 else 1)
    failed = 0
    for number, result in enumerate(inspect_stored(inspector, itertools.chain(first, frames), threads)):
        if isinstance(result, FrameError):
            failed += 1
            click.echo(printable(f"NOT INSPECTED  {result}"), err=True)
            continue
        click.echo(_json_line(result) if as_json else printable(_text_line(result)))
        if save and result.inspection.verdict == "defect":
            _save(result, inspector.info.camera_frame, save / f"{number:06}-{result.stored.path.stem}.png")
    if failed:
        raise BeltsightError(f"{failed} frame(s) could not be inspected. The lines above say why.")


def _json_line(result: "Inspected") -> str:
    from edge_runtime.frames.files import as_text

    frame = {} if result.stored.video_index is None else {"frame": result.stored.video_index}
    return json.dumps({"image": as_text(result.stored.path), **frame, **result.inspection.model_dump()})


def _text_line(result: "Inspected") -> str:
    from edge_runtime.model.inspection import ObjectsInspection

    inspection = result.inspection
    places = "".join(f"  at x={region.box[0]} y={region.box[1]}" for region in inspection.regions[:1])
    found = f"  {', '.join(inspection.labels)}{places}" if inspection.labels else ""
    if isinstance(inspection, ObjectsInspection):
        counts = Counter(", ".join(each.labels) or each.verdict.replace("_", " ") for each in inspection.objects)
        found = "  " + ("; ".join(f"{count} {name}" for name, count in counts.most_common()) or "no objects")
    return f"{inspection.verdict:<6} {inspection.score:7.2f}  {result.stored.name}{found}"


def _save(result: "Inspected", spec: "FrameSpec", path: Path) -> None:
    from edge_runtime.frames.annotate import annotate, save_png

    save_png(annotate(spec.prepare(result.frame), result.inspection), path)
