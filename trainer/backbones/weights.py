"""Pretrained weights: fetched by name with a pinned checksum, or read from a file that the user names."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from edge_runtime.errors import BeltsightError

Weights = dict[str, NDArray[np.float32]]

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])
ANSWER_TIMEOUT_S = 10.0
_FILE = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """The `model.safetensors` of a repository on huggingface.co."""

    repository: str
    sha256: str

    def load(self, files: Sequence[Path] = ()) -> Weights:
        """The weights. If `files` are given they must be among them, and nothing is downloaded."""
        for path in files or [self._fetch()]:
            content = path.read_bytes()
            if hashlib.sha256(content).hexdigest() == self.sha256:
                return load(content)
        raise BeltsightError(
            f"{', '.join(map(str, files)) or path}: not the weights of {self.repository}, whose SHA-256 is "
            f"{self.sha256}. Download {self._address} again, and give it with --weights FILE."
        )

    @property
    def _address(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/main/{_FILE}"

    def _fetch(self) -> Path:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

        if isinstance(cached := try_to_load_from_cache(self.repository, _FILE), str):
            return Path(cached)
        try:
            # Asked once first, since the download tries a silent server again and again, for minutes.
            get_hf_file_metadata(hf_hub_url(self.repository, _FILE), timeout=ANSWER_TIMEOUT_S)
            return Path(hf_hub_download(self.repository, _FILE))
        except Exception as error:  # the hub's client lets its HTTP library's errors through
            raise BeltsightError(
                f"The weights of {self.repository} could not be downloaded ({type(error).__name__}). Either fetch "
                f"{self._address} on another computer and give it with --weights FILE, or train with "
                "--descriptor texture, which needs no weights."
            ) from error


MOBILENET = Checkpoint(
    "timm/mobilenetv3_large_100.ra_in1k", "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85"
)
DINOV2_SMALL = Checkpoint(
    "timm/vit_small_patch14_dinov2.lvd142m", "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081"
)


def for_raw_pixels(kernel: NDArray[np.floating], bias: NDArray[np.floating], channels: int) -> tuple[NDArray, NDArray]:
    """A first convolution that expects normalised RGB, rewritten for grey or BGR values from 0 to 255."""
    kernel = kernel / IMAGENET_DEVIATION[:, None, None]
    bias = bias - kernel.sum(axis=(2, 3)) @ IMAGENET_MEAN
    return (kernel.sum(axis=1, keepdims=True) if channels == 1 else kernel[:, ::-1]) / 255, bias
