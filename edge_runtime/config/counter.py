"""A camera's `counter`: the PLC register that counts an encoder's pulses."""

from typing import Literal

from pydantic import field_validator

from edge_runtime.config.modbus import Address, ModbusConfig


class CounterConfig(ModbusConfig):
    """A register of a Modbus TCP device, which may wrap around. docs/belt.md explains each key."""

    address: Address
    input_register: bool = False
    bits: Literal[16, 32] = 16
    low_word_first: bool = False
    mm_per_count: float

    @field_validator("mm_per_count")
    @classmethod
    def _check_step(cls, mm: float) -> float:
        if not mm:
            raise ValueError("give the belt's travel for one count. It is negative if the counter counts down")
        return mm
