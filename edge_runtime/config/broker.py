"""The [broker] section, which `watch`, `push` and the console use too."""

import ssl
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from edge_runtime.config.login import Login
from edge_runtime.config.section import LocalPath
from edge_runtime.errors import BeltsightError

PORTS = {"mqtt": 1883, "mqtts": 8883}


class BrokerConfig(Login):
    """Where the MQTT broker is, and how to log in: `BrokerConfig(url="mqtt://127.0.0.1:1883")`."""

    url: str
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    ca_file: LocalPath | None = None
    cert_file: LocalPath | None = None
    key_file: LocalPath | None = None
    keepalive_s: int = Field(10, ge=1, le=65535)
    trust_acknowledgements: bool = False
    """MQTT 3.1.1 acknowledges what it denies, so a station waits to receive each event back unless this is set."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            if parts.scheme in PORTS and parts.hostname and parts.hostname.encode("idna") and parts.port != 0:
                return f"{parts.scheme}://{parts.netloc}"
        except ValueError:
            pass
        raise ValueError("write the broker's address as mqtt://HOST:PORT or, for TLS, mqtts://HOST:PORT")

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.url.startswith("mqtts:"):
            raise ValueError("certificates are given, but mqtt:// is not encrypted. Write mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def address(self) -> tuple[str, int]:
        """Host and port."""
        parts = urlsplit(self.url)
        return str(parts.hostname), parts.port or PORTS[parts.scheme]

    def tls(self) -> ssl.SSLContext | None:
        """For mqtts://, a context that verifies the broker's certificate and name."""
        if not self.url.startswith("mqtts:"):
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            files = ", ".join(str(file) for file in (self.ca_file, self.cert_file, self.key_file) if file)
            raise BeltsightError(
                f"{files}: cannot be loaded ({error}). Give PEM (Base-64) files with no passphrase, saved as UTF-8."
            ) from error
        return context
