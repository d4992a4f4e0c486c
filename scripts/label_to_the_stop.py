"""Two simulated annotators label some of Market-1501 to the stop, under `reid up` with default settings.

    .venv/bin/python -m scripts.label_to_the_stop MARKET --workspace NEW_FOLDER

They err at a rate of 3%. The script sets the export's quality beside the estimate that the dashboard shows, and leaves
screenshots of tasks in the workspace's `screenshots`. Those show Market-1501's crops, so they must not be passed on.
"""

import argparse
import json
import shutil
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from ml_backend.core.retrieval.scoring import pairwise_accuracy
from ml_backend.simulation.annotator import SimulatedAnnotator
from scripts.scripted import result_for, truth_of, with_some_people
from tests.support.screen import ALL_LOADED, signed_in
from tests.support.stack import Site, login_of, running

SHOT_EVERY = 100


def label(site: Site, page: Page, pace: float) -> int:
    team, rng = [site.colleague("a"), site.colleague("b")], np.random.default_rng(0)
    annotator, tasks, idle = SimulatedAnnotator(truth_of(site), error_rate=0.03), 0, 0
    while idle < 5 or not site.reid.status()["stopped"]:
        in_hand = [(api, task) for api in team if (task := api.next_task())]
        time.sleep(pace if in_hand else 2)
        for api, task in in_hand:
            if tasks % SHOT_EVERY == 0:
                page.goto(f"{site.login['url']}/projects/{api.project}/data?task={task['id']}")
                page.wait_for_selector(".reid .query img")
                page.wait_for_function(ALL_LOADED)
                page.screenshot(path=site.reid.workspace / "screenshots" / f"task-{tasks}.png")
            api.submit(task, *result_for(task, annotator, rng))
            tasks += 1
        idle = 0 if in_hand else idle + 1
    return tasks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--workspace", type=Path, required=True)
    parser.add_argument("--crops", type=int, default=1500)
    parser.add_argument("--pace", type=float, default=1, help="seconds that an annotator looks at a task")
    options = parser.parse_args()
    reid = with_some_people(options.dataset, options.crops, options.workspace)
    with running(reid.start("up")) as up, sync_playwright() as playwright:
        site = Site(reid, login := login_of(reid, up))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tasks = label(site, signed_in(browser, login["url"], login["email"], login["password"]), options.pace)
    status, rows = reid.status(), reid.exported()
    given = np.array([(int(row["identity"] or -1), int(Path(row["source"]).name[:4])) for row in rows])
    results = {"tasks": tasks, "precision_and_recall": pairwise_accuracy(*given.T), "models": len(status["models"])}
    print(json.dumps(results | {name: status[name] for name in ("identities", "quality", "stopped")}, indent=1))


if __name__ == "__main__":
    main()
