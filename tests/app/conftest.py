"""Page requests without a browser."""

import pytest

from kgner_demo.frame.dispatcher import PageDispatcher, PageRequest
from kgner_demo.pages import PAGES


@pytest.fixture
def call(registry, workspace):
    """`call("train", "start", state, name=…)` returns the response, polling until no job is pending."""
    dispatcher = PageDispatcher(registry, PAGES)

    def call_page(page, action="", state=None, user=None, **arguments):
        response = dispatcher.handle_request(
            PageRequest(page=page, action=action, state=state or {}, given=arguments), user
        )
        while response.get("waiting"):
            pending_action = action if response.get("again") else ""
            next_response = dispatcher.handle_request(
                PageRequest(page=page, action=pending_action, state=(state or {}) | response["state"], given=arguments),
                user,
            )
            notes = {"notes": response["notes"]} if "notes" in response else {}
            response = notes | next_response | {"state": response["state"] | next_response["state"]}
        return response

    return call_page
