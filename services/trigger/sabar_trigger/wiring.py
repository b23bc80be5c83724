"""Build the trigger service's components, and offer them to its routes as dependencies."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Request

from sabar.runtime.hosting.platform import Platform
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.hosting.web.bodies import Bodies
from sabar.runtime.runs.signals import Signaller
from sabar.runtime.runs.waiter import RunWaiter
from sabar.runtime.runs.watcher import Watchers
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.schedule_states import ScheduleStates
from sabar.runtime.storage.workflows import Workflows
from sabar_trigger.channel_hooks import ChannelHooks
from sabar_trigger.completions.questions import Questions
from sabar_trigger.completions.start import CompletionStarter
from sabar_trigger.forms.handler import FormHandler
from sabar_trigger.mcp_server.calls import ToolCalls
from sabar_trigger.push.handler import PushHandler
from sabar_trigger.push.receiver import Receiver
from sabar_trigger.scheduler import Scheduler


def scheduler(platform: Platform) -> Scheduler:
    states = ScheduleStates(platform.workflows, platform.summaries, platform.signals)
    return Scheduler(platform.workflows, states, platform.starter)


def push_handler(platform: Platform) -> PushHandler:
    return PushHandler(
        platform.workflows,
        platform.keys,
        Receiver(
            platform.rates, platform.connections, platform.settings, platform.channel_refusals
        ),
        platform.backlogs,
        platform.event_starter("trigger"),
        platform.waiter,
        platform.files,
        platform.channel_tasks,
        ChannelHooks(
            platform.connections,
            platform.channel_tasks,
            platform.last_heard,
            platform.channel_refusals,
            platform.settings,
            platform.bodies,
        ),
        platform.conversations,
        platform.last_heard,
        _form_handler(platform),
        platform.bodies,
    )


def _form_handler(platform: Platform) -> FormHandler:
    return FormHandler(
        platform.rates,
        platform.backlogs,
        platform.event_starter("trigger"),
        platform.waiter,
        platform.summaries,
        platform.log,
        platform.settings,
        platform.bodies,
    )


def _completion_starter(platform: Platform) -> CompletionStarter:
    questions = Questions(platform.approvals, platform.decisions)
    return CompletionStarter(
        platform.rates,
        platform.summaries,
        questions,
        platform.blobs,
        platform.starter,
        platform.backlogs,
    )


def _tool_calls(platform: Platform) -> ToolCalls:
    return ToolCalls(
        platform.workflows,
        platform.bus,
        platform.rates,
        platform.waiter,
        platform.log,
        platform.blobs,
        platform.settings,
    )


def keys_of(request: Request) -> Keys:
    """For a route class, which checks the key before any dependency is resolved."""
    platform: Platform = request.app.state.platform
    return platform.keys


def _provide(get: Callable[[Platform], object]) -> Any:
    async def dependency(request: Request) -> object:
        return get(request.app.state.platform)

    return Depends(dependency)


TheBodies = Annotated[Bodies, _provide(lambda platform: platform.bodies)]
TheCompletionStarter = Annotated[CompletionStarter, _provide(_completion_starter)]
TheKeys = Annotated[Keys, _provide(lambda platform: platform.keys)]
ThePushHandler = Annotated[PushHandler, _provide(push_handler)]
TheSettings = Annotated[Settings, _provide(lambda platform: platform.settings)]
TheSignaller = Annotated[Signaller, _provide(lambda platform: platform.signaller)]
TheToolCalls = Annotated[ToolCalls, _provide(_tool_calls)]
TheWaiter = Annotated[RunWaiter, _provide(lambda platform: platform.waiter)]
TheWatchers = Annotated[Watchers, _provide(lambda platform: platform.watchers)]
TheWorkflows = Annotated[Workflows, _provide(lambda platform: platform.workflows)]
