"""Run `reid up` on a labelled dataset with its labels hidden, and answer from the truth through Label Studio.

    .venv/bin/python scripts/answer_from_truth.py DATASET --workspace NEW_FOLDER

The strategy is `ahsm-plus`, and the annotator is simulated and never errs. The script measures start-up, hit rates and
latency. It exits with 1 if the queue ran dry, a round was not retrained, or the export differs from the answers.
"""

import argparse
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from playwright.sync_api import sync_playwright

from ml_backend.datasets.dataset import Options
from ml_backend.datasets.layouts import read_dataset, reading_with
from ml_backend.labelstudio.link import require_link
from ml_backend.settings import load_settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.workspace import Workspace

Json = dict[str, Any]


def reid(workspace: Path, *arguments: str | Path) -> list[str]:
    return [sys.executable, "-m", "ml_backend", *map(str, arguments), "--workspace", str(workspace)]


def open_first_task(login: Json) -> None:
    """Returns once a browser shows the first task's crop."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{login['url']}/user/login/?next=/projects/{login['project_id']}/data")
        page.fill("#email", login["email"])
        page.fill("#password", login["password"])
        page.keyboard.press("Enter")
        page.get_by_text("Label All Tasks").click()
        page.wait_for_function("document.querySelector('.reid .query img')?.naturalWidth > 0")


class Annotator:
    def __init__(self, workspace: Workspace, login: Json, people: dict[str, str | None]) -> None:
        self._workspace, self._project = workspace, login["project_id"]
        self._person = {source.crop: people[source.path] for source in workspace.crops.sources()}
        self._studio = httpx.Client(
            base_url=login["url"], headers={"Authorization": f"Token {login['token']}"}, timeout=60
        )
        link = require_link(workspace.paths, load_settings())
        self._backend = httpx.Client(base_url=link.backend_url, auth=("reid", workspace.keys.backend_secret()))
        self._numbers: dict[str | None, int] = {}
        self.given: dict[int, int] = {}
        self.places: dict[int, list[float]] = defaultdict(list)
        self.milliseconds: dict[str, list[float]] = defaultdict(list)
        self.training: list[bool] = []
        self.dry = 0

    def answer_next(self) -> None:
        while (reply := self._studio.get(f"/api/projects/{self._project}/next/")).status_code == 404:
            self.dry += 1
            time.sleep(1)
        task = reply.raise_for_status().json()
        self._timed("predict", self._backend, "/predict", {"tasks": [task]})
        data = task["data"]
        # This annotator makes no duplicates.
        result = [_result("answer", "choices", ["new"])] if data["kind"] == "merge" else self._identify(data)
        building = self._workspace.models.building()
        self.training.append(bool(building and Build(self._workspace.paths, building.name).is_running()))
        self._timed("submit", self._studio, f"/api/tasks/{task['id']}/annotations/", {"result": result, "lead_time": 1})

    def _identify(self, data: Json) -> list[Json]:
        crop, person = data["crop"], self._person[data["crop"]]
        is_new, is_review = person not in self._numbers, crop in self.given
        # A new workspace numbers its people from 1, in the order they are made.
        self.given[crop] = number = self._numbers.setdefault(person, len(self._numbers) + 1)
        if is_new:
            return [_result("answer", "choices", ["new"])]
        offered, choice = [answer["value"] for answer in data["answers"]], f"id:{number}"
        if not is_review:
            self.places[data["round"]].append(offered.index(choice) + 1 if choice in offered else np.inf)
        return [_result("answer", "choices", [choice])]

    def _timed(self, kind: str, client: httpx.Client, path: str, body: Json) -> None:
        started = time.perf_counter()
        client.post(path, json=body).raise_for_status()
        self.milliseconds[kind].append(1000 * (time.perf_counter() - started))


def _result(control: str, kind: str, value: object) -> Json:
    return {"from_name": control, "to_name": "query", "type": kind, "value": {kind: value}}


def export_agrees(workspace: Workspace, given: dict[int, int]) -> bool:
    folder = workspace.paths.root
    subprocess.run(reid(folder, "export", folder / "export"), check=True, stdout=sys.stderr)
    with (folder / "export" / "labels.csv").open(encoding="utf-8", newline="") as file:
        exported = {row["source"]: row["identity"] for row in csv.DictReader(file)}
    return exported == {source.path: str(given.get(source.crop, "")) for source in workspace.crops.sources()}


def measure(dataset: Path, folder: Path, rounds: int, started: float) -> Json:
    login = json.loads(subprocess.check_output(reid(folder, "login", "--json")))
    open_first_task(login)
    first_task = time.monotonic() - started
    workspace = Workspace.open(folder)
    with reading_with(Options()) as reading:
        annotator = Annotator(workspace, login, {r.source: r.person for r in read_dataset(dataset, reading).pool})
    size = load_settings().plan().round_size(len(workspace.crops))
    while len(annotator.given) < rounds * size:
        annotator.answer_next()
        if (number := len(annotator.training)) % 100 == 0:
            print(f"{number} answers after {time.monotonic() - started:.0f} s", file=sys.stderr)
    models = workspace.models.all
    while not any(m.ended_at and (m.changes >= rounds * size or m.state == "failed") for m in models()):
        time.sleep(2)
    log = (workspace.paths.private("logs") / "backend.log").read_text(encoding="utf-8")
    webhooks = zip(re.findall(r"'ANNOTATION_CREATED' took (\d+) ms", log), annotator.training, strict=True)
    annotator.milliseconds["webhook_while_training"] = [int(took) for took, training in webhooks if training]
    return {
        "seconds_to_first_task": round(first_task, 1),
        "crops_labelled": len(annotator.given),
        "reviews": len(annotator.training) - len(annotator.given),
        "times_dry": annotator.dry,
        "export_agrees": export_agrees(workspace, annotator.given),
        "trainings": [
            {"model": m.name, "answers": m.changes, "state": m.state, "seconds": round(m.ended_at - m.requested_at)}
            for m in models()
            if m.trains and m.ended_at
        ],
        "hit_rates": [
            {"round": number, "crops_of_known_people": len(places)}
            | {f"top{k}": round(float(np.mean(np.array(places) <= k)), 3) for k in (1, 10)}
            for number, places in annotator.places.items()
        ],
        "milliseconds": {
            kind: {"count": len(times)} | {f"p{p}": round(float(np.percentile(times, p)), 1) for p in (50, 95, 100)}
            for kind, times in annotator.milliseconds.items()
            if times
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--workspace", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.workspace.exists():
        parser.error(f"{options.workspace} exists. Give a new folder.")
    subprocess.run(reid(options.workspace, "import", options.dataset, "--hide-labels"), check=True, stdout=sys.stderr)
    started, one_crop_a_task = time.monotonic(), os.environ | {"REID_STRATEGY": "ahsm-plus"}
    with subprocess.Popen(reid(options.workspace, "up"), stdout=subprocess.DEVNULL, env=one_crop_a_task) as up:
        try:
            results = measure(options.dataset, options.workspace, options.rounds, started)
        finally:
            up.terminate()
    print(json.dumps(results, indent=1))
    retrained = sum(training["state"] != "failed" for training in results["trainings"]) >= options.rounds
    sys.exit(0 if retrained and results["export_agrees"] and not results["times_dry"] else 1)


if __name__ == "__main__":
    main()
