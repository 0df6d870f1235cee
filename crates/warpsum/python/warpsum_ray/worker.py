"""The actor that holds one GPU."""

import asyncio
import itertools
import os
import socket
import sys
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from warpsum_ray import Error
from warpsum_ray.message import Child, Kind, Message

TRIES = 3

# In a list, so that Ray passes the reference and only a worker that lacks the job fetches it.
JobRef = list["ray.ObjectRef[bytes]"]


class Worker:
    """Keeps one `warpsum work` alive, and with it the keys and the kernels."""

    def __init__(self) -> None:
        self.child: Child | None = None
        self.job: JobRef | None = None
        self.unanswered: dict[int, asyncio.Future[bytes]] = {}
        self.numbers = itertools.count(1)
        self.sending = asyncio.Lock()

    async def begin(self, job: JobRef) -> None:
        async with self.sending:
            await self._child_for(job)

    async def prove(self, job: JobRef, order: bytes) -> bytes:
        async with self.sending:
            child, number = await self._child_for(job), next(self.numbers)
            proof = self.unanswered[number] = asyncio.Future[bytes]()
            child.send(Message(Kind.TASK, number, order))
        return await asyncio.shield(proof)

    async def _child_for(self, job: JobRef) -> Child:
        if not self.child:
            # Ray shows this process one GPU, so `cuda:N` or `cuda:all` can only mean that one.
            device = os.environ.get("WARPSUM_DEVICE", "auto").partition(":")[0]
            self.child = await Child.start("work", "--device", device)
            self.listener = asyncio.create_task(self._listen(self.child))
        if job != self.job:
            self.child.send(Message(Kind.JOB, 0, await job[0]))
            self.job = job
        return self.child

    async def _listen(self, child: Child) -> None:
        """Hands out the proofs. When they stop, fails the other calls, for Ray to try again."""
        cause = None
        async for reply in child.messages():
            if reply.kind == Kind.PROOF:
                self.unanswered.pop(reply.number).set_result(reply.body)
            else:
                cause = f"stopped: {reply.body.decode()}"
        status = await child.process.wait()
        cause = cause or f"died ({'signal' if status < 0 else 'exit status'}: {abs(status)})"
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES")
        failure = Error(f"the worker on GPU {gpu} of {socket.gethostname()} {cause}")
        print(f"warning: {failure}", file=sys.stderr)
        async with self.sending:
            for proof in self.unanswered.values():
                proof.set_exception(failure)
            self.child, self.job, self.unanswered = None, None, {}


WorkerActor = ray.remote(Worker)


def name_prefix(node: str = "") -> str:
    """How the names of a node's workers start, or those of all."""
    return f"worker {node}"


def find_or_start(node: str, index: int) -> Any:
    """The actor for one of a node's GPUs. It outlives the job, and ends with its node."""
    return WorkerActor.options(
        name=f"{name_prefix(node)} {index}",
        get_if_exists=True,
        lifetime="detached",
        num_cpus=0,
        num_gpus=1,
        scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
        max_restarts=-1,
        max_task_retries=TRIES - 1,
    ).remote()
