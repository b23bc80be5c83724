"""Link an account in a channel to a member, for tests that run no channel."""

import secrets

from sabar.contracts.channels import Speaker
from sabar.runtime.storage.channel_accounts import ChannelAccounts
from sabar.runtime.storage.database import Database
from sabar.runtime.storage.users import Users


async def link_directly(deployment, org, user):
    """Return the link's id."""
    database = Database({"host": deployment.mongo.url}, "sabar")
    try:
        users = Users(database)
        speaker = Speaker(id=secrets.token_hex(4), channel="telegram", verified=True)
        member = await users.member(org, user["id"])
        return (await ChannelAccounts(database, users).link(speaker, member)).id
    finally:
        database.close()
