"""Loose objects: learning the empty belt, and turning photos and videos into one example for each object."""
