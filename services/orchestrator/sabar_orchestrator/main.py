from pydantic import TypeAdapter

from sabar.contracts import subjects
from sabar.contracts.messages import BacklogGrew, Inbound, Message
from sabar.contracts.subjects import Queue
from sabar.runtime.hosting.platform import Platform, Service
from sabar.runtime.messaging.worker import Delivery, Worker
from sabar.runtime.storage.parked_messages import ParkedMessages
from sabar_orchestrator.admission import Admission
from sabar_orchestrator.children import Children
from sabar_orchestrator.deletions import DeletionSweeper
from sabar_orchestrator.driver import Driver
from sabar_orchestrator.evaluator import Evaluator
from sabar_orchestrator.gauges import measure_backlogs
from sabar_orchestrator.late_messages import drop_if_erased
from sabar_orchestrator.memory import MemoryWriter
from sabar_orchestrator.queue_monitor import QueueMonitor
from sabar_orchestrator.retention import RetentionSweeper
from sabar_orchestrator.sweeper import Sweeper


def build(platform: Platform) -> Service:
    driver = Driver(platform, platform.telemetry.tracer("orchestrator"))
    parked = ParkedMessages(platform.database, platform.blobs)
    sweeper = Sweeper(platform)
    admission = Admission(platform, driver)
    platform.bus.on_hint(subjects.BACKLOG, BacklogGrew, admission.notice, group="orchestrator")
    evaluator = Evaluator(platform)
    platform.bus.on_hint(subjects.EVALUATION_DUE, Message, evaluator.notice, group="orchestrator")

    async def handle(message: Inbound, delivery: Delivery) -> None:
        if not await drop_if_erased(platform, message, delivery):
            await driver.handle(message)

    schema: TypeAdapter[Inbound] = TypeAdapter(Inbound)
    # Starts have their own queue and fewer slots, so the steps of started runs go first.
    start_slots = max(1, platform.settings.slots // 4)
    return Service(
        loops=[
            Worker(platform.bus, parked, platform.settings, Queue.RESULTS, schema, handle).run,
            Worker(
                platform.bus, parked, platform.settings, Queue.STARTS, schema, handle, start_slots
            ).run,
            MemoryWriter(platform).worker.run,
            Children(platform).worker.run,
            QueueMonitor(platform).run,
            evaluator.run,
            admission.run,
            admission.watch_backlogs,
            sweeper.watch_runs,
            sweeper.watch_signals,
            sweeper.watch_leftovers,
            sweeper.watch_memory_queues,
            RetentionSweeper(platform).run,
            DeletionSweeper(platform).run,
        ],
        gauges=[lambda: measure_backlogs(platform)],
        keeps_streams=True,
    )
