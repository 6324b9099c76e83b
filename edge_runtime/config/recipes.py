"""A [recipes.NAME] section, and the PLC register that chooses one."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.login import Login
from edge_runtime.config.modbus import Address, ModbusConfig
from edge_runtime.config.section import LocalPath, Section
from edge_runtime.mqtt.topics import check_name, composed

RecipeName = Annotated[str, AfterValidator(composed), AfterValidator(check_name)]
RecipeNumber = Annotated[int, Field(ge=1, le=65535)]

FIXED_KEYS = {
    *Login.model_fields,
    *("source", "workers", "threads", "software_trigger", "gate_distance_mm", "coil", "latency_ms"),
    *("max_frame_age_s", "frame_timeout_s", "silence_s", "frozen_s", "counter", "line_scan", "inspect_every_frame"),
}
"""They say how a camera is connected and mounted, which no change of product alters."""
CAMERA_KEYS = [key for key in CameraConfig.model_fields if key not in {*FIXED_KEYS, "model"}]


class Settings(Section, extra="allow"):
    """What a recipe sets for a camera, apart from its model: these two, and any of CAMERA_KEYS."""

    threshold: float | None = None
    region: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*super().known_keys(), *CAMERA_KEYS]

    @model_validator(mode="before")
    @classmethod
    def _refuse_fixed_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and (fixed := [key for key in table if key in FIXED_KEYS]):
            raise ValueError(f"{fixed[0]} is the same for every recipe. Set it under [cameras.NAME]")
        return table

    @property
    def given(self) -> dict[str, Any]:
        """The settings that were written."""
        return self.model_dump(include={"threshold", "region", *CAMERA_KEYS}, exclude_unset=True)

    def applied_to(self, camera: CameraConfig) -> CameraConfig:
        """The camera with these settings in place of its own. Raises BeltsightError."""
        return CameraConfig.checked(overlaid(dict(camera), self.model_extra)) if self.model_extra else camera


class CameraRecipe(Settings):
    """[recipes.NAME.cameras.CAMERA]."""

    model: LocalPath | None = None


class RecipeConfig(CameraRecipe):
    """Its own settings are for every camera, and those in `cameras` go over them. docs/recipes.md explains each."""

    number: RecipeNumber | None = None
    cameras: dict[str, CameraRecipe] = Field(default_factory=dict)

    def settings_for(self, camera: str) -> dict[str, Any]:
        """As a table for `Settings`."""
        return overlaid(self.given, self.cameras[camera].given if camera in self.cameras else {})


class RecipeRegisterConfig(ModbusConfig):
    """[recipe_register]: the holding register, on a Modbus TCP device, that has the wanted recipe's number."""

    address: Address
    answer_address: Address | None = None

    @model_validator(mode="after")
    def _check_addresses(self) -> "RecipeRegisterConfig":
        if self.address == self.answer_address:
            raise ValueError("answer_address would overwrite the PLC's choice. Give it a register of its own")
        return self


def overlaid(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Each setting of `over` replaces that of `under`. A camera's `features` do so one by one."""
    features = [table.get("features") for table in (under, over)]
    if isinstance(features[0], dict) and isinstance(features[1], dict):
        return under | over | {"features": features[0] | features[1]}
    return under | over
