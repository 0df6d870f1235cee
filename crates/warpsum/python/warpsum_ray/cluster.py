"""Connects to a cluster, and looks after its workers."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import ray
from ray.exceptions import AuthenticationError, RaySystemError

from warpsum_ray import Error
from warpsum_ray.worker import name_prefix

TURN = "turn"


@contextmanager
def connected(address: str, **options: Any) -> Iterator[None]:
    try:
        ray.init(address, namespace="warpsum", logging_level=logging.ERROR, **options)
    except AuthenticationError as error:
        raise Error(f"the cluster at {address} wants the token of its head: {error}") from error
    except (ConnectionError, RuntimeError, ValueError) as error:
        hint = "" if address == "local" else "; this command must run on one of its nodes"
        raise Error(f"cannot use Ray at {address}: {error}{hint}") from error
    # Ray's own handler prints a stack trace.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        ray.shutdown(wait_for_processes=True)


def private() -> AbstractContextManager[None]:
    """A Ray on this machine, for one job. With no GPU, the host stands in for one."""
    has_driver = any(map(os.path.exists, ["/dev/nvidiactl", "/dev/dxg"]))
    on_host = os.environ.get("WARPSUM_DEVICE") == "host" or not has_driver
    # Ray starts a Python for each CPU ahead of need, and only a GPU needs one.
    cpus = 1 if on_host else min(os.cpu_count() or 1, 8)
    return connected(
        "local", include_dashboard=False, num_cpus=cpus, num_gpus=1 if on_host else None
    )


def nodes() -> list[tuple[str, str, int]]:
    """Each living node's id, address and number of GPUs."""
    return [
        (node["NodeID"], node["NodeManagerAddress"], int(node["Resources"].get("GPU", 0)))
        for node in ray.nodes()
        if node["Alive"]
    ]


def gpus() -> set[tuple[str, int]]:
    return {(node, index) for node, _, count in nodes() for index in range(count)}


def workers(node: str = "") -> list[str]:
    return [name for name in ray.util.list_named_actors() if name.startswith(name_prefix(node))]


def take_turn() -> bool:
    """Jobs take turns, since a worker that changes jobs loses its place in the run.

    The lock is the name of an empty placement group, which Ray frees when this process ends.
    """
    try:
        ray.util.placement_group([{"memory": 1}], name=TURN)
    except RaySystemError:
        return False
    return True


def is_busy() -> bool:
    groups = ray.util.placement_group_table().values()
    return any(group["name"] == TURN and group["state"] != "REMOVED" for group in groups)


def status() -> str:
    row = "{:<10.8}{:<17}{:>5}{:>9}".format
    rows = [row(node, address, count, len(workers(node))) for node, address, count in nodes()]
    job = "a job is running" if is_busy() else "no job is running"
    return "\n".join([row("node", "address", "GPUs", "workers"), *rows, job])


def release() -> str:
    if not take_turn():
        raise Error("a job is using the workers")
    names = workers()
    for name in names:
        ray.kill(ray.get_actor(name))
    return f"workers ended: {len(names)}"
