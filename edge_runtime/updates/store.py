"""What was pushed and chosen, kept over restarts: each recipe's versions, the recipe in use, and the shadows."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from edge_runtime.atomic import write_atomically
from edge_runtime.config.recipes import Settings, overlaid
from edge_runtime.errors import BeltsightError
from edge_runtime.recipes.book import Outfit, RecipeBook
from edge_runtime.recipes.mount import Mount
from edge_runtime.updates.order import Change
from edge_runtime.updates.register import NO_RECIPE, History, Register, Shadow, Version, load_register, save_register

KEPT_VERSIONS = 5

log = logging.getLogger(__name__)


class ModelStore:
    """Pushes outlast restarts, until the station file names a different model. One thread at a time may change it.

    A change is tried, then stored, and then takes effect in `mounts`. If any step fails, it raises BeltsightError or
    OSError, and nothing has changed.
    """

    def __init__(self, book: RecipeBook) -> None:
        self._book = book
        self._cameras = list(book.config.cameras)
        self.register, warning = load_register(book.folder)
        self.warnings = [warning] if warning else []
        for recipe in self._known(self.register):
            for name in self._cameras:
                histories, configured = self.register.histories(recipe), book.configured(recipe, name)
                if name not in histories or histories[name].configured != configured:
                    histories[name] = History(configured=configured)
        self.mounts = {name: Mount(self._restore(name)) for name in self._cameras}
        for name, shadow in list(self.register.shadows.items()):
            try:
                if name in self.mounts:
                    self.mounts[name].shadow = book.try_out(shadow.recipe, name, shadow.version, threads=1)
            except BeltsightError as error:
                del self.register.shadows[name]
                self.warnings.append(f"Camera {name} dropped its model in shadow. {error}")
        self._shadows = {name: mount.shadow for name, mount in self.mounts.items() if mount.shadow}
        self._show_shadows()
        if self.register.recipe not in (None, self.recipe):
            self.warnings.append(f"The station no longer has recipe {self.register.recipe}. Choose another.")

    @property
    def recipe(self) -> str:
        """The one in use."""
        return self._in_use(self.register)

    @property
    def recipes(self) -> list[str]:
        """Those that can be chosen."""
        return sorted(self._known(self.register) - {NO_RECIPE})

    @property
    def numbers(self) -> dict[str, int]:
        """By which a PLC chooses recipes. Those of the station file hold over pushed ones."""
        own = {name: recipe.number for name, recipe in self._book.config.recipes.items() if recipe.number}
        pushed = {name: number for name, number in self.register.numbers.items() if number not in own.values()}
        return {name: number for name, number in (pushed | own).items() if name in self.recipes}

    @property
    def shadows(self) -> dict[str, Outfit]:
        """By camera, also while they rest because another recipe is in use."""
        return self._shadows

    def model_of(self, recipe: str, name: str) -> str:
        """The id of a camera's model in a recipe, or "" for none."""
        pushed = self.register.version(recipe, name).model
        return pushed[:16] if pushed else self._book.configured(recipe, name)

    def note(self, **fields: Any) -> None:
        """Store fields of the register that change no camera, such as an order's serial before it is acted on."""
        self._save(self.register.model_copy(update=fields))

    def choose(self, recipe: str) -> None:
        """Put a recipe to use."""
        if recipe not in self.recipes:
            known = f"Its recipes are: {', '.join(self.recipes)}." if self.recipes else "It has none yet."
            raise BeltsightError(f"The station has no recipe called {recipe!r}. {known}")
        with self._changing() as register:
            register.recipe = recipe

    def install(self, cameras: Sequence[str], change: Change, content: bytes) -> None:
        """Give the cameras a new version in a recipe: another model, other settings, or both."""
        with self._changing() as register:
            recipe, versions = self._propose(register, cameras, change, content)
            is_bare = not any(mount.outfit.slot for mount in self.mounts.values())
            self._add(register, recipe, versions, choose=change.choose or is_bare)

    def install_shadow(self, cameras: Sequence[str], change: Change, content: bytes) -> None:
        """Have what `install` would put to use judge frames beside the recipe that is in use now."""
        with self._changing() as register:
            recipe, versions = self._propose(register, cameras, change, content)
            for name, version in versions.items():
                register.shadows[name] = Shadow(recipe=recipe, beside=self.recipe, version=version)

    def end_shadow(self, camera: str | None, *, promote: bool) -> list[str]:
        """Drop the shadow of one camera or of all, or put it to use with its recipe. Returns the cameras."""
        with self._changing() as register:
            ended = {name: register.shadows.pop(name) for name in self._shadows if camera in (None, name)}
            recipes = {shadow.recipe for shadow in ended.values()}
            if not ended:
                raise BeltsightError("There is no model in shadow.")
            if promote and len(recipes) > 1:
                raise BeltsightError(f"The shadows are for different recipes. Name a camera: {', '.join(ended)}.")
            if promote:
                self._add(register, recipes.pop(), {name: each.version for name, each in ended.items()}, choose=True)
        return list(ended)

    def roll_back(self, cameras: Sequence[str], recipe: str) -> None:
        """Undo the last push to each camera in a recipe, and the change of recipe that came with it."""
        with self._changing() as register:
            histories = [register.histories(recipe).get(name) for name in cameras]
            undone = [history.pushed.pop() for history in histories if history and history.pushed]
            if len(undone) < len(cameras):
                raise BeltsightError("It uses the model that its station file names. There is no push to undo.")
            if recipe == self.recipe:
                if undone[0].chosen_after in self._known(register):
                    register.recipe = undone[0].chosen_after
                elif recipe not in self._known(register):
                    raise BeltsightError(f"That would remove recipe {recipe}, which is in use. Choose another first.")

    def _propose(
        self, register: Register, cameras: Sequence[str], change: Change, content: bytes
    ) -> tuple[str, dict[str, Version]]:
        recipe, settings, versions = change.recipe or self.recipe, Settings.checked(change.settings).given, {}
        sha256 = hashlib.sha256(content).hexdigest() if content else None
        if not sha256 and recipe not in self._known(register):
            raise BeltsightError(f"Recipe {recipe} is new, so it needs a model.")
        if change.number:
            self._number(register, recipe, change.number)
        if sha256:
            write_atomically(self._book.pushed_path(sha256), content)
        for name in cameras:
            old = register.version(recipe, name)
            kept = {key: value for key, value in old.settings.items() if not (sha256 and key == "threshold")}
            versions[name] = Version(model=sha256 or old.model, settings=overlaid(kept, settings))
        return recipe, versions

    def _number(self, register: Register, recipe: str, number: int) -> None:
        own = self._book.config.recipes.get(recipe)
        if recipe == NO_RECIPE or (own and own.number not in (None, number)):
            raise BeltsightError("A number is for a recipe that has none in the station file.")
        if taken := [name for name, each in self.numbers.items() if each == number and name != recipe]:
            raise BeltsightError(f"Recipe {taken[0]} has the number {number} already. Give another.")
        register.numbers[recipe] = number

    def _add(self, register: Register, recipe: str, versions: Mapping[str, Version], *, choose: bool) -> None:
        chosen_after = self.recipe if choose and recipe != self.recipe else None
        for name, version in versions.items():
            history = register.histories(recipe).setdefault(name, History(configured=""))
            last = history.pushed[-1] if history.pushed else Version()
            if chosen_after is not None or (version.model, version.settings) != (last.model, last.settings):
                added = version.model_copy(update={"chosen_after": chosen_after})
                history.pushed = [*history.pushed, added][-KEPT_VERSIONS:]
        if choose:
            register.recipe = recipe

    @contextmanager
    def _changing(self) -> Iterator[Register]:
        """A copy of the register to change. All that differs afterwards is tried, stored and put to use."""
        register = self.register.model_copy(deep=True)
        try:
            yield register
            in_use = self._in_use(register)
            tried = {
                (recipe, name): self._try(recipe, name, register.version(recipe, name))
                for recipe in self._known(register)
                for name in self._cameras
                if register.version(recipe, name) != self.register.version(recipe, name)
            }
            outfits = {
                name: tried.get((in_use, name)) or self._book.outfit(in_use, name, register.version(in_use, name))
                for name in self._cameras
            }
            shadows = {
                name: self._shadows[name]
                if shadow == self.register.shadows.get(name)
                else self._try(shadow.recipe, name, shadow.version, threads=1)
                for name, shadow in register.shadows.items()
                if name in self.mounts
            }
            if register != self.register:
                self._save(register)
            for (_, name), outfit in tried.items():
                self._book.keep(name, outfit)
            for name, outfit in outfits.items():
                self.mounts[name].change(outfit)
            self._shadows, self.warnings = shadows, []
            self._show_shadows()
        finally:
            self._remove_unused_files()

    def _try(self, recipe: str, name: str, version: Version, threads: int | None = None) -> Outfit:
        """Another product may have frames of another size, but a shadow and a first model get the present ones."""
        mount = self.mounts[name]
        if threads or recipe == self.recipe or not mount.outfit.slot:
            return self._book.try_out(recipe, name, version, mount.trial_frame, threads)
        return self._book.try_out(recipe, name, version)

    def _show_shadows(self) -> None:
        for name, mount in self.mounts.items():
            is_due = name in self._shadows and self.register.shadows[name].beside == self.recipe
            mount.shadow = self._shadows[name] if is_due else None

    def _known(self, register: Register) -> set[str]:
        pushed = {name for name, own in register.recipes.items() if any(each.pushed for each in own.values())}
        return {*self._book.names, *pushed}

    def _in_use(self, register: Register) -> str:
        chosen = register.recipe
        return chosen if chosen is not None and chosen in self._known(register) else self._book.names[-1]

    def _restore(self, name: str) -> Outfit:
        recipe = self.recipe
        pushed = self.register.histories(recipe)[name].pushed
        while pushed:
            try:
                outfit = self._book.outfit(recipe, name, pushed[-1])
            except BeltsightError as error:
                self.warnings.append(f"Camera {name} went back to an earlier model. {error}")
                if len(pushed) == 1 and recipe not in self._book.names:  # another product's model is no stand-in
                    return Outfit(recipe, pushed[-1], self._book.config.cameras[name])
                pushed.pop()
            else:
                log.info("Camera %s uses what was pushed, with model %s.", name, outfit.model_id)
                return outfit
        return self._book.outfit(recipe, name)

    def _save(self, register: Register) -> None:
        save_register(self._book.folder, register)
        self.register = register

    def _remove_unused_files(self) -> None:
        wanted = self.register.models
        with suppress(OSError):
            for path in self._book.folder.glob("*.onnx"):
                if path.stem not in wanted:
                    path.unlink()
