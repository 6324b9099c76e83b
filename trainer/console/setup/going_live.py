"""Putting a product's model on its camera: in shadow, live, and back again. Its recipe has the product's name."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

from edge_runtime.errors import BeltsightError
from edge_runtime.updates.push import drop_shadow, promote_shadow, push_model, roll_back
from trainer.console.learning.deploying import Deployer
from trainer.console.learning.versions import root_of
from trainer.console.records.database import Database
from trainer.console.records.live import StationState
from trainer.console.setup.camera import camera_of
from trainer.console.setup.defect_rules import as_settings
from trainer.console.setup.products import Product, latest_trained, read_product

Move = Literal["shadow", "live", "settings", "end_shadow", "back"]


def standing(database: Database, row: int, states: Mapping[str, StationState]) -> dict[str, Any]:
    """What the product's camera is doing. `live` and `shadow` say whether its latest model, taught or not, is so."""
    with database.reading() as db:
        product, trained = read_product(db, row), latest_trained(db, row)
        state, camera = states.get(product.station or "", StationState()), product.camera or ""
        running, models = state.models.get(camera), state.model_state
        live = bool(trained and running and root_of(db, running) == trained["model"])
    shadow = models.shadows.get(camera) if models else None
    rates = state.stats.cameras.get(camera) if state.stats else None
    in_shadow = bool(trained and shadow == trained["model"])
    counts = rates.shadow if in_shadow and rates and rates.shadow and rates.shadow.model == shadow else None
    in_use = {"direction": "down", "rules": []} | (models.settings.get(camera, {}) if models else {})
    return {
        "status": state.status,
        "accepts_updates": models.accepts_updates if models else None,
        "recipe": models and models.recipe,
        "model": running,
        "live": live,
        "settings": in_use,
        "has_settings": _settings(product).items() <= in_use.items(),
        "shadow": in_shadow,
        "counts": counts and counts.model_dump(),
    }


def move(database: Database, deployer: Deployer, folder: Path, row: int, where: Move) -> dict[str, Any]:
    """Returns the station's answer. Raises BeltsightError for its refusal too."""
    with database.writing() as db:
        product, trained = read_product(db, row), latest_trained(db, row)
        station, camera = camera_of(product)
        if trained is None:
            raise BeltsightError("Train a model first.")
        db.execute("UPDATE trained SET sent = 1 WHERE model = ?", [trained["model"]])
    models = deployer.state_of(station).model_state
    settings = _settings(product)
    push = partial(push_model, model=folder / trained["file"], recipe=product.name, settings=settings, choose=True)
    match where:
        case "shadow":
            return deployer.order(station, camera, partial(push, shadow=True))
        case "live":
            is_tried = models and models.shadows.get(camera) == trained["model"]
            return deployer.order(station, camera, promote_shadow if is_tried else push)
        case "settings":
            return deployer.order(station, camera, partial(push, model=None, choose=False))
        case "end_shadow":
            return deployer.order(station, camera, drop_shadow)
        case "back":
            return deployer.order(station, camera, partial(roll_back, recipe=product.name))


def _settings(product: Product) -> dict[str, Any]:
    """The region is part of the model."""
    belt = product.model_dump(include={"mm_per_pixel", "speed_m_per_min", "direction"}, exclude_none=True)
    return belt if product.rules is None else belt | {"rules": as_settings(product.rules)}
