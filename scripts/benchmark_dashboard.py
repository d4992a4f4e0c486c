"""How long each dashboard page takes to load in Chromium, pictures included, on a generated workspace.

    .venv/bin/python -m scripts.benchmark_dashboard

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

from playwright.sync_api import sync_playwright

from ml_backend.launcher.processes import free_port
from ml_backend.settings import Settings
from ml_backend.web.hosting import Site, start_serving
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.workspace import Workspace
from scripts.generated import fill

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--crops", type=int, default=126_441)
    parser.add_argument("--identities", type=int, default=4_101)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        workspace = Workspace(Paths.created(Path(folder)))
        fill(workspace, options.crops, options.identities)
        site, port = Site(workspace, Settings()), free_port(None)
        site.backend.session.follow()
        start_serving(site, "127.0.0.1", port)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        login = {"username": "lead", "password": workspace.keys.backend_secret()}
        times: dict[str, list[float]] = {page: [] for page in PAGES}
        for page in PAGES * 5:
            with browser.new_context(http_credentials=login, viewport={"width": 1440, "height": 900}) as context:
                tab, started = context.new_page(), time.perf_counter()
                if not tab.goto(f"http://127.0.0.1:{port}/dashboard/{page}").ok:
                    sys.exit(f"/dashboard/{page} did not load.")
                tab.wait_for_function(
                    "() => [...document.images].every(image => image.naturalWidth || image.y > innerHeight)"
                )
                times[page].append(1000 * (time.perf_counter() - started))
    rows = {
        f"/{page}": {"median_ms": round(statistics.median(t)), "most_ms": round(max(t))} for page, t in times.items()
    }
    print(json.dumps(rows, indent=1))
    sys.exit(any(row["most_ms"] >= 1000 for row in rows.values()))


if __name__ == "__main__":
    main()
