"""The web page, in a real Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import need
from tests.rig.service import ADMIN, wait_for_file

MARKUP = '<img src=x onerror="document.title=1">训练'
expect.set_options(timeout=30_000)


@pytest.fixture
def page(desk):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"))
        tab, faults = browser.new_page(), []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on(
            "request",
            lambda request: request.url.startswith((desk.url, "data:")) or faults.append(request.url),
        )
        yield tab
        assert not faults and not tab.context.cookies()
        browser.close()


def sign_in(page, service, token):
    page.goto(service.url)
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def test_sign_in_follow_a_log_and_cancel(page, desk, tmp_path):
    command = (
        f'echo "$CARDHOUR_JOB_NAME"; {wait_for_file(tmp_path / "go")}; '
        f"echo step 1 loss=2; echo step 2 loss=1; sleep 600"
    )
    job_id = desk.submit(command, name=MARKUP, project=MARKUP, gpus=1)
    sign_in(page, desk, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("valid token")
    sign_in(page, desk, ADMIN)
    page.get_by_label("State").select_option("running")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("#log")).to_have_text(MARKUP)
    (tmp_path / "go").touch()
    expect(page.locator("#log")).to_contain_text("step 2 loss=1")
    expect(page.get_by_role("img", name="Loss")).to_be_visible()
    expect(page.locator("#script")).to_contain_text("sleep 600")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel job").click()
    expect(page.locator("#reason")).to_have_text("Cancelled by admin.")
    assert desk.job(job_id)["state"] == "cancelled"
    page.get_by_role("link", name="Usage").click()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    page.get_by_role("link", name="Clusters").click()
    expect(page.get_by_text("Free gpu", exact=True)).to_be_visible()
    assert page.locator("main img").count() == 0 and page.title() == "Cardhour"


def test_a_viewer_sees_the_cause_but_no_log_and_both_schemes_differ(page, desk):
    job_id = desk.ended(desk.submit("pyhton"), "failed")["id"]
    sign_in(page, desk, desk.token("vi", "viewer"))
    page.get_by_role("link", name=job_id).click()
    expect(page.locator("#diagnosis")).to_contain_text("A command does not exist")
    assert page.locator("#log").count() == 0
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_the_api_documentation_works_offline(page, desk):
    page.goto(f"{desk.url}/docs")
    expect(page.get_by_text("Submit a job", exact=True)).to_be_visible()
