"""Phone numbers without their `+` or their 0, and the times and ids that look like them."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.contracts.guardrails import Checks
from sabar.runtime.detection.document import Document
from tests.guardrail.test_detectors import masked

REGIONS = ["SN", "FR", "US"]


def phones_masked(text, regions=REGIONS):
    return masked(text, pii=["phone"], phone_regions=regions).replace("<PHONE_1>", "P")


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("wa_id: 221770000001", "wa_id: P"),
        ("call me on 33612345678", "call me on P"),
        ("mon numéro c'est 771234567", "mon numéro c'est P"),
        ("Mon nouveau num c\u2019est le 771234567.", "Mon nouveau num c\u2019est le P."),
        ("771234567 c'est mon numéro", "P c'est mon numéro"),
        ("my number is 4155552671", "my number is P"),
        ("Contactez-moi au 338212345", "Contactez-moi au P"),
        ("text me at 14155552671", "text me at P"),
        ("771234567", "P"),
        ("Awa, 221 77 123 45 67, Dakar", "Awa, P, Dakar"),
        ("Dupont;33612345678;69003", "Dupont;P;69003"),
        ("https://wa.me/2348031234567?text=Hi", "https://wa.me/P?text=Hi"),
        ("msisdn=2250707123456&amount=5000", "msisdn=P&amount=5000"),
        ("tél 771234567 ou 781234567", "tél P ou P"),
        ("+221 77 123 45 67, 781234567", "P, P"),
        ("tél:\n771234567\n781234567", "tél:\nP\nP"),
        ("Envoie au tél 771234567 5000 FCFA", "Envoie au tél P 5000 FCFA"),
        ("Awa;0612345678;150000000", "Awa;P;150000000"),
        ("+33612345678\n4155552672,shipped", "P\n4155552672,shipped"),
        (
            "name,phone,sum\nAwa,771234567,775000000",
            "name,phone,sum\nAwa,P,775000000",
        ),
        ('{"wa_id": 221770000001, "n": 2}', '{"wa_id": "P", "n": 2}'),
        ('{"contact_tel": 612345678}', '{"contact_tel": "P"}'),
        ('{"phone": 771234567.0}', '{"phone": "P"}'),
        ('{"phones": [771234567, 781234567]}', '{"phones": ["P", "P"]}'),
        ('{"recipient_id": "919876543210"}', '{"recipient_id": "P"}'),
        (
            "Nom | Solde | Téléphone\nAwa | 12 | 771234567\nBinta | 775000000 | 781234567",
            "Nom | Solde | Téléphone\nAwa | 12 | P\nBinta | 775000000 | P",
        ),
    ],
)
def test_a_number_without_its_prefix_is_masked(text, result):
    assert phones_masked(text) == result


def test_a_whatsapp_message_keeps_all_but_its_numbers():
    message = {"from": "221770000001", "id": "wamid.HBgM", "timestamp": "1767002400"}
    event = {
        "metadata": {"display_phone_number": "15550783881", "phone_number_id": "106540352242922"},
        "contacts": [{"wa_id": "221770000001"}],
        "messages": [message],
    }
    text = json.dumps(event)
    assert phones_masked(text) == text.replace("221770000001", "P").replace("15550783881", "P")


@pytest.mark.parametrize(
    "text",
    [
        "mon numéro de commande est 771234567",
        "order 33612345678 has shipped",
        '{"order_id": 221770000001, "run": 14155552671}',
        "Le budget est de 775000000 FCFA",
        "it grew from 771234567 to 781234567",
        "mon numéro c'est 12345678",
        "SIREN 771234567",
        "Ci-joint la facture de 775000000 FCFA",
        "Mobile money: 775000000 € reçus",
        "Revenue: $33612345678",
        "total 33612345678.50",
        "lat 33.612345678, lon 22.1770000001",
        "Tell me about 4915112345678",
    ],
)
def test_references_and_amounts_are_left(text):
    assert phones_masked(text) == text


def test_every_spelling_of_a_number_has_one_key():
    text = "+221 77 000 00 01; wa_id: 221770000001; mon numéro est 770000001"
    spans = Document(text).find(Checks(pii=["phone"], phone_regions=["SN"]))
    assert [span.value.key for span in spans] == ["+221770000001"] * 3


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.integers(10**9, 2 * 10**9 - 1),
    st.sampled_from(["{s}", "{s}123", "{s}.123456", "{d:%Y%m%d}", "{d:%Y%m%d%H%M}", "{d:%F %T}"]),
    st.sampled_from(["T", "at T", '{"called_at": "T"}', '{"phone": null, "timestamp": "T"}']),
    st.sampled_from(["SN", "FR", "US", "GB", "IT", "EG", "TN", "DE", "IN", "MX", "CI"]),
)
def test_a_timestamp_is_never_masked(seconds, spelling, around, region):
    stamp = spelling.format(s=seconds, d=datetime.fromtimestamp(seconds, UTC))
    text = around.replace("T", stamp)
    assert phones_masked(text, [region]) == text
