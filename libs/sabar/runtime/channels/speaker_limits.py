"""Hold a channel's messages to its trigger's `rate_limit`, person by person.

The service gets no 429, as it would hold back everyone's messages, or stop sending them.
"""

import time
from dataclasses import dataclass

from sabar.contracts.channels import Destination, SendNotice, Speaker
from sabar.contracts.failures import SabarError
from sabar.runtime.runs.start import RunRequest
from sabar.runtime.security.rate_limits import buckets_of
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.rates import Rates
from sabar.runtime.storage.summaries import Summaries, new_run_id
from sabar.runtime.storage.workflows import Release

_NOTICE_SECONDS = 30
_BUSY_NOTICE_SECONDS = 3600


@dataclass(frozen=True)
class SpeakerLimits:
    rates: Rates
    summaries: Summaries
    tasks: ChannelTasks

    async def admits(self, request: RunRequest) -> bool:
        """False for a message that is to start no run. Its sender is told, but not each time."""
        release, speaker, incoming = request.release, request.speaker, request.incoming
        if not (speaker and incoming):
            return True
        buckets = buckets_of(release, request.trigger, speaker.key)
        if not buckets or await self.summaries.exists(release.org, request.run):
            return True
        try:
            await self.rates.take(buckets, once=request.run)  # Slack sends a mention twice.
        except SabarError as error:
            if error.failure.code != "rate_limited":
                raise
            text = "Too many messages have come, so I did not read your last ones. Try again later."
            notice = SendNotice(to=incoming.source, text=text)
            await self._say_once_in(_NOTICE_SECONDS, "too-many", release, speaker, notice)
            return False
        return True

    async def say_busy(self, release: Release, speaker: Speaker, to: Destination) -> None:
        """Tell a person that a full backlog has turned their message away, but not each time."""
        text = "Too many messages are waiting. If yours gets no answer, send it again later."
        notice = SendNotice(to=to, text=text)
        await self._say_once_in(_BUSY_NOTICE_SECONDS, "busy", release, speaker, notice)

    async def _say_once_in(
        self, seconds: int, subject: str, release: Release, speaker: Speaker, notice: SendNotice
    ) -> None:
        period = str(int(time.time() / seconds))
        id_ = new_run_id(release.org, release.key, subject, speaker.key, period)
        await self.tasks.add(release.org, id_, notice)
