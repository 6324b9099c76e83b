"""Errors that a user can cure. Each message names the file or value, and what to do next."""


class BeltsightError(Exception):
    """Bad input or a missing part. Commands print the message and exit with status 1."""


class FrameError(BeltsightError):
    """One frame cannot be inspected. It gets no verdict; other frames can go on."""


class InferenceError(FrameError):
    """A frame is sound, but the model failed on it."""


class ModelError(BeltsightError):
    """A file is not a model that this release can run."""
