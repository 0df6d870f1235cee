"""Real proofs, on a real Ray of two nodes."""

import re
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    RUN,
    Command,
    assert_all_on_loopback,
    descendants,
    kept,
    verified,
    wait_until,
    warpsum,
)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The segments, memory roots and public values of a single process's proof."""
    proof = tmp_path_factory.mktemp("alone") / "proof"
    warpsum("prove", *RUN, "--out", proof)
    facts = verified(proof)
    assert len(set(map(tuple, facts["memory_roots"]))) == facts["segments"] >= 4
    return facts


def prove(cluster, *more):
    return Command("prove", "--address", cluster.address, *RUN, "--out", "proof", "--json", *more)


def busy_workers(job):
    """Both workers, once each is well into a segment."""
    job.wait_until(lambda: sum(w.cpu_times().user > 5 for w in descendants("work")) == 2)
    return descendants("work")


def test_two_nodes_prove_what_one_process_does_and_stay_warm(start_cluster, expected):
    cluster = start_cluster(1, 1)
    job = prove(cluster)
    workers = busy_workers(job)
    assert_all_on_loopback()
    assert job.json()["verified"]
    assert verified("proof") == expected

    other_guest = Command("prove", "--address", cluster.address)
    assert "3.14159" in other_guest.output()
    assert set(descendants("work")) == set(workers)


def test_a_killed_worker_and_a_killed_actor_are_replaced(start_cluster, expected):
    job = prove(start_cluster(1, 1))
    first, second = busy_workers(job)
    first.kill()
    second.parent().kill()
    assert job.json()["verified"]
    assert verified("proof") == expected
    assert len(set(descendants("work")) - {first, second}) == len(descendants("work")) == 2


def test_a_node_may_leave(start_cluster, expected):
    cluster = start_cluster(1, 1)
    job = prove(cluster)
    busy_workers(job)
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    assert job.json()["verified"]
    assert verified("proof") == expected
    assert len(descendants("work")) == 1


def test_a_killed_coordinator_goes_on_from_its_proofs(start_cluster, expected):
    cluster = start_cluster(1, 1)
    job = prove(cluster)
    job.wait_until(lambda: kept("proof"))
    job.process.kill()
    wait_until(lambda: not descendants("--relayed"), seconds=30)
    finished = len(kept("proof"))
    assert finished < expected["segments"] and not Path("proof").exists()

    assert prove(cluster).json()["resumed"] == finished
    assert verified("proof") == expected
    assert not Path("proof.partial").exists()


def test_a_segment_that_always_fails_ends_the_job_with_its_cause(start_cluster, stand_in):
    stderr = prove(start_cluster(1, 1, **stand_in)).output(1)
    cause = r"the worker on GPU 0 of \S+ stopped: out of device memory"
    assert re.search(rf"^error: segment \d failed 3 times: {cause}$", stderr, re.MULTILINE), stderr
    assert "Traceback" not in stderr
    assert max(Counter(Path(stand_in["STAND_IN_LOG"]).read_text().split()).values()) <= 2 * 3
    assert not Path("proof").exists() and not descendants("--relayed")


def test_the_workers_aggregate_too(start_cluster, expected):
    assert prove(start_cluster(1, 1), "--stark").json()["verified"]
    assert verified("proof")["public_values"] == expected["public_values"]
