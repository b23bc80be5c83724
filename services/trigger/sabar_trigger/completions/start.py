"""Start the run for a chat completion, or pass the message to the run that asked for it."""

from base64 import b64decode
from dataclasses import dataclass

from fastapi import Request

from sabar.contracts.base import Json
from sabar.contracts.channels import Speaker
from sabar.contracts.failures import SabarError
from sabar.contracts.transcript import ChatMessage, DocumentPart, ImagePart, TextPart, UserMessage
from sabar.contracts.values import FileRef
from sabar.engine.agent.document_files import unread
from sabar.engine.agent.prompts import user_message
from sabar.runtime.runs.start import RunRequest, RunStarter
from sabar.runtime.security.rate_limits import buckets_of
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.blobs import Blobs, File
from sabar.runtime.storage.rates import Rates
from sabar.runtime.storage.summaries import Summaries, new_run_id
from sabar.runtime.storage.workflows import Release
from sabar_trigger.completions.effects import can_write
from sabar_trigger.completions.messages import Dialogue
from sabar_trigger.completions.questions import Questions, threads_of


@dataclass(frozen=True)
class CompletionStarter:
    rates: Rates
    summaries: Summaries
    questions: Questions
    blobs: Blobs
    starter: RunStarter
    backlogs: Backlogs

    async def start(
        self, request: Request, release: Release, dialogue: Dialogue, speaker: Speaker
    ) -> tuple[str, str | None]:
        """Give the run that answers, and the id of the question that the message answered."""
        org, headers = release.org, request.headers
        trigger = next(node for node, block in release.plan.triggers.items() if block.converses)
        await self.rates.take(buckets_of(release, trigger, request.state.key.id))
        key = headers.get("idempotency-key")
        # The client also repeats a request whose connection failed, and no header stops that.
        is_repeat = headers.get("x-stainless-retry-count", "0") != "0"
        if not key and is_repeat and can_write(release.plan):
            raise SabarError(
                "unsafe_retry",
                "The client repeated this request by itself, and the first may already have made "
                "this workflow's writes. Check its runs. With an Idempotency-Key, a repeat joins "
                "the first",
            )
        run = new_run_id(org, release.key, trigger, "completion", key) if key else new_run_id()
        if key and await self.summaries.exists(org, run):
            return run, None
        actor = request.state.key.actor
        # Two people behind one key may write the same words. Earlier releases knew only the key.
        senders = [speaker.key, actor.id] if speaker.account else [actor.id]
        threads = [threads_of(release.name, sender, dialogue) for sender in senders]
        for each in threads:
            if question := await self.questions.answer(org, each, actor, dialogue, run):
                return question.first_run, question.id
        if release.paused:
            await self.backlogs.make_room(org, release.name)
        event: dict[str, Json] = {"body": dialogue.message.text, "headers": {}, "query": {}}
        if sent := [part for part in dialogue.message.parts if not isinstance(part, TextPart)]:
            event["attachments"] = [
                (await self._store(org, run, each)).model_dump() for each in sent
            ]
        traceparent = headers.get("traceparent")
        about: dict[str, Json] = {
            "history": [await self._with_stored_files(org, run, each) for each in dialogue.history],
            "actor": actor,
            "speaker": speaker,
            "thread": threads[0][-1],
        }
        await self.starter.start(
            "trigger", RunRequest(release, run, trigger, event, traceparent, **about)
        )
        return run, None

    async def _with_stored_files(self, org: str, run: str, message: ChatMessage) -> ChatMessage:
        if not (isinstance(message, UserMessage) and message.documents):
            return message
        files = [await self._store(org, run, each) for each in message.documents]
        named = user_message(message.text, [each.model_dump() for each in files], images=False)
        return UserMessage(parts=(*named.parts, *message.images, *unread(files)))

    async def _store(self, org: str, run: str, part: ImagePart | DocumentPart) -> FileRef:
        kind = part.media_type
        name = part.name if isinstance(part, DocumentPart) else kind.replace("/", ".")
        file = File(b64decode(part.data or ""), name, kind)
        stored = await self.blobs.put(org, run, "file", file)
        return FileRef(file=stored, name=name, content_type=kind, size=len(file.content))
