"""Puts tickets in the store, and sees to it that Temporal has a workflow for each."""

import asyncio
import json
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial
from itertools import islice
from weakref import WeakKeyDictionary

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.cluster.temporal import WORKFLOW, connect, is_called_off
from studio.cluster.terms import Terms, pack
from studio.cluster.tickets import Ticket, Tickets
from studio.engine.execution.scope import Budget
from studio.runs.answers import Answers
from studio.runs.spec import Setup
from studio.sdk.resource import Host
from studio.store.store import Store

# isort: split
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

GIVE_UP_SECONDS = 30
STOP_SECONDS = 15
"""How long a stop waits to hear from a worker. The next one to take the run will stop it."""
_TEND_SECONDS = 5
_PARTS_IN_A_WORKFLOW = 200
"""Temporal allows a workflow 2,000 pending activities, and handles its events one at a time."""
_TICKETS_AT_ONCE = 500
_LONGEST_POLL_SECONDS = 75
_CALL = timedelta(seconds=5)


class NoWorkerError(StudioError):
    """Nothing has begun, and nothing is going to."""


class Sender:
    def __init__(self, store: Store, address: str, queue: str, warn: Callable[[str], None]) -> None:
        self.store, self.tickets, self.warn = store, Tickets(store), warn
        self._address, self._queue = address, queue
        self._client: Client | None = None
        self._packed: WeakKeyDictionary[Setup, Terms] = WeakKeyDictionary()
        self._due: dict[str, float] = {}
        self._last_worker = time.monotonic()
        self._trouble = ""

    def packed(self, setup: Setup, host: Host) -> Terms:
        """Blocks. Its files are packed once, so a server's runs keep to the version that it has checked."""
        if setup not in self._packed:
            self._packed[setup], warnings = pack(self.tickets, setup, host)
            for warning in warnings:
                self.warn(str(warning))
        return self._packed[setup]

    def terms(self, setup: Setup, host: Host, answers: Answers | None, budget: Budget | None) -> str:
        assert not callable(answers)
        limits = asdict(budget) if budget else {}
        return replace(self.packed(setup, host), answers=without_secrets(host, answers), budget=limits).put(
            self.tickets
        )

    async def connected(self) -> Client:
        if self._client is None:
            client = await connect(self._address)
            try:
                await self._has_worker(client)
            except RPCError as error:
                raise StudioError(f"Temporal at {self._address} refuses the work: {error}") from None
            await asyncio.to_thread(self.tickets.sweep)
            self._client, self._last_worker = client, time.monotonic()
        return self._client

    async def send(self, label: str, parts: Iterable[Sequence[Ticket]]) -> None:
        await self.connected()
        remaining = iter(parts)

        def store(workflow: str) -> list[int]:
            numbered = ((n, each) for n, part in enumerate(islice(remaining, _PARTS_IN_A_WORKFLOW)) for each in part)
            count = 0
            while some := list(islice(numbered, _TICKETS_AT_ONCE)):
                self.tickets.add(label, self._queue, workflow, some)
                count = some[-1][0] + 1
            return list(range(count))

        while numbers := await asyncio.to_thread(store, workflow := f"studio-{uuid.uuid4().hex}"):
            try:
                await self._start(workflow, self._queue, numbers)
            except RPCError as error:  # Tending starts it later.
                self._report(f"Temporal at {self._address} does not take the work yet: {error}")
        self._due.setdefault(label, time.monotonic() + _TEND_SECONDS)

    async def tend(self, label: str, *, may_give_up: bool, only_with_work: bool = False) -> None:
        """Call this often while waiting. It starts again what Temporal has lost, and says if there is no worker."""
        began = time.monotonic()
        if began < self._due.get(label, 0):
            return
        self._due[label] = float("inf")
        try:
            client = await self.connected()
            for workflow in (workflows := await asyncio.to_thread(self.tickets.workflows, label)):
                await self._start(*workflow)
            if only_with_work and not workflows:
                return
            if await self._has_worker(client):
                self._last_worker, self._trouble = began, ""
                return
            command = f"studio worker --temporal {self._address} --queue {self._queue}"
            trouble = f"no worker is on the queue '{self._queue}'; start one with: {command}"
        except RPCError as error:
            trouble = f"Temporal at {self._address} does not answer: {error}"
        finally:
            # With very many tickets, looking takes long, and so is done less often.
            self._due[label] = began + max(_TEND_SECONDS, 20 * min(time.monotonic() - began, _TEND_SECONDS))
        if may_give_up and began - self._last_worker > GIVE_UP_SECONDS - _TEND_SECONDS:
            await asyncio.to_thread(self.tickets.withdraw, label)
            raise NoWorkerError(f"nothing ran, because {trouble}")
        self._report(trouble)

    def _report(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self.warn(trouble)

    async def _start(self, workflow: str, queue: str, parts: list[int]) -> None:
        client, if_running = await self.connected(), WorkflowIDConflictPolicy.USE_EXISTING
        start = partial(client.start_workflow, WORKFLOW, parts, id=workflow, task_queue=queue, rpc_timeout=_CALL)
        try:
            await start(id_conflict_policy=if_running, id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE)
        except WorkflowAlreadyStartedError:
            if await is_called_off(client, workflow):  # It starts again only for a worker to store the stop.
                await asyncio.to_thread(self.tickets.stop, workflow)
            await start(id_conflict_policy=if_running)

    async def _has_worker(self, client: Client) -> bool:
        """A worker with no free slot asks for no activity, but still for workflows."""
        request = DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=self._queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        pollers = (await client.workflow_service.describe_task_queue(request, timeout=_CALL)).pollers
        return any(time.time() - each.last_access_time.seconds < _LONGEST_POLL_SECONDS for each in pollers)


def without_secrets(host: Host, value: Json) -> Json:
    """Masking it would give another result than at home, without a word."""
    if host.secrets.dumps(value) != json.dumps(value, ensure_ascii=False):
        raise StudioError("the input or an answer holds the value of a secret, and secrets are never sent to workers")
    return value
