"""Answer tasks on Market-1501 crops in Chromium, by keyboard alone, and check the export against every answer.

    .venv/bin/python -m scripts.answer_by_keyboard MARKET_FOLDER --workspace NEW_FOLDER

The annotator is scripted. It knows each crop's person from the file's name, and never ticks someone else. At set
times it misses a match, so that a later task has two cards to tick, or it says unusable or not sure, gives a number,
skips, or edits an earlier answer. The script exits with 1 if the export differs or a kind of answer never came up.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

from tests.support.command import Reid
from tests.support.screen import Screen, signed_in
from tests.support.stack import Site, login_of, running

Json = dict[str, Any]
WANTED = ("one tick", "several ticks", "none", "unusable", "not sure", "by number", "skip", "edit")
# By the task's number, modulo 25.
DETOURS = {8: "missed match", 11: "unusable", 14: "not sure", 17: "by number", 20: "skip", 23: "missed match"}


class Annotator:
    """It keeps its own record of who is who, from its answers alone."""

    def __init__(self, page: Page, site: Site) -> None:
        self._site, self._screen = site, Screen(page, site)
        self._person = {crop: Path(source).name[:4] for crop, source in site.sources.items()}
        self._people: dict[int, str] = {}  # by identity number
        self._merged_into: dict[int, int] = {}
        self._given: dict[int, int] = {}  # identity numbers, by crop
        self._ticked_once: list[Json] = []
        self.counts: Counter[str] = Counter()

    def answer(self, number: int) -> None:
        screen, data = self._screen, self._screen.task["data"]
        is_first_look = data["kind"] == "crop" and data["crop"] not in self._given
        kind = self._answer_crop(DETOURS.get(number % 25)) if is_first_look else self._answer_again()
        self.counts[kind] += 1
        screen.finish("Control+Space" if kind == "skip" else "Control+Enter")

    def edit(self) -> None:
        """Calls a crop unusable that it had placed. Only reaching the task takes an address and not a key."""
        asked = Counter(task["data"]["crop"] for task in self._site.api.tasks())
        task = next(task for task in self._ticked_once if asked[task["data"]["crop"]] == 1)
        self._screen.open_from_list(task)
        self._screen.start_edit()
        self._screen.choose("x", "unusable")
        self._screen.save()
        del self._given[task["data"]["crop"]]
        self.counts["edit"] += 1

    def differences(self) -> list[str]:
        exported = {row["source"]: int(row["identity"] or 0) for row in self._site.reid.exported()}
        wanted = {source: self._current(self._given.get(crop, 0)) for crop, source in self._site.sources.items()}
        return [
            f"{source}: answered {number}, exported {exported.get(source, 0)}"
            for source, number in wanted.items()
            if exported.get(source, 0) != number
        ]

    def _answer_crop(self, detour: str | None) -> str:
        screen, crop = self._screen, self._screen.task["data"]["crop"]
        matches = self._matches(self._person[crop])
        if detour == "skip":
            return detour
        if detour in ("unusable", "not sure"):
            screen.choose(*(("x", "unusable") if detour == "unusable" else ("s", "unsure")))
            return detour
        if detour == "missed match" or not matches:
            screen.choose("n", "new")
            # A new workspace numbers its people from 1, in the order that they are made.
            self._given[crop] = number = len(self._people) + 1
            self._people[number] = self._person[crop]
            return "none"
        self._given[crop] = matches[0]
        if detour == "by number":
            screen.give_number(matches[0])
            screen.expect_sends(f"id:{matches[0]}")
            return detour
        self._tick(matches)
        if len(matches) > 1:
            return "several ticks"
        self._ticked_once.append(screen.task)
        return "one tick"

    def _answer_again(self) -> str:
        """A merge question, or a crop that has a label."""
        data = self._screen.task["data"]
        matches = self._matches(self._person[data["crop"]])
        if data["kind"] == "merge":
            self._tick(matches, data["identity"])
            return "merge question"
        own = self._current(self._given[data["crop"]])
        if own in matches:
            self._tick([own])
        else:
            self._screen.choose("s", "unsure")
        return "review"

    def _matches(self, person: str) -> list[int]:
        values = (answer["value"] for answer in self._screen.task["data"]["answers"])
        numbers = (int(value[3:]) for value in values if value.startswith("id:"))
        return [number for number in numbers if self._people[number] == person]

    def _tick(self, numbers: list[int], *anchor: int) -> None:
        self._screen.tick_only(*(f"id:{number}" for number in numbers))
        lowest, *others = sorted(set(map(self._current, (*numbers, *anchor))))
        self._merged_into.update(dict.fromkeys(others, lowest))

    def _current(self, number: int) -> int:
        return self._current(self._merged_into[number]) if number in self._merged_into else number


def copy_sample(market: Path, folder: Path, people: int, crops_each: int) -> None:
    by_person = defaultdict(list)
    for file in sorted((market / "bounding_box_train").glob("*.jpg")):
        by_person[file.name[:4]].append(file)
    for files in [files for files in by_person.values() if len(files) >= crops_each][:people]:
        for file in files[:: len(files) // crops_each][:crops_each]:
            shutil.copy(file, folder)


def run(site: Site, tasks: int) -> Json:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        annotator = Annotator(signed_in(browser, site.login["url"], site.login["email"], site.login["password"]), site)
        started = time.monotonic()
        for number in range(1, tasks + 1):
            annotator.answer(number)
            print(f"{number} tasks after {time.monotonic() - started:.0f} s", file=sys.stderr)
        annotator.edit()
    return {
        "crops": len(site.sources),
        "tasks": tasks,
        "answers": annotator.counts,
        "never_came_up": [kind for kind in WANTED if not annotator.counts[kind]],
        "differences": annotator.differences(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("market", type=Path)
    parser.add_argument("--workspace", type=Path, required=True)
    parser.add_argument("--tasks", type=int, default=100)
    options = parser.parse_args()
    if options.workspace.exists():
        parser.error(f"{options.workspace} exists. Give a new folder.")
    reid = Reid(options.workspace, REID_ROUND_SHARE="0.1")
    with tempfile.TemporaryDirectory() as folder:
        copy_sample(options.market, Path(folder), people=25, crops_each=12)
        reid("import", folder, "--hide-labels")
    with running(reid.start("up")) as up:
        results = run(Site(reid, login_of(reid, up)), options.tasks)
    print(json.dumps(results, indent=1))
    sys.exit(1 if results["differences"] or results["never_came_up"] else 0)


if __name__ == "__main__":
    main()
