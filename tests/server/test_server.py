import http.client
import io
import json

import pytest
import requests
from openapi_spec_validator import validate
from PIL import Image

from cnnlab.data.sources.builtin import SAMPLE
from cnnlab.server import limits
from cnnlab.workflows.train import train
from tests.helpers import invoke, invoke_json, serving, write_classes

PICTURES = [SAMPLE / "bag.png", SAMPLE / "trouser.png"]


@pytest.fixture(scope="module")
def address(quickstart):
    with serving(quickstart.folder) as found:
        yield found


def test_it_answers_exactly_as_predict_does(address, quickstart):
    assert address.startswith("http://127.0.0.1:")
    assert requests.get(f"{address}/health").json() == {"status": "ok"}
    [expected] = invoke_json("predict", PICTURES[0], "--run", quickstart.folder)
    answer = requests.post(f"{address}/predict", data=PICTURES[0].read_bytes()).json()
    assert answer == [expected | {"path": None}]
    files = [("files", (str(path), path.read_bytes())) for path in PICTURES]
    answers = requests.post(f"{address}/predict", files=[*files, ("x", ("j.png", b"junk"))]).json()
    assert answers[:2] == invoke_json("predict", *PICTURES, "--run", quickstart.folder)
    assert answers[2] == {"path": "j.png", "error": "not an image in a known format"}


def test_its_description_is_valid_and_has_every_key_of_an_answer(address):
    description = requests.get(f"{address}/openapi.json").json()
    validate(description)
    [answer] = requests.post(f"{address}/predict?seen=true", data=PICTURES[0].read_bytes()).json()
    schema = description["paths"]["/predict"]["post"]["responses"]["200"]["content"]
    assert answer.keys() <= schema["application/json"]["schema"]["items"]["properties"].keys()


def test_junk_paths_and_oversized_uploads_are_refused(address):
    Image.new("1", (9000, 9000)).save(huge := io.BytesIO(), "PNG")
    picture, form = PICTURES[0].read_bytes(), {"content-type": "multipart/form-data; boundary=x"}
    for status, request in (
        (422, {"data": b""}),
        (422, {"data": picture[:60]}),
        (422, {"data": str(PICTURES[0])}),
        (422, {"json": {"path": str(PICTURES[0])}}),
        (400, {"files": {"path": (None, str(PICTURES[0]))}}),
        (400, {"data": b"junk", "headers": form}),
        (400, {"files": [("files", picture)] * (limits.PICTURES + 1)}),
        (400, {"data": picture, "headers": {"host": "another.example"}}),
        (413, {"data": huge.getvalue()}),
        (413, {"data": iter([bytes(10**6)] * 33)}),
    ):
        response = requests.post(f"{address}/predict", **request)
        assert (response.status_code, "error" in response.text) == (status, True), request


def test_a_body_that_is_declared_too_large_is_refused_before_it_is_sent(address):
    connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=5)
    connection.request("POST", "/predict", headers={"content-length": str(10**11)})
    assert "32 MB" in json.load(connection.getresponse())["error"]


def test_a_port_in_use_is_a_clear_error(address, tiny):
    result = invoke("serve", tiny.folder, "--port", address.rpartition(":")[2])
    assert result.exit_code == 2 and "Cannot listen" in result.stderr


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory, tiny_config):
    folder = write_classes(tmp_path_factory.mktemp("names") / "d", names=("<b>猫", "sneaker"))
    run = train(tiny_config, [f"data.source={folder}", "data.adapt=digit"], folder.with_name("run"))
    with serving(run.folder / "model.onnx") as found:
        yield found


def test_the_page_takes_a_file_or_a_drawing_and_keeps_names_as_text(marked_up, page):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(marked_up)
    page.set_input_files("#file", PICTURES[1])
    page.wait_for_selector("#result")
    assert "<b>猫" in page.inner_text("#top") and "<b>猫" in page.inner_text("header")
    page.click("#clear")
    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 140, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 130, box["y"] + 230, steps=5)
    page.mouse.up()
    page.wait_for_selector("#result")
    assert page.evaluate("seen.decode().then(() => seen.naturalWidth)") > 0
    assert all(one.startswith((marked_up, "data:")) for one in addresses)
