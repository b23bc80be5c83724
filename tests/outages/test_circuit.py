"""Which calls a troubled connection lets through, over minutes of simulated time."""

import random

import pytest

from tests.outages.world import OK, REFUSED, World


def always(answer):
    return lambda _: answer


def limited_to(world, rate, retry_after=None):
    """A service with a bucket of one second's requests."""
    full_at = 0

    def answer(_):
        nonlocal full_at
        if max(full_at, world.now) + 1 / rate > world.now + 1:
            return 429, retry_after
        full_at = max(full_at, world.now) + 1 / rate
        return OK

    return answer


@pytest.mark.parametrize("status", [REFUSED, 500, 502, 503, 504, 529, 429])
def test_an_outage_is_one_incident_with_few_probes_and_a_gentle_return(status):
    world = World(always(status))
    world.start(256)
    world.run(60)
    assert world.state == ("rate_limited" if status == 429 else "down")
    world.run(240)
    assert (world.state, world.ended, len(world.sent) < 285) == ("down", {}, True)

    world.answer, back_at = always(OK), world.now
    world.run(40)
    assert (world.outcomes, len(world.incidents)) == ({"done": 256}, 1)
    first, *rest = [(at, call.id) for at, call in world.sent if at >= back_at]
    assert sum(at < first[0] + 2 for at, _ in rest) < 15
    assert [id_ for _, id_ in rest] == sorted(id_ for _, id_ in rest)
    world.run(300)
    assert (world.state, world.circuit.is_empty) == (None, True)


def test_a_relapse_is_the_same_incident_and_fails_no_call_and_the_next_return_is_slower():
    world, early = World(always(503)), []
    world.start(400)
    for _ in range(3):
        world.answer = always(503)
        world.run(40)
        world.answer, done = always(OK), len(world.ended)
        while len(world.ended) == done:
            world.run(0.1)
        world.run(4)
        early.append(len(world.ended) - done)
    world.run(60)
    assert (world.outcomes, len(world.incidents)) == ({"done": 400}, 1)
    assert early[0] > early[1] > early[2]


@pytest.mark.parametrize("status", [REFUSED, 500, 503])
def test_a_lone_call_is_held_too(status):
    world = World(always(status))
    world.start()
    world.run(600)
    assert (world.state, world.ended) == ("down", {})
    world.answer = always(OK)
    world.run(16)
    assert world.outcomes == {"done": 1}


@pytest.mark.parametrize("poisons", [1, 10])
def test_poisonous_requests_fail_alone(poisons):
    world = World(always(OK))
    world.start(poisons, poison=True)
    world.run(0.2)
    world.start(50, every=0.02)
    world.run(30)
    assert (world.outcomes, world.state) == ({"done": 50, "failed": poisons}, None)


def test_a_poison_that_came_first_and_alone_holds_up_nobody():
    world = World(always(OK))
    world.start(poison=True)
    world.run(100)
    world.start(3, every=0.1, waits=False)
    world.start(30, every=0.1)
    world.run(5)
    assert (world.outcomes, world.state) == ({"done": 33, "failed": 1}, None)


@pytest.mark.parametrize(
    ("status", "broken", "state"), [(500, {"failed": 100}, None), (503, {}, "degraded")]
)
def test_a_broken_route_stops_no_other(status, broken, state):
    world = World(lambda call: status if call and call.route == "bad" else OK)
    world.start(100, "bad")
    world.run(60)
    assert world.state == "down"  # Nothing says otherwise yet.
    world.start(20, "chat", waits=False)
    world.start(20, "orders")
    world.start(20, "refunds", once=True)
    world.run(30)
    assert (world.outcomes, world.state) == ({"done": 60} | broken, state)


def test_a_broken_route_among_busy_ones_is_no_incident():
    world = World(lambda call: 503 if call.route == "bad" else OK)
    world.start(600, "good", every=0.1)
    world.start(50, "bad", every=1)
    world.run(60)
    assert (world.state, world.incidents, world.outcomes) == ("degraded", set(), {"done": 600})


def test_many_workflows_share_the_probes_and_a_newcomer_sends_one_request():
    world = World(always(503))
    for number in range(40):
        world.start(3, f"flow-{number}")
    world.run(30)
    since = world.now
    world.start(200, "newcomer")
    world.start(1000, "flow-0", every=0.1, waits=False)
    world.run(100)
    assert len(world.sent_since(since)) < 100
    world.answer = always(OK)
    world.run(30)
    assert world.outcomes["done"] == 320


def test_a_few_errors_among_slow_answers_slow_nothing_down():
    chance = random.Random(1)
    world = World(always(OK), seconds=10)
    world.start(1000, every=0.05)
    world.start(200, every=0.25, waits=False)
    world.run(10)
    world.answer = lambda _: 503 if chance.random() < 0.05 else OK
    world.run(65)
    assert (len(world.ended), world.outcomes["held back"]) == (1200, 0)
    assert world.outcomes["failed"] < 20


def test_waiting_callers_alone_spare_the_service_and_find_its_return():
    world = World(always(503))
    world.start(1300, every=0.05, waits=False)
    world.run(60)
    assert (world.state, len(world.sent) < 55) == ("down", True)
    world.answer = always(OK)
    world.run(2.2)
    held_back = world.outcomes["held back"]
    world.run(10)
    assert (world.outcomes["held back"], world.state) == (held_back, None)
    assert world.outcomes["done"] > 50


@pytest.mark.parametrize("status", [429, 503])
def test_nothing_is_sent_before_the_time_that_the_service_names(status):
    world = World(always((status, 120)))
    world.start()
    world.run(1)
    world.answer = always(OK)
    world.start(5, waits=False)
    world.start(5)
    world.run(118)
    assert (len(world.sent), world.state is None) == (1, False)
    world.run(10)
    assert world.outcomes == {"done": 6, "held back": 5}


@pytest.mark.parametrize(
    ("rate", "seconds", "retry_after"), [(10, 0.05, None), (10, 0.05, 1), (3, 8, None), (0.3, 1, 3)]
)
def test_a_steady_429_converges_on_the_services_rate(rate, seconds, retry_after):
    world = World(None, seconds=seconds)
    world.answer = (
        limited_to(world, max(rate, 1), retry_after) if rate >= 1 else spaced(world, rate)
    )
    world.start(int(rate * 220))
    world.run(100)
    since, done = world.now, len(world.ended)
    world.run(100)
    done, sent = len(world.ended) - done, len(world.sent_since(since))
    assert world.state == "rate_limited"
    assert done > 0.65 * rate * 100
    assert sent < 1.35 * done


def spaced(world, rate):
    """A service that wants a pause between any two requests."""
    next_at = 0

    def answer(_):
        nonlocal next_at
        if world.now < next_at:
            return 429, next_at - world.now
        next_at = world.now + 1 / rate
        return OK

    return answer


def test_few_writes_are_lost_to_a_steady_429():
    world = World(None)
    world.answer = limited_to(world, 10)
    world.start(800, every=0.05, once=True)
    world.run(120)
    assert len(world.ended) == 800
    assert world.outcomes["failed"] < 12


@pytest.mark.parametrize(
    ("test", "reads", "lost"), [(503, 0, 2), (OK, 0, 7), (OK, 1, 3)], ids=["test", "lie", "read"]
)
def test_few_writes_are_risked(test, reads, lost):
    world = World(lambda call: 503 if call else test)
    world.start(reads, "look-up")
    world.start(100, every=0.1, once=True)
    world.run(280)
    assert (world.state, world.outcomes) == ("down", {"failed": lost})
    world.answer = always(OK)
    world.run(240)
    assert world.outcomes == {"failed": lost, "done": 100 + reads - lost}


def test_a_write_that_never_leaves_probes_for_free():
    world = World(always(REFUSED))
    world.start(100, once=True)
    world.run(300)
    world.answer = always(OK)
    world.run(25)
    assert (world.outcomes, world.tests) == ({"done": 100}, [])


def test_a_test_that_always_fails_does_not_hold_writes_for_good():
    world = World(always(503))
    world.start(10, every=0.1, once=True)
    world.run(10)
    world.answer = lambda call: OK if call else 503
    world.run(320)
    assert world.outcomes == {"failed": 2, "done": 8}


def test_a_persons_action_probes_at_once_whatever_the_service_asked():
    world = World(always((503, 3000)))
    world.start(3)
    world.run(10)
    world.answer = always(OK)
    world.circuit.hurry()
    world.run(2)
    assert world.outcomes == {"done": 3}
