"""Recipes: which model and settings each camera has, and changing them between two frames."""
