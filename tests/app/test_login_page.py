"""The login page in a real browser."""

import pytest
from playwright.sync_api import expect

from accessibility import assert_accessible
from kgner_demo.access import AccessPolicy
from kgner_demo.server import launch


@pytest.fixture
def protected_url(registry, workspace):
    app = launch(registry, None, access=AccessPolicy(password="correct password"))
    yield app.local_url
    app.close()


@pytest.mark.browser
@pytest.mark.slow
def test_login_is_translated_reports_errors_and_opens_the_linked_page(browser, protected_url):
    with browser.new_page(locale="zh-CN") as page:
        page.goto(f"{protected_url}#files")
        page.get_by_label("用户名").fill("ann")
        page.get_by_label("密码").fill("wrong")
        page.get_by_role("button", name="登录").click()
        expect(page.get_by_role("alert")).to_have_text("密码不正确。")
        assert_accessible(page)

        page.get_by_role("link", name="English").click()
        page.get_by_label("User name").fill("ann")
        page.get_by_label("Password").fill("correct password")
        page.route("**/login", lambda route: route.abort(), times=1)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("did not respond")
        page.keyboard.press("Enter")
        expect(page.locator(".masthead [aria-current]:visible")).to_have_text("Files")

        page.get_by_role("link", name="Sign out").click()
        expect(page.locator("form [type=password]")).to_be_visible()
