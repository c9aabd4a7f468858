import shutil
from pathlib import Path

import pytest

from cnnlab.workflows.train import train
from tests.helpers import invoke, write_classes, write_images

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_report_can_be_rebuilt_from_the_folder_alone(tiny, tiny_copy):
    (tiny_copy / "report.html").unlink()
    page = Path(invoke("report").stdout.strip()).read_text("utf-8")
    assert f"{tiny.metrics['accuracy']:.1%}" in page and len(page) < 3_000_000


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_names_stay_text_and_nothing_is_fetched(tiny_config):
    from playwright.sync_api import sync_playwright

    write_classes("d/train", names=(MARKUP, "sneaker"))
    write_classes("d/test", 3, start=20, names=(MARKUP, "sneaker"))
    write_images("d/test/sneaker", 1, 1, start=30)[0].rename(f'd/test/sneaker/">{MARKUP}.png')
    address = (train(tiny_config, ["data.source=d"]).folder / "report.html").resolve().as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, events = browser.new_page(viewport={"width": 375, "height": 700}), []
        page.on("request", lambda request: events.append(request.url))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(repr(event)))
        page.goto(address)
        assert MARKUP in page.inner_text("table") and f"{MARKUP}.png" in page.inner_text(
            ".mistakes"
        )
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert [event for event in events if not event.startswith("data:")] == [address]
