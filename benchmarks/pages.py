"""Times each page in a real browser. It works in a temporary KGNER_HOME."""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import (
    describe_machine,
    format_latencies,
    load_news_sentences,
    open_browser_page,
    run_app,
    time_until_rendered,
)
from kgner.data.catalog import get_catalog_entry
from kgner.data.formats.tables import to_csv
from kgner.knowledge.sources import open_graph

PRESS_ENTER = "$('.sentence').dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter', bubbles: true}))"


def benchmark_tag_page(page: Any, sentences: list[str]) -> None:
    page.locator(".network[data-drawn]").wait_for()
    latencies = []
    for text in [text for text in sentences if len(text) == 40][:21]:
        page.locator("#text").fill(text)
        latencies.append(
            time_until_rendered(page, "$('#go').click()", "$('.network[data-drawn]') && $('.tagged').textContent")
        )
    print("Tag, 40 characters, click to all views:", format_latencies(latencies[1:]))


def benchmark_term_list(page: Any, directory: Path) -> None:
    titles = [[fact.head, "影视作品"] for fact in open_graph("screen-titles").source]
    page.goto(f"{page.url.partition('#')[0]}#tag?model=general-open&labels=影视作品&text=我在看电影")
    for count in (100, 100_000):
        path = directory / f"terms-{count}.csv"
        path.write_text(to_csv([["word", "type"], *titles[:count]]), encoding="utf-8")
        start_time = time.perf_counter()
        page.locator(".label-controls [type=file]").set_input_files(path)
        page.locator(".terms", has_text=path.name).wait_for()
        upload_seconds = time.perf_counter() - start_time
        delete_ms = time_until_rendered(
            page, "$('.terms [data-do=delete_term]').click()", "$('.term-rows [name=head]')?.value"
        )
        print(f"A list of {count:,} terms: uploaded in {upload_seconds:.1f} s, a row deleted in {delete_ms:.0f} ms")


def benchmark_analysis_pages(page: Any, predictions: str) -> None:
    page.get_by_role("link", name="Errors").click()
    page.locator(".tile").first.wait_for()
    page.locator(".errors [type=file]").last.set_input_files(predictions)
    page.locator(".errors .message").wait_for()  # its texts are not the examples'
    select_dataset = "$('.errors [name=data]').value = 'msra:test'; "
    select_dataset += "$('.errors [name=data]').dispatchEvent(new Event('change', {bubbles: true}))"
    first_view_ms = time_until_rendered(page, select_dataset, "$('.errors .tile')?.textContent")
    print(f"Errors, 4,365 sentences, first view: {first_view_ms:.0f} ms")
    heading = "$('.errors .listing h2').textContent"
    filters = "[...document.querySelectorAll('.slices tbody th .opens, .confusion .cell')]"
    count = page.evaluate(f"{filters}.length")
    print(
        "Errors, a filter:",
        format_latencies([time_until_rendered(page, f"{filters}[{index}].click()", heading) for index in range(count)]),
    )
    page.get_by_role("link", name="Compare").click()
    page.locator(".verdict-line").wait_for()
    for side in "AB":
        page.locator(f".compare [name={side}]").select_option(f"uploads/{Path(predictions).name}")
    page.locator(".compare .message").wait_for()
    first_view_ms = time_until_rendered(
        page, select_dataset.replace(".errors", ".compare"), "$('.verdict-line')?.textContent"
    )
    print(f"Compare, 4,365 sentences, first view: {first_view_ms:.0f} ms")


def benchmark_annotate_page(page: Any, sentences: list[str], directory: Path) -> None:
    texts = [f"{sentences[index % len(sentences)]}{index // len(sentences) or ''}" for index in range(100_000)]
    (directory / "large.txt").write_text("\n".join(texts), encoding="utf-8")
    page.get_by_role("link", name="Annotate").click()
    page.locator(".welcome").wait_for()
    start_time = time.perf_counter()
    page.locator(".welcome [type=file]").set_input_files(directory / "large.txt")
    page.locator(".editor[data-sentence='1']").wait_for()
    print(f"Import of 100,000 sentences, to the first on screen: {time.perf_counter() - start_time:.1f} s")
    page.locator("[data-do=choose_model]").select_option("general-kgner")
    page.locator(".palette button").first.wait_for()
    page.locator(".learning [type=checkbox]").uncheck()  # or it would retrain during the idle round

    def time_next_sentence(title: str) -> None:
        latencies = []
        for _ in range(60):
            latencies.append(time_until_rendered(page, PRESS_ENTER, "$('.editor').dataset.sentence"))
            page.wait_for_timeout(250)
        print(f"Next sentence, with pre-annotations, {title}:", format_latencies(latencies))

    time_next_sentence("idle")
    page.locator(".learning [type=checkbox]").check()
    page.wait_for_timeout(500)
    page.locator(".sentence").press("Enter")  # a round starts when a sentence is finished
    page.locator(".learning", has_text="Retraining in the background").wait_for()
    page.wait_for_timeout(8000)  # until it has loaded its model
    time_next_sentence("while the project's model retrains")
    assert "Retraining in the background" in page.locator(".learning").text_content()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predictions", help="a model's output for msra:test, as JSON Lines")
    predictions = parser.parse_args().predictions
    print(describe_machine())
    sentences = load_news_sentences()
    with tempfile.TemporaryDirectory() as directory:
        os.environ |= {"KGNER_MIRROR": str(get_catalog_entry("msra").directory.parent), "KGNER_HOME": directory}
        with run_app() as (url, _), open_browser_page(url) as page:
            benchmark_analysis_pages(page, predictions)
            page.get_by_role("link", name="Tag", exact=True).click()
            benchmark_tag_page(page, sentences)
            benchmark_term_list(page, Path(directory))
            benchmark_annotate_page(page, sentences, Path(directory))


if __name__ == "__main__":
    main()
