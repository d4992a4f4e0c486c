"""Heavy workers that have only Redis and the workspace's folder."""

import re
import signal

import numpy as np
import pytest
from filelock import FileLock

from ml_backend.workspace.builds import Build
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid, eventually
from tests.support.stack import running

pytestmark = pytest.mark.services


def test_two_workers_share_an_embedding_and_get_what_one_gets(stack, drawn, tmp_path):
    only_embed = {"REID_LEARNER": "light", "OMP_NUM_THREADS": "1"}
    alone = Reid(tmp_path / "alone", **only_embed)
    shared = Reid(tmp_path / "shared", REDIS_URL=stack.environment("backend")["REDIS_URL"], **only_embed)
    for reid in (alone, shared):
        reid("import", drawn, "--hide-labels")
    assert alone.finish("train").code == 0

    # The second mounts the folder elsewhere.
    (tmp_path / "mounted").symlink_to(shared.workspace)
    job = Build(Workspace.open(shared.workspace).paths, "v0")
    heavy = "worker", "--queue", "heavy"
    with running(shared.start("train")) as train, running(shared.start(*heavy)) as first:
        # Held up at the first shard, and stopped at the third, so that the second worker surely has its turn.
        with FileLock(job.work / "sample-0.lock"):
            eventually((job.work / "sample-2.npz").exists)
            first.send_signal(signal.SIGSTOP)
        with running(shared.start(*heavy, "--workspace", tmp_path / "mounted")) as second:
            try:
                eventually((job.work / "sample-0.npz").exists)
            finally:
                first.send_signal(signal.SIGCONT)
            assert train.wait(180) == 0
            logs = [worker.terminate() or worker.stdout.read() for worker in (first, second)]
    done = [set(re.findall(r"Did shard (sample-\d)", log)) for log in logs]
    assert done == [{"sample-1", "sample-2"}, {"sample-0"}]
    for name in ("features.npy", "projection.npz"):
        one, two = (np.load(reid.workspace / "models" / "v0" / name) for reid in (alone, shared))
        assert np.array_equal(*((one, two) if name.endswith("npy") else (one["basis"], two["basis"])))
