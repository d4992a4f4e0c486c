"""The loop over a workspace, kept in memory and caught up with what other processes write."""

from collections.abc import Iterator
from contextlib import contextmanager

from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.plan import Plan
from ml_backend.core.retrieval.index import Index
from ml_backend.labelling.mending import index_of
from ml_backend.workspace.log import Action
from ml_backend.workspace.state import Published
from ml_backend.workspace.workspace import Workspace


class Session:
    """`labels`, `files` and `published` are up to date inside `current`."""

    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self.workspace, self.plan = workspace, plan
        self.labels = Labels(0)
        self.files: list[str] = []
        self.published: Published | None = None
        self._loop: Loop | None = None
        self._seq, self._followed = 0, False
        self._ready: tuple[Published, Index] | None = None

    @contextmanager
    def current(self) -> Iterator[Loop | None]:
        """The loop as of now, for this thread alone. None until a first model is published."""
        with self.workspace.database.lock:
            yield self._catch_up()

    def follow(self) -> None:
        """Load a newly published index while requests go on with the last. Once called, it must be called often."""
        published = self.workspace.state.published
        if self._loop and published and published != self.published:
            index = index_of(self.workspace, published, self.plan)
            index.steadied  # noqa: B018
            self._ready = published, index
        with self.current():
            self._followed = True

    def _catch_up(self) -> Loop | None:
        workspace = self.workspace
        published, entries = workspace.state.published, workspace.log.since(self._seq)
        # An erasure rewrites earlier entries.
        if len(workspace.crops) != len(self.files) or any(entry.action is Action.FORGET for entry in entries):
            entries, self.files = workspace.log.since(0), workspace.crops.files()
            self.labels, self._loop = Labels(len(self.files), tracks=workspace.tracks.load(len(self.files))), None
        if entries:
            (self._loop or self.labels).apply(entry.statement() for entry in entries)
        learnt, self._seq = self._seq, entries[-1].seq if entries else self._seq
        if published is None:
            # There may have been one, which was withdrawn as damaged.
            self._loop = self.published = None
            return None
        if self._loop is None:
            cameras = workspace.crops.cameras()[: len(self.files)]
            self._loop, learnt = Loop(self.plan, cameras, self.labels, index_of(workspace, published, self.plan)), 0
        elif published != self.published:
            if self._ready and self._ready[0] == published:
                self._loop.use(self._ready[1])
            elif self._followed and len(self._loop.index.embeddings) == len(self.files):
                published = self.published
            else:
                self._loop.use(index_of(workspace, published, self.plan))
        self._ready = None
        if learnt != self._seq:
            self._loop.learn(workspace.log.outcomes(learnt, self._seq))
        self.published, self._loop.plan = published, self.plan
        return self._loop
