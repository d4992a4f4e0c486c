"""The workspace's secrets. Each is read when it is used, so a changed one takes effect at once."""

import hmac
import secrets
from dataclasses import dataclass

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
        if not path.exists():
            with self.paths.lock("secret"):
                if not path.exists():
                    write_secret(path, secrets.token_urlsafe(32))
        return path.read_text(encoding="utf-8").strip()


def signature(key: str, text: str) -> str:
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()[:32]


def gallery_key(picture_key: str) -> str:
    """It lets annotators look people up, and nothing else."""
    return signature(picture_key, "gallery")
