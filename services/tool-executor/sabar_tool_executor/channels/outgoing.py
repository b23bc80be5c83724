"""Send a call's message to a channel."""

from collections.abc import Sequence

from sabar.blocks.base import ActionBlock, ActionContext
from sabar.contracts.channels import Destination
from sabar.contracts.values import Citation, FileRef, Output
from sabar.i18n.languages import negotiate
from sabar.sdk import CHANNELS, Attachment, ChannelMessage
from sabar_tool_executor.action_context import CallActionContext

_MARKDOWN_SIGNS = str.maketrans({sign: f"\\{sign}" for sign in "\\`*_[]<>~&|"} | {"\n": " "})
_IN_LINKS = str.maketrans({"<": "%3C", ">": "%3E", "\n": "", "\\": "%5C"})


class SendReply(ActionBlock):
    """The action by which a run answers in its channel. No workflow can name it."""

    to: Destination
    text: str
    files: tuple[FileRef, ...] = ()
    citations: tuple[Citation, ...] = ()
    translated: bool = False
    """The text is Sabar's own, to be said in the language that is spoken there."""

    @property
    def connection(self) -> str:
        return self.to.connection

    def connections(self) -> dict[str, tuple[str, ...]]:
        return {"connection": tuple(CHANNELS)}

    async def run(self, world: ActionContext) -> Output:
        assert isinstance(world, CallActionContext)
        files = [
            Attachment(f.name, f.content_type, await world.files.read_held(f.file))
            for f in self.files
        ]
        text = negotiate(self.to.language).say(self.text) if self.translated else self.text
        message = ChannelMessage(_with_sources(text, self.citations), files)
        sent = await world.send_to(self.connection, self.to.address, message)
        return Output(raw=text, parsed={"messages": sent})


def _with_sources(text: str, citations: Sequence[Citation]) -> str:
    sources = dict.fromkeys(map(_source, citations))
    return "\n".join((text, "", *(f"- {each}" for each in sources))) if sources else text


def _source(citation: Citation) -> str:
    title = ", ".join(filter(None, (citation.title, citation.place))).translate(_MARKDOWN_SIGNS)
    return f"[{title}](<{citation.url.translate(_IN_LINKS)}>)" if citation.url else title
