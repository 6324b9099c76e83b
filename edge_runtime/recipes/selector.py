"""A PLC's holding register that chooses the recipe."""

import threading
from collections.abc import Callable

from edge_runtime.config.recipes import RecipeRegisterConfig
from edge_runtime.reject.modbus import ModbusDevice
from edge_runtime.updates.store import ModelStore

POLL_S = 0.1
TIMEOUT_S = 0.5


class Selector:
    """While the device does not answer, the recipe stays as it is, and `warning` says so."""

    def __init__(self, config: RecipeRegisterConfig) -> None:
        self.warning: str | None = None
        self._config = config
        self._device = ModbusDevice(config, TIMEOUT_S)

    def run(self, take: Callable[[int], object], store: ModelStore, stop: threading.Event) -> None:
        """Hand each reading to `take`, and answer with the number of the recipe in use, until `stop` is set."""
        trouble = f"The recipe register on {self._config.host} does not answer. Check [recipe_register] and the PLC."
        while not stop.wait(POLL_S):
            self.warning = None if self._exchange(take, store) else trouble
        self._device.close()

    def _exchange(self, take: Callable[[int], object], store: ModelStore) -> bool:
        config = self._config
        if not (words := self._device.read_registers(config.address, 1)):
            return False
        take(words[0])
        in_use = store.numbers.get(store.recipe, 0)
        return config.answer_address is None or self._device.write_register(config.answer_address, in_use)
