"""How long each dashboard page takes to load in Chromium, pictures included, on a generated workspace.

    .venv/bin/python scripts/benchmark_dashboard.py

The workspace has MSMT17's size, with 43% of it answered by eight simulated annotators. Every page is loaded
five times, each with an empty cache. The script exits with 1 if any load takes a second.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from ml_backend.core.answers import Verdict
from ml_backend.core.arrays import unit
from ml_backend.core.calibration import CANDIDATES, Outcome
from ml_backend.core.graph import mutual_graph
from ml_backend.core.index import Index
from ml_backend.core.metric import DIMENSIONS
from ml_backend.service.backend import Backend
from ml_backend.service.launcher.processes import free_port
from ml_backend.service.web import create_app, start_serving
from ml_backend.settings import Settings
from ml_backend.workspace.corrections import Corrector
from ml_backend.workspace.curve import Point
from ml_backend.workspace.live import LiveLoop
from ml_backend.workspace.log import Entry
from ml_backend.workspace.models import ModelState
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.questions import Kind
from ml_backend.workspace.workspace import Workspace

PAGES = [
    "",
    "people",
    "people?page=50",
    "people?q=coat",
    "people?like=77",
    "people/9",
    "unsettled",
    "history",
    "annotators",
]
ROUNDS, CORRECTIONS = 9, 1000


def fill(workspace: Workspace, crops: int, identities: int) -> None:
    rng = np.random.default_rng(0)
    truth = np.arange(crops) % identities + 1
    people = rng.standard_normal((identities + 1, DIMENSIONS), dtype=np.float32)
    embeddings = unit(people[truth] + rng.standard_normal((crops, DIMENSIONS), dtype=np.float32))
    index = Index(np.eye(DIMENSIONS), embeddings, mutual_graph(embeddings))
    workspace.paths.crops.mkdir(parents=True)
    Image.fromarray(rng.integers(256, size=(128, 64, 3), dtype=np.uint8)).save(workspace.paths.crops / "any.png")
    answered = round(0.43 * crops)
    asked = [(crop, Kind.FIRST) for crop in range(answered)] + [(crop, Kind.TWICE) for crop in range(0, answered, 50)]
    with workspace.database.transaction():
        for crop in range(crops):
            workspace.crops.add(str(crop), "any.png", f"/crops/{crop}.jpg", str(crop % 15))
        for number in range(identities):
            workspace.identities.number_for(str(number))
        for question, (crop, kind) in enumerate(asked, 1):
            workspace.questions.plan([(crop, kind)], 1 + question * ROUNDS // (len(asked) + 1))
            said = (Verdict.UNSURE,) if crop % 100 == 7 and crop > identities else (Verdict.PERSON, int(truth[crop]))
            entry = Entry(
                crop, *said, question=question, annotation=question, annotator=int(rng.integers(8)), seconds=3
            )
            workspace.log.append(entry, Outcome(np.linspace(1, 0, CANDIDATES + 1), int(rng.geometric(0.4)) - 2))
            workspace.questions.set_task(question, question)
        for number in range(ROUNDS):
            workspace.models.end(workspace.models.request(trains=True, changes=0), ModelState.PUBLISHED)
            workspace.curve.add(Point(f"v{number}", number * answered // ROUNDS, 500, 0.8, 0.6, 0.01, True))
        workspace.publish(f"v{ROUNDS - 1}", index, 0)
        lead = Corrector(LiveLoop(workspace, Settings().plan()), "lead")
        for number in range(1, min(CORRECTIONS, identities) + 1):
            lead.name(number, f"coat {number}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--crops", type=int, default=126_441)
    parser.add_argument("--identities", type=int, default=4_101)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        workspace = Workspace(Paths.created(Path(folder)))
        fill(workspace, options.crops, options.identities)
        backend, port = Backend(workspace, Settings()), free_port(None)
        backend.warm_up()
        start_serving(create_app(backend), "127.0.0.1", port)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        login = {"username": "lead", "password": workspace.backend_secret()}
        times: dict[str, list[float]] = {page: [] for page in PAGES}
        for page in PAGES * 5:
            with browser.new_context(http_credentials=login, viewport={"width": 1440, "height": 900}) as context:
                tab, started = context.new_page(), time.perf_counter()
                if not tab.goto(f"http://127.0.0.1:{port}/dashboard/{page}").ok:
                    sys.exit(f"/dashboard/{page} did not load.")
                tab.wait_for_function(
                    "[...document.images].every(image => image.naturalWidth || image.y > innerHeight)"
                )
                times[page].append(1000 * (time.perf_counter() - started))
    rows = {
        f"/{page}": {"median_ms": round(statistics.median(t)), "most_ms": round(max(t))} for page, t in times.items()
    }
    print(json.dumps(rows, indent=1))
    sys.exit(any(row["most_ms"] >= 1000 for row in rows.values()))


if __name__ == "__main__":
    main()
