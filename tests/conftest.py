import os
import shutil

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A developer's own settings must not point a test at their workspace or their server.
for name in list(os.environ):
    ours = name.startswith(("REID_", "LABEL_STUDIO_")) or name == "REDIS_URL"
    if ours and not name.startswith(("REID_LABEL_STUDIO_ENV", "REID_TEST_")):
        del os.environ[name]
# On a busy machine a low priority starves a worker, or a test process that has run a job itself.
os.environ["REID_NICENESS"] = "0"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# Two test processes and their servers share the cores, and threads that wait for each other waste them.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from ml_backend.datasets.drawn import draw_dataset  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a server or a module's fixtures stay in one process."""
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(folder if folder in ("live", "deployed") else item.path.stem))


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """Market-1501's layout: 24 training people with 6 crops each, and 8 test people."""
    folder = tmp_path_factory.mktemp("drawn")
    draw_dataset(folder, people=24, test_people=8, cameras=3, views=2)
    return folder


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        program = shutil.which(os.environ.get("REID_TEST_BROWSER", "chromium"))
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()
