"""The console's settings."""

import ipaddress
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.config.text import read_text
from edge_runtime.errors import BeltsightError

MIN_TOKEN_LENGTH = 16
_MAKE_TOKEN = "Make one with `openssl rand -hex 16 > token.txt`, and give --token-file token.txt."


@dataclass(frozen=True)
class ConsoleConfig:
    """The options of `beltsight console`. Raises BeltsightError for those that would leave it open to strangers."""

    broker: BrokerConfig
    state_dir: Path
    host: str = "127.0.0.1"
    port: int = 0
    token: str | None = field(default=None, repr=False)
    models: Sequence[Path] = ()
    key: Path | None = None
    pictures_mb: float = 2048
    keep_days: int = 90
    photos_mb: float = 8192
    keep_objects: int = 2_000_000

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise BeltsightError(f"--host {self.host} lets other machines in, so it needs a token. {_MAKE_TOKEN}")
        if self.token is not None and len(self.token) < MIN_TOKEN_LENGTH:
            raise BeltsightError(f"The token needs at least {MIN_TOKEN_LENGTH} characters. {_MAKE_TOKEN}")
        for path in self.models:
            if not path.exists():
                raise BeltsightError(f"{path}: does not exist. Give --models a model, or a folder that holds some.")

    @property
    def picture_share_bytes(self) -> int:
        """Previews and reviewed frames each have half of the limit."""
        return int(self.pictures_mb * 2**20 / 2)


def is_loopback(host: str) -> bool:
    """Whether a name or an address can only mean this machine."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def default_state_dir() -> Path:
    """Beside the stations' folders, under a name that no station can have."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "beltsight", ".console")


def read_token(path: Path) -> str:
    """The secret in a file. Raises BeltsightError."""
    return read_text(path, _MAKE_TOKEN).strip()
