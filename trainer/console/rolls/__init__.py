"""Rolls, and their grades."""
