"""The messages of a `warpsum` process, as `warpsum-zkvm/src/cluster/message.rs` defines them."""

import asyncio
import enum
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from warpsum_ray import warpsum_program

HEADER = struct.Struct("<BQQ")


class Kind(enum.IntEnum):
    JOB = 0
    TASK = 1
    PROOF = 2
    FAILED = 3
    ROOM = 4
    STOPPED = 5


class Message(NamedTuple):
    kind: Kind
    number: int
    body: bytes = b""


@dataclass
class Child:
    """A `warpsum` process with a socket on its stdin. It exits when that socket closes."""

    process: asyncio.subprocess.Process
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def start(cls, *arguments: str) -> "Child":
        ours, theirs = socket.socketpair()
        with theirs:
            process = await asyncio.create_subprocess_exec(
                warpsum_program(), *arguments, stdin=theirs.fileno()
            )
        return cls(process, *await asyncio.open_unix_connection(sock=ours, limit=1 << 24))

    def send(self, message: Message) -> None:
        if not self.writer.is_closing():
            self.writer.write(HEADER.pack(message.kind, message.number, len(message.body)))
            self.writer.write(message.body)

    async def messages(self) -> AsyncIterator[Message]:
        """What it says until it exits."""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                kind, number, length = HEADER.unpack(await self.reader.readexactly(HEADER.size))
                yield Message(Kind(kind), number, await self.reader.readexactly(length))
        self.writer.close()
