"""A new layout takes one new file and one line."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import ml_backend
from tests.support.files import folder_of

ROSTER = '''
"""roster.lst, with a person and a file on each line."""
from functools import partial

from ml_backend.datasets.dataset import Dataset, Record
from ml_backend.datasets.format import Candidate, Format, Writer
from ml_backend.datasets.items import Layout


def find(survey):
    return [Candidate(place, partial(read, place)) for place in survey.places if (place / "roster.lst").is_file()]


def read(root, reading):
    lines = map(str.split, (root / "roster.lst").read_text().splitlines())
    return Dataset("a roster", str(root), [Record(root / file, person) for person, file in lines])


def lay_out(items, folder):
    images = [f"{item.crop}.png" for item in items]
    return Layout(images, {"roster.lst": "".join(f"{item.identity} {item.crop}.png\\n" for item in items)})


FORMATS = [Format("roster", find, Writer(lay_out))]
'''


def test_one_file_and_one_line_make_a_layout_that_is_recognised_offered_and_exported(tmp_path):
    package = shutil.copytree(Path(ml_backend.__file__).parent, tmp_path / "ml_backend")
    (package / "datasets" / "formats" / "roster.py").write_text(ROSTER)
    registry = package / "datasets" / "registry.py"
    registry.write_text(registry.read_text().replace("_MODULES = (\n", '_MODULES = (\n    "roster",\n'))
    (folder_of(tmp_path / "crops", "a.png", "b.png", "c.png") / "roster.lst").write_text("x a.png\nx b.png\ny c.png")

    def reid(*arguments):
        command, environment = [sys.executable, "-m", "ml_backend", *arguments], os.environ | {"COLUMNS": "300"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True).stdout

    assert "One of roster, " in reid("import", "--help")
    assert "as a roster.\n  pool    3 crops, 2 identities" in reid("import", "crops")
    reid("export", "out", "--format", "roster")
    assert sorted(line[0] for line in (tmp_path / "out" / "roster.lst").read_text().splitlines()) == ["1", "1", "2"]
