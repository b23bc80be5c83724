from sabar.contracts.subjects import SERVER_CHECK, Queue
from sabar.runtime.hosting.platform import Job, Platform, Service
from sabar.runtime.messaging.connection_checks import ConnectionChecks
from sabar.runtime.sandbox.runner import Runner
from sabar_tool_executor.code.transform_trials import TransformTrials
from sabar_tool_executor.connection_tests import CHECKS
from sabar_tool_executor.executor import Executor
from sabar_tool_executor.search.indexer import Indexer
from sabar_tool_executor.tool_discovery import ToolDiscovery


def build(platform: Platform) -> Service:
    pool, loops = platform.settings.pool, list[Job]()
    if pool != "sandbox":
        network = Executor(platform, Queue.NETWORK)
        loops += [network.worker.run, ToolDiscovery(network).run, Indexer(platform).run]
        loops += [ConnectionChecks(platform, SERVER_CHECK, CHECKS).run]
    if pool != "network":
        runner = Runner(platform.settings)
        loops += [
            Executor(platform, Queue.SANDBOX, runner).worker.run,
            TransformTrials(platform, runner).run,
        ]
    return Service(loops=loops)
