"""The files that a call can use, and those that it makes."""

from sabar.contracts.conversations import Turn
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import Command, RunAction
from sabar.contracts.values import FileRef
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.platform import Platform
from sabar.runtime.storage.blobs import File

_TURNS_SEARCHED = 200


async def save_file(platform: Platform, command: Command, file: File) -> FileRef:
    if (size := len(file.content)) > platform.settings.max_file_bytes:
        raise platform.settings.exceeded("max_file_bytes", f"The file '{file.name}'")
    stored = await retry_on_outage(
        lambda: platform.blobs.put(command.org, command.run, "file", file)
    )
    return FileRef(file=stored, name=file.name, content_type=file.content_type, size=size)


async def attached_before(platform: Platform, org: str, workflow: str, turn: Turn) -> list[FileRef]:
    turns = await platform.conversations.turns(
        org, workflow, turn.conversation, turn.number, _TURNS_SEARCHED
    )
    return [file for each in reversed(turns.items) for file in each.attachments]


async def read_held(platform: Platform, org: str, run: str, file: str) -> bytes:
    """Read a file that the run, or a run that started it, received or made."""
    state = await platform.log.load(org, run)
    above = state.origin.ancestors if state.origin else ()
    holds = await _holds(platform, state, file)
    for ancestor in reversed(above):
        holds = holds or await _holds(platform, await platform.log.load(org, ancestor.run), file)
    if not holds:
        message = (
            f"The file '{file}' is not this run's, so it is not sent. A run holds the files that "
            "came with its request or as `attachments`, and those that its steps made"
        )
        raise SabarError("file_not_held", message)
    return (await platform.blobs.get(org, file, "file")).content


async def _holds(platform: Platform, state: RunState, file: str) -> bool:
    org, origin = state.org, state.origin
    attached = origin.event.get("attachments", ()) if origin else ()
    if file in state.files or any(each["file"] == file for each in attached):
        return True
    others = [
        *await platform.blobs.files_of(org, state.run),
        *await platform.workspaces.inherited(org, state.run),
    ]
    if origin and origin.turn:
        others += await attached_before(platform, org, origin.workflow, origin.turn)
    return any(each.file == file for each in others)


class RunFiles:
    """Each method waits out an outage of MongoDB, so that none interrupts a block."""

    def __init__(self, platform: Platform, command: RunAction) -> None:
        self._platform = platform
        self._command = command

    async def at_hand(self) -> list[FileRef]:
        workspace = await retry_on_outage(lambda: self._platform.workspaces.of(self._command))
        return list(dict.fromkeys((*await self.received(), *workspace.files)))

    async def received(self) -> list[FileRef]:
        """All but those that were made in the sandbox's workspace."""
        return await retry_on_outage(self._received)

    async def read(self, file: str) -> bytes:
        blobs, org = self._platform.blobs, self._command.org
        return (await retry_on_outage(lambda: blobs.get(org, file, "file"))).content

    async def read_held(self, file: str) -> bytes:
        if any(each.file == file for each in await self.at_hand()):
            return await self.read(file)
        platform, command = self._platform, self._command
        return await retry_on_outage(lambda: read_held(platform, command.org, command.run, file))

    async def save(
        self, name: str, content_type: str, content: bytes, *, in_workspace: bool = False
    ) -> FileRef:
        file = File(content, name, content_type, in_workspace)
        return await save_file(self._platform, self._command, file)

    async def _received(self) -> list[FileRef]:
        org, about = self._command.org, self._command.about
        if about.turn:
            earlier = await attached_before(self._platform, org, about.workflow, about.turn)
        else:
            earlier = list((await self._platform.workspaces.of(self._command)).inherited)
        own = await self._platform.blobs.files_of(org, self._command.run)
        return list(dict.fromkeys((*earlier, *about.attachments, *own)))
