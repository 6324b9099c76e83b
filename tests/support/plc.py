"""A Modbus TCP device on loopback, which can be made slow, restarted, or given coils that do not work."""

import socket
import struct
import threading
import time
from collections import Counter
from contextlib import suppress

READ_REGISTERS, WRITE_SINGLE_COIL, WRITE_REGISTER, WRITE_COILS = 3, 5, 6, 15
ILLEGAL_ADDRESS = 2
COILS = 32


class Plc:
    """`edges` holds (time, coil, value) for each change of a coil."""

    def __init__(self):
        self.coils, self.edges, self.delay_s, self.stuck = {}, [], 0, set()
        self.functions, self.registers = Counter(), Counter()
        self._server = socket.create_server(("127.0.0.1", 0))
        self._connections = []
        self.settings = {"host": "127.0.0.1", "port": self._server.getsockname()[1]}

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_exception):
        self._server.close()
        self.restart()

    def restart(self):
        """Drop every connection, and clear every coil."""
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for coil in list(self.coils):
            self._set(coil, False)

    def changes(self, coil):
        return [(at_s, on) for at_s, changed, on in self.edges if changed == coil]

    def _set(self, coil, on):
        if on != self.coils.get(coil, False) and coil not in self.stuck:
            self.coils[coil] = on
            self.edges.append((time.monotonic(), coil, on))

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connections.append(self._server.accept()[0])
                threading.Thread(target=self._serve, args=[self._connections[-1]], daemon=True).start()

    def _serve(self, connection):
        with connection, suppress(OSError):
            while len(request := connection.recv(12, socket.MSG_WAITALL)) == 12:
                function, coil, value = struct.unpack(">BHH", request[7:])
                self.functions[function] += 1
                if function == WRITE_COILS:
                    bits = int.from_bytes(connection.recv(1 + (value + 7) // 8, socket.MSG_WAITALL)[1:], "little")
                if coil >= COILS:
                    answer = bytes([function | 128, ILLEGAL_ADDRESS])
                elif function == READ_REGISTERS:
                    words = [self.registers[coil + index] for index in range(value)]
                    answer = struct.pack(f">BB{value}H", function, 2 * value, *words)
                elif function == WRITE_REGISTER:
                    self.registers[coil] = value
                    answer = request[7:]
                elif function == WRITE_SINGLE_COIL:
                    self._set(coil, bool(value))
                    answer = request[7:]
                elif function == WRITE_COILS:
                    for lane in range(value):
                        self._set(coil + lane, bool(bits >> lane & 1))
                    answer = request[7:]
                else:
                    bits, size = (
                        sum(self.coils.get(coil + lane, False) << lane for lane in range(value)),
                        (value + 7) // 8,
                    )
                    answer = bytes([function, size]) + bits.to_bytes(size, "little")
                time.sleep(self.delay_s)
                connection.sendall(request[:4] + struct.pack(">H", len(answer) + 1) + request[6:7] + answer)
