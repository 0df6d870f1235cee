"""Closes what Ray leaves open. Ray reads these variables on import, so this comes before it."""

import ipaddress
import os
import secrets
from pathlib import Path


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def confine(*, to_this_machine: bool) -> None:
    """For this process, and every process of Ray's that it starts."""
    # Unless this is 0, Ray swaps 127.0.0.1 for the machine's routable address, on Linux too.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0" if to_this_machine else "1"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # With reports off, a head still asks three clouds' metadata servers where it is, and reports
    # that reports are off. Given a proxy with no host, `requests` fails before it opens a socket.
    for name, value in [("http_proxy", "http://"), ("https_proxy", "http://"), ("no_proxy", "")]:
        os.environ[name] = os.environ[name.upper()] = value


def has_token() -> bool:
    """Whether Ray will find the secret that a cluster's nodes and clients share."""
    variables = ["RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"]
    return any(map(os.environ.get, variables)) or (Path.home() / ".ray/auth_token").exists()


def use_token() -> None:
    os.environ.setdefault("RAY_AUTH_MODE", "token")


def make_private() -> None:
    """For a Ray that serves one job, and keeps out this machine's other users too."""
    confine(to_this_machine=True)
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
