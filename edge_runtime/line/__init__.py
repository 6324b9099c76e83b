"""The line logic: results, ticks and commands in; findings and a plan for the gate out.

It runs on one thread, and has no lock, clock or I/O, so a test can drive it through any fault at any moment. `line`
is the way in. Each camera's results pass through `camera`, which keeps `coverage`, tracks defects and fills `due`.
"""
