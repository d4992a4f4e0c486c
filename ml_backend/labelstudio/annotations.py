"""What a Label Studio annotation says."""

import math
import re
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, Field

from ml_backend.core.questions.question import Answer, Reply, Subject, Verdict
from ml_backend.labelstudio.tasks import BY_TICKS, NEW, UNSURE, UNUSABLE

Id = Annotated[int, Field(ge=0, lt=2**63)]

# "different", "other" and "same:N" come from the screen of workspace format 1.
_WORDS = {NEW: Verdict.NONE, "different": Verdict.NONE, UNUSABLE: Verdict.UNUSABLE, UNSURE: Verdict.UNSURE}
_OTHER = "other"
_CARD = re.compile(r"(id|same):([1-9][0-9]{0,11})|crop:([0-9]{1,12})")


class User(BaseModel):
    id: Id


class Annotation(BaseModel):
    id: Id
    updated_at: AwareDatetime
    # Label Studio stores any JSON here without checking it.
    result: Any
    was_cancelled: bool
    completed_by: Id | User | None = None
    updated_by: Id | User | None = None
    parent_prediction: Id | None = None
    lead_time: float | None = None

    def answer(self) -> Answer:
        # A skip still carries the pre-fill in its result.
        reply, untouched = (Reply(Verdict.SKIPPED), False) if self.was_cancelled else self._read()
        user = self.completed_by if self.was_cancelled or self.updated_by is None else self.updated_by
        seconds = self.lead_time if self.lead_time is not None and 0 <= self.lead_time < math.inf else None
        annotator = user.id if isinstance(user, User) else user
        return Answer(self.id, reply, annotator, self.updated_at.timestamp(), seconds, untouched)

    def _read(self) -> tuple[Reply, bool]:
        # "Create annotations from predictions" copies results without a person saving them.
        if self.parent_prediction is not None and self.updated_by is None and self.lead_time is None:
            return Reply(Verdict.VOID), False
        try:
            result = _Result(self.result)
            return result.reply(), result.is_untouched()
        except _UnreadableError:
            return Reply(Verdict.VOID), False


class _UnreadableError(Exception):
    pass


class _Result:
    """As on the screen, a typed number outranks the buttons, and the buttons outrank the ticks."""

    def __init__(self, items: object) -> None:
        if not isinstance(items, list):
            raise _UnreadableError
        self._items = [item for item in items if isinstance(item, dict)]
        # Each Update adds a text, so the last one counts.
        version, bar, cards = "".join(self._strings("receipt", "text")[-1:]).partition("|")
        if not re.fullmatch(r"[0-9A-Za-z_-]{0,64}", version):
            raise _UnreadableError
        self._version, self._cards = version or None, cards.split() if bar else None

    def reply(self) -> Reply:
        # A typed number hides the cards, so the page that is open behind it may never have been seen.
        if typed := self._typed():
            return Reply(Verdict.TICKED, (_subject(f"id:{typed}"),), self._version)
        values, pages = self._pressed() or self._ticked(), frozenset({1, *self._open_page()})
        if len(values) == 1 and values[0] in _WORDS:
            return Reply(_WORDS[values[0]], (), self._version, pages)
        return Reply(Verdict.TICKED, tuple(dict.fromkeys(map(_subject, values))), self._version, pages)

    def is_untouched(self) -> bool:
        is_prefill = self._control("answer").get("origin") == "prediction"
        return is_prefill and not (self._typed() or self._pressed()) and self._ticked() == self._strings("answer")

    def _typed(self) -> int:
        """0 if no number was typed."""
        # The screen of format 1, which gave no receipt, kept a number in the result after another answer was chosen.
        if not (self._control("number") and (self._version or self._strings("answer") == [_OTHER])):
            return 0
        match self._control("number"):
            case {"value": {"number": int() | float() as number}} if number is not True and number % 1 == 0:
                return int(number)
        raise _UnreadableError

    def _pressed(self) -> list[str]:
        return [value for value in self._strings("instead") if value != BY_TICKS]

    def _ticked(self) -> list[str]:
        values = self._strings("answer")
        if self._cards is not None:
            # A draft or a pre-fill of an earlier version can hold a tick for which this screen had no card.
            on_cards = [value for value in values if value in self._cards]
            return on_cards or [value for value in values if value in (UNSURE, UNUSABLE)] or [NEW]
        if values := values or self._strings("suggested") or ([NEW] if self._version else []):
            return values
        raise _UnreadableError

    def _open_page(self) -> list[int]:
        pages = self._strings("page")
        return [int(pages[0][1])] if len(pages) == 1 and re.fullmatch("p[1-9]", pages[0]) else []

    def _strings(self, control: str, field: str = "choices") -> list[str]:
        if not (item := self._control(control)):
            return []
        value = item.get("value")
        strings = value.get(field) if isinstance(value, dict) else None
        if not isinstance(strings, list) or not all(isinstance(each, str) for each in strings):
            raise _UnreadableError
        return list(dict.fromkeys(strings)) if field == "choices" else strings

    def _control(self, name: str) -> dict[str, Any]:
        items = [item for item in self._items if item.get("from_name") == name]
        if any(item.get("value") != items[0].get("value") for item in items[1:]):
            raise _UnreadableError
        return items[0] if items else {}


def _subject(value: str) -> Subject:
    if not (card := _CARD.fullmatch(value)):
        raise _UnreadableError
    return Subject.identity(int(card[2])) if card[1] else Subject.crop(int(card[3]))
