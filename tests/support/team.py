"""Simulated annotators who work side by side through Label Studio's API, and try again when it is away."""

import random
import threading
import time
from contextlib import contextmanager, suppress

import httpx

from ml_backend.core.questions.question import Verdict
from tests.support.api import cards, choice


class Team:
    """Each takes a card at random or makes a new person, and now and then skips, edits or deletes."""

    def __init__(self, apis, seed, pause):
        self.apis, self.seed, self.pause = apis, seed, pause
        self.submitted, self.failures, self._stop = 0, [], threading.Event()

    @contextmanager
    def working(self):
        self._stop.clear()
        threads = [threading.Thread(target=self._work, args=pair) for pair in enumerate(self.apis)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stop.set()
            for thread in threads:
                thread.join()
        assert not self.failures

    def _work(self, number, api):
        rng, own = random.Random(f"{self.seed} {number} {self.submitted}"), []
        while not self._stop.wait(self.pause * rng.uniform(0.5, 1.5)):
            try:
                with suppress(httpx.TransportError):
                    self._act(api, rng, own)
            except Exception as error:
                self.failures.append(error)
                time.sleep(1)

    def _act(self, api, rng, own):
        dice = rng.random()
        if own and dice < 0.1:
            api.call("PATCH", f"annotations/{own.pop()}/", {"result": [choice("unusable")]})
        elif own and dice < 0.15:
            api.call("DELETE", f"annotations/{own.pop()}/")
        elif task := api.next_task():
            if task["data"]["kind"] == "merge":
                api.submit(task, choice("new"))
            elif dice > 0.95:
                api.submit(task, was_cancelled=True)
            else:
                value = rng.choice(["new", *(f"id:{card}" for card in cards(task)[:3])])
                own.append(api.submit(task, choice(value))["id"])
            self.submitted += 1


def differences(site, workspace):
    """Between Label Studio's annotations and the log's standing ones, read without the backend's own parser."""
    theirs, ours, with_tasks = set(), set(), {asked.id for asked in workspace.questions.with_tasks()}
    for task in site.api.tasks(include="id,meta,annotations,result,was_cancelled"):
        for annotation in task["annotations"]:
            said = "skipped" if annotation["was_cancelled"] else annotation["result"][0]["value"]["choices"][0]
            theirs.add((annotation["id"], task["meta"]["reid_question"], said))
    for entry in {(entry.question, entry.annotation): entry for entry in workspace.log.since(0)}.values():
        said = {Verdict.NONE: "new", Verdict.TICKED: f"id:{entry.person}"}.get(entry.verdict, str(entry.verdict))
        # The backend deletes a needless task with its skips. It must never delete one with an answer.
        went_with_its_task = entry.verdict is Verdict.SKIPPED and entry.question not in with_tasks
        if entry.verdict is not Verdict.DELETED and not went_with_its_task:
            ours.add((entry.annotation, entry.question, said))
    return {("only in Label Studio" if each in theirs else "only in the log", *each) for each in theirs ^ ours}


def lasting_differences(site, workspace, seconds=60):
    """None once the two have agreed. They may differ again at once, since a pushed task's skips are logged later."""
    deadline = time.monotonic() + seconds
    while (found := differences(site, workspace)) and time.monotonic() < deadline:
        time.sleep(0.3)
    return found
