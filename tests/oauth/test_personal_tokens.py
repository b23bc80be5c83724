"""People's own tokens in one process: the client pool, and key rotation."""

import time
from functools import partial

import pytest

from sabar.contracts.channels import Speaker
from sabar.contracts.failures import SabarError
from sabar.contracts.personal_grants import holder_of
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.connections.pool import ClientPool
from sabar.runtime.oauth.personal_grants import PersonalGrants
from sabar.runtime.storage.consent_links import Wait
from sabar.runtime.storage.grants import Term, Tokens
from tests.oauth.support import KEY, Replica
from tests.support.bare import ORG

CODE = "SABAR-2AAA-2AAA-2AAA"
ADA, BO = (Speaker(id=name, channel="slack", verified=True) for name in ("ada", "bo"))


async def as_person(replica, speaker):
    credentials = await replica.open()
    return credentials.tokens.of(holder_of(speaker), credentials)


@pytest.fixture
async def held(replica):
    """A replica whose Google connection `crm` holds a grant of each person."""
    connections = replica.connections
    fields = {"client_id": "sabar", "secret": "dummy", "drive": "read", "per_user": True}
    await connections.create(ORG, "crm", "google", fields | {"base_url": "http://127.0.0.1:1"})
    for speaker in (ADA, BO):
        key, tokens = (await as_person(replica, speaker)).tokens.key, Tokens(access=speaker.id)
        await connections.consent_links.set_aside(CODE, key, speaker, tokens, Term())
        await PersonalGrants(connections).confirm(ORG, speaker, CODE)
    return replica


async def test_what_names_no_person_gets_no_token(held):
    """As polls, triggers and tests open it."""
    credentials = await held.open()
    with pytest.raises(SabarError) as refused:
        await credentials.tokens.token(credentials)
    assert refused.value.failure.code == "speaker_needed"


async def test_a_pooled_client_never_passes_to_another_person(held, platform):
    network_of = partial(ConnectionNetwork, platform.egress, platform.settings)
    pool, lent = ClientPool(network_of, held.connections.open), []
    for speaker in (ADA, BO):
        async with pool.lend(ORG, await as_person(held, speaker)) as client:
            lent.append(client)
    await pool.close()
    assert lent[0] is not lent[1]


async def test_key_rotation_covers_each_person_s_tokens(held, platform):
    new = b"n" * 32
    rotating = Replica(platform, new, KEY).connections
    assert all([await rotating.reseal(each) async for each in rotating.sealed()])
    for speaker in (ADA, BO):
        credentials = await as_person(Replica(platform, new), speaker)
        assert await credentials.tokens.token(credentials) == speaker.id


async def test_key_rotation_covers_a_consent_that_is_under_way(held, platform):
    links, key = held.connections.consent_links, (await as_person(held, ADA)).tokens.key
    link = await links.invite(key, ADA, "run_1", Wait(time.time(), time.time() + 60))
    await links.set_aside(CODE, key, ADA, Tokens(access="fresh"), Term())
    new = b"n" * 32
    rotating = Replica(platform, new, KEY).connections
    assert all([await rotating.reseal(each) async for each in rotating.sealed()])

    rotated = Replica(platform, new).connections.consent_links
    assert rotated.token_of(await rotated.find(key)) == links.token_of(link)
    assert (await rotated.claim(ORG, CODE, key.holder))[1].access == "fresh"
