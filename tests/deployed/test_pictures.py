"""Crops by signed URLs, for a Label Studio that shares no disk with the backend."""

import json

import httpx
import pytest

from tests.support.api import choice, pictures
from tests.support.proxy import proxy_to
from tests.support.screen import ALL_LOADED, Screen, signed_in

pytestmark = pytest.mark.services


def addresses(site):
    found = set()
    for task in site.api.tasks():
        found |= {task["data"]["image"], *pictures(task["data"]["query"])}
        found |= {url for answer in task["data"]["answers"] for url in pictures(answer["html"])}
    return found


def test_a_browser_gets_them_through_a_proxy_with_a_prefix_until_they_are_revoked(stack, add_site, browser):
    with proxy_to(f"http://127.0.0.1:{stack.ports['9090']}", prefix="/tools/reid") as proxy, httpx.Client() as web:
        site = add_site("--public-url", proxy.url, REID_GATEWAY="false")
        for _ in range(2):
            site.api.submit(site.api.next_task(), choice("new"))
        page = signed_in(browser, stack.login["url"], stack.login["email"], stack.login["password"])
        screen = Screen(page, site)
        assert len(screen.visible_cards()) == 2
        page.wait_for_function(ALL_LOADED)
        screen.finish()
        assert site.reid.status()["answers"] == 3

        with page.context.expect_page() as opened:
            page.get_by_text("Search all people").click()
        gallery = opened.value
        gallery.wait_for_function(
            "() => document.images.length && [...document.images].every(each => each.naturalWidth)"
        )
        assert gallery.url.startswith(f"{proxy.url}{site.link['mount']}/dashboard/people")

        before = addresses(site)
        assert all(url.startswith(proxy.url) and web.get(url).content[:4] == b"\x89PNG" for url in before)
        (first, signature), (second, _) = (url.split("?") for url in sorted(before)[:2])
        for forged in (first, f"{first}?s=", f"{first}?s=é", f"{second}?{signature}"):
            assert web.get(forged).status_code == 401

        site.reid("revoke")
        assert {web.get(url).status_code for url in before} == {401}
        assert gallery.request.get(gallery.url).status == 401
        assert {web.get(url).status_code for url in addresses(site)} == {200}
        Screen(page, site)
        page.wait_for_function(ALL_LOADED)

    # The proxy is gone, so the tasks move to Label Studio's own address.
    assert "did not serve a crop" in site.reid.attempt("doctor").out
    stack.reid(site.reid.workspace.name)("connect")
    assert {site.api.http.get(url).status_code for url in addresses(site)} == {200}

    crop = screen.task["data"]["crop"]
    site.reid("forget", "--crop", crop, "--yes")
    assert crop not in [task["data"]["crop"] for task in site.api.tasks()]
    assert {site.api.http.get(url).status_code for url in addresses(site)} == {200}


def test_one_address_serves_everything_and_a_copied_link_needs_a_login(stack, add_site, browser):
    site, studio = add_site(), stack.login["url"]
    site.api.submit(site.api.next_task(), choice("new"))
    page = signed_in(browser, studio, stack.login["email"], stack.login["password"])
    screen = Screen(page, site)
    page.wait_for_function(ALL_LOADED)
    link = page.get_by_text("Search all people").get_attribute("href")
    with page.context.expect_page() as opened:
        page.get_by_text("Search all people").click()
    opened.value.wait_for_function("() => document.images.length && document.images[0].naturalWidth")
    assert opened.value.url.startswith(f"{studio}/reid/")

    picture, root = screen.task["data"]["image"], f"/reid{site.link['mount']}"
    assert page.request.get(studio + picture).headers["cache-control"] == "private, max-age=300"
    with httpx.Client(base_url=studio, trust_env=False, follow_redirects=True) as outsider:
        assert outsider.get(link).status_code == 401
        assert {outsider.get(root + path).status_code for path in ("/dashboard/crops/0.png", "/metrics")} == {401}
        for address in (picture, link.replace("dashboard/people?key=", "lookup/") + "/1.png"):
            assert outsider.get(address).url.path == "/user/login/"
        lead = json.loads(site.reid("dashboard", "--json"))
        assert lead["url"] == f"{studio}{root}/dashboard/"
        assert "Overview" in outsider.get(lead["url"], auth=("Ann", lead["password"])).text
