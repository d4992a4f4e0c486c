from contextlib import ExitStack

import pytest

from ml_backend.datasets.dataset import Options
from ml_backend.datasets.layouts import read_dataset, reading_with


@pytest.fixture
def read():
    """`read.skipped` holds what the last call left out, and `read.guesses` what it guessed."""
    with ExitStack() as stack:

        def read(path, **options):
            reading = stack.enter_context(reading_with(Options(**options)))
            read.skipped, read.guesses = reading.skipped, reading.guesses
            return read_dataset(path, reading)

        yield read
