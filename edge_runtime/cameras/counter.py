"""Reading an encoder's count from a PLC."""

import threading
import time
from collections import deque

from edge_runtime.belt.odometer import Count
from edge_runtime.config.counter import CounterConfig
from edge_runtime.reject.modbus import ModbusDevice

POLL_S, RETRY_S = 0.01, 0.2


class CounterReader:
    """Reads the register on a thread of its own. A value is timed half-way between the request and its answer."""

    def __init__(self, counter: CounterConfig) -> None:
        self._counter = counter
        self._device = ModbusDevice(counter)
        self._counts: deque[Count] = deque(maxlen=10_000)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="counter", daemon=True)

    def start(self) -> None:
        """Begin reading, unless it has begun."""
        if not self._thread.ident:
            self._thread.start()

    def stop(self) -> None:
        """Ask the thread to disconnect."""
        self._stopped.set()

    def take(self) -> list[Count]:
        """The values since the last call."""
        return [self._counts.popleft() for _ in range(len(self._counts))]

    def _run(self) -> None:
        counter, wait_s = self._counter, 0.0
        while not self._stopped.wait(wait_s):
            asked_s = time.monotonic()
            words = self._device.read_registers(counter.address, counter.bits // 16, inputs=counter.input_register)
            if words:
                lowest_first = words if counter.low_word_first else words[::-1]
                value = sum(word << 16 * place for place, word in enumerate(lowest_first))
                self._counts.append(Count((asked_s + time.monotonic()) / 2, value))
            wait_s = POLL_S if words else RETRY_S
        self._device.close()
