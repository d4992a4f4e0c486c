"""Who is asking: the lead, with the backend's secret, or an annotator, with the gallery's key."""

import hmac
from dataclasses import dataclass

from flask import Request

from ml_backend.workspace.keys import Keys, gallery_key, signature

COOKIE = "reid_gallery"


@dataclass(frozen=True)
class Access:
    keys: Keys

    @property
    def gallery_key(self) -> str:
        return gallery_key(self.keys.picture_key())

    def lead(self, request: Request) -> str | None:
        """The user name goes in the log beside each correction."""
        given, secret = request.authorization, self.keys.backend_secret()
        # Label Studio sends it as a Basic password to the backend, and as a Bearer token to the webhook.
        if given and _equal(given.password, secret):
            return (given.username or "").strip() or "lead"
        return "lead" if _equal(request.headers.get("Authorization"), f"Bearer {secret}") else None

    def is_gallery_key(self, given: str | None) -> bool:
        return _equal(given, self.gallery_key)

    @property
    def cookie(self) -> str:
        """Cookies ignore ports, so each workspace on a host needs a name of its own."""
        return f"{COOKIE}_{self._derived('cookie')[:8]}"

    @property
    def form_token(self) -> str:
        return self._derived("form")

    def is_own_form(self, request: Request) -> bool:
        """A browser adds the lead's password to any site's post, but only our pages hold the token."""
        from_here = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
        return from_here and _equal(request.form.get("token"), self.form_token)

    def _derived(self, purpose: str) -> str:
        return signature(self.keys.backend_secret(), purpose)


def _equal(given: str | None, wanted: str) -> bool:
    return hmac.compare_digest((given or "").encode(), wanted.encode())
