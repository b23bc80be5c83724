"""Who is on a chat page: a member, someone whom the embedding site vouches for, or a visitor."""

import hmac
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from fastapi import Request, Response

from sabar.blocks.triggers.chat import ChatPageTrigger
from sabar.contracts.access import Actor
from sabar.contracts.channels import Speaker
from sabar.contracts.failures import SabarError
from sabar.runtime.channels.vouching import through
from sabar.runtime.hosting.web.callers import CSRF_HEADER, is_secure, refuse_other_sites, session_of
from sabar.runtime.runs.speakers import speaker_of
from sabar.runtime.security.rate_limits import address_of, buckets_of
from sabar.runtime.security.secrets import digest_of, new_token
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.rates import Bucket
from sabar.runtime.storage.sessions import Sessions
from sabar.runtime.storage.workflows import Release, Workflows
from sabar_api.chat.identities import speaker_in

VISITOR_COOKIE = "sabar_visitor"
VISITOR_HEADER = "Sabar-Visitor"
"""In a widget, where cookies may be blocked, it holds what the cookie would."""
IDENTITY_HEADER = "Sabar-Identity"
VISITORS_PER_MINUTE = 60
"""From one address, unless the trigger has a limit that a new cookie does not escape."""
_VISITOR_SECONDS = 90 * 86400
_TOKEN = re.compile(r"[0-9a-f]{64}")

_Page = tuple[Release, str, ChatPageTrigger]


@dataclass(frozen=True)
class Guest:
    """Someone on a chat page, with the page that they are on."""

    release: Release
    node: str
    trigger: ChatPageTrigger
    actor: Actor
    speaker: Speaker
    csrf_token: str = ""
    """Empty in a widget, whose credentials no browser sends by itself."""
    cookie: str | None = None
    """Only a visitor of the page itself has one."""

    @property
    def is_member(self) -> bool:
        return self.actor.kind != "visitor"

    @property
    def org(self) -> str:
        return self.release.org

    @property
    def prefix(self) -> str:
        """The prefix of the ids of their conversations, so that they can name nobody else's."""
        # Confirming a site's connection must not hide its users' conversations.
        id_ = self.speaker.local_key if self.speaker.connection else self.actor.id
        return f"page-{digest_of(f'{self.actor.kind}/{id_}')[:32]}-"

    def buckets(self, request: Request, conversation: str | None = None) -> list[Bucket]:
        if self.is_member:
            return buckets_of(self.release, self.node, self.actor.id, conversation)
        # Anyone can have a new cookie, so an anonymous visitor is counted by address.
        limit = self.trigger.rate_limit
        caller = self.actor.id if self.speaker.verified else address_of(request, limit)
        buckets = buckets_of(self.release, self.node, caller, conversation)
        if not (limit and (limit.requests or limit.per_caller)):
            owner = self.release.name, self.node, caller
            buckets.append(Bucket(self.org, owner, "per_caller", VISITORS_PER_MINUTE, 60.0))
        return buckets

    def upload_buckets(self, request: Request) -> list[Bucket]:
        """Give rate limits for files alone, or a file could use up its message's allowance."""
        return [replace(each, owner=(*each.owner, "files")) for each in self.buckets(request)]

    def set_cookie(self, request: Request, response: Response) -> None:
        if self.cookie:
            response.set_cookie(
                VISITOR_COOKIE,
                self.cookie,
                _VISITOR_SECONDS,
                path="/api/v1/chat",
                secure=is_secure(request),
                httponly=True,
                samesite="lax",
            )


class Guests:
    """Decide who may use a chat page."""

    def __init__(self, workflows: Workflows, sessions: Sessions, connections: Connections) -> None:
        self._workflows = workflows
        self._sessions = sessions
        self._connections = connections

    async def admit(self, request: Request, *, may_be_new: bool) -> Guest:
        """Identify a guest. Only a member can tell a members' page from one that does not exist."""
        org, name = request.path_params["org"], request.path_params["name"]
        if VISITOR_HEADER in request.headers or IDENTITY_HEADER in request.headers:
            return await self._admit_to_widget(request, await self.embedded_page(org, name))
        page = await self._page(org, name)
        try:
            session = await session_of(self._sessions, request, org)
            if session.principal is None or session.principal.org != org:
                raise SabarError("forbidden", f"This chat is for the members of '{org}'")
        except SabarError:
            if page is None or page[2].audience != "public":
                raise
            token = _visitor_token(request, may_be_new=may_be_new)
            actor = _visitor(org, token)
            return Guest(*page, actor, speaker_of(actor), _csrf_token(token), token)
        if page is None:
            raise SabarError("not_found", f"No published workflow '{name}' has a chat_trigger")
        member = session.principal.actor
        return Guest(*page, member, speaker_of(member), session.csrf_token)

    async def embedded_page(self, org: str, name: str) -> _Page:
        """Find a page that other sites may embed. Any other is as one that does not exist."""
        page = await self._page(org, name)
        if page is None or not page[2].origins:
            raise SabarError("not_found", "No published chat at this address has `origins`")
        return page

    async def _admit_to_widget(self, request: Request, page: _Page) -> Guest:
        """Go by the headers alone: the framing site must not borrow a member's cookie."""
        release, _, trigger = page
        if (identity := request.headers.get(IDENTITY_HEADER)) is not None:
            speaker = await self._identified(release.org, trigger.connection, identity)
            return Guest(*page, speaker.visitor, speaker)
        if trigger.audience != "public":
            raise SabarError("unauthenticated", "Sign in to this site to use its chat")
        if not _TOKEN.fullmatch(token := request.headers[VISITOR_HEADER]):
            raise SabarError("unauthenticated", "A visitor's token is 64 hexadecimal digits")
        actor = _visitor(release.org, token)
        return Guest(*page, actor, speaker_of(actor))

    async def _identified(self, org: str, connection: str | None, identity: str) -> Speaker:
        unchecked = SabarError("bad_signature", "This chat has no secret to check an identity with")
        if connection is None:
            raise unchecked
        try:
            signing = await self._connections.credentials(org, connection, "signing")
        except SabarError:
            # Its own words would name the connection to a stranger.
            raise unchecked from None
        speaker = speaker_in(identity, connection, signing.secret or "", time.time())
        return through(speaker, [signing.connection])

    async def _page(self, org: str, name: str) -> _Page | None:
        """Find the trigger that makes the page: of several, the first in the file."""
        with suppress(SabarError):
            release = await self._workflows.chat_named(org, name)
            for node, trigger in release.plan.triggers.items():
                if isinstance(trigger, ChatPageTrigger):
                    return release, node, trigger
        return None


def _visitor(org: str, token: str) -> Actor:
    # With the organisation in it, two of them cannot tell that they had the same visitor.
    return Actor(kind="visitor", id=f"vis_{digest_of(f'{org}/{token}')[:32]}", name="Visitor")


def _visitor_token(request: Request, *, may_be_new: bool) -> str:
    token = request.cookies.get(VISITOR_COOKIE, "")
    if not _TOKEN.fullmatch(token):
        if may_be_new:
            return new_token()
        raise SabarError("unauthenticated", "Reload the page. It needs its cookie")
    if request.method != "GET":
        refuse_other_sites(request)
        sent = request.headers.get(CSRF_HEADER, "")
        if not hmac.compare_digest(sent.encode(), _csrf_token(token).encode()):
            message = f"Reload the page (API: send its `csrf_token` as {CSRF_HEADER})"
            raise SabarError("csrf_failed", message)
    return token


def _csrf_token(cookie: str) -> str:
    return digest_of(f"csrf:{cookie}")
