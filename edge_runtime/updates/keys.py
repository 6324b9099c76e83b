"""Ed25519 keys in PEM files, as `openssl genpkey -algorithm ed25519` also writes them."""

import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from edge_runtime.atomic import write_atomically
from edge_runtime.config.text import read_text
from edge_runtime.errors import BeltsightError

_PEM = serialization.Encoding.PEM
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm)


def generate_keys(private_path: Path) -> Path:
    """Write a private key that only its owner can read. Returns the path of the public key beside it."""
    public_path = private_path.with_suffix(".pub")
    if public_path == private_path:
        raise BeltsightError(
            f"{private_path}: .pub is for the public key. Name the private one, such as beltsight.key."
        )
    for path in (private_path, public_path):
        if path.exists():
            raise BeltsightError(f"{path}: exists already, and stations may trust it. Give another name.")
    key = Ed25519PrivateKey.generate()
    private_path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(private_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    write_atomically(public_path, key.public_key().public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo))
    return public_path


def load_private_key(path: Path) -> Ed25519PrivateKey:
    """Raises BeltsightError."""
    cure = "Give the .key file from `beltsight keygen`."
    problem = BeltsightError(f"{path}: cannot be read as a private key. {cure}")
    try:
        key = serialization.load_pem_private_key(read_text(path, cure).encode(), password=None)
    except _UNREADABLE as error:
        raise problem from error
    if not isinstance(key, Ed25519PrivateKey):
        raise problem
    return key


def load_public_key(path: Path) -> Ed25519PublicKey:
    """Raises BeltsightError."""
    cure = "Give the .pub file from `beltsight keygen`."
    problem = BeltsightError(f"{path}: cannot be read as a public key. {cure}")
    try:
        key = serialization.load_pem_public_key(read_text(path, cure).encode())
    except _UNREADABLE as error:
        raise problem from error
    if not isinstance(key, Ed25519PublicKey):
        raise problem
    return key
