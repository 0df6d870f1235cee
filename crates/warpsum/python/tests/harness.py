"""Runs `warpsum-ray`, and watches the processes that it starts."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from warpsum_ray.settings import is_loopback

WARPSUM_RAY = Path(sys.executable).with_name("warpsum-ray")
EXERCISE = Path(__file__).parents[3] / "warpsum-zkvm/guests/exercise.elf"
VM = ["--log-height", "19"]
# Sums 350 squares through memory, in segments of a thousand instructions.
RUN = [EXERCISE, "--input", "0x01050000005e010000", "--segment-max-memory", "100MiB", *VM]


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} is still false after {seconds} s"
        time.sleep(0.05)
    return result


def descendants(*words):
    """The live processes below this one that have these words among their arguments."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE and set(words) <= set(process.cmdline()):
                found.append(process)
    return found


def assert_all_on_loopback():
    ours = {process.pid for process in [psutil.Process(), *descendants()]}
    sockets = [socket for socket in psutil.net_connections("inet") if socket.pid in ours]
    assert any(socket.status == psutil.CONN_LISTEN for socket in sockets)
    for socket in sockets:
        for end in filter(None, [socket.laddr, socket.raddr]):
            assert is_loopback(end.ip.removeprefix("::ffff:")), (socket, psutil.Process(socket.pid))


class Command:
    """A `warpsum-ray` in the background."""

    def __init__(self, *arguments, **environment):
        self.stderr = Path(f"stderr-{time.monotonic_ns()}")
        with self.stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                [WARPSUM_RAY, *map(str, arguments)],
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=os.environ | environment,
                text=True,
            )

    def wait_until(self, condition):
        def check():
            assert self.process.poll() is None, self.stderr.read_text()
            return condition()

        return wait_until(check)

    def output(self, status=0):
        """Its stdout on success, and its stderr otherwise."""
        stdout, _ = self.process.communicate(timeout=3600)
        assert self.process.returncode == status, self.stderr.read_text()
        return stdout if status == 0 else self.stderr.read_text()

    def json(self):
        return json.loads(self.output())


def warpsum(*arguments):
    command = [os.environ["WARPSUM_BINARY"], *arguments, "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def verified(proof):
    return warpsum("verify", proof, "--program", EXERCISE, *VM)


def kept(proof):
    """The finished proofs in a checkpoint. Files that are still being written start with a dot."""
    return list(Path(f"{proof}.partial").glob("*/[!.]*"))
