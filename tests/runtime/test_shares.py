import random
from collections import Counter, defaultdict

import pytest

from sabar.runtime.messaging.lanes import Lane
from sabar.runtime.messaging.pace import LONG_ROUND_SECONDS, SHORT_ROUND_SECONDS, Pace, next_quota
from sabar.runtime.messaging.shares import AWAITED_PER_BULK, Shares

MB = 1024 * 1024


class Pool:
    """Slots whose work ends only when the test says so."""

    def __init__(self, slots, most_bytes=64 * MB):
        self.shares = Shares(slots, most_bytes)
        self.running = []

    def add(self, lane, count=1, size=0):
        for _ in range(count):
            self.shares.add(lane, lane, size)
        return len(self.start())

    def start(self):
        started = list(iter(self.shares.next, None))
        self.running += started
        return [lane for lane, _ in started]

    def end(self, place=0):
        self.shares.finish(self.running.pop(place)[1])
        return self.start()

    def held(self):
        return Counter(lane for lane, _ in self.running)


def test_one_lane_alone_has_all_but_the_reserve():
    assert [Pool(slots).add(Lane("a", "w"), 1000) for slots in (512, 4, 1)] == [448, 4, 1]


@pytest.mark.parametrize(("orgs", "workflows"), [(1, 1), (1, 8), (16, 1), (5, 200)])
def test_a_newcomer_starts_at_once_beside_floods_that_never_end(orgs, workflows):
    pool = Pool(512)
    for org in range(orgs):
        for workflow in range(workflows):
            pool.add(Lane(f"o{org}", f"w{workflow}"), 600 if workflow < 10 else 5)
    if workflows < 10:
        assert pool.add(Lane("o0", "other")) == 1
    assert pool.add(Lane("newcomer", "w")) == 1


def test_slots_even_out_between_organisations_and_then_between_their_workflows():
    pool, lone = Pool(512), Lane("b", "w")
    many = [Lane("a", f"w{number}") for number in range(4)]
    for lane in (*many, lone):
        pool.add(lane, 3000)
    for _ in range(1500):
        pool.end()
    assert pool.held() == {lone: 224} | dict.fromkeys(many, 56)


def test_with_few_slots_the_next_free_one_goes_to_a_newcomer():
    pool, newcomer = Pool(4), Lane("a", "other")
    pool.add(Lane("a", "flood"), 100)
    assert (pool.add(newcomer), pool.end()) == (0, [newcomer])


@pytest.mark.parametrize("slots", [1, 4, 40])
def test_awaited_work_goes_first_and_bulk_work_keeps_a_part(slots):
    pool, bulk = Pool(slots), Lane("a", "w")
    pool.add(bulk, 2000)
    for number in range(50):
        pool.add(Lane("a", f"w{number}!"), 40)
    order = [lane for _ in range(1000) for lane in pool.end()]
    assert all(lane.awaited for lane in order[:AWAITED_PER_BULK])
    assert 100 <= order.count(bulk) <= 200


def test_large_messages_are_bounded_in_bytes_and_hold_up_nobody_else():
    pool = Pool(512)
    assert pool.add(Lane("a", "big"), 512, 10 * MB) == 4
    assert pool.add(Lane("a", "small"), 100) == 100
    assert pool.add(Lane("a", "also-big"), 5, 10 * MB) == 1
    assert pool.add(Lane("b", "huge"), 5, 100 * MB) == 1


def test_one_huge_message_that_is_slow_lets_a_few_modest_ones_of_others_pass():
    pool = Pool(512)
    assert pool.add(Lane("a", "huge"), 5, 100 * MB) == 1
    assert pool.add(Lane("a", "modest"), 1, MB) == pool.add(Lane("b", "large"), 1, 10 * MB) == 0
    assert sum(pool.add(Lane(f"o{number}", "w"), 2, MB) for number in range(50)) == 16


@pytest.mark.parametrize("seed", range(40))
def test_any_history_keeps_the_bounds_and_the_order_and_loses_nothing(seed):
    draw = random.Random(seed)
    slots, most_bytes, largest = draw.choice([1, 4, 16, 64]), 100, 60
    shares = Shares(slots, most_bytes)
    lanes = [Lane(org, name) for org in "abc" for name in ("", "w", "w!", "x")]
    waiting, running = defaultdict(list), []

    def start_one():
        if turn := shares.next():
            (lane, number, size), ticket = turn
            assert waiting[lane].pop(0) == (lane, number, size)
            running.append((ticket, size))
        return turn

    for number in range(600):
        lane, move = draw.choice(lanes[: draw.randint(1, len(lanes))]), draw.random()
        if move < 0.45:
            size = draw.choice([0, 0, 0, draw.randint(1, largest)])
            if ticket := shares.start_at_once(lane, size):
                assert not any(waiting.values())
                running.append((ticket, size))
            else:
                waiting[lane].append((lane, number, size))
                shares.add(lane, waiting[lane][-1], size)
        elif move < 0.75:
            assert start_one() or running or not any(waiting.values())
        elif move < 0.97 and running:
            shares.finish(running.pop(draw.randrange(len(running)))[0])
        else:
            assert shares.withdraw(lane, 3) == waiting[lane][-3:]
            del waiting[lane][-3:]
        assert 0 <= shares.free == slots - len(running)
        assert sum(size for _, size in running) < most_bytes + largest
        assert shares.waiting == sum(map(len, waiting.values()))
    while start_one() or running:
        shares.finish(running.pop()[0])
    assert not any(waiting.values())
    assert (shares._lines, shares._orgs) == ({}, {})


@pytest.mark.parametrize("cost", [0.0002, 0.001, 0.05])
def test_the_pace_settles_where_a_round_is_short_and_never_stops(cost):
    quota, left, starts = 64, 0, []
    for _ in range(150):
        left = left % 1 + quota
        starts.append(int(left))
        quota = next_quota(quota, starts[-1] * cost, 0.005)
    assert sum(starts[50:]) >= 25
    assert 0.0025 < sum(starts[50:]) * cost / 100 <= max(0.0075, cost / 2)


@pytest.mark.parametrize(
    ("work", "is_short"),
    [
        ([("a", True), ("a", True)], False),
        ([("a", False), ("b", False)], False),
        ([("a", True), ("b", True)], True),
        ([("a", False), ("a", True)], True),
    ],
)
def test_rounds_are_short_only_when_awaited_work_meets_other_work(work, is_short):
    pace = Pace()
    for org, awaited in work:
        pace.note_work(org, awaited=awaited)
    assert pace.round_seconds == (SHORT_ROUND_SECONDS if is_short else LONG_ROUND_SECONDS)
