"""A workspace on made-up features, with annotations handed straight to the log."""

import itertools
from datetime import UTC, datetime

import numpy as np

from ml_backend.core.arrays import NOBODY
from ml_backend.core.plan import Plan
from ml_backend.core.questions.question import Question
from ml_backend.core.questions.showing import show
from ml_backend.core.retrieval.index import fit_index
from ml_backend.curation.history import read_history
from ml_backend.labelling.recording import record
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.annotations import Annotation
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.questions import Kind, State
from ml_backend.workspace.workspace import Workspace
from tests.support.api import choice, text
from tests.support.pools import clusters


def annotation(*result, number=1, at=1, **fields):
    fields = {"was_cancelled": False, "result": list(result), **fields}
    return Annotation(id=number, updated_at=datetime.fromtimestamp(at, UTC), **fields)


class Desk:
    """Crops 0 to 3 show one person, 4 to 7 the next, and so on."""

    def __init__(self, folder, crops=24, together=(), track_length=1, **plan):
        """`together` holds pairs of tracks that share a frame."""
        self.workspace = Workspace(Paths.created(folder))
        self.session = Session(self.workspace, Plan(**{"strategy": "ahsm-plus", **plan}))
        self._clock = itertools.count(1)
        with self.workspace.database.transaction():
            for crop in range(crops):
                track = self.workspace.tracks.number_for("video", str(crop // track_length))
                self.workspace.crops.add(str(crop), f"00/{crop}.png", str(folder / str(crop)), None, track)
            self.workspace.tracks.note_together("video", [tuple(map(str, pair)) for pair in together])
        features = clusters(people=crops, views=4, noise=0.2)[0][:crops]
        self.workspace.paths.version("v0").folder.mkdir(parents=True)
        np.save(self.workspace.paths.version("v0").folder / "features.npy", features)
        self.workspace.publish("v0", fit_index(features, np.full(crops, NOBODY), self.workspace.crops.cameras()), 0)

    def ask(self, question, kind=Kind.FIRST):
        """A number stands for the question about that crop."""
        self.workspace.questions.plan(
            [(Question.about_crop(question) if isinstance(question, int) else question, kind)], 1
        )
        return self.push()[-1].id

    def push(self):
        planned = self.workspace.questions.in_state(State.PLANNED)
        for asked in planned:
            self.workspace.questions.set_task(asked.id, asked.id)
            self.rewrite(asked.id)
        return planned

    def rewrite(self, question):
        with self.session.current() as loop:
            shown = show(loop, self.workspace.questions.get(question).question)
        self.workspace.shown.add(question, shown)
        self.workspace.questions.set_version(question, shown.version)
        return shown

    def shown(self, question):
        return self.workspace.shown.get(question, self.workspace.questions.get(question).version)

    def record(self, question, given, listed_at=None):
        return record(self.session, question, given.answer(), listed_at)

    def say(self, question, value, by=1, version=None, page=1, **fields):
        """A second call by the same annotator is an edit."""
        receipt = text(version or self.workspace.questions.get(question).version, "receipt")
        result = choice(value), receipt, choice(f"p{page}", "page")
        given = annotation(*result, number=100 * question + by, at=next(self._clock), completed_by=by, **fields)
        self.record(question, given)
        return given

    def label(self, *answers):
        """(crop, value) pairs, answered without any card in sight. Returns their questions."""
        questions = [self.ask(crop) for crop, _ in answers]
        for question, (_, value) in zip(questions, answers, strict=True):
            self.say(question, value, version="unseen")
        return questions

    def history(self):
        return read_history(self.workspace, self.workspace.labels().merges)

    def identities(self):
        return self.workspace.labels().identity.tolist()
