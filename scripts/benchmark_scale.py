"""The backend, and one round, on a generated workspace of MSMT17's size unless told otherwise.

    .venv/bin/python -m scripts.benchmark_scale [--crops N]

A real `reid serve` answers /predict for 2,000 questions, one after another, while a new index is published. A round
is what the light worker does: refit the metric and the graph, select, and choose reviews. It runs in its own process.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from ml_backend.core.questions.showing import show
from ml_backend.jobs.queues import is_reachable, redis_at
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.rounds import Rounds
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.server import is_healthy
from ml_backend.labelstudio.task_contents import task_meta
from ml_backend.launcher.private_redis import private_redis
from ml_backend.launcher.processes import Child, Children, free_port
from ml_backend.settings import Settings
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.questions import State
from ml_backend.workspace.versions import load_index
from ml_backend.workspace.workspace import Workspace
from scripts.generated import fill

_PREDICTED = 2000


def peak_gb(pid: int) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return round(int(status["VmHWM"].split()[0]) * 1024 / 1e9, 2)


def generate(folder: Path, crops: int, identities: int) -> None:
    fill(Workspace(Paths.created(folder)), crops, identities, with_features=True)


def play_round(folder: Path) -> dict[str, float]:
    session = Session(Workspace.open(folder), Settings().plan())
    with session.current():
        started = time.perf_counter()
    Rounds(session, Retraining(session, Settings())).plan(at_least=1)
    seconds, planned = time.perf_counter() - started, session.workspace.questions.count(State.PLANNED)
    figures = {"questions": planned, "seconds": round(seconds, 1), "peak_gb": peak_gb(os.getpid())}
    workspace = session.workspace
    with workspace.database.transaction(), session.current() as loop:
        for asked in workspace.questions.in_state(State.PLANNED)[:_PREDICTED]:
            workspace.shown.add(asked.id, shown := show(loop, asked.question))
            workspace.questions.set_version(asked.id, shown.version)
    return figures


def serve_and_predict(workspace: Workspace) -> dict[str, float]:
    children, port = Children(print), free_port()
    redis, redis_url = private_redis(workspace.paths)
    environment = {**os.environ, "REDIS_URL": redis_url, "OMP_NUM_THREADS": "1"}
    command = [
        sys.executable,
        "-m",
        "ml_backend",
        "serve",
        "--port",
        str(port),
        "--workspace",
        str(workspace.paths.root),
    ]
    backend, url = (
        Child("The backend", command, environment, workspace.paths.private("backend.log")),
        f"http://127.0.0.1:{port}",
    )
    try:
        children.start(redis)
        children.wait_until(lambda: is_reachable(redis_at(redis_url)), "Redis", 30)
        children.start(backend)
        children.wait_until(lambda: is_healthy(url), "the backend", 600)
        published, times = workspace.state.published, []
        assert published is not None
        again = threading.Timer(
            1, workspace.publish, [published.model, load_index(workspace.paths.index(published.index)), 0]
        )
        questions = [question for question in workspace.questions.in_state(State.PLANNED)[:_PREDICTED] if question.crop]
        with httpx.Client(base_url=url, auth=("reid", workspace.keys.backend_secret()), timeout=100) as client:
            again.start()
            for question in questions:
                task = {"meta": task_meta(workspace.paths.id, question), "data": {}}
                started = time.perf_counter()
                [result] = client.post("/predict", json={"tasks": [task]}).raise_for_status().json()["results"]
                times.append(1000 * (time.perf_counter() - started))
                if not result:
                    sys.exit("A question got no prediction.")
                time.sleep(0.003)
            again.join()
            time.sleep(3)
            client.get("/dashboard/").raise_for_status()
        percentiles = {f"predict_p{p}_ms": round(float(np.percentile(times, p)), 1) for p in (50, 95, 100)}
        return percentiles | {"peak_gb": peak_gb(backend.process.pid)}
    finally:
        children.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--crops", type=int, default=126_441)
    parser.add_argument("--identities", type=int, default=4_101)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as apart:
            apart.submit(generate, Path(folder), options.crops, options.identities).result()
            one_round = apart.submit(play_round, Path(folder)).result()
        print(
            json.dumps(
                {"crops": options.crops, "round": one_round, "backend": serve_and_predict(Workspace.open(Path(folder)))}
            )
        )


if __name__ == "__main__":
    main()
