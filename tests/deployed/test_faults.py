"""Four simulated annotators work through one fault after another. REID_TEST_FAULT_SEEDS=N repeats it N times."""

import os
import random
import resource
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from redis import Redis
from werkzeug import Response

from ml_backend.api import Reid
from ml_backend.datasets.drawn import draw_dataset
from ml_backend.workspace.builds import Build
from ml_backend.workspace.workspace import Workspace
from tests.support.command import eventually
from tests.support.proxy import proxy_to
from tests.support.team import Team, differences, lasting_differences

pytestmark = pytest.mark.services
OURS = ("backend", "light-worker", "heavy-worker")


class Faults:
    def __init__(self, stack, site, team, proxy, rng):
        self.stack, self.site, self.team, self.proxy, self.rng = stack, site, team, proxy, rng
        self.workspace = Workspace.open(site.reid.workspace)

    def let_them_answer(self, count):
        goal = self.team.submitted + count
        eventually(lambda: self.team.submitted >= goal)

    def backend_killed(self):
        self.stack.kill("backend")
        self.let_them_answer(4)
        self.stack.start("backend")
        self.stack.await_health("backend")

    def worker_killed_in_training(self):
        model = self._kill_heavy_worker(lambda job: (job.progress() or [None])[0] == "Training")
        assert self._ended(model) in ("published", "rejected")

    def worker_killed_in_publishing(self):
        model = self._kill_heavy_worker(lambda job: job.version.folder.with_name(f".partial-{job.name}").exists())
        assert self._ended(model) in ("published", "rejected")

    def light_worker_killed_in_publishing(self):
        """Between writing the new index and recording it."""
        self.site.send_webhook("START_TRAINING")
        indexes = self.workspace.paths.index(0).parent
        eventually(lambda: any(indexes.glob(".partial-*")), pause=0.0002)
        self._restart("light-worker")

    def light_worker_killed_in_pushing(self):
        eventually(self.workspace.questions.in_doubt, pause=0.002)
        time.sleep(self.rng.uniform(0, 0.2))
        self._restart("light-worker")

    def redis_wiped(self):
        self.site.send_webhook("START_TRAINING")
        model = eventually(self.workspace.models.building, pause=0.01)
        Redis.from_url(self.stack.environment("backend")["REDIS_URL"]).flushall()
        self._restart("redis")
        assert self._ended(model) in ("published", "rejected")

    def label_studio_restarted(self):
        self._restart("label-studio")
        self.stack.await_health("label-studio")

    def webhooks_dropped_repeated_and_reordered(self):
        harmed = Counter()

        def meddle(request, forward):
            if not request.path.endswith("/webhook") or self.rng.random() < 0.5:
                return forward()
            kind = min(("dropped", "repeated", "late"), key=lambda kind: harmed[kind])
            harmed[kind] += 1
            if kind != "dropped":
                threading.Timer(self.rng.uniform(0.5, 3), forward).start()
            return forward() if kind == "repeated" else Response("{}")

        self.proxy.handle = meddle
        eventually(lambda: harmed.total() >= 9)
        self.proxy.handle = lambda _, forward: forward()
        time.sleep(3)

    def disk_full(self):
        with self._no_room():
            self.site.send_webhook("START_TRAINING")
            self.let_them_answer(8)
            assert differences(self.site, self.workspace), "the fault did no harm, so it proves nothing"

    @contextmanager
    def _no_room(self):
        root, pids = self.workspace.paths.root, [self.stack.processes[name].pid for name in OURS]
        if root.is_mount():
            # A write-ahead log that has grown is written over without needing room.
            self.workspace.database.drop_old_pages()
            with suppress(OSError), (root / "filler").open("wb", buffering=0) as filler:
                while True:
                    filler.write(bytes(1 << 20))
            yield
            (root / "filler").unlink()
        else:
            # Without the right to mount a small disk, every write fails by a limit instead.
            for limit in (0, resource.RLIM_INFINITY):
                for pid in pids:
                    resource.prlimit(pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
                if not limit:
                    yield

    def _kill_heavy_worker(self, is_the_moment):
        def caught():
            if (model := self.workspace.models.building()) is None:
                self.site.send_webhook("START_TRAINING")
                time.sleep(0.1)
            return model and is_the_moment(Build(self.workspace.paths, model.name)) and model

        while True:
            model = eventually(caught, pause=0.001)
            self.stack.kill("heavy-worker")
            in_time = not self.workspace.paths.version(model.name).folder.exists()
            self.stack.start("heavy-worker")
            if in_time:
                return model

    def _restart(self, name):
        self.stack.kill(name)
        self.stack.start(name)

    def _ended(self, model):
        eventually(lambda: self.workspace.models.all()[model.number].ended_at)
        return self.workspace.models.all()[model.number].state


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crowd")
    draw_dataset(folder, people=100, test_people=0, cameras=3, views=2)
    return folder


@pytest.fixture
def small_disk(stack, seed):
    folder = stack.workspaces / f"faults-{seed}"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", folder], capture_output=True, check=False)
    yield folder
    if folder.is_mount():
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("REID_TEST_FAULT_SEEDS", 1))))
def test_no_fault_loses_an_answer_queues_a_crop_twice_or_breaks_the_model(stack, add_site, small_disk, crowd, seed):
    rng = random.Random(seed)
    with proxy_to(f"http://127.0.0.1:{stack.ports['9090']}") as proxy:
        site = add_site("--backend-url", proxy.url, dataset=crowd, name=small_disk.name, REID_KEEP_MODELS="3")
        team = Team([site.colleague(name) for name in "abcd"], seed, pause=2.5)
        faults = Faults(stack, site, team, proxy, rng)
        names = [name for name in vars(Faults) if not name.startswith(("_", "let_"))]
        assert len(names) == 9
        with team.working():
            eventually(lambda: len(faults.workspace.labels().members) >= 4)
        for name in rng.sample(names, len(names)):
            print(time.strftime("%T"), name, team.submitted)
            with team.working():
                getattr(faults, name)()
                faults.let_them_answer(3)
            # Nobody runs a command: the timer alone must mend it.
            assert not lasting_differences(site, faults.workspace), name
            metas = [task["meta"] for task in site.api.tasks(include="id,meta")]
            assert max(Counter(meta["reid_question"] for meta in metas).values()) == 1, name
            firsts = {meta["reid_question"]: str(meta["reid_asks"]) for meta in metas if meta["reid_kind"] == "first"}
            [(asks, times)] = Counter(firsts.values()).most_common(1)
            # The workspace goes with its disk, so a failure must tell its story.
            assert times == 1, f"{name}: {[faults.workspace.log.about(n) for n in firsts if firsts[n] == asks]}"
            assert np.isfinite(Reid(site.reid.workspace).embed([next(crowd.rglob("*.jpg"))])).all(), name
        assert "is trained and" in site.reid("train")
        assert len(list((site.reid.workspace / "models").glob("v*"))) <= 4
