"""Messages as lines for people."""

from datetime import datetime
from itertools import groupby

from edge_runtime.events.messages import Defect, Extent, Gap, Message, ObjectEvent, Place, RollEvent
from edge_runtime.events.reading import Loss
from edge_runtime.events.state import CameraStatus, ModelState, ObjectStats, StationStatus, Stats

RECENT = 20
"""How many of a station's stats are searched for a second sender."""


def printable(text: str) -> str:
    """Escape control characters, so that a name cannot start a new line or work the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def describe(news: Message | StationStatus | Loss) -> str | None:
    """One line, which starts with the local time; None for a message that has nothing to say to a person."""
    text = _text(news)
    time = news.time.astimezone() if isinstance(news, Message) else datetime.now()
    return text and printable(f"{time:%H:%M:%S}  {text}")


class Narrator:
    """As `describe`, but state that is published again and again gets a line only when it changes."""

    def __init__(self) -> None:
        self._said: dict[tuple[type, str, str], str | None] = {}
        self._instances: dict[str, list[str | None]] = {}

    def line(self, news: Message | StationStatus | Loss) -> str | None:
        """What to print, if anything."""
        if isinstance(news, Stats) and self._takes_turns(news):
            warning = "Two stations publish under this name. Give each its own."
            news = news.model_copy(update={"warnings": [warning, *news.warnings]})
        if isinstance(news, StationStatus | CameraStatus | Stats | ModelState):
            subject = (type(news), news.station, getattr(news, "camera", None) or getattr(news, "instance", None) or "")
            before, self._said[subject] = self._said.get(subject), _text(news)
            if before == self._said[subject]:
                return None
        return describe(news)

    def counts(self, news: Stats) -> list[str]:
        """A line for each camera that has seen more loose objects since its last."""
        lines = []
        for camera, stats in news.cameras.items():
            if stats.objects and (text := _counts(stats.objects)) != self._said.get(
                subject := (ObjectStats, news.station, camera)
            ):
                self._said[subject], rate = text, f"{stats.objects.per_minute:.0f} objects a minute"
                lines.append(printable(f"{news.time.astimezone():%H:%M:%S}  {news.station}/{camera}  {rate}  {text}"))
        return lines

    def _takes_turns(self, stats: Stats) -> bool:
        """Whether recent stats came from one station, then another, then the first: not from one and its successor."""
        recent = self._instances[stats.station] = [*self._instances.get(stats.station, []), stats.instance][-RECENT:]
        turns = [instance for instance, _ in groupby(recent)]
        return len(turns) > len(set(turns))


def _text(news: Message | StationStatus | Loss) -> str | None:
    match news:
        case Defect():
            where = f"at x={news.regions[0].box[0]} y={news.regions[0].box[1]}" if news.regions else ""
            parts = [
                f"{news.station}/{news.camera}",
                f"DEFECT {', '.join(news.labels)}",
                f"score {news.score:.2f}",
                f"frame {news.frame}",
                _place(news.place) if news.place else where,
                news.image,
            ]
            return "  ".join(part for part in parts if part)
        case ObjectEvent(verdict="not_inspected"):
            where = f"frame {news.frame}  at x={news.box[0]} y={news.box[1]}"
            return f"{news.station}/{news.camera}  NOT INSPECTED 1 object  {where}"
        case Extent():
            return f"{news.station}/{news.camera}  whole defect: {_place(news.place)}"
        case Gap():
            seconds = (news.until - news.time).total_seconds()
            amount = f"{news.frames} frame{'s' * (news.frames != 1)}" if news.frames else f"{seconds:.1f} s"
            return f"{news.station}/{news.camera}  NOT INSPECTED {amount}: {news.detail}"
        case RollEvent():
            length = f" after {news.length_mm / 1000:.1f} m" if news.length_mm is not None else ""
            return f"{news.station}  roll {news.roll} {news.action}ed{length}"
        case CameraStatus():
            over = news.state in ("finished", "stopped")
            detail = f"{news.inspected} inspected, {news.not_inspected} not inspected" if over else news.detail
            return f"{news.station}/{news.camera}  camera {news.state.replace('_', ' ')}" + f": {detail}" * bool(detail)
        case StationStatus():
            return f"{news.station}  station {'LOST' if news.state == 'lost' else news.state}"
        case Stats() if news.warnings:
            return f"{news.station}  WARNING {' '.join(news.warnings)}"
        case ModelState() if news.outcome:
            return f"{news.station}  update {'done' if news.outcome.accepted else 'REFUSED'}: {news.outcome.message}"
        case Loss():
            return f"{news.topic}  LOST {news.last - news.first + 1} event(s), numbers {news.first} to {news.last}"
    return None


def _counts(objects: ObjectStats) -> str:
    classes = [
        f"{each.count} {name.replace('not_inspected', 'NOT INSPECTED')} of "
        + (f"{each.mean_size_mm:.0f} mm" if each.mean_size_mm else f"{each.mean_size_px:.0f} px")
        for name, each in objects.classes.items()
    ]
    return f"yield {objects.good_share:.1%}  {', '.join(classes)}" if objects.good_share is not None else "none yet"


def _place(place: Place) -> str:
    along = "" if place.along_mm is None else f"{place.along_mm / 1000:.3f} m along, "
    return f"{place.length_mm:.0f} x {place.width_mm:.0f} mm at {along}{place.across_mm:.0f} mm across"
