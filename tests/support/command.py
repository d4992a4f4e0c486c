"""The `reid` command, run as people run it."""

import contextlib
import csv
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from ml_backend.cli.main import main

SMALL_MODEL = {"REID_IMAGE_HEIGHT": "64", "REID_TRAIN_STEPS": "4", "REID_DEVICE": "cpu", "REID_KEEP_TRAINING": "false"}
# Most tests count answers and labels, which is plainest under the paper's question.
ONE_CROP_A_TASK = {"REID_STRATEGY": "ahsm-plus"}


@dataclass
class Done:
    code: int
    out: str
    err: str


class Reid:
    def __init__(self, workspace, **environment):
        self.workspace = Path(workspace)
        self.environment = {"REID_WORKSPACE": str(workspace), **SMALL_MODEL, **ONE_CROP_A_TASK, **environment}

    def attempt(self, *arguments, **environment):
        """In this process, for speed. An error that would be a traceback fails the test."""
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.dict(os.environ, self.environment | environment),
            mock.patch.object(sys, "argv", ["reid", *map(str, arguments)]),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            try:
                main()
            except SystemExit as stop:
                return Done(stop.code, out.getvalue(), err.getvalue())

    def __call__(self, *arguments, **environment):
        done = self.attempt(*arguments, **environment)
        assert done.code == 0, done.err or done.out
        return done.out

    def refusal(self, *arguments, **environment):
        done = self.attempt(*arguments, **environment)
        assert done.code != 0, done.out
        return done.err

    def start(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "ml_backend", *map(str, arguments)],
            env=os.environ | self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def finish(self, *arguments, **environment):
        """In a process of its own, for commands that listen on a port."""
        process = self.start(*arguments, **environment)
        output, _ = process.communicate(timeout=300)
        assert "Traceback" not in output, output
        return Done(process.returncode, output, output)

    def status(self):
        return json.loads(self("status", "--json"))

    def exported(self):
        with tempfile.TemporaryDirectory() as folder:
            self("export", folder, "--format", "csv")
            with Path(folder, "labels.csv").open(encoding="utf-8", newline="") as file:
                return list(csv.DictReader(file))


def eventually(probe, seconds=180, pause=0.3):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return found
