"""Feature standardisation."""

from trainer.methods.backend import Array, namespace
from trainer.methods.linalg import squared_norms

ROUNDING = 1e-12
"""A feature whose spread is under this share of its magnitude varies only by rounding."""


def feature_scale(mean: Array, variance: Array) -> Array:
    """Each feature's standard deviation. A constant feature takes the mean of the others', or 1 if all are constant."""
    xp = namespace(mean)
    deviation = xp.sqrt(variance)
    varies = deviation > ROUNDING * xp.abs(mean)
    return xp.where(varies, deviation, float(xp.mean(deviation[varies])) if xp.any(varies) else 1.0)


def centre(X: Array) -> tuple[Array, Array]:
    """(X - mean, mean). Working from the first row leaves a constant feature exactly 0."""
    centred = X - X[0, :]
    shift = namespace(X).mean(centred, axis=0)
    centred -= shift
    return centred, X[0, :] + shift


def standardise(X: Array, *, rescale: bool) -> tuple[Array, Array, Array]:
    """((X - mean) / scale, mean, scale), where scale is 1 unless `rescale`."""
    centred, mean = centre(X)
    if not rescale:
        return centred, mean, namespace(X).ones_like(mean)
    scale = feature_scale(mean, squared_norms(centred, axis=0) / X.shape[0])
    centred /= scale
    return centred, mean, scale
