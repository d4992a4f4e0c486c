"""The single values that a workspace remembers, each with its type."""

from datetime import datetime
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar, get_args

from pydantic import BaseModel, TypeAdapter

from ml_backend.core.questions.quality import Estimate
from ml_backend.workspace.database import Database
from ml_backend.workspace.versions import Architecture

Value = TypeVar("Value")


class Published(BaseModel, frozen=True):
    model: str
    index: int
    changes: int  # of the log, when the index was fitted


class Erasure(BaseModel, frozen=True):
    """What is still to be done after `reid forget`."""

    files_on_disk: tuple[str, ...] = ()
    in_project: bool = False
    rounds_to_retrain: int = 0


class Origin(BaseModel, frozen=True):
    """The settings under which the models in use last started from pre-trained weights."""

    backbone: str | None = None
    stages: int | None = None
    weights: str | None = None


class Gains(BaseModel, frozen=True):
    """How the trainings go that no answers called for."""

    model: str | None = None  # the latest of them
    misses: int = 0  # in a row
    rolled_back_to: str | None = None  # which pauses them
    agreement: float = 0  # the highest so far, of a model's clusters with those that it was trained on


class Exhaustion(BaseModel, frozen=True):
    """How things stood when the strategy last proposed nothing."""

    published: Published | None
    strategy: str
    returned: int  # questions that ended without an answer


class Quality(BaseModel, frozen=True):
    """Estimates for the whole pool, in pairs of crops."""

    precision: Estimate | None  # until a spot check is answered
    recall: Estimate
    spot_checks: int
    least_tasks_left: int
    answers: int  # when it was estimated
    as_of: tuple[int, int]  # the end of the log, and the number of embedded crops


class Address(NamedTuple):
    host: str
    port: int
    mount: str


class Stored(Generic[Value]):
    """An attribute of WorkspaceState that is read from the database, and written to it, each time."""

    def __init__(self, default: Value) -> None:
        self._default = default

    def __set_name__(self, _owner: type, name: str) -> None:
        self._name = name

    def __get__(self, state: "WorkspaceState", _owner: type) -> Value:
        text = state.database.value("SELECT value FROM named WHERE name = ? AND value != 'null'", self._name)
        return self._default if text is None else self._adapter.validate_json(text)

    def __set__(self, state: "WorkspaceState", value: Value) -> None:
        text = self._adapter.dump_json(value).decode()
        state.database.rows("INSERT OR REPLACE INTO named VALUES (?, ?)", self._name, text)

    @cached_property
    def _adapter(self) -> TypeAdapter[Value]:
        return TypeAdapter(get_args(vars(self)["__orig_class__"])[0])


class WorkspaceState:
    """The attributes' names are part of the workspace's format. Times are seconds since 1970."""

    __slots__ = ("database",)

    format = Stored[int | None](None)
    settings = Stored[dict[str, Any]]({})  # those that were given, as Settings dumps them
    backend_address = Stored[Address | None](None)
    erasure = Stored[Erasure](Erasure())
    backed_up_from = Stored[str | None](None)  # where the workspace lay when its last backup was taken
    backup_folders = Stored[frozenset[str]](frozenset())
    scratch_folder = Stored[str | None](None)  # outside the workspace, of a backup or export that has not ended

    # Models.
    published = Stored[Published | None](None)
    architecture = Stored[Architecture | None](None)  # of an imported model
    origin = Stored[Origin](Origin())
    gains = Stored[Gains](Gains())
    training_requested = Stored[bool](False)
    due_since = Stored[float | None](None)  # a training is waiting for a pause in the answers
    retry_after = Stored[float](0)
    roll_back_to = Stored[str | None](None)
    checked_model = Stored[str | None](None)  # the stamp of the model that was last found sound
    fall_back_on = Stored[str | None](None)  # the weights to start from, after a damaged model was withdrawn

    # Questions.
    stopped = Stored[str | None](None)  # why there is no next round
    quality = Stored[Quality | None](None)
    exhaustion = Stored[Exhaustion | None](None)
    reviewed_up_to = Stored[int | None](None)  # the log's changes when the last reviews were chosen
    in_doubt = Stored[tuple[tuple[int, float], ...]](())  # questions that may yet appear as tasks, and until when

    # The project.
    annotators = Stored[dict[int, str]]({})
    listed_up_to = Stored[datetime | None](None)  # by Label Studio's clock
    rechecked_up_to = Stored[int](0)  # a task
    other_tasks = Stored[int](0)  # how many belong to no question
    screen_is_outdated = Stored[bool](False)
    redrawn_up_to = Stored[int | None](None)  # the tasks after this one are still to be drawn again
    synced_at = Stored[float](0)
    sync_error = Stored[str | None](None)
    webhook_seen_at = Stored[float](0)

    def __init__(self, database: Database) -> None:
        self.database = database

    def update_erasure(self, **parts: object) -> None:
        self.erasure = self.erasure.model_copy(update=parts)
