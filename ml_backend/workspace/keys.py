"""The workspace's secrets. Each is read when it is used, so a changed one takes effect at once."""

import hmac
import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from ml_backend.workspace.files import write_secret
from ml_backend.workspace.paths import Paths


@dataclass(frozen=True)
class Keys:
    paths: Paths

    def backend_secret(self) -> str:
        return self._read("backend-secret")

    def picture_key(self) -> str:
        """Whatever shows pictures without a login follows from it: the crops' signatures and the gallery's key."""
        return self._read("picture-key")

    def replace_picture_key(self) -> None:
        write_secret(self.paths.private("picture-key"), secrets.token_urlsafe(32))

    def _read(self, name: str) -> str:
        path = self.paths.private(name)
        if secret := _secret_in(path):
            return secret
        with self.paths.lock("secret"):
            if not _secret_in(path):
                write_secret(path, secrets.token_urlsafe(32))
        return _secret_in(path)


def _secret_in(path: Path) -> str:
    """Empty if the file is missing or damaged. What is left of one that was cut short could be guessed."""
    content = path.read_bytes().strip() if path.exists() else b""
    return content.decode() if re.fullmatch(rb"[!-~]{32,}", content) else ""


def signature(key: str, text: str) -> str:
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()[:32]


def gallery_key(picture_key: str) -> str:
    """It lets annotators look people up, and nothing else."""
    return signature(picture_key, "gallery")
