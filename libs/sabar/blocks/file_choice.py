"""Find the file that a block's `file` setting means."""

from sabar.blocks.context import Files
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.values import FileRef, as_text, described_files

_MOST_NAMED = 20


async def chosen_file(files: Files, setting: Json, *, is_set: bool) -> FileRef:
    """Give the file that the setting describes or names or, if it is not set, the only one."""
    if found := list(dict.fromkeys(described_files(setting))):
        return _only(found)
    at_hand = await files.at_hand()
    if not is_set:
        return _only(at_hand)
    # The answer to an upload has more fields than a descriptor.
    given = setting.get("file", setting) if isinstance(setting, dict) else setting
    asked = as_text(given).strip()
    named = [each for each in at_hand if asked in (each.name, each.file)]
    named = named or [each for each in at_hand if each.name.casefold() == asked.casefold()]
    if not named:
        there = f"The run's files: {_names(at_hand)}" if at_hand else "The run has no file"
        raise SabarError("not_found", f"There is no file '{asked[:200]}'. {there}")
    return named[-1]


def _only(files: list[FileRef]) -> FileRef:
    if not files:
        raise SabarError("not_found", "The run has no file")
    if len(files) > 1:
        message = f"There are several files: {_names(files)}. Give one in `file`, or use a `split`"
        raise SabarError("invalid_setting", message)
    return files[0]


def _names(files: list[FileRef]) -> str:
    return ", ".join(f"'{each.name}'" for each in files[-_MOST_NAMED:])
