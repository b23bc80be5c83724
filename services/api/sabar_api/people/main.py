from sabar.runtime.hosting.platform import Platform
from sabar_api.people import link_routes, members, sign_in, users
from sabar_api.people.links import Links
from sabar_api.people.passwords import Attempts

ROUTERS = [sign_in.open_router, sign_in.router, link_routes.router, members.router, users.router]


async def prepare(platform: Platform) -> None:
    for store in (platform.users, platform.sessions, Links(platform), Attempts(platform)):
        await store.prepare()
