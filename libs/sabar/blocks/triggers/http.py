"""What the triggers that answer HTTP requests have in common."""

from typing import ClassVar, Literal

from sabar.blocks.base import TriggerBlock
from sabar.blocks.rate_limit import RateLimit
from sabar.blocks.settings import UrlPath

AuthMode = Literal["none", "key", "signature"]


class HttpTrigger(TriggerBlock):
    """A trigger that is served at `/{route_prefix}/{org}/{path}`."""

    route_prefix: ClassVar[str]

    path: UrlPath
    """Unique within the organisation."""
    rate_limit: RateLimit | None = None
    """Requests over it get 429."""

    def auth_mode(self) -> AuthMode:
        """Who may call: anyone, the holder of a Sabar API key, or a sender that it verifies."""
        return "none"

    def rate(self) -> RateLimit | None:
        return self.rate_limit

    def route(self) -> str:
        return self.route_to(self.path)

    @classmethod
    def route_to(cls, path: str) -> str:
        return f"{cls.route_prefix}/{path.strip('/')}"
