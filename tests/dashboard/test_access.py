"""Who may see and do what. tests/live/test_dashboard.py does each action in a browser."""

import re

import pytest

from ml_backend.core.questions.question import Question
from ml_backend.curation.corrections import Corrector
from ml_backend.settings import Settings
from ml_backend.web.app import create_app
from ml_backend.web.backend import Backend
from ml_backend.web.guard import MOST_BODY_BYTES
from ml_backend.web.prometheus import Metrics
from ml_backend.workspace.keys import gallery_key
from tests.support.desk import Desk

PAGES = ["", "people", "people/1", "unsettled", "audit", "history", "annotators"]
FORMS = {
    "people/1/merge": {"other": "2"},
    "people/1/settle": {"other": "2"},
    "people/1/split": {"crop": "0"},
    "people/1/name": {"name": "Hat"},
    "move": {"crop": "0", "to": "2"},
    "history/1/undo": {},
    "roll-back": {"version": "v0"},
}


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    desk.label((0, "new"), (1, "id:1"), (4, "new"), (5, "unsure"))
    return desk


@pytest.fixture
def app(desk):
    backend = Backend(desk.workspace, Settings())
    return create_app(backend, Metrics(backend.session))


@pytest.fixture
def lead(desk):
    return "lead", desk.workspace.keys.backend_secret()


def token(client, lead):
    return re.search(r'name="token" value="(\w+)"', client.get("/dashboard/people/1", auth=lead).text)[1]


def test_every_address_needs_a_credential(app):
    for rule in app.url_map.iter_rules():
        path, method = re.sub("<.*?>", "1", rule.rule), "POST" if "POST" in rule.methods else "GET"
        for credential in (None, ("lead", "wrong")):
            reply = app.test_client().open(f"{path}?key=wrong", method=method, auth=credential)
            assert reply.status_code == {"/health": 200, "/dashboard/static/1": 404}.get(path, 401), path


def test_every_page_opens_for_the_lead_and_loads_nothing_from_elsewhere(app, lead):
    for page in PAGES:
        reply = app.test_client().get(f"/dashboard/{page}", auth=lead)
        assert reply.status_code == 200
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert all(
            url.startswith(("/dashboard/", "#")) for url in re.findall(r'(?:src|href|action)="([^"]*)', reply.text)
        )


def test_a_body_past_the_limit_or_an_answer_without_its_annotation_is_refused(app, desk, lead):
    client = app.test_client()
    oversized = {"CONTENT_LENGTH": str(MOST_BODY_BYTES + 1)}
    for route in ("/setup", "/predict", "/webhook"):
        assert client.post(route, data="{}", auth=lead, environ_overrides=oversized).status_code == 413
        assert client.post(route, data="[" * 100_000, auth=lead).status_code == 400
    answer = {"action": "ANNOTATION_CREATED", "project": {"id": 1}, "task": {"id": 1}}
    assert client.post("/webhook", json=answer, auth=lead).status_code == 400
    assert client.post("/setup", json={"project": "1.2"}, auth=lead).status_code == 409
    assert desk.workspace.log.last_seq() == 4


def test_the_gallery_key_lets_annotators_look_and_nothing_else(app, desk, lead):
    client, key = app.test_client(), gallery_key(desk.workspace.keys.picture_key())
    assert client.get(f"/dashboard/people?key={key}&like=2").location == "/dashboard/people?like=2"
    assert [page for page in PAGES if client.get(f"/dashboard/{page}").status_code == 200] == ["people", "people/1"]
    seen = client.get("/dashboard/people/1").text
    assert not [hidden for hidden in ("token", "<input", str(desk.workspace.paths.root)) if hidden in seen]
    for form, fields in FORMS.items():
        assert client.post(f"/dashboard/{form}", data=fields | {"token": token(client, lead)}).status_code == 401
    assert client.post("/webhook", auth=("lead", key)).status_code == 401


def test_a_post_without_the_token_or_from_another_site_changes_nothing(app, desk, lead):
    client = app.test_client()
    assert len(FORMS) == sum("POST" in rule.methods and "dashboard" in rule.rule for rule in app.url_map.iter_rules())
    for form, fields in FORMS.items():
        for given, site in (("", "same-origin"), ("é", "same-origin"), (token(client, lead), "same-site")):
            sent = {"data": fields | {"token": given}, "headers": {"Sec-Fetch-Site": site}, "auth": lead}
            assert client.post(f"/dashboard/{form}", **sent).status_code == 403
    assert client.post("/webhook", data="{}", auth=lead, headers={"Origin": "null"}).status_code == 403
    assert (desk.workspace.log.last_seq(), desk.workspace.state.roll_back_to) == (4, None)


def test_a_double_click_acts_once_and_the_same_action_from_a_later_page_acts_again(app, desk, lead):
    client = app.test_client()
    form = {"token": token(client, lead), "crop": "1", "to": "new"}
    replies = [client.post("/dashboard/move", data=form | {"view": view}, auth=lead) for view in "aab"]
    assert [reply.location for reply in replies] == [f"/dashboard/people/{number}" for number in (3, 3, 4)]
    assert len(desk.history()) == 2


def test_a_revoked_link_and_an_unknown_page_say_what_to_do(app, desk, lead):
    client, browser = app.test_client(), {"Accept": "text/html,*/*;q=0.8"}
    client.get(f"/dashboard/people?key={gallery_key(desk.workspace.keys.picture_key())}")
    desk.workspace.keys.replace_picture_key()
    for reply in (client.get("/dashboard/people/1"), app.test_client().get("/dashboard/people?key=old")):
        assert (reply.status_code, "WWW-Authenticate" in reply.headers) == (401, False)
        assert "reload your task" in reply.text
    for path in ("/dashboard/nothing", "/nothing"):
        reply = client.get(path, auth=lead, headers=browser)
        assert (reply.status_code, reply.mimetype, "no such page" in reply.text) == (404, "text/html", True)


def test_the_history_lists_changed_answers_and_merges_that_no_longer_hold(desk):
    [question] = desk.label((8, "new"))
    desk.say(question, "id:1", version="unseen")
    merge = desk.ask(Question.about_identities(2, 1))
    desk.say(merge, "id:1")
    desk.say(merge, "unsure")
    assert [(change.summary, change.can_be_undone) for change in desk.history()] == [
        ("Changed the answer about #2 from ticked to unsure", False),
        ("Merged #2 into #1", False),
        ("Changed the answer about crop 8 from #3 to #1", False),
    ]


def test_someone_who_is_not_embedded_yet_has_no_look_alikes(app, desk, lead):
    crop = desk.workspace.crops.add("late", "00/late.png", "late", None)
    Corrector(desk.session, "lead").move([crop], "new")
    page = app.test_client().get("/dashboard/people/3", auth=lead).text
    assert ("still being embedded" in page, "Merge with" in page) == (True, False)


@pytest.mark.parametrize(("button", "identities"), [("same", [1, 1]), ("apart", [1, 2])])
def test_a_merge_that_someone_was_not_sure_about_is_listed_until_the_lead_settles_it(
    app, desk, lead, button, identities
):
    client = app.test_client()
    desk.say(desk.ask(Question.about_identities(2, 1)), "unsure", by=7)
    listed = client.get("/dashboard/unsettled", auth=lead).text.partition("Unsettled merges")[2]
    assert re.findall(r"<b>#(\d)</b>", listed) == ["2", "1"]
    assert re.search(r"annotator 7:\s+not sure", listed)
    form = {"token": token(client, lead), "other": "1", button: ""}
    settled = client.post("/dashboard/people/2/settle", data=form, auth=lead).location
    assert ("Keep apart" in client.get(settled, auth=lead).text, desk.identities()[:5:4]) == (False, identities)


@pytest.mark.parametrize(
    ("path", "fields", "reason"),
    [
        ("people/77", None, "There is no identity #77."),
        ("people?like=77", None, "There is no crop 77."),
        ("people?like=<b>", None, "“&lt;b&gt;” is not a number."),
        ("people/1/merge", {"other": "9" * 40}, "is not a number."),
        ("people/1/split", {}, "Choose at least one crop."),
        ("move", {"crop": "0"}, "number, to new or to unusable"),
        ("roll-back", {"version": "../v0"}, "no published model"),
    ],
)
def test_a_mistake_gets_a_page_that_names_it(app, lead, path, fields, reason):
    client = app.test_client()
    data = None if fields is None else fields | {"token": token(client, lead)}
    reply = client.open(f"/dashboard/{path}", method="POST" if data else "GET", data=data, auth=lead)
    assert (reply.status_code, reason in reply.text) == (400, True)
