"""Build the components that several services share, from a process's stores and bus."""

from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.call_queues import CallQueues
from sabar.runtime.storage.parked_messages import ParkedMessages


def call_queues(platform: Platform) -> CallQueues:
    parked = ParkedMessages(platform.database, platform.blobs)
    return CallQueues(
        platform.bus, parked, platform.settings, platform.log, platform.tombstones, platform.signals
    )
