"""Complete a message: fetch its files, name its sender, and see if it answers a question."""

from functools import partial

from sabar.blocks.base import ActionBlock, ActionContext
from sabar.contracts.base import Json
from sabar.contracts.channels import Incoming, Received
from sabar.contracts.failures import SabarError
from sabar.contracts.values import FileRef, Output
from sabar.contracts.voice_notes import VoiceNote
from sabar.contracts.web import Download
from sabar.runtime.channels.messenger import channel_kind
from sabar.runtime.channels.vouching import believed
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.sdk import CHANNELS
from sabar_tool_executor.action_context import CallActionContext

_NOT_TRANSCRIBED = (
    "[The person sent a voice note. Unless a tool can transcribe it, say that you cannot listen "
    "to voice notes, and ask them to write.]"
)
_NOT_UNDERSTOOD = (
    "[The person sent a voice note, which could not be understood. Say so, and ask them to send "
    "it again or to write.]"
)


class ReceiveMessage(ActionBlock):
    """The action with which a channel's run begins. No workflow can name it."""

    incoming: Incoming
    text: str
    transcribes: bool = False
    """A voice note is then given back, and this action is sent again with it once it has ended."""
    voice: VoiceNote | None = None

    @property
    def connection(self) -> str:
        return self.incoming.source.connection

    def connections(self) -> dict[str, tuple[str, ...]]:
        return {"connection": tuple(CHANNELS)}

    async def run(self, world: ActionContext) -> Output:
        assert isinstance(world, CallActionContext)
        if note := self.voice:
            message = _with_text(note.message, note.transcript or _NOT_UNDERSTOOD)
            return await self._conclude(world, message, _joined(note.said, note.transcript))
        message, said, voice = await self._fetch(world)
        if voice and self.transcribes:
            note = VoiceNote(file=voice, message=message, said=said)
            return Output(parsed={"voice": note.model_dump(mode="json")})
        if voice:
            message = _with_text(_with_files(message, [voice]), _NOT_TRANSCRIBED)
        return await self._conclude(world, message, said)

    async def _fetch(self, world: CallActionContext) -> tuple[Received, str, FileRef | None]:
        """Give the message, the person's own words in it, and its voice note."""
        about, kind = world.command.about, channel_kind(world.connections[self.connection])
        assert about.speaker is not None
        address, network = self.incoming.source.address, world.network(self.connection)
        found = await kind.complete(about.speaker, address, self.incoming.pending, network)
        found = believed(found, about.speaker, world.connections[self.connection].connection)
        speaker = found.speaker or about.speaker
        actor = await retry_on_outage(
            partial(world.channels.accounts.actor_of, world.org, speaker, found.member_email)
        )
        unread = dict(found.unread)
        files = [await _saved(world, each, unread) for each in found.files]
        voice = await _saved(world, found.voice, unread) if found.voice else None
        said = self.text if found.text is None else found.text
        notes = (f"[The file '{name}' did not arrive: {why}]" for name, why in unread.items())
        changes: dict[str, Json] = {"user": speaker.as_event(), "body": _joined(said, *notes)}
        message = Received(changes=changes, speaker=speaker, actor=actor)
        return _with_files(message, [*about.attachments, *filter(None, files)]), said, voice

    async def _conclude(self, world: CallActionContext, message: Received, said: str) -> Output:
        """Only `said` can answer a question: Sabar's notes to the agent are no answer."""
        answered = await retry_on_outage(partial(self._answer_question, world, message, said))
        changes = dict(message.changes)
        text, files = changes["body"], changes.get("attachments", [])
        if files or answered or text != self.text:
            amend, run = world.channels.conversations.amend_turn, world.command.run
            await retry_on_outage(partial(amend, world.org, run, text, files, answered=answered))
        if text == self.text:
            del changes["body"]
        message = message.model_copy(update={"changes": changes, "answered": answered})
        return Output(parsed=message.model_dump(mode="json"))

    async def _answer_question(
        self, world: CallActionContext, message: Received, text: str
    ) -> str | None:
        command, thread = world.command, world.command.about.thread
        if not (thread and text and message.actor):
            return None
        return await world.channels.decisions.answer_question_of(
            world.org, thread, message, text, command.run, self.incoming.received_at
        )


async def _saved(world: ActionContext, file: Download, unread: dict[str, str]) -> FileRef | None:
    try:
        return await world.files.save(file.name, file.content_type, file.content)
    except SabarError as error:
        unread[file.name] = error.failure.message
        return None


def _with_text(message: Received, more: str) -> Received:
    body = _joined(message.changes["body"], more)
    return message.model_copy(update={"changes": message.changes | {"body": body}})


def _with_files(message: Received, more: list[FileRef]) -> Received:
    files = [*message.changes.get("attachments", ()), *(each.model_dump() for each in more)]
    changes = message.changes | ({"attachments": files} if files else {})
    return message.model_copy(update={"changes": changes})


def _joined(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))
