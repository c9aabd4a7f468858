import os
from pathlib import Path

import psutil
import pytest

from cnnlab import machine
from cnnlab.config.feasibility import check_feasible
from cnnlab.errors import ConfigError
from cnnlab.inference.classifier import Classifier
from tests.helpers import ROOT, preset

V1 = "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/\n"
LIMITED = {"cpu.max": "150000 100000", "memory.max": "100000000"}


@pytest.fixture
def container(monkeypatch):
    """A host with 64 cores, and a function that puts this process in a group with these files."""
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(machine, "MEMBERSHIP", Path("membership"))
    monkeypatch.setattr(machine, "CGROUPS", Path("groups"))

    def enter(membership, files):
        Path("membership").write_text(membership)
        for name, text in files.items():
            Path("groups", name).parent.mkdir(parents=True, exist_ok=True)
            Path("groups", name).write_text(text + "\n")

    return enter


def version1(quota, limit):
    cpu = {"cpu/cpu.cfs_quota_us": quota, "cpu/cpu.cfs_period_us": "100000"}
    return cpu | {"memory/memory.limit_in_bytes": limit}


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/\n", LIMITED),
        ("0::/job/step\n", {f"job/step/{name}": text for name, text in LIMITED.items()}),
        ("0::/job\n", LIMITED | {"job/cpu.max": "800000 100000", "job/memory.max": "max"}),
        (V1, version1("150000", "100000000")),
    ],
)
def test_the_lowest_limit_of_any_enclosing_group_holds(container, membership, files):
    container(membership, files)
    assert (machine.cores(), machine.memory()) == (2, 10**8)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}),
        (V1, version1("-1", "9223372036854771712")),
        ("nonsense", {}),
    ],
)
def test_without_a_limit_the_whole_machine_counts(container, membership, files):
    container(membership, files)
    assert (machine.cores(), machine.memory()) == (64, psutil.virtual_memory().total)


def test_affinity_holds_where_there_are_no_groups(container, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 5})
    assert machine.cores() == 3


def test_the_limits_reach_prediction_and_the_check_of_a_config(container):
    container("0::/\n", LIMITED)
    classifier = Classifier((ROOT / "tests/runs/format1/model.onnx").read_bytes())
    assert classifier._session.get_session_options().intra_op_num_threads == 2
    with pytest.raises(ConfigError, match=r"may use 0\.1 GB"):
        check_feasible(preset("cifar10_improved"), (32, 32, 3), 10, 1024)
