"""Takes parts from a Temporal queue, and keeps Temporal told that it is alive."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from studio.base.problems import StudioError
from studio.cluster.driving import Drive, Workshop
from studio.cluster.temporal import ACTIVITY, Parts, connect, is_called_off
from studio.engine.execution.sharing import sharing

# isort: split
from temporalio import activity, worker
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import WorkflowExecutionStatus
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError, RPCStatusCode

_HEARTBEAT_SECONDS = 1.0


@dataclass
class Worker:
    _shop: Workshop
    _address: str
    _queue: str
    _concurrency: int
    _grace: float

    async def work(self, on_ready: Callable[[], None]) -> None:
        """Returns once the workshop is closing and the calls in flight have ended."""
        await asyncio.to_thread(self._shop.tickets.sweep)
        self._client = client = await connect(self._address)
        try:
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
        except RPCError as error:
            raise StudioError(f"Temporal at {self._address} refuses this worker: {error}") from None
        polling = worker.Worker(
            client,
            task_queue=self._queue,
            workflows=[Parts],
            activities=[self._drive_part],
            max_concurrent_activities=self._concurrency,
            # Each open poll of a frozen worker swallows a task, which then has to time out.
            activity_task_poller_behavior=worker.PollerBehaviorSimpleMaximum(2),
            workflow_task_poller_behavior=worker.PollerBehaviorSimpleMaximum(2),
            # A workflow would otherwise wait ten seconds for the dead worker that last handled it.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
            max_heartbeat_throttle_interval=timedelta(seconds=2 * _HEARTBEAT_SECONDS),
            graceful_shutdown_timeout=timedelta(seconds=self._grace),
            # Work goes to whichever worker is free, not to the one that happened to schedule it.
            disable_eager_activity_execution=True,
        )
        async with sharing(), polling:
            on_ready()
            while not self._shop.is_closing:
                await asyncio.sleep(0.1)

    @activity.defn(name=ACTIVITY)
    async def _drive_part(self, part: int) -> None:
        info = activity.info()
        workflow, turn = info.workflow_id or "", info.started_time.timestamp()
        beating = asyncio.create_task(_beat())
        try:
            for run_id in await asyncio.to_thread(self._shop.tickets.runs_of, workflow, part):
                drive = Drive(self._shop, run_id, workflow, turn, self._is_under_way)
                if not await self._despite_cancelling(drive, workflow):
                    raise ApplicationError("handed on", category=ApplicationErrorCategory.BENIGN)
        except StudioError as error:
            self._shop.say(f"warning: {error}")
            raise ApplicationError("the store failed", category=ApplicationErrorCategory.BENIGN) from None
        finally:
            beating.cancel()

    async def _despite_cancelling(self, drive: Drive, workflow: str) -> bool:
        """Temporal may give up on a worker that is well. Its calls go on until another has really taken the run."""
        task = asyncio.create_task(drive.to_its_end())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            with contextlib.suppress(asyncio.CancelledError, StudioError):
                if activity.is_worker_shutdown():
                    drive.hand_on()
                elif await is_called_off(self._client, workflow):
                    await asyncio.to_thread(self._shop.tickets.stop, workflow)
            while not task.done():
                with contextlib.suppress(asyncio.CancelledError, StudioError):
                    await asyncio.shield(task)
            raise

    async def _is_under_way(self, workflow: str) -> bool:
        try:
            return (
                await self._client.get_workflow_handle(workflow).describe()
            ).status == WorkflowExecutionStatus.RUNNING
        except RPCError as error:
            return error.status != RPCStatusCode.NOT_FOUND


async def _beat() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(_HEARTBEAT_SECONDS)
