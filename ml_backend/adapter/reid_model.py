"""The `LabelStudioMLBase` subclass. label-studio-ml makes a new one for each request, so it holds nothing."""

from typing import Any, ClassVar

from flask import g
from label_studio_ml.model import LabelStudioMLBase

from ml_backend.labelstudio.server import Json
from ml_backend.web.backend import Backend
from ml_backend.web.calls import Event


class ReidModel(LabelStudioMLBase):  # type: ignore[misc]
    backend: ClassVar[Backend]

    def predict(self, tasks: list[Json], context: Json | None = None, **_: Any) -> list[Json | list[Json]]:
        return self.backend.predict(tasks)

    def fit(self, *_: Any, **__: Any) -> Json:
        """1.0.9 and 2.x pass the event in different ways. Both call this inside the request, which has it parsed."""
        call = g.call
        assert isinstance(call, Event)
        self.backend.handle(call)
        return {}

    def process_event(self, *_: Any) -> Json:
        """1.0.9's way to `fit`. Its own drops deletions and Start Training."""
        return self.fit()

    def get(self, key: str) -> Any:
        """2.x's store, from which it answers /setup."""
        return self.backend.model_version() if key == "model_version" else super().get(key)
