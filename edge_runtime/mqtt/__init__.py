"""Talking to the broker: topic names, a connection that mends itself, and a subscriber for tools."""
