"""A PLC's holding register that chooses the recipe."""

import logging
import threading
from collections.abc import Callable

from edge_runtime.config.recipes import RecipeRegisterConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.updates.store import ModelStore

POLL_S = 0.1
TIMEOUT_S = 0.5


class Selector:
    """While the device does not answer, the recipe stays as it is, and `warning` says so."""

    def __init__(self, config: RecipeRegisterConfig) -> None:
        try:
            from pymodbus.client import ModbusTcpClient
            from pymodbus.exceptions import ModbusException
        except ImportError as error:
            raise BeltsightError("[recipe_register] needs pymodbus: pip install 'beltsight[modbus]'.") from error
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # an outage is reported once, as a warning
        self.warning: str | None = None
        self._config = config
        self._failures = (ModbusException, OSError)
        self._client = ModbusTcpClient(config.host, port=config.port, timeout=TIMEOUT_S, retries=0)

    def run(self, take: Callable[[int], object], store: ModelStore, stop: threading.Event) -> None:
        """Hand each reading to `take`, and answer with the number of the recipe in use, until `stop` is set."""
        config = self._config
        while not stop.wait(POLL_S):
            try:
                is_answered = self._exchange(take, store)
            except self._failures:
                is_answered = False
                self._client.close()  # or a late answer would be taken for the next request's
            trouble = f"The recipe register on {config.host} does not answer. Check [recipe_register] and the PLC."
            self.warning = None if is_answered else trouble
        self._client.close()

    def _exchange(self, take: Callable[[int], object], store: ModelStore) -> bool:
        config = self._config
        answer = self._client.read_holding_registers(config.address, count=1, device_id=config.device_id)
        if answer.isError() or not answer.registers:
            return False
        take(answer.registers[0])
        if config.answer_address is None:
            return True
        in_use = store.numbers.get(store.recipe, 0)
        return not self._client.write_register(config.answer_address, in_use, device_id=config.device_id).isError()
