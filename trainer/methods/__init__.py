"""The discriminant methods and their classifiers: arrays in, arrays out."""

from trainer.methods.i3elda import I3ELDA
from trainer.methods.ilda import ILDA
from trainer.methods.kcca import KCCA
from trainer.methods.kernel import Kernel
from trainer.methods.projection import Projection

__all__ = ["I3ELDA", "ILDA", "KCCA", "Kernel", "Projection"]
