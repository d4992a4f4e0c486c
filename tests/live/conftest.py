"""One `reid up` serves these tests. Each other workspace gets a project of its own on that server."""

import itertools
import shutil
from contextlib import ExitStack

import pytest

from tests.support.command import Reid
from tests.support.screen import signed_in
from tests.support.stack import Site, login_of, running


@pytest.fixture(scope="package")
def up(drawn, tmp_path_factory):
    """24 people are known from one labelled import, and their other crops are to be labelled."""
    folder = tmp_path_factory.mktemp("up")
    reid = Reid(folder / "workspace", REID_ROUND_SHARE="0.2")
    shutil.copytree(drawn / "bounding_box_train", folder / "known", ignore=shutil.ignore_patterns("*_000001_*"))
    reid("import", folder / "known")
    reid("import", drawn, "--hide-labels")
    with running(reid.start("up")) as process:
        yield Site(reid, login_of(reid, process))


@pytest.fixture(scope="package")
def new_workspace(up, drawn):
    """It lies under the server's document root, as it must for a server of one's own."""
    numbers = itertools.count()

    def create(**environment):
        server = {"LABEL_STUDIO_URL": up.login["url"], "LABEL_STUDIO_API_KEY": up.login["token"]}
        reid = Reid(up.reid.workspace / "images" / f"other {next(numbers)} é", **(server | environment))
        reid("import", drawn, "--hide-labels")
        return reid

    return create


@pytest.fixture
def start_site(up, new_workspace):
    """`reid up` with LABEL_STUDIO_URL and REDIS_URL set."""
    with ExitStack() as stack:

        def start(**environment):
            reid = new_workspace(REDIS_URL=(up.reid.workspace / "private" / "redis-url").read_text(), **environment)
            process = stack.enter_context(running(reid.start("up")))
            said = "".join(itertools.takewhile(lambda line: not line.startswith("Logs"), process.stdout))
            assert "Ready" in said, said
            return Site(reid, up.login)

        yield start


@pytest.fixture
def page(up, browser):
    return signed_in(browser, up.login["url"], up.login["email"], up.login["password"])
