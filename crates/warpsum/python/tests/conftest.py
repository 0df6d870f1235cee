"""Every test has a folder and a Ray of its own, and must leave no process behind."""

import ctypes
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from harness import descendants, wait_until

from warpsum_ray import settings, warpsum_program

PR_SET_CHILD_SUBREAPER = 36

# Orphans then become this process's children, where `descendants` finds them.
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
os.environ.update(WARPSUM_DEVICE="host", WARPSUM_BINARY=os.path.abspath(warpsum_program()))
USERS_ENVIRONMENT = dict(os.environ)
settings.make_private()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Ray puts sockets there, whose paths must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short:
        monkeypatch.setenv("RAY_TMPDIR", short)
        yield
        with suppress(AssertionError):
            wait_until(lambda: not descendants(), seconds=30)
        left = descendants()
        names = [process.cmdline() for process in left]
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        assert not names


@pytest.fixture
def as_a_user(monkeypatch):
    """None of this file's settings for Ray, so that the command must make its own."""
    for name in os.environ.keys() - USERS_ENVIRONMENT.keys() - {"RAY_TMPDIR"}:
        if name != "PYTEST_CURRENT_TEST":
            monkeypatch.delenv(name)


@pytest.fixture
def stand_in(tmp_path):
    """The variables that put `stand_in.py` in the place of `warpsum`."""
    program = tmp_path / "stand-in"
    script = Path(__file__).with_name("stand_in.py")
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{script}" "$@"\n')
    program.chmod(0o755)
    return {"WARPSUM_BINARY": str(program), "STAND_IN_LOG": str(tmp_path / "orders")}


@pytest.fixture
def start_cluster(folder):
    """Starts a node for each count of GPUs. The host device stands in for each GPU."""
    from ray.cluster_utils import Cluster

    cluster = Cluster(shutdown_at_exit=False)

    def start(*gpus, **environment):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            for count in gpus:
                cluster.add_node(num_gpus=count, num_cpus=0, include_dashboard=False)
        return cluster

    yield start
    cluster.shutdown()
