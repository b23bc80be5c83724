"""Tell whether runs still await their calls, many in one query."""

from collections import defaultdict
from collections.abc import Sequence

from sabar.contracts.messages import Command
from sabar.engine.machine.commands import attempt_key
from sabar.runtime.storage.commits.pages import commit_id, commits_after, seq_of
from sabar.runtime.storage.database import Document, Table

_SKEW_SECONDS = 60
"""More than replicas' clocks differ by, and less than the hour for which an erased id is held."""


async def which_are_closed(commits: Table, commands: Sequence[Command]) -> list[bool]:
    by_run = defaultdict[str, list[Command]](list)
    for command in commands:
        by_run[command.run].append(command)
    wanted: list[Document] = [{"_id": {"$in": [commit_id(run, 1) for run in by_run]}}]
    for run, calls in by_run.items():
        keys = [attempt_key(each.call, each.attempt) for each in calls]
        wanted.append(
            commits_after(run, min(each.seq for each in calls)) | {"closes": {"$in": keys}}
        )
    # As written: a commit whose confirmation was lost may not have reached a majority yet.
    cursor = commits.unjournaled.find({"$or": wanted}, ["org", "began", "closes"], batch_size=1000)
    found = defaultdict[tuple[str, str], list[Document]](list)
    for commit in await cursor.to_list(None):
        found[commit["org"], commit["_id"].rpartition("/")[0]].append(commit)
    return [_is_closed(each, found[each.org, each.run]) for each in commands]


def _is_closed(command: Command, commits: list[Document]) -> bool:
    """A call is sent only once its commit is stored, so a missing log was erased.

    A log that began after the call is that of a later run, which the same idempotency key gave the
    same id.
    """
    key, latest = attempt_key(command.call, command.attempt), command.sent_at + _SKEW_SECONDS
    is_own = any(seq_of(each) == 1 and each.get("began", 0) <= latest for each in commits)
    return not is_own or any(
        seq_of(each) > command.seq and key in each["closes"] for each in commits
    )
