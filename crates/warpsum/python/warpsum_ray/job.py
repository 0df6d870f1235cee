"""Runs a coordinator, and turns its orders into calls to the cluster's actors."""

import asyncio
import sys
from collections.abc import Coroutine
from typing import Any, NoReturn

import ray
from ray.exceptions import RayError, RayTaskError

from warpsum_ray import Error, cluster, worker
from warpsum_ray.message import Child, Kind, Message

# One for each of a worker's recorders, its tracer and its prover.
TASKS_PER_WORKER = 10
# Ray tries a call again on the same actor. A task goes to at most this many.
WORKERS_PER_TASK = 3
POLL_SECONDS = 0.5
# The first orders wait this long for all workers, so that one does not get them all.
START_SECONDS = 20


class Relay:
    """Stands between one coordinator and the workers."""

    def __init__(self, coordinator: Child) -> None:
        self.coordinator = coordinator
        self.job: worker.JobRef = []
        # The actors that serve this job, and how many calls each has.
        self.calls: dict[Any, int] = {}
        # The event loop itself keeps only weak references to these.
        self.running: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        async for request in self.coordinator.messages():
            if request.kind == Kind.JOB:
                self.job = [ray.put(request.body)]
                self.spawn(self.follow_cluster())
            else:
                self.spawn(self.answer(request))

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.running.add(task)
        task.add_done_callback(self.finished)
        return task

    def finished(self, task: asyncio.Task[None]) -> None:
        self.running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.stop(0, str(cause_of(error)))

    async def follow_cluster(self) -> NoReturn:
        """Enlists each GPU once. Orders wait with the coordinator, where a leaf can go first."""
        enlisted: dict[tuple[str, int], asyncio.Task[None]] = {}
        while True:
            gpus = await asyncio.to_thread(cluster.gpus)
            if new := {gpu: self.spawn(self.enlist(*gpu)) for gpu in gpus - enlisted.keys()}:
                _, late = await asyncio.wait(new.values(), timeout=START_SECONDS)
                if late:
                    warn(f"Ray has yet to start workers on {len(late)} GPUs; are they in use?")
                enlisted |= new
            if not self.calls and all(task.done() for task in enlisted.values()):
                raise Error("no GPU of the cluster has a worker")
            self.coordinator.send(Message(Kind.ROOM, len(self.calls) * TASKS_PER_WORKER))
            await asyncio.sleep(POLL_SECONDS)

    async def enlist(self, node: str, index: int) -> None:
        actor = worker.find_or_start(node, index)
        try:
            await actor.begin.remote(self.job)
            self.calls[actor] = 0
        except RayError as error:
            warn(f"going on without a GPU: {cause_of(error)}")

    async def answer(self, task: Message) -> None:
        """An actor that Ray gives up on, as when its node leaves, gets no more of this job."""
        failure = "has no worker left"
        for _ in range(WORKERS_PER_TASK):
            if not self.calls:
                break
            actor = min(self.calls, key=self.calls.__getitem__)
            self.calls[actor] += 1
            try:
                proof = await actor.prove.options(retry_exceptions=True).remote(self.job, task.body)
            except RayError as error:
                failure = describe(error)
                if self.calls.pop(actor, None) is not None and self.calls:
                    warn(f"moving a task that {failure}")
                continue
            if actor in self.calls:
                self.calls[actor] -= 1
            return self.coordinator.send(Message(Kind.PROOF, task.number, proof))
        self.stop(task.number, failure)

    def stop(self, task: int, why: str) -> None:
        self.coordinator.send(Message(Kind.STOPPED, task, why.encode()))


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def cause_of(error: BaseException) -> BaseException:
    """What an actor raised, without Ray's traceback around it."""
    return error.cause if isinstance(error, RayTaskError) else error


def describe(error: RayError) -> str:
    """Completes a sentence about the task."""
    if isinstance(error, RayTaskError):
        return f"failed {worker.TRIES} times: {error.cause}"
    return f"lost its worker: {' '.join(str(error).split())}"


async def run(arguments: list[str]) -> int:
    """Runs `warpsum prove` with these arguments on the cluster, and returns its exit status."""
    if not cluster.gpus():
        raise Error("the cluster has no GPU; without one, start a node with --device host")
    if not cluster.take_turn():
        print("waiting for the cluster's current job to end", file=sys.stderr)
        while not cluster.take_turn():
            await asyncio.sleep(POLL_SECONDS)
    coordinator = await Child.start("prove", "--relayed", *arguments)
    await Relay(coordinator).run()
    status = await coordinator.process.wait()
    if status < 0:
        raise Error(f"the coordinator died (signal: {-status}); the same command resumes its job")
    return status
