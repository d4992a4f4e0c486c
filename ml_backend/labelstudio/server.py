"""A Label Studio server, through its SDK, with failures put into words."""

import base64
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from email.utils import formatdate, parsedate_to_datetime
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from ml_backend.errors import ReidError

Json = dict[str, Any]
# The screen's styles lean on this release's class names.
VERSION = "1.23.2"
# Label Studio serves Submits slowly while it works on a long listing or import.
AT_ONCE = 40
# The list applies to a task and to each of its annotations alike.
_LISTED_FIELDS = (
    "id,meta,is_labeled,overlap,annotations,result,updated_at,was_cancelled,completed_by,updated_by,"
    "parent_prediction,lead_time,cancelled_annotations"
)


class LabelStudioError(ReidError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class ProjectSummary:
    id: int
    created: float
    description: str
    label_config: str
    tasks: int
    instructions: str
    sampling: str
    model_version: str

    @classmethod
    def of(cls, project: Any) -> "ProjectSummary":
        created = project.created_at.timestamp()
        return cls(
            project.id,
            created,
            project.description or "",
            project.label_config or "",
            project.task_number or 0,
            project.expert_instruction or "",
            project.sampling or "",
            project.model_version or "",
        )


class Server:
    def __init__(self, url: str, token: str) -> None:
        if not (token.isascii() and token.isprintable() and token):
            raise ReidError("The Label Studio token is empty or has stray characters. Copy it again.")
        self.url, self.token = url, token
        self._http = _client(url)
        with self.doing("use the token"):
            # No retries: an import that is sent twice queues its crops twice.
            self.sdk = LabelStudio(base_url=url, api_key=token, httpx_client=self._http, max_retries=0)  # type: ignore[no-untyped-call]

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise LabelStudioError(
                f"Could not reach Label Studio at {self.url} to {what} ({type(error).__name__}). "
                "Check that it is running at that address."
            ) from error
        except ApiError as error:
            raise _refusal(self.url, what, error.status_code, error.body) from error

    def describe_version(self) -> str:
        version = str(self._call("tell its version", "GET", "/api/version/", None)[1].get("release"))
        if version == VERSION:
            return f"Label Studio is {VERSION}, on which the screen is tested."
        return (
            f"Label Studio is {version[:40]}, and the screen is tested on {VERSION} alone. "
            "Before the team starts, open a task, and check its cards, pages and keys."
        )

    def projects(self) -> list[ProjectSummary]:
        with self.doing("list the projects"):
            return list(map(ProjectSummary.of, self.sdk.projects.list()))

    def project(self, project: int) -> ProjectSummary | None:
        try:
            with self.doing("show the project"):
                return ProjectSummary.of(self.sdk.projects.get(project))
        except LabelStudioError as error:
            if error.status == 404:
                return None
            raise

    def linked_project(self, project: int, created: float) -> ProjectSummary:
        found = self.project(project)
        if found is None or found.created != created:
            raise LabelStudioError(
                f"Project {project} is gone from Label Studio at {self.url}. Its answers "
                "are safe in the workspace. Run `reid connect`, or restart `reid up`, to carry on in a new one."
            )
        return found

    def task(self, project: int, task: int) -> Json | None:
        """From the listing: asking for the task itself would make it count as served."""
        _, page = next(self._pages(project, f"{_LISTED_FIELDS},data", None, task - 1, size=1))
        return next((found for found in page if found["id"] == task), None)

    def update(self, project: int, task: int, **fields: object) -> Json:
        """Returns the task. With `review`, Label Studio does not work out every column of its list, twice."""
        return self._call(
            "update a task", "PATCH", f"/api/tasks/{task}/", {"project": project, **fields}, review="true"
        )[1]

    def update_prediction(self, prediction: int, task: int, fields: Json) -> None:
        self._call("update a pre-fill", "PATCH", f"/api/predictions/{prediction}/", {"task": task, **fields})

    def tasks(
        self,
        project: int,
        changed_after: datetime | None = None,
        *,
        after: int = 0,
        pages: int | None = None,
        between_pages: Callable[[], None] | None = None,
    ) -> tuple[datetime, list[Json]]:
        """The server's time at the start, and the tasks with their annotations but not their bulky data."""
        listed = list(islice(self._pages(project, _LISTED_FIELDS, changed_after, after, between=between_pages), pages))
        return listed[0][0], [task for _, page in listed for task in page]

    def tasks_with_data(self, project: int, after: int = 0) -> Iterator[Json]:
        return (task for _, page in self._pages(project, "id,meta,data", None, after) for task in page)

    def tasks_with_annotations(self, project: int) -> Iterator[Json]:
        fields = f"{_LISTED_FIELDS},data,ground_truth"
        return (task for _, page in self._pages(project, fields, None, 0) for task in page)

    def download(self, url: str, most_bytes: int) -> bytes:
        """A task's image. The token goes to this server alone, and httpx drops it on a redirect to another."""
        if url.startswith("data:"):
            return base64.b64decode(url.partition(",")[2] + "==")
        target, own = httpx.URL(self.url + "/").join(url), httpx.URL(self.url)
        is_own = (target.scheme, target.netloc) == (own.scheme, own.netloc)
        headers, content = self.sdk.get_auth_headers() if is_own else {}, bytearray()
        try:
            with (
                _client(str(target)) as client,
                client.stream("GET", target, headers=headers, follow_redirects=True) as reply,
            ):
                for chunk in reply.raise_for_status().iter_bytes():
                    content += chunk
                    if len(content) > most_bytes:
                        raise LabelStudioError(f"it is over {most_bytes // 1_000_000} MB")
        except httpx.HTTPStatusError as error:
            raise LabelStudioError(f"its server answered HTTP {error.response.status_code}") from None
        except httpx.HTTPError as error:
            raise LabelStudioError(f"it could not be fetched ({type(error).__name__})") from None
        return bytes(content)

    def _pages(
        self,
        project: int,
        fields: str,
        changed_after: datetime | None,
        last: int,
        size: int = AT_ONCE,
        between: Callable[[], None] | None = None,
    ) -> Iterator[tuple[datetime, list[Json]]]:
        """Paged by id, since numbered pages skip a task when an earlier one is deleted meanwhile."""
        while True:
            filters = [_greater("id", "Number", last)]
            if changed_after:
                filters.append(_greater("updated_at", "Datetime", f"{changed_after:%Y-%m-%dT%H:%M:%S.%fZ}"))
            query = {"filters": {"conjunction": "and", "items": filters}, "ordering": ["tasks:id"]}
            sent_at, page = self._call(
                "list the tasks",
                "GET",
                "/api/tasks",
                None,
                project=project,
                page_size=size,
                fields="all",
                include=fields,
                query=json.dumps(query),
            )
            yield sent_at, page["tasks"]
            if len(page["tasks"]) >= page["total"] or not page["tasks"]:
                return
            last = page["tasks"][-1]["id"]
            if between:
                between()

    def serves(self, path: str, content: bytes) -> bool:
        with self.doing("fetch a thumbnail"):
            reply = self._http.get(self.url + path, headers=self.sdk.get_auth_headers())
        return reply.content == content

    def _call(
        self, what: str, method: str, path: str, body: Json | None, **parameters: str | int
    ) -> tuple[datetime, Json]:
        """Plain JSON, in the shape that webhooks have. The SDK's models would reshape it, slowly."""
        with self.doing(what):
            reply = self._http.request(
                method, self.url + path, json=body, params=parameters, headers=self.sdk.get_auth_headers()
            )
        if not reply.is_success:
            raise _refusal(self.url, what, reply.status_code, reply.text)
        try:
            # A bare uWSGI sends no date. If the clocks differ, the rolling listing finds what this one then misses.
            return parsedate_to_datetime(reply.headers.get("Date") or formatdate(usegmt=True)), reply.json()
        except ValueError:
            raise LabelStudioError(
                f"Label Studio at {self.url} was asked to {what}, and its reply broke off."
            ) from None


def is_healthy(url: str) -> bool:
    """For Label Studio or for the backend."""
    try:
        with _client(url) as client:
            return client.get(f"{url}/health", timeout=30, follow_redirects=True).is_success
    except httpx.HTTPError:
        return False


def fetch(url: str, password: str | None = None) -> bytes | None:
    """From the backend, at an address that the admin gave."""
    try:
        with _client(url) as client:
            return client.get(url, timeout=10, auth=("reid", password) if password else None).raise_for_status().content
    except httpx.HTTPError:
        return None


def _client(url: str) -> httpx.Client:
    # A proxy from the environment cannot reach this machine's loopback, and must not see the token.
    return httpx.Client(timeout=60, trust_env=urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"))


@cache
def server_at(url: str, token: str) -> Server:
    return Server(url, token)


def _greater(field: str, kind: str, value: object) -> Json:
    return {"filter": f"filter:tasks:{field}", "operator": "greater", "type": kind, "value": value}


def _refusal(url: str, what: str, status: int | None, body: object) -> LabelStudioError:
    if isinstance(body, dict):
        body = body.get("validation_errors") or body.get("detail") or body
    detail = " ".join(str(body).split())[:400]
    if status == 401:
        advice = "Copy a token from Account & Settings, and give it to `reid connect`."
        return LabelStudioError(f"Label Studio at {url} refused the token: {detail} {advice}", status)
    if detail.startswith("<"):
        detail = "it sent a web page. Check that this is the server's own address, with no /projects after it."
    return LabelStudioError(f"Label Studio at {url} would not {what} (HTTP {status}): {detail}", status)
