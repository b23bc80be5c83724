"""The routers of users, members and sign-in."""

from sabar_api.people import channel_accounts, link_routes, members, sign_in, users

ROUTERS = [
    sign_in.open_router,
    sign_in.router,
    link_routes.router,
    members.router,
    users.router,
    channel_accounts.own_router,
    channel_accounts.router,
]
