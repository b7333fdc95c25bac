"""The owner's secret, from which noise, decoys and the watermark are drawn."""

import hashlib
import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recwarden.errors import RecwardenError

_LEAST_CHARACTERS = 32


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        # An editor may add a line break or a byte order mark, and the key must stay the same.
        secret = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf").strip()
        if len(secret) < _LEAST_CHARACTERS or not secret.isascii() or not secret.decode().isprintable():
            raise RecwardenError(
                f"{path} is no key: that is one line of {_LEAST_CHARACTERS} ASCII characters or more, "
                "as `recwarden watermark key` writes"
            )
        return cls(secret)

    @classmethod
    def create(cls, path: Path) -> Self:
        """A new key, in a new file that only its owner can read."""
        key = cls(secrets.token_hex(32).encode())
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            raise RecwardenError(f"{path} exists: a lost key can verify no copy, so choose another name") from None
        with os.fdopen(descriptor, "wb") as file:
            file.write(key.secret + b"\n")
        return key

    @classmethod
    def for_trials(cls, seed: int) -> Self:
        """No secret. Audits and studies use it, so that the owner's key is never near their files."""
        return cls(f"trial {seed}".encode())

    def uniforms(self, purpose: str, ids: Sequence[str], count: int) -> NDArray[np.float64]:
        """`count` numbers between 0 and 1 that depend on the key, the purpose and the ids alone."""
        message = hashlib.sha256(self.secret).digest() + repr((purpose, *ids)).encode()
        words = np.frombuffer(hashlib.shake_256(message).digest(4 * count), "<u4")
        return (words.astype(np.float64) + 0.5) / 2.0**32

    def normal(self, purpose: str, item: str) -> float:
        """A standard normal draw for one item. A stored watermark depends on it, so it must never change."""
        message = hashlib.sha256(self.secret).digest() + f"{purpose}\0{item}".encode(errors="surrogatepass")
        word = int.from_bytes(hashlib.shake_256(message).digest(6))
        return NormalDist().inv_cdf((word + 0.5) / 2**48)
