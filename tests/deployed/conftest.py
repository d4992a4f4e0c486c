"""One stack, as docker/compose.yaml describes it, serves these tests. Each adds a workspace and a project."""

import itertools
import shutil

import pytest

from tests.support.command import eventually
from tests.support.deployment import FOR_TESTS, Deployment
from tests.support.stack import Site


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("stack"), **FOR_TESTS).running() as deployment:
        yield deployment


@pytest.fixture
def add_site(stack, drawn):
    """Returns once the project has tasks. The workspace leaves the backend when the test is over."""
    numbers, added = itertools.count(len(list(stack.folder.glob("done-*")))), []

    def add(*options, dataset=drawn, name=None, **environment):
        reid = stack.reid(name or f"team {next(numbers)}", **environment)
        added.append(reid.workspace)
        reid("import", dataset, "--hide-labels")
        reid("connect", *options)
        eventually(lambda: reid.status()["queue"]["open"])
        return Site(reid, stack.login)

    yield add
    for workspace in added:
        if workspace.exists() and not workspace.is_mount():
            shutil.move(workspace, stack.folder / f"done-{workspace.name}")
