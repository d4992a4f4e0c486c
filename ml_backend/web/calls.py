"""What Label Studio sends to the backend."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from ml_backend.labelstudio.annotations import Annotation, Id
from ml_backend.labelstudio.server import Json


class Reference(BaseModel):
    id: Id


class Setup(BaseModel):
    """Its body also holds a user's token and an address, which are never read."""

    project: Annotated[str, Field(pattern=r"^[0-9]{1,18}(\.[0-9]+)?$")] | None = None

    @property
    def project_id(self) -> int | None:
        return int(self.project.partition(".")[0]) if self.project else None


class Predict(Setup):
    tasks: list[Json]


class Event(BaseModel):
    action: str
    project: Reference
    task: Json | None = None
    annotation: Annotation | list[Json] | None = None
    annotations: list[Reference] = []

    @property
    def project_id(self) -> int:
        return self.project.id

    @model_validator(mode="after")
    def _has_its_annotation(self) -> Self:
        is_answer = self.action in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED")
        if is_answer and not (self.task and isinstance(self.annotation, Annotation)):
            raise ValueError("an answer needs its task and its annotation")
        return self


Call = Setup | Event
CALLS: dict[str, type[Call]] = {"/setup": Setup, "/predict": Predict, "/webhook": Event}
