"""The loop over a workspace, kept in memory and caught up with what other processes write."""

from collections.abc import Iterator
from contextlib import contextmanager

from ml_backend.core.answers import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.plan import Plan
from ml_backend.workspace.workspace import Published, Workspace


class LiveLoop:
    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self.workspace, self.plan = workspace, plan
        self.files: list[str] = []
        self.published: Published | None = None
        self._loop: Loop | None = None
        self._seq = 0

    @contextmanager
    def current(self) -> Iterator[Loop | None]:
        """The loop as of now, for this thread alone. None until a first model is published."""
        with self.workspace.database.lock:
            yield self._catch_up()

    def _catch_up(self) -> Loop | None:
        workspace = self.workspace
        published = workspace.published()
        if published is None:
            return None
        entries = workspace.log.since(self._seq)
        if self._loop is None or len(workspace.crops) != len(self._loop.cameras):
            entries, self._seq = workspace.log.since(0), 0
            cameras = workspace.crops.cameras()
            labels = Labels(len(cameras), (entry.answer() for _, entry in entries))
            self._loop = Loop(self.plan, cameras, labels, workspace.load_index(published))
            self.files = workspace.crops.files()
        else:
            if published != self.published:
                self._loop.use(workspace.load_index(published))
            for _, entry in entries:
                self._loop.apply(entry.answer())
        if entries:
            self._loop.learn(workspace.log.outcomes(self._seq, entries[-1][0]))
            self._seq = entries[-1][0]
        self.published, self._loop.plan = published, self.plan
        return self._loop
