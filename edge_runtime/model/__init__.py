"""The model file: its metadata, how it is opened, and how its outputs become a verdict."""
