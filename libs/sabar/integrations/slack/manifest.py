"""The manifest from which Slack makes an app with all that Sabar needs."""

import json

NEEDED_SCOPES = ("chat:write", "users:read")
"""No message can be answered without these."""
SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "files:read",
    "files:write",
    "groups:history",
    "groups:read",
    "im:history",
    "im:write",
    "mpim:history",
    "users:read",
    "users:read.email",
)
_EVENTS = ("app_mention", "message.channels", "message.groups", "message.im", "message.mpim")


def manifest(url: str) -> str:
    settings = {
        "event_subscriptions": {"request_url": url, "bot_events": _EVENTS},
        "interactivity": {"is_enabled": True, "request_url": url},
        "socket_mode_enabled": False,
        "token_rotation_enabled": False,
    }
    app = {
        "display_information": {"name": "Sabar"},
        "features": {
            "bot_user": {"display_name": "Sabar", "always_online": True},
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
        },
        "oauth_config": {"scopes": {"bot": SCOPES}},
        "settings": settings,
    }
    return json.dumps(app, indent=2)
