"""A [cameras.NAME] section."""

import ipaddress
import re
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from edge_runtime.config.counter import CounterConfig
from edge_runtime.config.login import Login
from edge_runtime.config.modbus import Address
from edge_runtime.config.rules import Rule
from edge_runtime.config.section import LocalPath, local_path
from edge_runtime.errors import FrameError

SourceKind = Literal["stored", "watch", "usb", "rtsp", "gige"]
Features = dict[str, bool | int | float | str]
MIN_WRAP_S = 2
"""A counter that goes round sooner could do so unnoticed between two readings."""

_SOURCE_PATTERNS: dict[SourceKind, str] = {
    "usb": r"(usb:)?\d{1,2}|/dev/(video\d+|v4l/.+)",
    "rtsp": r"(?i)rtsps?://.+",
    "gige": r"gige://.*",
    "watch": r"watch:.+",
}


def _kind(source: str) -> SourceKind:
    return next((kind for kind, pattern in _SOURCE_PATTERNS.items() if re.fullmatch(pattern, source, re.S)), "stored")


class CameraConfig(Login):
    """One source of frames, its model, and how its picture lies on the belt. docs/station.md explains each key."""

    source: str = Field(repr=False)
    model: LocalPath | None = None
    workers: int | None = Field(None, ge=1, le=64)
    threads: int = Field(1, ge=1, le=64)

    mm_per_pixel: PositiveFloat | None = None
    speed_m_per_min: PositiveFloat | None = None
    mm_per_frame: PositiveFloat | None = None
    counter: CounterConfig | None = None
    line_scan: bool = False
    frame_rate_hz: PositiveFloat | None = None
    direction: Literal["down", "up", "left", "right"] = "down"
    across_offset_mm: float = 0
    measure_motion: bool = True
    separate_parts: bool = False
    inspect_every_frame: bool = False
    edge_margin_mm: NonNegativeFloat | None = None
    edges: Literal["both", "near", "far"] = "both"

    gate_distance_mm: PositiveFloat | None = None
    coil: Address | None = None
    reject_classes: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    latency_ms: NonNegativeFloat = 0

    max_frame_age_s: PositiveFloat | None = None
    frame_timeout_s: PositiveFloat | None = None
    silence_s: PositiveFloat | None = None
    frozen_s: NonNegativeFloat = 2
    black_level: int = Field(12, ge=0, le=255)
    samples_per_minute: float = Field(2, ge=0, le=600)

    frame_size: tuple[PositiveInt, PositiveInt] | Literal["any"] | None = None
    software_trigger: bool = False
    features: Features = Field(default_factory=dict)

    @field_validator("source", mode="before")
    @classmethod
    def _check_source(cls, value: Any, info: ValidationInfo) -> str:
        source = str(value)
        kind = _kind(source)
        if kind == "gige":
            try:
                ipaddress.IPv4Address(source.removeprefix("gige://"))
            except ValueError:
                raise ValueError("write a GigE Vision camera by its address, as in gige://192.168.10.2") from None
        if kind == "watch":
            return f"watch:{local_path(source.removeprefix('watch:'), info)}"
        if kind == "stored" and re.match(r"(?i)$|\w\w+:/|rtsps?:", source):
            raise ValueError("give a folder, a video, watch:FOLDER, usb:NUMBER, rtsp://HOST/PATH or gige://ADDRESS")
        return str(local_path(source, info)) if kind == "stored" else source

    @model_validator(mode="before")
    @classmethod
    def _scan_lines_run_up(cls, table: Any) -> Any:
        """The oldest line is the top one."""
        return {"direction": "up"} | table if isinstance(table, dict) and table.get("line_scan") else table

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.mm_per_frame and not self.mm_per_pixel:
            raise ValueError("mm_per_frame needs mm_per_pixel")
        if self.gate_distance_mm and not (self.speed_m_per_min and self.mm_per_pixel):
            raise ValueError("gate_distance_mm needs speed_m_per_min and mm_per_pixel, or the gate cannot be timed")
        if self.kind != "gige" and (self.software_trigger or self.features):
            raise ValueError("software_trigger and features are for gige:// cameras")
        if not all(str(self.features.get(side, 1)).isdecimal() for side in ("Width", "Height")):
            raise ValueError("the features Width and Height are whole numbers of pixels")
        if self.frame_size == "any" and self.follows_belt:
            raise ValueError("a belt cannot be followed in frames of any size. Give frame_size as [width, height]")
        if self.software_trigger and not self.frame_rate_hz:
            raise ValueError("software_trigger needs frame_rate_hz")
        if any(rule.min_size_mm or rule.max_size_mm for rule in self.rules) and not self.mm_per_pixel:
            raise ValueError("a rule with a size needs mm_per_pixel")
        if self.edge_margin_mm is not None and not self.mm_per_pixel:
            raise ValueError("edge_margin_mm needs mm_per_pixel")
        if self.edges != "both" and self.edge_margin_mm is None:
            raise ValueError("edges needs edge_margin_mm")
        return self

    @model_validator(mode="after")
    def _check_counter(self) -> Self:
        if not self.counter:
            return self
        if self.mm_per_frame or not (self.speed_m_per_min and self.mm_per_pixel):
            raise ValueError("counter needs mm_per_pixel and the top speed_m_per_min, and no mm_per_frame")
        if self.kind in ("stored", "watch"):
            raise ValueError("counter is for a live camera, since a file does not say exactly when it was taken")
        if 2**self.counter.bits * abs(self.counter.mm_per_count) < MIN_WRAP_S * self.speed_mm_per_s:
            raise ValueError("the counter wraps around too often. Use 32 bits, or divide its pulses in the PLC")
        return self

    @model_validator(mode="after")
    def _check_line_scan(self) -> Self:
        if not self.line_scan:
            return self
        lines = (self.mm_per_frame or 0) / (self.mm_per_pixel or 1)
        if round(lines) < 1 or abs(lines - round(lines)) > 0.01:
            raise ValueError("line_scan needs mm_per_frame, which must be mm_per_pixel times a whole number of lines")
        if self.direction != "up" or self.kind == "watch":
            raise ValueError('line_scan takes no watched folder, and no direction but "up"')
        return self

    @property
    def kind(self) -> SourceKind:
        """What `source` names. A stored source, a folder or a video, is the only kind that ends."""
        return _kind(self.source)

    @property
    def public_source(self) -> str:
        """The source for messages. Some cameras take their password in the URL's path, so that is left out."""
        return f"rtsp://{re.split(r'[/?#;&]', self.source)[2]}" if self.kind == "rtsp" else self.source

    @property
    def triggered(self) -> bool:
        """Whether frames come when something happens on the line, so that a pause is no fault."""
        return self.kind == "watch" or (self.features.get("TriggerMode") == "On" and not self.software_trigger)

    @property
    def speed_mm_per_s(self) -> float:
        """The belt's speed, or 0 if it is not given."""
        return (self.speed_m_per_min or 0) * 1000 / 60

    @property
    def follows_belt(self) -> bool:
        """Whether a pixel can be placed along the belt."""
        return bool(self.mm_per_pixel and (self.speed_m_per_min or self.mm_per_frame))

    @property
    def continuous(self) -> bool:
        """Whether every millimetre of a followed belt may carry product, and so must be seen."""
        return self.follows_belt and not self.separate_parts

    @property
    def runs_by_clock(self) -> bool:
        """Whether product goes by as time passes, so that a lack of frames is a lack of inspection."""
        return self.continuous and not self.mm_per_frame

    @property
    def geometry(self) -> tuple[object, ...]:
        """The settings by which frames are placed on the belt."""
        travel = self.speed_m_per_min, self.mm_per_frame, self.measure_motion, self.triggered, self.separate_parts
        return self.mm_per_pixel, self.direction, self.across_offset_mm, *travel

    @property
    def given_frame_size(self) -> tuple[int, int] | None:
        """The width and height that the settings name by themselves, with no model to ask."""
        size = self.live_frame_size((0, 0))
        return size if size and all(size) else None

    def live_frame_size(self, trained_size: tuple[int, int]) -> tuple[int, int] | None:
        """The width and height that live frames must have, given the model's. None if any will do."""
        if self.line_scan and not self.frame_size:  # the feature Height is that of a strip
            return int(self.features.get("Width", trained_size[0])), trained_size[1]
        if self.frame_size or self.kind == "stored":
            return self.frame_size if isinstance(self.frame_size, tuple) else None
        return int(self.features.get("Width", trained_size[0])), int(self.features.get("Height", trained_size[1]))

    def check_frame_size(self, size: tuple[int, int], trained_size: tuple[int, int]) -> None:
        """Raise FrameError for a frame that is probably at another scale than the model's."""
        wanted = self.live_frame_size(trained_size)
        if wanted and size != wanted:
            raise FrameError(
                f"The frame is {size[0]} x {size[1]}, and should be {wanted[0]} x {wanted[1]}. Set the camera as "
                f"for the training photos or, if a pixel is still the same size, set frame_size = {list(size)}."
            )

    @property
    def measures_motion(self) -> bool:
        """Whether frames are compared to find the belt's true travel. Triggered frames look alike while it runs."""
        return self.runs_by_clock and self.measure_motion and not (self.triggered or self.counter)
