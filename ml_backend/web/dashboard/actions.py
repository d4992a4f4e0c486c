"""What the forms do. Each goes on to the page that shows the result."""

import time
from collections.abc import Callable

from flask import g, redirect, request, url_for

from ml_backend.core.arrays import NOBODY
from ml_backend.curation.corrections import Corrector
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.web.dashboard.pages import whole_number
from ml_backend.web.dashboard.replies import Reply
from ml_backend.workspace.log import Action, Entry
from ml_backend.workspace.models import ModelState

_LISTS = {"unsettled": ".unsettled", "audit": ".audit"}


class Actions:
    def __init__(self, session: Session, changed: Callable[[], None]) -> None:
        self._session, self._changed = session, changed

    def merge(self, number: int) -> Reply:
        self._corrector().merge(number, whole_number(request.form.get("other", "")))
        return self._to_person(number)

    def settle_merge(self, number: int) -> Reply:
        corrector, other = self._corrector(), whole_number(request.form.get("other", ""))
        (corrector.merge if "same" in request.form else corrector.keep_apart)(number, other)
        return self._to(_LISTS.get(request.form.get("from", ""), ".unsettled"))

    def split(self, number: int) -> Reply:
        self._corrector().split(number, _crops())
        return self._to_person(number)

    def name(self, number: int) -> Reply:
        self._corrector().name(number, request.form.get("name", ""))
        return self._to_person(number)

    def move(self) -> Reply:
        self._corrector().move(_crops(), request.form.get("to", ""))
        if listed_on := _LISTS.get(request.form.get("from", "")):
            return self._to(listed_on)
        with self._session.current():
            target = int(self._session.labels.identity[_crops()[0]])
        return self._to_person(request.form.get("from", target, type=int))

    def undo(self, change: int) -> Reply:
        self._corrector().undo(change)
        return self._to_person(request.form.get("from", NOBODY, type=int))

    def roll_back(self) -> Reply:
        name, models = request.form.get("version", ""), self._session.workspace.models
        if not any(model.name == name and model.state == ModelState.PUBLISHED for model in models.all()):
            raise ReidError(f"There is no published model “{name[:40]}” to go back to.")
        workspace = self._session.workspace
        with workspace.database.transaction():
            workspace.state.roll_back_to = name
            workspace.log.append(Entry((), action=Action.ROLL_BACK, version=name, author=g.lead, given_at=time.time()))
        return self._to(".overview")

    def _corrector(self) -> Corrector:
        return Corrector(self._session, g.lead)

    def _to_person(self, number: int) -> Reply:
        with self._session.current():
            current = self._session.labels.merges.current(number)
            exists = current in self._session.labels.members
        return self._to(".person", number=current) if exists else self._to(".history")

    def _to(self, endpoint: str, number: int | None = None) -> Reply:
        self._changed()
        return redirect(url_for(endpoint, number=number), 303)


def _crops() -> list[int]:
    return [whole_number(text) for text in request.form.getlist("crop")]
