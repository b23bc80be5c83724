"""Build the components that several services share, from a process's stores and bus."""

from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.call_queues import CallQueues


def call_queues(platform: Platform) -> CallQueues:
    return CallQueues(
        platform.bus,
        platform.parked,
        platform.settings,
        platform.log,
        platform.tombstones,
        platform.signaller,
        platform.workflows,
    )
