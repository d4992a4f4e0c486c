"""`ahsm-groups` in a real Label Studio."""

from pathlib import Path

import pytest

from ml_backend.labelstudio.task_contents import shown_in
from ml_backend.labelstudio.tasks import value_of
from tests.support.api import choice, text
from tests.support.screen import Screen

pytestmark = pytest.mark.services


def test_two_annotators_label_a_pool_to_the_stop_in_fewer_tasks_than_crops(start_site, page):
    site = start_site(REID_STRATEGY="ahsm-groups", REID_LEARNER="light", REID_ROUND_SHARE="0.3", REID_REVIEW_SHARE="0")

    def true_ticks(task):
        shown = shown_in(task)
        anchor, *people = (Path(site.sources[card.views[0]]).name[:4] for card in (shown.anchor, *shown.cards))
        return [value_of(card.subject) for card, person in zip(shown.cards, people, strict=True) if person == anchor]

    def answer(api):
        if task := api.next_task():
            last_page = choice(task["data"]["pages"][-1]["value"], "page")
            api.submit(task, choice(true_ticks(task) or "new"), last_page, text(task["data"]["receipt"], "receipt"))
        return bool(task)

    screen = Screen(page, site)
    ticks = true_ticks(screen.task)
    assert len(ticks) > 1
    screen.tick_only(*ticks)
    screen.finish()
    assert site.reid.status()["labelled"] == len(ticks) + 1

    team = [site.api, site.colleague("b")]
    while sum(map(answer, team)) or (site.reid("sync") and sum(map(answer, team))):
        pass
    status, people = (
        site.reid.status(),
        {(row["identity"], Path(row["source"]).name[:4]) for row in site.reid.exported()},
    )
    assert (status["labelled"], status["identities"], len(people)) == (144, 24, 24)
    assert status["answers"] < 72
    assert "too little to pay" in status["stopped"]
