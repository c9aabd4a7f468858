"""Time `cnnlab serve` beside a FastAPI and Keras script, on loopback. This Python needs fastapi.

python serving.py RUN IMAGE           requests a second, from four clients
python serving.py RUN IMAGE 50000     cnnlab's memory over so many requests, with bad ones mixed in
"""

import http.client
import io
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from contestants import PEERS
from measuring import CNNLAB, hardware
from PIL import Image
from urllib3 import encode_multipart_formdata

CLIENTS, SECONDS = 4, 8


@contextmanager
def serving(*command):
    """Yield the process, its port, and the seconds until it answered."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    started = time.perf_counter()
    with subprocess.Popen([*map(str, command), str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            while not is_ready(port):
                assert process.poll() is None, f"{command} failed"
                time.sleep(0.02)
            yield process, port, time.perf_counter() - started
        finally:
            process.terminate()


def is_ready(port):
    with suppress(OSError):
        return send(http.client.HTTPConnection("127.0.0.1", port), "GET", "/health") == 200
    return False


def send(connection, method, path, body=None, kind="application/octet-stream"):
    connection.request(method, path, body, {"content-type": kind})
    response = connection.getresponse()
    response.read()
    return response.status


def rate(port, form, seconds):
    def client(_):
        connection, count = http.client.HTTPConnection("127.0.0.1", port), 0
        while time.perf_counter() < started + seconds:
            assert send(connection, "POST", "/predict", *form) == 200
            count += 1
        return count

    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS))) / (time.perf_counter() - started)


def soak(process, port, picture, count):
    Image.new("1", (9000, 9000)).save(huge := io.BytesIO(), "PNG")
    form = encode_multipart_formdata({"file": ("a", picture)})
    usual = [(picture,), form, (picture[:99],), (b"junk", form[1]), (huge.getvalue(),)]
    connection, statuses = http.client.HTTPConnection("127.0.0.1", port), Counter()
    for number in range(1, count + 1):
        request = (bytes(33 * 10**6),) if number % 500 == 1 else usual[number % len(usual)]
        statuses[send(connection, "POST", "/predict", *request)] += 1
        if number % (count // 10) == 0:
            megabytes = psutil.Process(process.pid).memory_info().rss / 1e6
            print(f"{number:,} requests: {megabytes:.0f} MB", flush=True)
    print(dict(statuses))


def main(run, image, count=None):
    picture, ours = Path(image).read_bytes(), (*CNNLAB, "serve", run, "--port")
    if count:
        with serving(*ours) as (process, port, _):
            return soak(process, port, picture, int(count))
    form = encode_multipart_formdata({"file": (Path(image).name, picture)})
    theirs = sys.executable, PEERS / "fastapi_keras.py", Path(run, "model.keras")
    peers = {f"FastAPI and Keras, {kind}": (*theirs, kind) for kind in ("usual", "tuned")}
    for name, command in ({"cnnlab serve": ours} | peers).items():
        with serving(*command) as (_, port, ready):
            rate(port, form, 1)
            print(
                f"{name}: ready in {ready:.2f} s, {rate(port, form, SECONDS):.0f} requests a second"
            )
    return print(hardware())


if __name__ == "__main__":
    main(*sys.argv[1:])
