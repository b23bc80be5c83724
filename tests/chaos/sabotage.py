"""`sabar`, with places at which it can be made to die, and safeguards that can be taken out.

Both are patched in from here, so the product has no switch for either. A process that passes a
point whose name is a file in CHAOS_FOLDER removes that file and kills itself.
"""

import ctypes
import os
import pkgutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

_EXECUTOR = "sabar_tool_executor.executor:Executor"
_CLAIMS = "sabar_tool_executor.claims:Claims"
_STORES = "sabar.runtime.storage"

# By name: the service, and the class and method after which it dies.
POINTS = {
    "run stored": ("trigger", f"{_STORES}.summaries:Summaries", "create"),
    "runs admitted": ("orchestrator", f"{_STORES}.summaries.scheduling:RunScheduling", "claim"),
    "move decided": ("orchestrator", "sabar_orchestrator.decider:Decider", "decide"),
    "commit appended": ("orchestrator", f"{_STORES}.run_log:RunLog", "append"),
    "calls published": (
        "orchestrator",
        "sabar_orchestrator.call_publisher:CallPublisher",
        "publish",
    ),
    "summary updated": ("orchestrator", f"{_STORES}.summaries:Summaries", "advance"),
    "model replied": ("model-gateway", "sabar_model_gateway.gateway:Gateway", "perform"),
    "reply published": ("model-gateway", "sabar.runtime.messaging.bus:Bus", "send"),
    "write claimed": ("tool-executor", "sabar.runtime.storage.database:Table", "insert_each"),
    "tool returned": ("tool-executor", _EXECUTOR, "_run"),
    "claim settled": ("tool-executor", _CLAIMS, "_settle"),
    "result published": ("tool-executor", "sabar.runtime.messaging.bus:Bus", "send"),
    "text screened": ("guardrail", "sabar_guardrail.server:Guardrail", "perform"),
    "request stored": ("approval", f"{_STORES}.approvals:Approvals", "open"),
    "decision stored": ("api", f"{_STORES}.approvals:Approvals", "end"),
    "signal stored": ("api", f"{_STORES}.signals:Signals", "keep"),
}


async def _unclaimed(_, command, write):
    return await write(command)


async def _nothing_due(_):
    return 0


# By name: the service, what holds the safeguard, and what replaces it.
SAFEGUARDS = {
    "claims": ("tool-executor", _CLAIMS, "once", _unclaimed),
    "approval": (
        "orchestrator",
        "sabar.engine.agent.tool_permissions",
        "needs_approval",
        lambda *_: False,
    ),
    "sweeper": ("orchestrator", "sabar_orchestrator.sweeper:Sweeper", "sweep_runs", _nothing_due),
}


def _dying_after(method, marker):
    async def wrapped(*arguments, **options):
        result = await method(*arguments, **options)
        with suppress(FileNotFoundError):
            marker.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    return wrapped


def _join_network(file):
    """What `nsenter` does, for a process that was forked and runs no new program."""
    with Path(file).open() as network:
        if ctypes.CDLL(None, use_errno=True).setns(network.fileno(), 0):
            raise OSError(ctypes.get_errno(), f"cannot join {file}")


def main():
    if network := os.getenv("CHAOS_NETWORK"):
        _join_network(network)
    serving, folder = sys.argv[2], Path(os.environ["CHAOS_FOLDER"])
    for name, (service, path, method) in POINTS.items():
        if service == serving:
            owner = pkgutil.resolve_name(path)
            setattr(owner, method, _dying_after(getattr(owner, method), folder / name))
    if without := os.getenv("CHAOS_WITHOUT"):
        service, path, name, replacement = SAFEGUARDS[without]
        if service == serving:
            owner = pkgutil.resolve_name(path)
            assert hasattr(owner, name)
            setattr(owner, name, replacement)
    pkgutil.resolve_name("sabar.cli.main:main")()


if __name__ == "__main__":
    main()
