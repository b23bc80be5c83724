"""The files that a call can use, and those that it makes."""

from sabar.contracts.conversations import Turn
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import Command, RunAction
from sabar.contracts.values import FileRef
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.storage.blobs import Blobs, File, StoredFile
from sabar.runtime.storage.conversations import Conversations
from sabar.runtime.storage.run_log import RunLog
from sabar.runtime.storage.workspaces import Workspaces

_TURNS_SEARCHED = 200


class FileAccess:
    """Save the files that runs make, and decide which files a run may read."""

    def __init__(
        self,
        blobs: Blobs,
        workspaces: Workspaces,
        conversations: Conversations,
        log: RunLog,
        settings: Settings,
    ) -> None:
        self._blobs = blobs
        self._workspaces = workspaces
        self._conversations = conversations
        self._log = log
        self._settings = settings

    def for_call(self, command: RunAction) -> "CallFiles":
        return CallFiles(self, self._blobs, self._workspaces, command)

    async def save(self, command: Command, file: File) -> FileRef:
        if (size := len(file.content)) > self._settings.max_file_bytes:
            raise self._settings.exceeded("max_file_bytes", f"The file '{file.name}'")
        stored = await retry_on_outage(
            lambda: self._blobs.put(command.org, command.first_run, "file", file)
        )
        return FileRef(file=stored, name=file.name, content_type=file.content_type, size=size)

    async def attached_before(self, org: str, workflow: str, turn: Turn) -> list[FileRef]:
        """List the attachments of a conversation's earlier turns, oldest first."""
        turns = await self._conversations.turns(
            org, workflow, turn.conversation, turn.number, _TURNS_SEARCHED
        )
        return [file for each in reversed(turns.items) for file in each.attachments]

    async def read_held(self, org: str, run: str, file: str) -> bytes:
        return await (await self.open_held(org, run, file)).read()

    async def open_held(self, org: str, run: str, file: str) -> StoredFile:
        await self.check_held(org, run, file)
        return await self._blobs.open(org, file, "file")

    async def check_held(self, org: str, run: str, file: str) -> None:
        """Raise unless the run, or a run that started it, received or made the file."""
        state = await self._log.load(org, run)
        above = state.origin.ancestors if state.origin else ()
        holds = await self._holds(state, file)
        for ancestor in reversed(above):
            holds = holds or await self._holds(await self._log.load(org, ancestor.run), file)
        if not holds:
            message = (
                f"The file '{file}' is not this run's, so it is not sent. A run holds the files "
                "that came with its request or as `attachments`, and those that its steps made"
            )
            raise SabarError("file_not_held", message)

    async def _holds(self, state: RunState, file: str) -> bool:
        org, origin = state.org, state.origin
        attached = origin.event.get("attachments", ()) if origin else ()
        if file in state.files or any(each["file"] == file for each in attached):
            return True
        others = [
            *await self._blobs.files_of(org, state.first_run),
            *await self._workspaces.inherited(org, state.run),
        ]
        if origin and origin.turn:
            others += await self.attached_before(org, origin.workflow, origin.turn)
        return any(each.file == file for each in others)


class CallFiles:
    """The files of one call. Each method waits out an outage of MongoDB, unseen by a block."""

    def __init__(
        self, access: FileAccess, blobs: Blobs, workspaces: Workspaces, command: RunAction
    ) -> None:
        self._access = access
        self._blobs = blobs
        self._workspaces = workspaces
        self._command = command

    async def at_hand(self) -> list[FileRef]:
        """List the files that the call can use: those received, and the workspace's."""
        workspace = await retry_on_outage(lambda: self._workspaces.of(self._command))
        return list(dict.fromkeys((*await self.received(), *workspace.files)))

    async def received(self) -> list[FileRef]:
        """List the call's files, less those that were made in the sandbox's workspace."""
        return await retry_on_outage(self._received)

    async def read(self, file: str) -> bytes:
        return (await self.stored(file)).content

    async def stored(self, file: str) -> File:
        return await retry_on_outage(lambda: self._blobs.get(self._command.org, file, "file"))

    async def read_held(self, file: str) -> bytes:
        """Read a file, provided that the run or one of its ancestors holds it."""
        await self.check_held(file)
        return await self.read(file)

    async def check_held(self, file: str) -> None:
        if not any(each.file == file for each in await self.at_hand()):
            org, run = self._command.org, self._command.run
            await retry_on_outage(lambda: self._access.check_held(org, run, file))

    async def save(
        self, name: str, content_type: str, content: bytes, *, in_workspace: bool = False
    ) -> FileRef:
        file = File(content, name, content_type, in_workspace)
        return await self._access.save(self._command, file)

    async def _received(self) -> list[FileRef]:
        org, about = self._command.org, self._command.about
        if about.turn:
            earlier = await self._access.attached_before(org, about.workflow, about.turn)
        else:
            earlier = list((await self._workspaces.of(self._command)).inherited)
        own = await self._blobs.files_of(org, self._command.first_run)
        return list(dict.fromkeys((*earlier, *about.attachments, *own)))
