"""What the projecting estimators share: input checks and `transform`."""

from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from trainer.methods.backend import Array, is_foreign, namespace, to_numpy, zeros
from trainer.methods.labels import Labels, read_labels
from trainer.methods.linalg import column_signs
from trainer.methods.projection import Projection


class Projector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A supervised transformer whose fitted form is one `Projection`."""

    _takes_multi_hot: ClassVar[bool] = False
    projection_: Projection

    def transform(self, X: Array) -> Array:
        """Project (n_samples, n_features) to float64 (n_samples, n_components)."""
        check_is_fitted(self, "projection_")
        return self.projection_.apply(self._read_samples(X, reset=False))

    @property
    def _n_features_out(self) -> int:
        return self.projection_.n_components

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _check_settings(self) -> None:
        """Raise ValueError for a setting that is out of range. A method that has settings overrides this."""

    def _read_samples(self, X: Array, *, reset: bool) -> Array:
        """X as finite float64 in its own library. scikit-learn's check would move a GPU array to numpy."""
        if not is_foreign(X):
            return validate_data(self, X, reset=reset, dtype=np.float64)
        xp = namespace(X)
        if X.ndim != 2 or 0 in X.shape:
            raise ValueError(f"X has shape {X.shape}. Give a matrix with a row a sample and a column a feature.")
        X = xp.astype(X, xp.float64, copy=False)
        if not xp.all(xp.isfinite(X)):
            raise ValueError("Input X contains NaN or infinity. Remove those samples or fill the values in.")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _read_training_set(self, X: Array, y: Array) -> tuple[Array, Labels]:
        """Check the settings and the data at the start of `fit`, and record `classes_`."""
        self._check_settings()
        X = self._read_samples(X, reset=True)
        labels = read_labels(y, X.shape[0], allow_multi_hot=self._takes_multi_hot)
        if (labels.indicator == labels.indicator[0]).all():
            raise ValueError(f"{type(self).__name__} got samples of only one class. Add samples of a second.")
        self.classes_ = labels.classes
        return X, labels


def eigenvector_projection(mean: Array, scale: Array, directions: Array) -> Projection:
    """The linear projection onto `directions` (n_features, n_components), with their signs made reproducible."""
    matrix = to_numpy(directions)
    return Projection(mean, scale, matrix * column_signs(matrix), zeros(matrix, matrix.shape[1]))
