import json
import re
import shutil

from ml_backend.workspace.questions import State
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid

MARKUP = "<img src=x onerror=alert(1)>"


def test_an_audit_embeds_ranks_pictures_and_queues(drawn, tmp_path):
    folder = shutil.copytree(drawn / "bounding_box_train", tmp_path / "crops")
    wrong = min(folder.glob("0003_*")).rename(folder / f"0009_c1s1_{MARKUP}.jpg")
    for path in sorted(folder.glob("0005_*"))[::2]:
        path.rename(folder / f"0099{path.name[4:]}")
    reid = Reid(tmp_path / "workspace")
    reid("import", folder, "--hide-labels")
    assert "no labels to audit" in reid.refusal("audit")
    reid("import", folder)
    number = {row["source"].rpartition("/")[2][:4]: int(row["identity"]) for row in reid.exported()}
    reid("name", number["0009"], MARKUP)

    found = json.loads(reid("audit", "--json", "--queue-suspects", 2, "--queue-duplicates", 1))
    worst, twins = found["suspects"][0], sorted((number["0005"], number["0099"]))
    assert (worst["source"], worst["identity"], worst["suggested"]) == (str(wrong), number["0009"], number["0003"])
    # Of 300 pairs. Some drawn people are so alike that they tie with the twins.
    assert twins in [each["identities"] for each in found["duplicates"][:3]]
    for ranked in found.values():
        assert [each["score"] for each in ranked] == sorted((each["score"] for each in ranked), reverse=True)
    assert [model["kind"] for model in reid.status()["models"]] == ["embed"]

    page = (reid.workspace / "audit.html").read_text()
    assert set(re.findall(r'<img alt="Crop \d+" src="(.{5})', page)) == {"data:"}
    assert MARKUP not in page
    assert "0009_c1s1_&lt;img src=x onerror=alert(1)&gt;.jpg" in page

    assert str(wrong) in reid("audit", "--queue-suspects", 1)
    with Workspace.open(reid.workspace) as workspace:
        merge, *crops = (asked.question for asked in workspace.questions.in_state(State.PLANNED))
    assert [merge.cards[0].number, merge.anchor.number] == twins
    assert [question.crop for question in crops] == [each["crop"] for each in found["suspects"][:3]]
