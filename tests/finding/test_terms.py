"""Which queries find which texts, and how typed times are read."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from sabar.contracts.run_filters import RunFilter
from sabar.runtime.finding.terms import terms_asked, terms_of

UUID = "3f2b8c1e-9d4a-4b7e-8c21-0a5e6f7d8b90"


def finds(query, text):
    asked = terms_asked(query)
    return bool(asked) and set(asked) <= set(terms_of(text))


@pytest.mark.parametrize(
    ("text", "found", "missed"),
    [
        ("Où est l\u2019été, Zoë ?", ["ou", "ETE", "zoe été", "l'été", "e\u0301te\u0301"], ["zo"]),
        ("Straße, cœur, Łódź, İzmir", ["strasse", "COEUR", "lodz", "izmir"], []),
        ("Order #A-1042.", ["a-1042", "A1042", "1042", "#A-1042", "\uff21\u20111042"], ["A-104"]),
        ("a parcel, B-1042", ["B-1042"], ["A-1042"]),
        ("https://shop.example/orders/A-1042.pdf?x=1", ["A-1042", "shop.example"], []),
        ("INV2026 costs 10.42", ["2026", "inv-2026", "10.42"], ["1042"]),
        ("INV-2026-001, INV-2025-002", ["INV-2026-001"], ["INV-2026-002"]),
        ("Jean Pierre", ["Jean-Pierre"], []),
        (
            "<Awa.Diop+shop@Example.org>, mailto:bob@example.com.",
            ["awa.diop+shop@example.org", "diop", "@example.org", "bob@example.com"],
            ["diop@example.org", "bob@example.org"],
        ),
        (f"id={UUID}", [UUID.upper()], [UUID.replace("90", "91")]),
        (
            "東京都の注文A-1042を確認",
            ["東京", "注文", "京", "A-1042", "確認 東京都"],
            ["京東", "大阪"],
        ),
        ("ガスのチケット", ["チケット", "ガス"], ["カス"]),
        ("ฉันต้องการคืนเงิน", ["คืนเงิน"], ["สวัสดี"]),
        ("주문을 취소해 주세요", ["주문", "취소"], ["환불"]),
        ("मेरा ऑर्डर कहाँ है", ["ऑर्डर"], ["मर"]),
        ("مَرْحَبًا ПРИВЕТ", ["مرحبا", "привет"], []),
        ("What?!", [], ["?!", "!cut"]),
    ],
)
def test_a_text_is_found_as_people_would_look_for_it(text, found, missed):
    assert [query for query in found if not finds(query, text)] == []
    assert [query for query in missed if finds(query, text)] == []


@given(st.lists(st.text() | st.text("aB1-_.@/+é東のก\u0301", max_size=12), min_size=1, max_size=4))
def test_any_piece_between_spaces_finds_its_text(pieces):
    indexed = set(terms_of(" ".join(pieces)))
    assert not any(term[0] in "!#" or " " in term for term in indexed)
    for piece in pieces:
        assert set(terms_asked(piece)) <= indexed


@pytest.mark.parametrize(
    ("typed", "since", "until"),
    [
        ("2026-03-14", "2026-03-14T00:00Z", "2026-03-15T00:00Z"),
        ("2026-03-14 9:30", "2026-03-14T09:30Z", None),
        ("2026-03-14T09:30:00+02:00", "2026-03-14T07:30Z", None),
        ("2026-03-14T09:30:00 02:00", "2026-03-14T07:30Z", None),
        ("2026-03-14 09:30 UTC", "2026-03-14T09:30Z", None),
        (1773480600, "2026-03-14T09:30Z", None),
    ],
)
def test_a_time_is_read_as_it_is_typed_and_stays_so(typed, since, until):
    wanted = RunFilter(since=typed, until=typed)
    assert (wanted.since, wanted.until) == tuple(
        map(datetime.fromisoformat, (since, until or since))
    )
    assert RunFilter.model_validate_json(wanted.model_dump_json()) == wanted


def test_ages_and_days_count_back_from_now():
    before = datetime.now(UTC)
    ages = [RunFilter(since=typed).since for typed in ("2h", "-2h", "2 hours ago", "1h60m")]
    assert all(before <= each + timedelta(hours=2) <= datetime.now(UTC) for each in ages)
    day = RunFilter(since="Yesterday", until="hier")
    assert (day.until - day.since, day.until.hour) == (timedelta(days=1), 0)
    assert RunFilter(since="yesterday 22:15").since.strftime("%H:%M") == "22:15"


@pytest.mark.parametrize(
    "typed", ["03/04/2026", "2026", "2026-02-30", "soon", "25:00", "9999w", True]
)
def test_a_time_that_is_unclear_is_refused(typed):
    with pytest.raises(ValidationError, match="write a date such as"):
        RunFilter(since=typed)


@given(st.text("0123456789-:T .Z+hdw", max_size=30))
def test_no_typed_time_crashes(typed):
    try:
        since = RunFilter(since=typed).since
    except ValidationError:
        return
    assert since is None if not typed.strip() else since.timestamp() >= 0
