import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from cnnlab import machine
from cnnlab.data.images import loading, many
from cnnlab.data.images.loading import ImageSpec, load_image
from cnnlab.data.images.many import load_images
from cnnlab.data.images.parallel import threads
from tests.helpers import fashion, python, write_images

SPEC = ImageSpec(28, 28, 1)


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 2)
    monkeypatch.setattr(many, "FILES_PER_PROCESS", 40)
    return write_images("d", 1, 100)


def loaded_here(monkeypatch):
    here = []
    monkeypatch.setattr(many, "load_image", lambda *both: here.append(both[0]) or load_image(*both))
    return here


def test_many_small_files_are_decoded_by_helpers_that_then_end(small_files, monkeypatch):
    Path("numpy.py").write_text("raise SystemExit")
    expected = [load_image(path, SPEC) for path in small_files]
    before, here = set(psutil.Process().children()), loaded_here(monkeypatch)
    *found, reason = load_images([*small_files, "missing.png"], SPEC)
    assert np.array_equal(found, expected) and "no such file" in reason and not here
    assert set(psutil.Process().children()) == before


def test_a_large_picture_among_small_files_is_left_to_the_main_process(small_files, monkeypatch):
    Image.new("L", (3000, 3000), 77).save("large.png")
    here = loaded_here(monkeypatch)
    assert (list(load_images([*small_files, "large.png"], SPEC))[-1] == 77).all()
    assert "large.png" in here and small_files[0] not in here


def test_files_are_read_even_if_no_helper_starts(small_files, monkeypatch):
    monkeypatch.setattr(sys, "executable", "missing")
    expected = [load_image(path, SPEC) for path in small_files]
    assert np.array_equal(list(load_images(small_files, SPEC)), expected)


@pytest.mark.parametrize(("budget", "most"), [(100, 1), (2.5 * 200 * 200, 2)])
def test_threads_hold_no_more_pictures_than_the_budget_allows(monkeypatch, budget, most):
    monkeypatch.setattr(machine, "cores", lambda: 8)
    monkeypatch.setattr(threads, "pixel_budget", lambda: budget)
    held, counts, convert = [], [], loading.grey_or_rgb

    def slowly(image, profile):
        held.append(None)
        time.sleep(0.02)
        counts.append(len(held))
        held.pop()
        return convert(image, profile)

    monkeypatch.setattr(loading, "grey_or_rgb", slowly)
    Image.new("L", (200, 200)).save("a.png")
    assert len(list(load_images(["a.png"] * 16, ImageSpec(64, 64, 1)))) == 16
    assert max(counts) == most


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "CMYK"])
def test_a_huge_picture_reads_the_same_in_strips(monkeypatch, mode):
    image = Image.fromarray(fashion()[0][0]).resize((701, 903)).convert(mode)
    whole = load_image(image, SPEC).astype(int)
    monkeypatch.setattr(loading, "_HUGE_PIXELS", 1000)
    monkeypatch.setattr(loading, "_STRIP_PIXELS", 50_000)
    assert np.abs(load_image(image, SPEC) - whole).mean() < 1.5


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_huge_transparent_png_is_held_in_memory_only_once():
    Image.new("RGBA", (6000, 6000), (9, 9, 9, 200)).save("huge.png", compress_level=1)
    Path("peak.py").write_text(
        "from cnnlab.data.images.loading import ImageSpec, load_image\n"
        "def peak(): return int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])\n"
        "before = peak()\n"
        "load_image('huge.png', ImageSpec(224, 224, 3))\n"
        "print(1024 * (peak() - before))\n"
    )
    assert int(python("peak.py").stdout) < 1.6 * 4 * 6000 * 6000
