"""The discriminant methods and their classifiers: arrays in, arrays out."""

from trainer.methods.e3lda import E3LDA
from trainer.methods.fisherfaces import Fisherfaces
from trainer.methods.i3elda import I3ELDA
from trainer.methods.ilda import ILDA
from trainer.methods.kcca import KCCA
from trainer.methods.kernel import Kernel
from trainer.methods.knn import KNN
from trainer.methods.multilabel import MIMLKNN, MLKNN
from trainer.methods.projection import Projection

__all__ = ["E3LDA", "I3ELDA", "ILDA", "KCCA", "KNN", "MIMLKNN", "MLKNN", "Fisherfaces", "Kernel", "Projection"]
