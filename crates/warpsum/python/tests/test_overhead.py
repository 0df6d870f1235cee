"""What Ray adds to a segment, with answers of a real proof's size from a second node."""

import socket
import statistics
import subprocess

import pytest
from harness import Command
from stand_in import coordinate

from warpsum_ray.job import TASKS_PER_WORKER

SEGMENTS = 100
# The pace of one H100.
PROVING_SECONDS = 0.065


def without_ray(program, seconds):
    ours, theirs = socket.socketpair()
    with (
        theirs,
        subprocess.Popen([program, "work"], stdin=theirs),
        ours,
        ours.makefile("rwb") as link,
    ):
        coordinate(link, 1, 0, room=1)
        return coordinate(link, SEGMENTS, seconds, room=TASKS_PER_WORKER)


@pytest.mark.parametrize("seconds", [0, PROVING_SECONDS])
def test_ray_adds_at_most_10_ms_a_segment(start_cluster, stand_in, seconds, capsys):
    address = start_cluster(0, 1, **stand_in).address

    def with_ray(segments):
        return Command("prove", "--address", address, segments, seconds, **stand_in).json()

    with_ray(16)
    ours = statistics.median(with_ray(SEGMENTS) for _ in range(3))
    direct = without_ray(stand_in["WARPSUM_BINARY"], seconds)
    with capsys.disabled():
        print(f"\nproving {seconds * 1e3:.0f} ms: {direct:.1f} ms a segment, {ours:.1f} on Ray")
    assert ours - direct <= 10
