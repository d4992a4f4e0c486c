"""What a Label Studio annotation says."""

from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, Field

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.answers import Verdict
from ml_backend.labelstudio.tasks import DIFFERENT, OTHER, SAME, UNSURE, UNUSABLE, identity_in, number_in

Id = Annotated[int, Field(ge=0, lt=2**63)]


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

    @property
    def annotator(self) -> int | None:
        return self.completed_by.id if isinstance(self.completed_by, User) else self.completed_by

    @property
    def untouched(self) -> bool:
        return self._control("answer").get("origin") == "prediction"

    def reading(self) -> tuple[Verdict, int]:
        """The verdict, and for a person or a merge the number, which is NOBODY for a new person."""
        # A skip still carries the pre-fill in its result.
        if self.was_cancelled:
            return Verdict.SKIPPED, NOBODY
        # "Create annotations from predictions" copies results without a person saving them.
        if self.parent_prediction is not None and self.updated_by is None and self.lead_time is None:
            return Verdict.VOID, NOBODY
        # Pressing the chosen answer's key clears it. The screen then marks the suggestion as chosen.
        choice = self._choice("answer") or self._choice("suggested")
        if choice in (UNUSABLE, UNSURE, DIFFERENT):
            return Verdict(choice), NOBODY
        if (same := number_in(choice, SAME)) is not None:
            return Verdict.SAME, same
        identity = self._typed_number() if choice == OTHER else identity_in(choice)
        return (Verdict.VOID, NOBODY) if identity is None else (Verdict.PERSON, identity)

    def _typed_number(self) -> int | None:
        match self._control("number"):
            case {"value": {"number": int() | float() as number}} if 0 < number < 1e12 and number % 1 == 0:
                return int(number)
        return None

    def _choice(self, control: str) -> str | None:
        match self._control(control):
            case {"value": {"choices": [str() as choice]}}:
                return choice
            case {"value": {"choices": [_, *_]}}:
                return "several"
        return None

    def _control(self, name: str) -> dict[str, Any]:
        items = self.result if isinstance(self.result, list) else []
        return next((item for item in items if isinstance(item, dict) and item.get("from_name") == name), {})
