"""Label Studio's HTTP API, used the way its own pages use it."""

import re

import httpx


def choice(value, control="answer"):
    """A list ticks several cards."""
    choices = value if isinstance(value, list) else [value]
    return {"from_name": control, "to_name": "query", "type": "choices", "value": {"choices": choices}}


def text(value, control):
    return {"from_name": control, "to_name": "query", "type": "textarea", "value": {"text": [str(value)]}}


def typed(number):
    return {"from_name": "number", "to_name": "query", "type": "number", "value": {"number": number}}


def cards(task):
    """The identity numbers on a task's cards, in order."""
    return [int(a["value"][3:]) for a in task["data"]["answers"] if a["value"].startswith("id:")]


def pictures(html):
    return re.findall(r'src="([^"]+)"', html)


class Api:
    def __init__(self, url, token, project=None, browser=None):
        """A browser's login takes the place of the token."""
        self.url, self.project, headers = url, project, {"Authorization": f"Token {token}"}
        self.http = browser or httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)

    def call(self, method, path, body=None, **parameters):
        reply = self.http.request(method, f"/api/{path}", json=body, params=parameters)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def next_task(self):
        reply = self.http.get(f"/api/projects/{self.project}/next/")
        return None if reply.status_code == 404 else reply.raise_for_status().json()

    def submit(self, task, *result, **fields):
        return self.call("POST", f"tasks/{task['id']}/annotations/", {"result": result, "lead_time": 1.5, **fields})

    def tasks(self, **only):
        tasks, total = [], 1
        while len(tasks) < total:
            number = len(tasks) // 1000 + 1
            page = self.call("GET", "tasks/", project=self.project, fields="all", page_size=1000, page=number, **only)
            tasks, total = tasks + page["tasks"], page["total"]
        return tasks

    def merge_tasks(self):
        return [task for task in self.tasks() if task["data"]["kind"] == "merge"]

    def act(self, action, tasks):
        selected = {"selectedItems": {"all": False, "included": [task["id"] for task in tasks]}}
        return self.call("POST", "dm/actions/", selected, id=action, project=self.project)
