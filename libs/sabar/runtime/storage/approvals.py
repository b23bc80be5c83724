"""Store requests to people. Each ends by one conditional write, so one decision wins."""

import hashlib
import time
from collections.abc import Sequence

from pymongo import IndexModel

from sabar.contracts.approvals import (
    ApprovalRequest,
    ApprovalStatus,
    AskKind,
    NoticeView,
    PersonRequest,
    Recipient,
    Verdict,
)
from sabar.contracts.channels import RequestPost, Speaker
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import AskPerson
from sabar.contracts.pages import Page
from sabar.contracts.pauses import joined
from sabar.runtime.security.decision_links import new_decision_token
from sabar.runtime.storage.blobs import Blobs
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.pauses import Pauses, pausing_workflows_of_call
from sabar.runtime.storage.summaries import in_time_order

_WITH_POSTS = {"posts": {"$exists": True}}


def approval_id(run: str, call: str) -> str:
    return f"apr_{_digest(f'{run}/{call}')[:32]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _pausing_workflows(document: Document) -> list[str]:
    # A request of an earlier release names only its own workflow.
    return list(document.get("paused_by", [document["workflow"]]))


class Approvals:
    """A request has a `check_at` while it is pending, and until its run is told of its end.

    Its stored `expires_at` leaves out the pauses of its run, which are added as it is read.
    """

    def __init__(
        self, database: Database, blobs: Blobs, check_seconds: float, pauses: Pauses
    ) -> None:
        self._pauses = pauses
        self.table = database.table("approvals")
        self._defaults = database.table("approval_recipients")
        self._blobs = blobs
        self._check_seconds = check_seconds

    async def prepare(self) -> None:
        filters = ((), ("status",), ("runs",), ("workflow", "status"))
        questions = {"kind": "question"}
        await self.table.unscoped.create_indexes(
            [
                *(IndexModel(["org", *fields, "order"]) for fields in filters),
                IndexModel(["org", "thread", "order"], partialFilterExpression=questions),
                IndexModel(["check_at"], sparse=True),
                IndexModel(["status"], name="with_posts", partialFilterExpression=_WITH_POSTS),
            ]
        )

    async def open(self, command: AskPerson, traceparent: str) -> ApprovalRequest:
        """Find or store a call's request. A withdrawn one is pending again."""
        org, id_, now = command.org, approval_id(command.run, command.call), time.time()
        table = self.table.of(org)
        found = await table.get({"_id": id_})
        if found and found["status"] == "pending" and found["seq"] < command.seq:
            # So that a withdrawal from before this command, should it come late, misses it.
            renewed = {"$max": {"seq": command.seq}}
            found = await table.update({"_id": id_, "status": "pending"}, renewed)
            found = found or await table.get({"_id": id_})
        if found and found["status"] != "withdrawn":
            return await self.view(found)
        usual = () if command.ask.kind == "question" else await self.recipients(org)
        recipients = dict.fromkeys((*command.ask.recipients, *usual))
        notices = [NoticeView(**each.model_dump()) for each in recipients]
        if reply_to := command.about.reply_to:
            notices.append(NoticeView(connection=reply_to.connection, conversation=True))
        pending = {
            "status": "pending",
            "seq": command.seq,
            "expires_at": now + command.timeout,
            "opened_at": now,
            "paused_by": pausing_workflows_of_call(command),
            "check_at": now if notices else now + command.timeout,
            "notices": [each.stored() for each in notices],
            "traceparent": traceparent,
        }
        if found:
            # Only for a command newer than the withdrawal's, which a retry of the run sends.
            query = {"_id": id_, "status": "withdrawn", "seq": {"$lt": command.seq}}
            await table.update(query, {"$set": pending})
        else:
            await table.insert({"_id": id_, "created_at": now} | await self._of(command) | pending)
        return await self.get(org, id_)

    async def _of(self, command: AskPerson) -> Document:
        about, ask = command.about, command.ask.model_dump_json().encode()
        return {
            "order": in_time_order(),
            "kind": command.ask.kind,
            "runs": [*(each.run for each in about.ancestors), command.run],
            "workflow": about.workflow,
            "thread": about.thread,
            "started_by": about.actor and about.actor.model_dump(mode="json"),
            "speaker": about.speaker and about.speaker.model_dump_json(),
            "reply_to": about.reply_to and about.reply_to.model_dump_json(),
            "ask": await self._blobs.pack(command.org, command.run, ask),
            **command.model_dump(include={"step", "node", "call"}),
        }

    async def end(
        self, org: str, request: ApprovalRequest, verdict: Verdict, message: str | None = None
    ) -> ApprovalRequest | None:
        """End a request. None if it had ended already. Past its time it can only expire."""
        now = time.time()
        packed = await self._blobs.pack(org, request.run_id, verdict.model_dump_json().encode())
        paused = 0.0
        if (await self._pauses.of(org)).records:
            stored = await self.table.of(org).get({"_id": request.id}, {"ask": 0})
            paused = await self._paused_seconds(stored, now) if stored else 0
        in_time = {"$lte" if verdict.status == "expired" else "$gt": now - paused}
        ending = {"status": verdict.status, "verdict": packed, "decided_at": now}
        ended = await self.table.of(org).update(
            {"_id": request.id, "status": "pending", "expires_at": in_time},
            {
                "$set": ending | {"message_id": message, "check_at": now + self._check_seconds},
                "$inc": {"expires_at": paused},
            },
        )
        if ended is None:
            await self._blobs.discard(packed)
        return await self.view(ended) if ended else None

    async def delivered(self, org: str, id_: str) -> None:
        query = {"_id": id_, "status": {"$ne": "pending"}}
        await self.table.latest(org).update(query, {"$unset": {"check_at": ""}})

    async def withdraw(self, org: str, id_: str, seq: int) -> None:
        """Withdraw a request, unless it was asked again after this point of its run's log."""
        change = {"$set": {"status": "withdrawn", "seq": seq}, "$unset": {"check_at": ""}}
        query = {"_id": id_, "status": "pending", "seq": {"$lte": seq}}
        await self.table.of(org).update(query, change)

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        await self.table.of(org).delete({"runs": {"$in": list(runs)}})

    async def get(self, org: str, id_: str) -> ApprovalRequest:
        if (request := await self.find(org, id_)) is None:
            raise SabarError("not_found", f"There is no request '{id_}'")
        return request

    async def find(self, org: str, id_: str) -> ApprovalRequest | None:
        document = await self.table.of(org).get({"_id": id_})
        return await self.view(document) if document else None

    async def was_ended_by(self, org: str, id_: str, message: str) -> bool:
        return bool(await self.table.of(org).count({"_id": id_, "message_id": message}))

    async def speaker_of(self, org: str, id_: str) -> Speaker | None:
        """Give the person whose message started a request's run."""
        found = await self.table.of(org).get({"_id": id_}, {"speaker": 1})
        speaker = found and found.get("speaker")
        return Speaker.model_validate_json(speaker) if speaker else None

    async def add_post(self, org: str, id_: str, post: RequestPost) -> None:
        """Note a message whose buttons must go when the request ends, even if it just has."""
        change = {"$addToSet": {"posts": post.model_dump_json()}}
        await self.table.of(org).update({"_id": id_}, change)

    async def ended_with_posts(self) -> list[Document]:
        found = self.table.unscoped.find(_WITH_POSTS | {"status": {"$ne": "pending"}}, limit=200)
        return await found.to_list(None)

    async def drop_posts(self, org: str, id_: str, posts: list[str]) -> None:
        """Forget a request's posts, unless another has come since these were read."""
        await self.table.of(org).update({"_id": id_, "posts": posts}, {"$unset": {"posts": ""}})

    async def new_link_token(self, org: str, id_: str, holder: str) -> str:
        token = new_decision_token()
        link = {"digest": _digest(token), "holder": holder}
        await self.table.of(org).update({"_id": id_}, {"$push": {"links": link}})
        return token

    async def by_link(self, org: str, id_: str, token: str) -> tuple[ApprovalRequest, str]:
        """Give the request that a link leads to, and whom the link was sent to."""
        digest = _digest(token)
        document = await self.table.of(org).get({"_id": id_, "links.digest": digest})
        if document is None:
            raise SabarError("not_found", "This link leads to no request")
        holder = next(link["holder"] for link in document["links"] if link["digest"] == digest)
        return await self.view(document), holder

    async def questions(self, org: str, threads: list[str], message: str) -> list[ApprovalRequest]:
        """List the question that a message has answered, or else the open ones, oldest first."""
        open_, now = {"status": "pending"}, time.time()
        query = {"kind": "question", "thread": {"$in": threads}}
        found = await self.table.of(org).find(
            query | {"$or": [open_, {"message_id": message}]}, sort=[("order", 1)], limit=1000
        )
        answered = [each for each in found if each["status"] != "pending"]
        found = [each for each in found if await self.expiry_of(each) > now]
        return [await self.view(each) for each in answered or found[:20]]

    async def page(
        self,
        org: str,
        status: ApprovalStatus | None,
        kind: AskKind | None,
        workflow: str | None,
        run: str | None,
        after: str | None,
        limit: int,
        *,
        standalone_questions: bool = False,
    ) -> Page[ApprovalRequest]:
        given = {"status": status, "workflow": workflow, "runs": run}
        query: Document = {name: value for name, value in given.items() if value}
        if standalone_questions and kind is None:
            # A conversation's question is answered there. A fork's has nowhere else to be seen.
            query["$or"] = [{"kind": {"$ne": "question"}}, {"thread": None}]
        else:
            query["kind"] = kind or {"$ne": "question"}
        found, cursor = await self.table.of(org).page(
            query, None, by="order", after=after, limit=limit, descending=True
        )
        return Page(items=[await self.view(each) for each in found], next=cursor)

    async def recipients(self, org: str) -> tuple[Recipient, ...]:
        """List those who are told of every request of the organisation."""
        document = await self._defaults.of(org).get({"_id": org})
        return tuple(map(Recipient.model_validate, document["items"])) if document else ()

    async def set_recipients(self, org: str, recipients: list[Recipient]) -> None:
        items = [each.stored() for each in recipients]
        await self._defaults.of(org).update({"_id": org}, {"$set": {"items": items}}, upsert=True)

    async def view(self, document: Document) -> ApprovalRequest:
        org, runs = document["org"], document["runs"]
        ask = PersonRequest.model_validate_json(await self._blobs.unpack(org, document["ask"]))
        verdict = None
        if document.get("verdict"):
            verdict = Verdict.model_validate_json(
                await self._blobs.unpack(org, document["verdict"])
            )
        place = {"id": document["_id"], "run_id": runs[-1], "ancestors": runs[:-1]}
        own = {"verdict": verdict, "expires_at": await self.expiry_of(document)}
        return ApprovalRequest.model_validate(document | dict(ask) | place | own)

    async def expiry_of(self, document: Document) -> float:
        """When a request expires. While its run is paused, that moves on with the clock."""
        return float(document["expires_at"]) + await self._paused_seconds(document, time.time())

    async def is_paused(self, document: Document) -> bool:
        return await self._pauses.any_paused(document["org"], _pausing_workflows(document))

    async def _paused_seconds(self, document: Document, now: float) -> float:
        """How long a pending request's run has been paused, in pauses that began in time."""
        if document["status"] != "pending":
            return 0
        pauses, seconds = await self._pauses.of(document["org"]), 0.0
        since = document.get("opened_at") or document["created_at"]
        for start, end in joined(pauses.spans(_pausing_workflows(document), since, now)):
            if start < document["expires_at"] + seconds:
                seconds += end - start
        return seconds
