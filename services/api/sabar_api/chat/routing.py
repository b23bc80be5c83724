"""What the chat page's routes share: the check of their guest."""

from typing import Annotated

from fastapi import Depends, Request

from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.web.bodies import Intake
from sabar_api import wiring
from sabar_api.chat.guests import Guest
from sabar_api.routing import SessionRoute


class ChatRoute(SessionRoute):
    """A chat page's route. It takes cookies and never a key, whose role it would not enforce."""

    def audience(self) -> str:
        return "chat"

    async def authorise(self, request: Request) -> None:
        guest = await wiring.guests_of(request).admit(request, may_be_new=self.name == "open_chat")
        request.state.guest, request.state.caller = guest, guest.actor

    def intake(self, request: Request) -> Intake:
        guest: Guest = request.state.guest
        return wiring.bodies_of(request).intake(guest.org, known=guest.is_member)

    async def read_request(self, request: Request) -> Request:
        # An upload is read by its route, within the limit on files.
        return await super().read_request(request) if self.body_field else request

    async def is_still_allowed(self, request: Request) -> bool:
        try:
            guest = await wiring.guests_of(request).admit(request, may_be_new=False)
        except SabarError:
            return False
        return bool(guest.prefix == request.state.guest.prefix)


async def _guest(request: Request, org: str, name: str) -> Guest:
    guest: Guest = request.state.guest
    return guest


TheGuest = Annotated[Guest, Depends(_guest)]
