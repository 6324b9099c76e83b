"""The line logic: results, ticks and commands in; findings and a plan for the gate out.

It runs on one thread, and has no lock, clock or I/O, so a test can drive it through any fault at any moment. `line`
is the way in. `camera` places each result on the belt and in its roll, and keeps `coverage`. `defects` decides what to
report, and what is `due` at the gate.
"""
