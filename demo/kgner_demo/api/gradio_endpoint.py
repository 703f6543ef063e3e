"""The `/tag` endpoint for Gradio's clients."""

import html
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from kgner.base.errors import KgnerError
from kgner.inputs.config import DEFAULT_MODEL
from kgner_demo.jobs import WorkCancelledError, cancel_when
from kgner_demo.model_registry import ModelRegistry
from kgner_demo.translation import remove_directories


def add_tag_endpoint(app: gr.Blocks, registry: ModelRegistry) -> None:
    def tag_text(text: str, model: str = DEFAULT_MODEL) -> dict[str, Any]:
        """Find the named entities of a Chinese text. Offsets count code points, end excluded."""
        event = app._queue.event_ids_to_events.get(LocalContext.event_id.get(None))
        try:
            with cancel_when(lambda: event is not None and not event.alive):
                return (
                    registry.get_tagger(str(model or DEFAULT_MODEL)).tag(registry.limits.validate_text(text)).to_dict()
                )
        except WorkCancelledError:
            return {}
        except KgnerError as error:
            message = remove_directories(str(error), registry.private_directories)
            raise gr.Error(html.escape(message, quote=False), print_exception=False) from None

    gr.api(tag_text, api_name="tag", concurrency_limit=32)
