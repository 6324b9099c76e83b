"""From a recipe's name to a camera's model and settings, loaded and tried."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.recipes import RecipeConfig, Settings, overlaid
from edge_runtime.config.station import StationConfig
from edge_runtime.errors import ModelError
from edge_runtime.frames.decode import Frame
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.session import read_model
from edge_runtime.updates.models import ModelSlot
from edge_runtime.updates.register import NO_RECIPE, Version

READY_RECIPES = 8
"""So many of those last used stay loaded."""


@dataclass(frozen=True, eq=False)
class Outfit:
    """All that a frame is judged by."""

    recipe: str
    version: Version
    camera: CameraConfig
    slot: ModelSlot | None = None
    """None for a camera that has no model."""
    loaded: Inspector | None = None
    """The model as its file has it, which other outfits share."""

    @property
    def model_id(self) -> str | None:
        """As events name the model."""
        return self.slot.inspector.model_id if self.slot else None

    @property
    def trained_size(self) -> tuple[int, int] | None:
        """The width and height of the frames that the model learned from."""
        return self.slot.inspector.info.camera_size if self.slot else None


class RecipeBook:
    """The station file's recipes, and NO_RECIPE for its cameras as they stand. For one thread at a time.

    `check` raises BeltsightError for a camera's outfit that the line cannot work with.
    """

    def __init__(self, config: StationConfig, check: Callable[[str, Outfit], object] = lambda *_: None) -> None:
        self.config = config
        self.folder = config.state_path / "models"
        self._check = check
        self._inspectors: WeakValueDictionary[tuple[Path, int], Inspector] = WeakValueDictionary()
        self._ready: OrderedDict[tuple[str, str], Outfit] = OrderedDict()
        self._configured: dict[tuple[str, str], str] = {}

    @property
    def names(self) -> list[str]:
        """The one that a first start uses comes last, so that it stays loaded."""
        first = self.config.recipe or NO_RECIPE
        return sorted([NO_RECIPE, *self.config.recipes], key=lambda name: name == first)

    def configured(self, recipe: str, name: str) -> str:
        """The id of the model that the station file gives a camera in a recipe, or "" for none."""
        if recipe in self.names and (recipe, name) not in self._configured:
            self._configured[recipe, name] = self.outfit(recipe, name).model_id or ""
        return self._configured.get((recipe, name), "")

    def pushed_path(self, sha256: str) -> Path:
        """Where a pushed model is kept."""
        return self.folder / f"{sha256}.onnx"

    def outfit(self, recipe: str, name: str, version: Version | None = None) -> Outfit:
        """As `try_out`, but at once if it was used lately."""
        outfit, version = self._ready.get((recipe, name)), version or Version()
        return self.keep(name, outfit if outfit and outfit.version == version else self.try_out(recipe, name, version))

    def keep(self, name: str, outfit: Outfit) -> Outfit:
        """Have a camera's outfit ready for the next time that its recipe is chosen."""
        self._ready[outfit.recipe, name] = outfit
        self._ready.move_to_end((outfit.recipe, name))
        if len(self._ready) > READY_RECIPES * len(self.config.cameras):
            self._ready.popitem(last=False)
        return outfit

    def try_out(
        self,
        recipe: str,
        name: str,
        version: Version,
        trial_frame: Callable[[CameraConfig], Frame | None] = lambda _camera: None,
        threads: int | None = None,
    ) -> Outfit:
        """A camera's outfit in a recipe, with what was pushed over the station file. Raises BeltsightError."""
        base, own = self.config.cameras[name], self.config.recipes.get(recipe, RecipeConfig())
        table = own.settings_for(name)
        if version.model:  # a threshold is on the scale of the model that it was written for
            table.pop("threshold", None)
        settings = Settings.checked(overlaid(table, version.settings))
        camera = settings.applied_to(base)
        named = (own.cameras[name].model if name in own.cameras else None) or own.model or base.model
        path = self.pushed_path(version.model) if version.model else named
        if path is None:
            self._check(name, outfit := Outfit(recipe, version, camera))
            return outfit
        loaded = self._load(path, version.model, threads or camera.threads)
        try:
            slot = ModelSlot(loaded.adjusted(settings.threshold, settings.region), camera)
            slot.seconds_per_pixel = slot.try_model(trial_frame(camera))
        except ModelError as error:
            raise error if version.model else ModelError(f"{path}: {error}") from None
        self._check(name, outfit := Outfit(recipe, version, camera, slot, loaded))
        return outfit

    def _load(self, path: Path, sha256: str | None, threads: int) -> Inspector:
        if loaded := self._inspectors.get((path, threads)):
            return loaded
        content = read_model(path) if sha256 else None
        if content is not None and hashlib.sha256(content).hexdigest() != sha256:
            raise ModelError(f"{path}: has changed on disk. Push the model again.")
        loaded = self._inspectors[path, threads] = Inspector(path if content is None else content, threads)
        return loaded
