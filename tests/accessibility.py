"""Accessibility checks for a page in Playwright."""

from axe_playwright_python.sync_playwright import Axe

AXE_OPTIONS = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], "resultTypes": ["violations"]}


def list_violations(page):
    """Return axe-core's WCAG 2.1 A and AA violations in the page's current state, one string for each element."""
    return [
        f"{violation['id']}: {node['html'][:160]} {node['failureSummary']}"
        for violation in Axe().run(page, options=AXE_OPTIONS).response["violations"]
        for node in violation["nodes"]
    ]


def assert_accessible(page):
    """Expand all collapsed sections, and check the light theme at full width and the dark one at phone width."""
    page.locator("details").evaluate_all("sections => sections.forEach((section) => (section.open = true))")
    violations = list_violations(page)
    viewport = page.viewport_size
    page.set_viewport_size(viewport | {"width": 375})
    page.evaluate("document.body.classList.add('dark')")
    violations += list_violations(page)
    page.evaluate("document.body.classList.remove('dark')")
    page.set_viewport_size(viewport)
    assert not violations, "\n".join(dict.fromkeys(violations))
