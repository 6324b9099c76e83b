"""The JSON Schema of a station's messages: `python -m edge_runtime.events.schema > docs/events.schema.json`."""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from edge_runtime.events.reading import MESSAGE_TYPES


def json_schema() -> dict[str, Any]:
    """The document describes a defect event. The other messages are under `$defs`."""
    _, schema = models_json_schema([(kind, "serialization") for kind in MESSAGE_TYPES.values()])
    for definition in schema["$defs"].values():
        definition["required"] += [name for name in ("schema", "sequence") if name in definition["properties"]]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "$ref": "#/$defs/Defect", **schema}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
