from sabar.contracts.subjects import SERVER_CHECK, Queue
from sabar.runtime.connection_checks import ConnectionChecks
from sabar.runtime.platform import Job, Platform, Service
from sabar.runtime.sandbox.runner import Runner
from sabar_tool_executor.executor import Executor
from sabar_tool_executor.offer_list import OfferList
from sabar_tool_executor.search.indexer import Indexer
from sabar_tool_executor.server_check import CHECKS
from sabar_tool_executor.trials import Trials


def build(platform: Platform) -> Service:
    pool, loops = platform.settings.pool, list[Job]()
    if pool != "sandbox":
        network = Executor(platform, Queue.NETWORK)
        loops += [network.worker.run, OfferList(network).run, Indexer(platform).run]
        loops += [ConnectionChecks(platform, SERVER_CHECK, CHECKS).run]
    if pool != "network":
        runner = Runner(platform.settings)
        loops += [
            Executor(platform, Queue.SANDBOX, runner).worker.run,
            Trials(platform, runner).run,
        ]
    return Service(loops=loops)
