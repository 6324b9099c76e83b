"""What all sections of a station file share: strict keys, paths, and messages that never echo a value."""

import difflib
import os
import re
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo, model_validator

from edge_runtime.errors import BeltsightError


def local_path(value: Any, info: ValidationInfo) -> Any:
    """A path in a station file is relative to that file, and may use backslashes. Others are taken as they are."""
    if not isinstance(value, str) or not info.context:
        return value
    if re.search(r"[\x00-\x1f]", value):
        raise ValueError("a backslash between double quotes became a control character. Write the path with /")
    if os.name != "nt" and PureWindowsPath(value).drive:
        raise ValueError("is a Windows path, and this machine does not run Windows. Give the path on this machine")
    return info.context["folder"] / Path(value.replace("\\", "/")).expanduser()


LocalPath = Annotated[Path, BeforeValidator(local_path)]


class Section(BaseModel):
    """A table of settings in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    @classmethod
    def known_keys(cls) -> list[str]:
        """Those that a user may write."""
        return [key for key, field in cls.model_fields.items() if not field.exclude]

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, table: Any) -> Any:
        keys = cls.known_keys()
        unknown = [key for key in table if key not in {*keys, *cls.model_fields}] if isinstance(table, dict) else []
        if unknown:
            near = difflib.get_close_matches(unknown[0], keys, n=2)
            cure = f"Did you mean {' or '.join(near)}?" if near else f"The keys are {', '.join(keys)}"
            raise ValueError(f"unknown key {', '.join(map(repr, unknown))}. {cure}")
        return table

    @classmethod
    def checked(cls, table: dict[str, Any], file: Path | None = None) -> Self:
        """Validate a table that came from `file`, or from the command line. Raises BeltsightError."""
        try:
            return cls.model_validate(table, context=file and {"folder": file.absolute().parent})
        except ValidationError as error:
            lines = []
            for problem in error.errors():
                key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
                text = "is missing" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
                lines.append(": ".join(str(part) for part in (file, key, text) if part))
            raise BeltsightError("\n".join(lines)) from None
