"""The one failure of a fit that is due to the samples alone, and that a caller may expect."""


class InseparableError(ValueError):
    """The classes coincide, so no direction separates them."""
