"""Addresses and passwords. A password is parted from its URL when it is read, so that no message can show it."""

import os
import re
from typing import Annotated, Any, Self
from urllib.parse import unquote

from pydantic import Field, SecretStr, model_validator

from edge_runtime.config.section import LocalPath, Section
from edge_runtime.config.text import read_text
from edge_runtime.errors import BeltsightError

# Greedy up to the last @, since people paste passwords that hold @, / or # without escaping them.
_URL_WITH_LOGIN = re.compile(r"(?P<scheme>\w+://)(?P<username>[^:]*?)(?::(?P<password>.*))?@(?P<rest>[^@]*)", re.S)


class Login(Section):
    """A user name, and where its password is."""

    username: str | None = None
    password_env: str | None = None
    password_file: LocalPath | None = None
    url_password: Annotated[SecretStr | None, Field(exclude=True)] = None

    @model_validator(mode="before")
    @classmethod
    def _take_login_from_url(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        if "password" in table:
            raise ValueError("a password does not belong in this file. Use password_env or password_file")
        for key in ("url", "source"):
            if isinstance(table.get(key), str) and (url := _URL_WITH_LOGIN.fullmatch(table[key])):
                table = table | {key: url["scheme"] + url["rest"], "username": unquote(url["username"])}
                if url["password"] is not None:
                    table["url_password"] = unquote(url["password"])
        return table

    @model_validator(mode="after")
    def _password_needs_user(self) -> Self:
        if (self.password_env or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        return self

    def password(self) -> str | None:
        """The password. Raises BeltsightError if it is not where the settings say."""
        if self.password_env:
            if self.password_env not in os.environ:
                raise BeltsightError(
                    f"The environment variable {self.password_env} is not set. Put the password in it."
                )
            return os.environ[self.password_env]
        if self.password_file:
            return read_text(self.password_file).rstrip()  # the `echo` of Windows adds a space
        return self.url_password.get_secret_value() if self.url_password else None
