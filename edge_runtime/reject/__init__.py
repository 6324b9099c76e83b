"""The reject signal: when a coil must be on, and the Modbus device that has it."""
