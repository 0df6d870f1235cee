"""Runs Warpsum's workers on a Ray cluster.

The coordinator and the workers are `warpsum` processes, which do all the proving and verifying.
This package carries their messages without reading them.
"""

import os
import shutil


class Error(Exception):
    """A failure whose message is all that a user needs."""


def warpsum_program() -> str:
    """The path of `warpsum` on this machine."""
    name = os.environ.get("WARPSUM_BINARY", "warpsum")
    if path := shutil.which(name):
        return path
    raise Error(f"cannot find {name}; put it on PATH, or its path in WARPSUM_BINARY")
