"""Eight simulated annotators, each answering every 3 s, on docker/compose.yaml's stack run as plain processes.

    .venv/bin/python -m scripts.benchmark_team DATASET

It needs `scripts/setup dev`. After the run with the backend, the same tasks are imported into a project without one,
and answered at the same pace. The script exits with 1 if the queue ran dry or an answer was lost.
"""

import argparse
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from ml_backend.labelstudio.task_contents import shown_in
from ml_backend.labelstudio.tasks import value_of
from ml_backend.workspace.workspace import Workspace
from tests.support.api import Api, choice
from tests.support.command import eventually
from tests.support.deployment import Deployment
from tests.support.stack import Site
from tests.support.team import differences

ANNOTATORS = 8


class Shift:
    def __init__(self, site: Site, answers_each: int, pace: float) -> None:
        self._site, self._answers, self._pace = site, answers_each, pace
        self.waits: list[float] = []
        self.dry = 0

    def run(self, apis: list[Api]) -> dict[str, float]:
        started = time.monotonic()
        with ThreadPoolExecutor(len(apis)) as threads:
            list(threads.map(partial(self._work, started), range(len(apis)), apis))
        rate = round(len(self.waits) / (time.monotonic() - started), 2)
        waits = {f"submit_to_next_p{p}_ms": round(1000 * np.percentile(self.waits, p)) for p in (50, 95)}
        return {"answers": len(self.waits), "answers_a_second": rate, "times_dry": self.dry, **waits}

    def _work(self, started: float, seat: int, api: Api) -> None:
        # Not in lock step, as people are not.
        moments = (np.arange(self._answers) + np.random.default_rng(seat).random(self._answers)) * self._pace
        task = self._next(api)
        for moment in moments:
            time.sleep(max(0, started + moment - time.monotonic()))
            answer, submitted = self._answer(task), time.perf_counter()
            api.submit(task, choice(answer))
            task = self._next(api)
            self.waits.append(time.perf_counter() - submitted)

    def _next(self, api: Api) -> dict:
        while (task := api.next_task()) is None:
            self.dry += 1
            time.sleep(0.5)
        return task

    def _answer(self, task: dict) -> str:
        """The card whose first picture shows the crop's person, going by the file names."""
        if task["data"]["kind"] == "merge":
            return "new"
        for card in shown_in(task).cards:
            if Path(self._site.sources[card.views[0]]).name[:4] == self._site.person_in(task):
                return value_of(card.subject)
        return "new"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path, help="in Market-1501's layout")
    parser.add_argument("--answers-each", type=int, default=100)
    parser.add_argument("--pace", type=float, default=3, help="seconds between an annotator's answers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder), OMP_NUM_THREADS="1").running() as stack:
        reid = stack.reid("team")
        reid.environment = {"REID_WORKSPACE": str(reid.workspace), **stack.environment("backend")}
        reid("import", options.dataset, "--hide-labels")
        reid("connect")
        eventually(lambda: reid.status()["queue"]["open"] >= 100, seconds=900, pause=3)
        site = Site(reid, stack.login)
        apis = [site.colleague(f"annotator{seat}") for seat in range(ANNOTATORS)]
        results = {"with_backend": Shift(site, options.answers_each, options.pace).run(apis)}
        results["models"] = [model["state"] for model in reid.status()["models"]]
        for name in ("backend", "light-worker", "heavy-worker"):
            stack.kill(name)
        results["answers_lost"] = len(differences(site, Workspace.open(reid.workspace)))

        config = site.api.call("GET", f"projects/{site.api.project}/")["label_config"]
        tasks = [{"data": task["data"]} for task in site.api.tasks()]
        bare = site.api.call("POST", "projects/", {"title": "No backend", "label_config": config})["id"]
        for start in range(0, len(tasks), 40):
            site.api.call("POST", f"projects/{bare}/import", tasks[start : start + 40])
        for api in apis:
            api.project = bare
        results["without"] = Shift(site, options.answers_each // 3, options.pace).run(apis)
    print(json.dumps(results, indent=1))
    sys.exit(bool(results["answers_lost"] or results["with_backend"]["times_dry"]))


if __name__ == "__main__":
    main()
