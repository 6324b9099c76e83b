"""What every section that names a Modbus TCP device has in common."""

from typing import Annotated

from pydantic import Field

from edge_runtime.config.section import Section

Port = Annotated[int, Field(ge=1, le=65535)]
Address = Annotated[int, Field(ge=0, le=65535)]
"""Of a coil or a register, counted from 0."""


class ModbusConfig(Section):
    """Where a Modbus TCP device is."""

    host: str
    port: Port = 502
    device_id: int = Field(1, ge=0, le=255)
