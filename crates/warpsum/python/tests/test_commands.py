"""The commands' defaults and refusals."""

import signal
import socket
import subprocess

import pytest
from harness import WARPSUM_RAY, Command, assert_all_on_loopback, descendants, wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_by_default_a_job_gets_a_private_ray(as_a_user):
    job = Command("prove")
    job.wait_until(lambda: descendants("work"))
    assert_all_on_loopback()
    assert "3.14159" in job.output()


def test_a_private_ray_dies_with_its_job(as_a_user, stand_in):
    job = Command("prove", 1000, 1, **stand_in)
    job.wait_until(lambda: descendants("work"))
    job.process.kill()
    wait_until(lambda: not descendants("work") and not descendants("--relayed"), seconds=20)
    # Two of Ray's agents try for a minute to tell their head of this.
    wait_until(lambda: not descendants(), seconds=120)


def test_a_head_is_on_loopback_wants_its_token_and_stops_whole(
    as_a_user, stand_in, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    port = free_port()
    head, at = Command("start", "--port", port, **stand_in), ["--address", f"127.0.0.1:{port}"]
    status = [WARPSUM_RAY, "status", *at]
    head.wait_until(lambda: subprocess.call(status, stderr=subprocess.DEVNULL) == 0)

    assert Command("prove", *at, 1, 0, **stand_in).json() > 0
    assert_all_on_loopback()
    assert Command("status", *at).output().splitlines()[1].split()[1:] == ["127.0.0.1", "1", "1"]
    assert "token" in Command("status", *at, RAY_AUTH_TOKEN="another").output(1)
    assert Command("release", *at).output() == "workers ended: 1\n"
    wait_until(lambda: not descendants("work"), seconds=30)

    head.process.terminate()
    wait_until(lambda: not descendants(), seconds=60)


def test_jobs_take_turns_and_end_when_the_last_gpu_leaves(start_cluster, stand_in):
    cluster = start_cluster(0, 1, **stand_in)
    first = Command("prove", "--address", cluster.address, 1000, 1, **stand_in)
    first.wait_until(lambda: descendants("work"))
    second = Command("prove", "--address", cluster.address, 1, 0, **stand_in)
    second.wait_until(lambda: "waiting for the cluster's current job" in second.stderr.read_text())
    first.process.kill()
    assert second.json() > 0

    third = Command("prove", "--address", cluster.address, 1000, 1, **stand_in)
    third.wait_until(lambda: descendants("--relayed"))
    cluster.remove_node(next(iter(cluster.worker_nodes)))
    assert "worker" in third.output(1)
    assert "has no GPU" in Command("prove", "--address", cluster.address).output(1)


def test_a_node_may_join_a_running_job(start_cluster, stand_in):
    cluster = start_cluster(1, **stand_in)
    job = Command("prove", "--address", cluster.address, 1000, 1, **stand_in)
    job.wait_until(lambda: descendants("work"))
    assert "a job is running" in Command("status", "--address", cluster.address).output()
    assert "a job is using" in Command("release", "--address", cluster.address).output(1)
    start_cluster(2, **stand_in)
    job.wait_until(lambda: len(descendants("work")) == 3)
    assert {w.environ()["CUDA_VISIBLE_DEVICES"] for w in descendants("work")} == {"0", "1"}
    job.process.terminate()
    assert "Traceback" not in job.output(128 + signal.SIGTERM)


def test_ray_asks_no_cloud_where_it_is_and_reports_nothing(monkeypatch):
    from ray._common.usage import usage_lib

    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("this test opens no socket")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    assert usage_lib.get_cloud_from_metadata_requests() == "unknown"
    with pytest.raises(OSError, match="proxy"):
        report = usage_lib.generate_disabled_report_data()
        usage_lib.UsageReportClient().report_usage_data(usage_lib._usage_stats_report_url(), report)
    assert not attempts


def test_mistakes_are_named():
    nobody = f"127.0.0.1:{free_port()}"
    assert f"no Ray answers at {nobody}" in Command("prove", "--address", nobody).output(1)
    assert "not the HOST" in Command("prove", "--address", "ray://localhost:1").output(2)
    assert "need --listen" in Command("start", "--address", nobody).output(1)
    assert "cannot find absent" in Command("prove", WARPSUM_BINARY="absent").output(1)
    assert "cannot read absent.elf" in Command("prove", "absent.elf").output(1)
