"""Eight simulated annotators, each answering every 3 s, on docker/compose.yaml's stack run as plain processes.

    .venv/bin/python -m scripts.benchmark_team DATASET

It needs `scripts/setup dev`. A wait runs from Submit until the next task's first page of pictures has loaded. After the
run with the backend, the same tasks are imported into a project without one, and answered at the same pace. The workers
are then stopped, and the backend only serves the pictures. The script exits with 1 if the queue ran dry or an answer
was lost.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from ml_backend.simulation.annotator import SimulatedAnnotator
from ml_backend.workspace.workspace import Workspace
from scripts.scripted import result_for, truth_of
from tests.support.api import Api
from tests.support.command import eventually
from tests.support.deployment import Deployment
from tests.support.stack import Site

ANNOTATORS, CONNECTIONS = 8, 6


class Shift:
    def __init__(self, site: Site, answers_each: int, pace: float) -> None:
        self._annotator, self._answers, self._pace = SimulatedAnnotator(truth_of(site)), answers_each, pace
        self.waits: list[float] = []
        self.parts: dict[str, list[float]] = {"submit": [], "next_task": [], "pictures": []}
        self.dry = 0

    def run(self, apis: list[Api]) -> dict[str, float]:
        started = time.monotonic()
        with ThreadPoolExecutor(len(apis)) as threads:
            list(threads.map(partial(self._work, started), range(len(apis)), apis))
        rate = round(len(self.waits) / (time.monotonic() - started), 2)
        waits = {f"submit_to_next_p{p}_ms": round(1000 * np.percentile(self.waits, p)) for p in (50, 95)}
        waits |= {f"{part}_p50_ms": round(1000 * np.median(times)) for part, times in self.parts.items()}
        return {"answers": len(self.waits), "answers_a_second": rate, "times_dry": self.dry, **waits}

    def _work(self, started: float, seat: int, api: Api) -> None:
        # Not in lock step, as people are not.
        moments = (np.arange(self._answers) + np.random.default_rng(seat).random(self._answers)) * self._pace
        rng = np.random.default_rng(seat)
        with ThreadPoolExecutor(CONNECTIONS) as connections:

            def next_task() -> dict:
                with self._timing("next_task"):
                    task = self._next(api)
                html = task["data"]["query"] + "".join(card["html"] for card in task["data"]["answers"])
                with self._timing("pictures"):
                    for reply in connections.map(api.http.get, set(re.findall('<img src="([^"]+)"', html))):
                        reply.raise_for_status()
                return task

            task = next_task()
            for moment in moments:
                time.sleep(max(0, started + moment - time.monotonic()))
                result, submitted = result_for(task, self._annotator, rng), time.perf_counter()
                with self._timing("submit"):
                    api.submit(task, *result)
                task = next_task()
                self.waits.append(time.perf_counter() - submitted)

    @contextmanager
    def _timing(self, part: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.parts[part].append(time.perf_counter() - started)

    def _next(self, api: Api) -> dict:
        while (task := api.next_task()) is None:
            self.dry += 1
            time.sleep(0.5)
        return task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path, help="in Market-1501's layout")
    parser.add_argument("--answers-each", type=int, default=100)
    parser.add_argument("--pace", type=float, default=3, help="seconds between an annotator's answers")
    options = parser.parse_args()
    with ExitStack() as open_:
        folder = Path(open_.enter_context(tempfile.TemporaryDirectory()))
        stack = open_.enter_context(Deployment(folder, OMP_NUM_THREADS="1").running())
        reid = stack.reid("team")
        reid.environment = {"REID_WORKSPACE": str(reid.workspace), **stack.environment("backend")}
        reid("import", options.dataset, "--hide-labels")
        reid("connect")
        eventually(lambda: reid.status()["queue"]["open"] >= 100, seconds=900, pause=3)
        site = Site(reid, stack.login)
        browsers = [open_.enter_context(site.logged_in(f"annotator{seat}")) for seat in range(ANNOTATORS)]
        apis = [Api(site.api.url, None, site.api.project, browser) for browser in browsers]
        results = {"with_backend": Shift(site, options.answers_each, options.pace).run(apis)}
        results["models"] = [model["state"] for model in reid.status()["models"]]
        for name in ("light-worker", "heavy-worker"):
            stack.kill(name)
        given = {each["id"] for task in site.api.tasks() for each in task["annotations"]}
        results["answers_lost"] = len(given - {each.annotation for each in Workspace.open(reid.workspace).log.since(0)})

        config = site.api.call("GET", f"projects/{site.api.project}/")["label_config"]
        tasks = [{"data": task["data"]} for task in site.api.tasks()]
        bare = site.api.call("POST", "projects/", {"title": "No backend", "label_config": config})["id"]
        for start in range(0, len(tasks), 40):
            site.api.call("POST", f"projects/{bare}/import", tasks[start : start + 40])
        for api in apis:
            api.project = bare
        results["without"] = Shift(site, options.answers_each // 3, options.pace).run(apis)
    for name, wait in (("median_ratio", "submit_to_next_p50_ms"), ("p95_ratio", "submit_to_next_p95_ms")):
        results[name] = round(results["with_backend"][wait] / results["without"][wait], 2)
    print(json.dumps(results, indent=1))
    sys.exit(bool(results["answers_lost"] or results["with_backend"]["times_dry"]))


if __name__ == "__main__":
    main()
