"""A double click posts one form twice. The second post gets the first one's reply, and does nothing."""

import threading
import time
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from flask import request

from ml_backend.web.dashboard.replies import Reply

Arguments = ParamSpec("Arguments")
_REMEMBERED_SECONDS = 10


class Repeats:
    """Each view of a page puts a random `view` in its forms, so the same action from a later view is no repeat."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._replies: dict[object, tuple[float, Reply]] = {}

    def ignored_in(self, action: Callable[Arguments, Reply]) -> Callable[Arguments, Reply]:
        @wraps(action)
        def once(*values: Arguments.args, **named: Arguments.kwargs) -> Reply:
            post = request.path, tuple(request.form.items(multi=True))
            with self._lock:
                oldest = time.monotonic() - _REMEMBERED_SECONDS
                self._replies = {key: kept for key, kept in self._replies.items() if kept[0] > oldest}
                if post not in self._replies or "view" not in request.form:
                    reply = action(*values, **named)
                    self._replies[post] = time.monotonic(), reply
                return self._replies[post][1]

        return once
