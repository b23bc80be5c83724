"""Serve a request to a push trigger: find the trigger, store its events' runs, then answer."""

from dataclasses import dataclass
from http import HTTPStatus

from fastapi import HTTPException, Request, Response

from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.hosted_form import HostedForm
from sabar.blocks.triggers.push import PushTrigger
from sabar.contracts.access import Actor
from sabar.contracts.failures import SabarError
from sabar.contracts.web import WebhookResponse
from sabar.runtime.channels.envelopes import Envelope
from sabar.runtime.hosting.web.bodies import Bodies, Intake
from sabar.runtime.hosting.web.language import translator_of
from sabar.runtime.hosting.web.problems import answer_problem
from sabar.runtime.runs.files import FileAccess
from sabar.runtime.runs.start import RunRequest
from sabar.runtime.runs.trigger_events import EventStarter
from sabar.runtime.runs.waiter import DEFAULT_WAIT_SECONDS, PendingRun, RunWaiter
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.channel_tasks import ChannelTasks
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.last_heard import LastHeard
from sabar.runtime.storage.summaries import new_run_id
from sabar.runtime.storage.workflows import Release, Workflows
from sabar_trigger.channel_hooks import PREFIX, ChannelHooks
from sabar_trigger.forms.handler import FormHandler
from sabar_trigger.forms.pages import no_form
from sabar_trigger.lookup import key_holder, trigger_at
from sabar_trigger.push import cors, replies
from sabar_trigger.push.receiver import Receiver


@dataclass(frozen=True)
class PushHandler:
    workflows: Workflows
    keys: Keys
    receiver: Receiver
    backlogs: Backlogs
    starter: EventStarter
    waiter: RunWaiter
    files: FileAccess
    tasks: ChannelTasks
    channel_hooks: ChannelHooks
    conversations: Conversations
    last_heard: LastHeard
    forms: FormHandler
    bodies: Bodies

    async def serve(self, org: str, path: str, request: Request) -> Response:
        if _is_from_a_person(request) and not await self._answers_people(org, path, request.method):
            return no_form(translator_of(request).for_screens)
        if path.startswith(PREFIX):
            return await self.channel_hooks.serve(org, path.removeprefix(PREFIX), request)
        release, node, trigger = await self._find(org, path, request.method)
        if isinstance(trigger, HostedForm):
            return await self.forms.serve(release, node, trigger, request)
        if not (origins := trigger.allowed_origins()):
            return await self._serve(release, node, trigger, request)
        headers = cors.headers_for(origins, request)
        try:
            if request.method == "OPTIONS":
                response = cors.preflight(trigger.http_methods(), request)
            else:
                response = await self._serve(release, node, trigger, request)
        except Exception as error:
            # Without the headers, the page could not read why it was refused.
            response = await answer_problem(request, error)
        response.headers.update(headers)
        return response

    async def _serve(
        self, release: Release, node: str, trigger: PushTrigger, request: Request
    ) -> Response:
        org, actor = release.org, None
        if trigger.auth_mode() == "key":
            actor = await key_holder(self.keys, release, request.headers.get("authorization"))
        with self.bodies.intake(org, known=actor is not None) as intake:
            stored = await self._store(release, node, trigger, request, intake, actor)
        if isinstance(stored, Response):
            return stored
        timeout = release.plan.nodes[node].node.timeout or DEFAULT_WAIT_SECONDS
        return await self._answer(stored, timeout, intake)

    async def _store(
        self,
        release: Release,
        node: str,
        trigger: PushTrigger,
        request: Request,
        intake: Intake,
        actor: Actor | None,
    ) -> Response | PendingRun:
        """Store the request's runs. Nothing of its body outlasts this."""
        org = release.org
        may_wait = trigger.waits_for_result() or node in release.plan.responding
        full = None
        if trigger.forwards_payload and not may_wait:
            # Its payload can only become a queued run, so a flood need not be parsed.
            full = await self.backlogs.refusal(org, release.name)
        received = await self.receiver.receive(release, node, trigger, request, intake, actor, full)
        received.events = [e for e in received.events if await self._is_wanted(release, e[2])]

        waits = received.single and may_wait
        if not waits and (count := sum(not each.task for *_, each in received.events)):
            await self._make_room(release, count, [each for *_, each in received.events])
        runs, traceparent = [], request.headers.get("traceparent")
        for event_id, event, envelope in received.events:
            run = new_run_id(org, release.key, node, event_id) if event_id else new_run_id()
            await self._note_time(org, envelope)
            if envelope.task:
                await self.tasks.add(org, run, envelope.task)
                continue
            wanted = RunRequest(release, run, node, event, traceparent, not waits, actor=actor)
            wanted = envelope.onto(wanted)
            if waits:
                wanted = await self.starter.store_files(wanted, received.files)
                return await self.waiter.start("trigger", wanted)
            await self.starter.start(wanted, received.files)
            runs.append(run)
        if received.single and runs:
            return replies.of_run(runs[0])
        return received.response or replies.of_runs(runs)

    async def _make_room(self, release: Release, count: int, envelopes: list[Envelope]) -> None:
        """A service that is refused may give up, as Slack soon does, so its people are told."""
        try:
            await self.backlogs.make_room(release.org, release.name, count)
        except SabarError:
            for each in envelopes:
                if each.speaker and each.reply_to and not each.task:
                    await self._note_time(release.org, each)
                    await self.starter.limits.say_busy(release, each.speaker, each.reply_to)
            raise

    async def _note_time(self, org: str, envelope: Envelope) -> None:
        if envelope.sent_at and envelope.incoming:
            chat = envelope.incoming.source
            await self.last_heard.note(org, chat.connection, chat.address, envelope.sent_at)

    async def _is_wanted(self, release: Release, envelope: Envelope) -> bool:
        if not (envelope.follows_up and envelope.conversation):
            return True
        return await self.conversations.exists(release.org, release.name, envelope.conversation)

    async def _answers_people(self, org: str, path: str, method: str) -> bool:
        try:
            *_, trigger = await self._find(org, path, method)
        except HTTPException:
            return False
        except SabarError as error:
            if error.failure.code != "not_found":
                raise
            return False
        return not isinstance(trigger, ChannelTrigger)

    async def _find(self, org: str, path: str, method: str) -> tuple[Release, str, PushTrigger]:
        route = PushTrigger.route_to(path)
        allowed: tuple[str, ...] = ("POST",)
        try:
            release = await self.workflows.at_route(org, route)
        except SabarError as error:
            # A browser's GET learns nothing of which paths are in use.
            if method == "POST" or error.failure.code != "not_found":
                raise
        else:
            node, trigger = trigger_at(release, route, PushTrigger)  # type: ignore[type-abstract]
            allowed = trigger.http_methods()
            if method in allowed or (method == "OPTIONS" and trigger.allowed_origins()):
                return release, node, trigger
        raise HTTPException(HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": ", ".join(allowed)})

    async def _answer(self, pending: PendingRun, timeout: float, intake: Intake) -> Response:
        """Wait for a run's result or its `respond` node."""
        org, run = pending.org, pending.run
        answer = await self.waiter.answer(pending, timeout, intake.reading, respond=True)
        if not isinstance(answer, WebhookResponse):
            return replies.of_run(run, answer)
        file = None
        if answer.file:
            with intake.reading():
                file = await self.files.open_held(org, run, answer.file.file)
        return replies.of_respond_node(run, answer, file)


def _is_from_a_person(request: Request) -> bool:
    """A browser asks for this type when it opens a page. Some programs ask for `text/html` too."""
    return "application/xhtml+xml" in request.headers.get("accept", "")
