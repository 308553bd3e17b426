"""All that Temporal is told: a workflow's id, and the numbers of its parts."""

import asyncio
from datetime import timedelta

from studio.base.problems import StudioError

try:
    from temporalio import workflow
    from temporalio.client import Client, WorkflowExecutionStatus
    from temporalio.common import RetryPolicy
    from temporalio.envconfig import ClientConfig
    from temporalio.service import RPCError
except ImportError as error:
    raise StudioError(f"this needs the extra 'cluster' ({error}): pip install 'agent-graph-studio[cluster]'") from None

WORKFLOW, ACTIVITY = "studio-parts-1", "studio-part-1"
"""Whatever changes what either does needs a new name, since Temporal replays the workflows that are under way."""
SILENCE = timedelta(seconds=10)
"""A worker that has sent no heartbeat for so long is replaced."""


@workflow.defn(name=WORKFLOW, sandboxed=False)
class Parts:
    @workflow.run
    async def run(self, parts: list[int]) -> None:
        await asyncio.gather(*map(self._drive, parts))

    async def _drive(self, part: int) -> None:
        await workflow.execute_activity(
            ACTIVITY,
            part,
            start_to_close_timeout=timedelta(days=365),
            heartbeat_timeout=SILENCE,
            retry_policy=RetryPolicy(timedelta(seconds=0.5), maximum_interval=timedelta(seconds=2)),
        )


async def connect(address: str) -> Client:
    """The namespace, TLS and API key come from Temporal's own variables and profile."""
    try:
        async with asyncio.timeout(15):
            settings = ClientConfig.load_client_connect_config()
            settings["target_host"] = address
            return await Client.connect(**settings)
    except (RuntimeError, ValueError, OSError) as error:
        raise StudioError(f"cannot reach Temporal at {address}: {str(error) or 'it does not answer'}") from None


async def is_called_off(client: Client, workflow_id: str) -> bool:
    """Whether someone has cancelled or terminated it in Temporal."""
    try:
        status = (await client.get_workflow_handle(workflow_id).describe(rpc_timeout=SILENCE)).status
    except RPCError:
        return False
    return status in (WorkflowExecutionStatus.CANCELED, WorkflowExecutionStatus.TERMINATED)
