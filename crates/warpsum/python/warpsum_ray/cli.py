"""The `warpsum-ray` command. It imports Ray late, once the settings are made."""

import argparse
import asyncio
import io
import os
import socket
import subprocess
import sys
from contextlib import redirect_stdout
from typing import NamedTuple, NoReturn

from warpsum_ray import Error, settings, warpsum_program

RAY = [sys.executable, "-m", "ray.scripts.scripts"]
PORT = 6379


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def address(text: str) -> Address:
    host, _, port = text.rpartition(":") if ":" in text else (text, "", str(PORT))
    if not host or "/" in host or not port.isdecimal() or int(port) >= 1 << 16:
        raise argparse.ArgumentTypeError(f"{text!r} is not the HOST or HOST:PORT of a head node")
    return Address(host, int(port))


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="warpsum-ray", description="Proves on a Ray cluster.")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, head: str, rest: str = "") -> argparse.ArgumentParser:
        epilog = rest and f"Other arguments go to `{rest}`."
        added = commands.add_parser(
            name, help=summary, description=summary, epilog=epilog, allow_abbrev=False
        )
        added.add_argument("--address", type=address, metavar="HOST[:PORT]", help=head)
        if rest:
            added.add_argument(
                "--device",
                choices=["auto", "host", "cuda", "cuda:all"],
                help="what this machine proves on; choose among GPUs with CUDA_VISIBLE_DEVICES",
            )
        return added

    local = "the head node [default: a private Ray on this machine, for this job]"
    command("prove", "Prove a program's run", local, "warpsum prove")
    joined = "the head node to join [default: be the head]"
    start = command("start", "Run a node until it is interrupted", joined, "ray start")
    start.add_argument(
        "--listen", metavar="IP", help="the address at which other machines may reach this one"
    )
    head = f"the head node [default: 127.0.0.1:{PORT}]"
    command("status", "List the nodes and their warm workers", head)
    command("release", "End the warm workers, and free their GPUs", head)
    return top


def prepare_to_join(head: Address) -> None:
    try:
        # Ray would try for minutes.
        socket.create_connection((head.host.strip("[]"), head.port), timeout=10).close()
    except OSError as error:
        raise Error(f"no Ray answers at {head}: {error}") from error
    settings.confine(to_this_machine=settings.is_loopback(head.host))
    if settings.has_token():
        settings.use_token()


def prove(head: Address | None, arguments: list[str]) -> int:
    warpsum_program()
    if head:
        prepare_to_join(head)
    else:
        settings.make_private()
    from warpsum_ray import cluster, job

    # Ray prints a traceback on stdout for each retry. The coordinator writes there past this.
    with (
        redirect_stdout(io.StringIO()),
        cluster.connected(str(head)) if head else cluster.private(),
    ):
        return asyncio.run(job.run(arguments))


def start(head: Address | None, listen: str | None, arguments: list[str]) -> NoReturn:
    warpsum_program()
    is_private = not listen or settings.is_loopback(listen)
    if head and (is_private or settings.is_loopback(head.host)):
        raise Error("both the head and a node that joins it need --listen, with a routable address")
    if head:
        prepare_to_join(head)
    settings.confine(to_this_machine=is_private)
    if not head and not settings.has_token():
        subprocess.run(
            [*RAY, "get-auth-token", "--generate"], check=True, stdout=subprocess.DEVNULL
        )
    settings.use_token()
    options = [f"--address={head}"] if head else ["--head", "--include-dashboard=false"]
    options += [f"--node-ip-address={listen or '127.0.0.1'}", "--disable-usage-stats", "--block"]
    if os.environ.get("WARPSUM_DEVICE") == "host":
        options.append("--num-gpus=1")
    os.execv(RAY[0], [*RAY, "start", *options, *arguments])


def look_after(command: str, head: Address) -> int:
    prepare_to_join(head)
    from warpsum_ray import cluster

    with cluster.connected(str(head)):
        print(cluster.status() if command == "status" else cluster.release())
    return 0


def main() -> int:
    top = parser()
    options, rest = top.parse_known_args()
    if device := getattr(options, "device", None):
        os.environ["WARPSUM_DEVICE"] = device
    try:
        if options.command == "prove":
            return prove(options.address, rest)
        if options.command == "start":
            start(options.address, options.listen, rest)
        if rest:
            top.error(f"unrecognized arguments: {' '.join(rest)}")
        return look_after(options.command, options.address or Address("127.0.0.1", PORT))
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
