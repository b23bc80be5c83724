"""Complete a message: fetch its files, name its sender, and see if it answers a question."""

from functools import partial

from pydantic import Field

from sabar.blocks.base import ActionBlock, ActionContext
from sabar.contracts.access import Actor
from sabar.contracts.base import Json
from sabar.contracts.channels import Incoming, Received
from sabar.contracts.failures import SabarError
from sabar.contracts.values import FileRef, Output
from sabar.runtime.channels.messenger import channel_kind
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.sdk import CHANNELS, Completion
from sabar_tool_executor.action_context import CallActionContext


class ReceiveMessage(ActionBlock):
    """The action with which a channel's run begins. No workflow can name it."""

    incoming: Incoming
    text: str
    options: dict[str, Json] = Field(default_factory=dict)

    @property
    def connection(self) -> str:
        return self.incoming.source.connection

    def connections(self) -> dict[str, tuple[str, ...]]:
        return {"connection": tuple(CHANNELS)}

    async def run(self, world: ActionContext) -> Output:
        assert isinstance(world, CallActionContext)
        org, about, stores = world.org, world.command.about, world.channels
        assert about.speaker is not None
        kind = channel_kind(world.connections[self.connection])
        address, network = self.incoming.source.address, world.network(self.connection)
        found = await kind.complete(about.speaker, address, self.incoming.pending, network)
        speaker = found.speaker or about.speaker
        actor = await retry_on_outage(
            partial(stores.accounts.actor_of, org, speaker, found.member_email)
        )
        files, text = await self._content(found, world)
        answered = await retry_on_outage(partial(self._answer_question, world, actor, text))
        attachments = [each.model_dump() for each in (*about.attachments, *files)]
        if files or answered or text != self.text:
            amend = stores.conversations.amend_turn
            run = world.command.run
            await retry_on_outage(partial(amend, org, run, text, attachments, answered=answered))
        changes: dict[str, Json] = {"user": speaker.as_event()}
        changes |= {"attachments": attachments} if files else {}
        changes |= {"body": text} if text != self.text else {}
        received = Received(changes=changes, speaker=speaker, actor=actor, answered=answered)
        return Output(parsed=received.model_dump(mode="json"))

    async def _content(
        self, found: Completion, world: CallActionContext
    ) -> tuple[list[FileRef], str]:
        files, unread = list[FileRef](), dict(found.unread)
        for file in (*found.files, *filter(None, [found.voice])):
            try:
                files.append(await world.files.save(file.name, file.content_type, file.content))
            except SabarError as error:
                unread[file.name] = error.failure.message
        notes = (f"[The file '{name}' did not arrive: {why}]" for name, why in unread.items())
        text = self.text if found.text is None else found.text
        return files, "\n\n".join(filter(None, (text, *notes)))

    async def _answer_question(
        self, world: CallActionContext, actor: Actor, text: str
    ) -> str | None:
        command, thread = world.command, world.command.about.thread
        if not (thread and text):
            return None
        return await world.channels.decisions.answer_question_of(
            world.org, thread, actor, text, command.run, self.incoming.received_at
        )
