"""Every setting, read from the environment. docs/settings.md describes them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AnyHttpUrl, BaseModel, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from ml_backend.core.plan import Learner, Plan
from ml_backend.core.strategies import STRATEGIES
from ml_backend.errors import ReidError

Share = Annotated[float, Field(gt=0, le=1)]
DEFAULT_PORT = 9090
# The backbones that the recipe is made for.
RESNETS = ("resnet18", "resnet50")
_UNPREFIXED = ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY", "REDIS_URL")


class Images(StrEnum):
    LOCAL = "local"  # Label Studio serves the crops from a disk that it shares with the workspace
    SIGNED = "signed"  # the backend serves them


class ModelOptions(BaseModel):
    """What a job is told about the network. The job's own device decides whatever is unset."""

    backbone: Annotated[str, Field(pattern=r"^(timm/)?[\w.-]+$")] | None = None
    stages: Annotated[int, Field(ge=3, le=4)] | None = None
    image_height: Annotated[int, Field(ge=64, le=512, multiple_of=64)] | None = None
    weights: str | None = None
    train_steps: Annotated[int, Field(ge=1)] | None = None
    from_scratch: bool = False

    @property
    def layers(self) -> str | None:
        """timm's name for the backbone, without the tag that names its weights."""
        return self.backbone and self.backbone.removeprefix("timm/").partition(".")[0]

    def weights_for(self, layers: str) -> str | None:
        """None stands for those that timm has for these layers."""
        tag = (self.backbone or "").partition(".")[2] or ("tv_in1k" if layers in RESNETS else "")
        return self.weights or (f"timm/{layers}.{tag}" if tag else None)


class Settings(BaseSettings, ModelOptions):
    model_config = SettingsConfigDict(env_prefix="REID_", env_ignore_empty=True, populate_by_name=True)

    workspace: Path = Path("reid-workspace")
    workspaces: Path | None = None
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    learner: Learner = Learner.SIAMESE
    keep_training: bool = True

    strategy: str = Plan.strategy
    round_share: Share = Plan.round_share
    budget: Annotated[float, Field(ge=0, le=1)] = Plan.budget
    target_accuracy: Share | None = None
    target_recall: Share | None = None
    hard_factor: Annotated[float, Field(ge=1, le=1000)] = Plan.hard_factor
    spread: bool = Plan.spread
    cluster: bool = Plan.cluster
    review_share: Annotated[float, Field(ge=0, le=1)] = Plan.review_share
    twice_share: Annotated[float, Field(ge=0, le=1)] = Plan.twice_share
    seed: Annotated[int, Field(ge=0)] = Plan.seed

    detector: str = "facebook/detr-resnet-50"
    detector_class: str = "person"
    detector_size: Annotated[int, Field(ge=128, le=2048)] = 480
    detections_a_second: Annotated[float, Field(ge=0.1, le=120)] = 2

    queue_size: Annotated[int, Field(ge=20, le=2000)] = 200
    keep_models: Annotated[int, Field(ge=1)] = 5
    niceness: Annotated[int, Field(ge=0, le=19)] = 19
    sync_seconds: Annotated[float, Field(ge=1, le=86_400)] = 30
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    backend_url: AnyHttpUrl | None = None
    public_url: AnyHttpUrl | None = None
    gateway: bool | None = None
    images: Images | None = None
    label_studio_env: Path | None = None

    label_studio_url: AnyHttpUrl | None = Field(None, validation_alias="LABEL_STUDIO_URL")
    label_studio_api_key: SecretStr | None = Field(None, validation_alias="LABEL_STUDIO_API_KEY")
    redis_url: SecretStr | None = Field(None, validation_alias="REDIS_URL")

    @field_validator("strategy")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in STRATEGIES:
            raise ValueError(f"choose from {', '.join(STRATEGIES)}")
        return name

    def plan(self) -> Plan:
        return Plan(**self.model_dump(include=set(Plan.__dataclass_fields__)))

    def address_of_backend(self, port: int) -> str:
        """Where Label Studio calls the backend."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return str(self.backend_url or f"http://{f'[{host}]' if ':' in host else host}:{port}").rstrip("/")

    def model_options(self) -> ModelOptions:
        return ModelOptions(**{name: getattr(self, name) for name in ModelOptions.model_fields})


# These belong to a workspace, whichever process acts on it. The rest belong to a machine.
SHARED = {
    *Plan.__dataclass_fields__,
    *ModelOptions.model_fields,
    "learner",
    "keep_training",
    "queue_size",
    "keep_models",
}


def load_settings(**options: Any) -> Settings:
    """The environment's settings, with the command line's given options on top."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        field = str(problem["loc"][0])
        if field in given:
            source = "--" + field.replace("_", "-")
        else:
            source = field if field in _UNPREFIXED else f"REID_{field.upper()}"
        raise ReidError(f"{source} is not valid: {problem['msg'].removeprefix('Value error, ')}.") from None
