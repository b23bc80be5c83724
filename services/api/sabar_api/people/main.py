"""The routers of users, members and sign-in."""

from sabar_api.people import channel_accounts, invitations, link_routes, members, sign_in, users
from sabar_api.sso import callback, settings_routes, start_routes

ROUTERS = [
    sign_in.open_router,
    sign_in.router,
    link_routes.router,
    members.router,
    invitations.router,
    users.router,
    channel_accounts.own_router,
    channel_accounts.router,
    start_routes.open_router,
    start_routes.router,
    callback.router,
    settings_routes.router,
]
