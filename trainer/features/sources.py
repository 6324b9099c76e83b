"""The sources of features. Each is declared once, here, and the rest of the trainer reads its declaration."""

from dataclasses import dataclass, replace
from typing import Literal

NOVELTY, DISCRIMINANT, PLACE, ENVELOPE = "novelty", "discriminant", "place", "envelope"
"""The kinds of scorer that a source can ask for."""


@dataclass(frozen=True)
class FeatureSource:
    """One matrix of features that a descriptor gives for each window.

    Attributes
    ----------
    name : the name in model files and training states, so it never changes
    rows : whether there is a row for each cell, for each block of 2 x 2 cells, or one for the window
    centred : whether the window's mean is subtracted, so that a row shows what stands out in this piece of product.
        The centred sources are summed up in LEVEL and POOLED. The others also see a defect that fills a window.
    scorers : the kinds of scorer that are fitted on it
    preferred_method : the discriminant's method under `--method auto`, unless another is clearly better
    whitened : whether novelty is measured after whitening, or in the features' own unit
    locates_defects : whether its novelty helps to pick the cells that stand for a photo's defect
    prototypes : how many rows stand for good product in its novelty. A quarter of them are the rarest rows.
    weight : the fusion weight of its scorers. At 0, they only raise their own alarms.
    novelty_weight : the factor on that for its novelty, which is under 1 where its discriminant repeats it
    doubtful_shares : for a source of a cascade's second stage, the least and the most of good windows that get it
    deviation_weight : how much it counts in recognising a type of defect or a harmless mark
    alarm_gain : the factor on its scorers' z, which is over 1 where nothing else would see what they do
    shallow : whether it shows little more than contrast and colour. A model with no other source needs a wider margin.
    """

    name: str
    rows: Literal["cell", "block", "window"] = "cell"
    centred: bool = False
    scorers: tuple[str, ...] = (NOVELTY, DISCRIMINANT)
    preferred_method: str = "ilda"
    whitened: bool = True
    locates_defects: bool = True
    prototypes: int = 64
    weight: float = 1
    novelty_weight: float = 0.6
    doubtful_shares: tuple[float, float] | None = None
    deviation_weight: float = 1
    alarm_gain: float = 1
    shallow: bool = False

    @property
    def second_stage(self) -> bool:
        """Whether a model computes it only for the windows that its other sources leave in doubt."""
        return self.doubtful_shares is not None

    @property
    def per_window(self) -> bool:
        """Whether a table has one row of it for each window. Otherwise it has one for each cell."""
        return self.rows == "window"


SOURCES: dict[str, FeatureSource] = {}
"""Every source by its name, for reading stored descriptors and training states."""


def _declare(source: FeatureSource) -> FeatureSource:
    SOURCES[source.name] = source
    return source


FILTERS = _declare(FeatureSource("filters", centred=True, preferred_method="kcca", shallow=True))
"""The filter bank's responses. A spot may be bright or dark, which takes a kernel to learn."""

HUE = _declare(
    FeatureSource(
        "hue", scorers=(NOVELTY,), whitened=False, locates_defects=False, weight=0, deviation_weight=0, shallow=True
    )
)
"""Each cell's own two hues, as logarithms. Among the many other features, a foreign colour would hardly count.
On a plain product, whitening would blow the least drift of a lamp up into an alarm."""

# On a network's many features a linear method does as well as a kernel, and ILDA is the quickest to fit and to teach.
MOBILENET = _declare(FeatureSource("mobilenet", centred=True, weight=0.5, shallow=True))
MOBILENET_DEEP = _declare(FeatureSource("mobilenet_deep", "block", weight=0.5))
OWN_BACKBONE = _declare(FeatureSource("backbone", centred=True))

DINOV2_HALVED = {
    block: _declare(
        FeatureSource(
            f"dinov2_halved_{block}", "block", whitened=False, prototypes=256, weight=1.5, doubtful_shares=(0.1, 0.4)
        )
    )
    for block in (9, 12)
}
"""Plain distances between DINOv2's features mean something, and with many prototypes they beat whitened ones."""
DINOV2_FINE = _declare(FeatureSource("dinov2_fine", centred=True, weight=1.5, doubtful_shares=(0.35, 0.45)))
DINOV2_BLOCKS = {block: _declare(FeatureSource(f"dinov2_{block}", centred=True)) for block in (5, 6, 8, 12)}
DINOV2_DEEP = _declare(FeatureSource("dinov2_deep", "block"))
"""These two run on every window: of a plain classifier, or of a part of no fixed shape."""

# These need every cell of a window, in order, and so they are only for aligned parts.
PART, PART_FINE, PART_DINOV2 = (
    _declare(FeatureSource(name, scorers=(PLACE, DISCRIMINANT), weight=weight, novelty_weight=1))
    for name, weight in (("part", 2), ("part_fine", 1.5), ("part_dinov2", 2))
)
PART_COLOUR = _declare(
    FeatureSource("part_colour", scorers=(PLACE,), locates_defects=False, weight=0.4, novelty_weight=1)
)
"""A network goes by shapes, and hardly minds a component of the wrong colour."""
SHAPELESS = _declare(FeatureSource("shapeless", scorers=(PLACE, DISCRIMINANT), weight=0.5))
SHAPELESS_FINE = _declare(FeatureSource("shapeless_fine", weight=0.5))
"""PART and PART_FINE, where a place says little of what belongs there."""
SPECKS = _declare(FeatureSource("specks", scorers=(ENVELOPE,), weight=0, alarm_gain=2.5))

LEVEL = _declare(
    FeatureSource(
        "level", "window", scorers=(NOVELTY,), locates_defects=False, weight=0, deviation_weight=0.5, shallow=True
    )
)
"""The window's mean features, which the centred sources have had subtracted. It counts half in recognising a defect,
because it varies more than its few samples show."""

POOLED = _declare(
    FeatureSource(
        "pooled", "window", scorers=(DISCRIMINANT,), preferred_method="i3e-lda", locates_defects=False, shallow=True
    )
)
"""The mean, deviation, maximum and minimum of each centred feature over the window."""

LUMP = _declare(replace(POOLED, name="lump", weight=10, shallow=False))
"""POOLED for a loose object of no fixed shape. Its class is what it is made of, which no single cell shows as well."""
