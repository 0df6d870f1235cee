"""Takes the place of `warpsum` where a test needs no real proof.

As a coordinator it orders `SEGMENTS` answers, each to take `SECONDS`, and prints how long they took.
As a worker it gives such answers one at a time, as a GPU does. A real coordinator's orders it
refuses instead, once it has written them down.
"""

import json
import os
import socket
import sys
import time

from warpsum_ray.message import HEADER, Kind

PROOF_BYTES = 1_300_000
JOB = b"stand-in"


def receive(link):
    if header := link.read(HEADER.size):
        kind, number, length = HEADER.unpack(header)
        return kind, number, link.read(length)
    sys.exit()


def send(link, kind, number, body):
    link.write(HEADER.pack(kind, number, len(body)) + body)
    link.flush()


def coordinate(link, segments, seconds, room=0):
    send(link, Kind.JOB, 0, JOB)
    sent = answered = 0
    start = time.perf_counter()
    while answered < segments:
        while sent < min(segments, answered + room):
            sent += 1
            send(link, Kind.TASK, sent, str(seconds).encode())
        kind, number, body = receive(link)
        if kind == Kind.ROOM:
            room = number
        elif kind == Kind.STOPPED:
            sys.exit(body.decode())
        else:
            assert (kind, len(body)) == (Kind.PROOF, PROOF_BYTES)
            answered += 1
    return (time.perf_counter() - start) / segments * 1e3


def work(link):
    proof = os.urandom(PROOF_BYTES)
    while True:
        kind, number, body = receive(link)
        if kind == Kind.JOB:
            is_real = body != JOB
        elif is_real:
            with open(os.environ["STAND_IN_LOG"], "a") as log:
                print(body.hex(), file=log)
            return send(link, Kind.STOPPED, 0, b"out of device memory")
        else:
            time.sleep(float(body))
            send(link, Kind.PROOF, number, proof)


if __name__ == "__main__":
    link = socket.socket(fileno=0).makefile("rwb")
    match sys.argv[1:]:
        case ["work", *_]:
            work(link)
        case ["prove", "--relayed", segments, seconds]:
            print(json.dumps(coordinate(link, int(segments), float(seconds))))
