"""Export a workspace in both layouts, and have torchreid's own loaders read them.

    .venv/bin/python scripts/load_with_torchreid.py WORKSPACE

torchreid (github.com/KaiyangZhou/deep-person-reid) must be importable. The script exits with 1 unless each
part has the crops, people and cameras that the export lists.
"""

import argparse
import csv
import json
import sys
import tempfile
from pathlib import Path

from torchreid.data.datasets import MSMT17, Market1501

from ml_backend.api import Reid


def counts(crops: list[tuple]) -> list[int]:
    return [len({crop[column] for crop in crops}) for column in range(3)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    reid, results = Reid(parser.parse_args().workspace), {}
    for layout, loader in (("market1501", Market1501), ("msmt17", MSMT17)):
        with tempfile.TemporaryDirectory() as folder:
            reid.export(folder, layout)
            with Path(folder, "provenance.csv").open(encoding="utf-8", newline="") as file:
                rows = list(csv.DictReader(file))
            for part in ("train", "query", "gallery"):
                loaded = loader(root=folder, mode=part, verbose=False)
                loaded[0]  # Reads an image.
                listed = [(row["image"], row["identity"], row["camera"]) for row in rows if row["split"] == part]
                results[f"{layout} {part}"] = {"exported": counts(listed), "torchreid": counts(loaded.data)}
    print(json.dumps(results))
    sys.exit(any(each["exported"] != each["torchreid"] for each in results.values()))


if __name__ == "__main__":
    main()
