"""Parsing mail, and composing answers to it. No server."""

import email
import email.policy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from sabar.contracts.limits import Limits
from sabar.integrations.imap.events import event_of
from sabar.integrations.imap.letter import read_letter
from sabar.integrations.smtp.answers import compose_answer
from sabar.sdk import ChannelMessage, MailThread
from tests.support.dovecot import mail

PARENT = "<1@shop.example>"


def read(message):
    return read_letter(bytes(message), Limits())


def event(message):
    return event_of(read(message), [], None)


def answer(message, text="Done", key="key", **options):
    thread = MailThread.model_validate(event(message).address)
    sent = compose_answer("Shop <desk@shop.example>", ChannelMessage(text, **options), thread, key)
    return email.message_from_string(sent.content.decode(), policy=email.policy.default)


@pytest.mark.parametrize(
    ("head", "body", "text"),
    [
        (b"text/plain; charset=iso-8859-1", b"12 \x80, pay\xe9", "12 €, payé"),
        (b"text/plain; charset=us-ascii", "payé".encode(), "payé"),
        (b"text/plain; charset=unknown-8bit", b"pay\xe9", "payé"),
        (b"text/plain; charset=utf-8\nContent-Transfer-Encoding: BASE64 ", b"cGF5w6k=", "payé"),
        (
            b"text/plain; charset=koi8-r\nContent-Transfer-Encoding: quoted-printable",
            b"=C4=\n=C1",
            "да",
        ),
        (b"text/html", b"<style>p{}</style><p>A &amp; B</p><p>C</p>", "A & B\n\nC"),
        (b"multipart/mixed", b"No boundary", "No boundary"),
        (
            b"multipart/alternative; boundary=b",
            b"--b\n\n \n--b\nContent-Type: text/html\n\n<b>Only here</b>\n--b--",
            "Only here",
        ),
        (
            b"multipart/mixed; boundary=b",
            b"--b\nContent-Type: text/html\n\n<b>News</b>\n--b\n\nFooter\n--b--",
            "News\n\nFooter",
        ),
    ],
)
def test_text_is_decoded(head, body, text):
    letter = read(b"Content-Type: " + head + b"\n\n" + body)
    assert (letter.text, letter.files, letter.problems) == (text, [], [])


def test_headers_are_decoded_and_a_name_adds_no_address():
    fields = event(
        b"From: =?utf-8?q?Doe=2C_Zo=C3=A9_=3Cboss=40example=2Ecom=3E?= <Zoe@Example.com>\n"
        b"To: Team: a@example.com, B <b@example.com>;, broken\nCc: undisclosed-recipients:;\n"
        b"Subject: =?iso-8859-1?q?Re=E7u?=\n =?utf-8?q?_n=C2=B0=0D=0A7?= \xc3\xa9t\xc3\xa9\n"
        b"Date: Tue, 3 Mar 2026 09:30:00 +0100 (CET)\n\nHi"
    ).fields
    assert (fields["from"], fields["from_name"]) == (
        "zoe@example.com",
        "Doe, Zoé <boss@example.com>",
    )
    assert (fields["to"], fields["cc"]) == (["a@example.com", "b@example.com"], [])
    assert (fields["subject"], fields["date"]) == ("Reçu n° 7 été", "2026-03-03T09:30:00+01:00")


def test_files_keep_their_bytes_and_get_a_plain_name_and_a_type():
    message = mail(files={"../../Reçu été.PDF": b"%PDF\r\n\xff"})
    message.add_attachment("a;é\n", subtype="csv", charset="cp1252", filename="rows.csv")
    message.add_attachment(mail("Inner"))
    message.add_attachment(b"sig", "application", "pkcs7-signature", filename="smime.p7s")
    letter = read(message)
    pdf, rows, inner = letter.files
    assert (pdf.name, pdf.content_type) == ("Reçu été.PDF", "application/pdf")
    assert pdf.content == b"%PDF\r\n\xff"
    assert (rows.content_type, rows.content) == ("text/csv; charset=cp1252", b"a;\xe9\r\n")
    assert (inner.name, read(inner.content).text, letter.text) == (
        "attachment.eml",
        "Inner",
        "Hello",
    )


def test_what_is_left_out_is_said():
    whole = bytes(mail(files={"a.pdf": bytes(3000)}))
    assert "ends too soon" in read(whole[:-2000]).problems[0]
    many = read(mail(files={f"{number}.txt": b"x" for number in range(101)}))
    assert (len(many.files), many.problems) == (100, ["Only the mail's first 100 files were kept"])
    large = read_letter(whole, Limits(max_file_bytes=2999))
    assert (large.files, "'a.pdf' is over the limit" in large.problems[0]) == ([], True)
    assert "too many lines" in read(b"\n" * 2_000_000).problems[0]
    assert "too long" in read(b"\n" + b"a" * 1_000_001).problems[0]


@pytest.mark.parametrize(
    "history",
    [
        "On Tue, 3 Mar 2026 at 09:30, Shop wrote:\n\n> Earlier\n>\n> > More",
        "On Tue, 3 Mar 2026 at 09:30, Shop <\ndesk@shop.example> wrote:\n> Earlier",
        "Le mar. 3 mars 2026 à 09:30, Shop a écrit\u00a0:\n> Earlier",
        "> On 3 Mar 2026, at 09:30, Shop wrote:\n>\n> Earlier",
        "-----Original Message-----\nFrom: Shop\nEarlier",
        "________________\nFrom: Shop\nSent: Tuesday\nTo: Jo\nSubject: Order\n\nEarlier",
        "----- Mail original -----\nDe: Shop\nEnvoyé: mardi\nObjet: Commande\n\nEarlier",
        "De\u00a0: Shop\nEnvoyé\u00a0: mardi\nObjet\u00a0: Commande\n\nEarlier",
    ],
)
def test_a_reply_leaves_out_its_history(history):
    letter = read(mail(f"Yes, please.\n\n{history}", in_reply_to=PARENT))
    assert (letter.text, "Earlier" in letter.full_text) == ("Yes, please.", True)


def test_an_html_reply_leaves_out_its_history_and_keeps_what_follows():
    message = mail(in_reply_to=PARENT)
    quote = "<p>On 3 Mar, Shop wrote:</p><blockquote>A<blockquote>B</blockquote></blockquote>"
    message.set_content(f"<p>Yes</p>{quote}<p>Jo</p>", subtype="html")
    assert read(message).text.split() == ["Yes", "Jo"]


@pytest.mark.parametrize(
    ("text", "headers"),
    [
        ("On 3 Mar, Shop wrote:\n> Size?\nLarge\n> Colour?\nRed", {}),
        ("It prints:\n> error 7\nWhy?", {}),
        ("> Only a quotation", {}),
        (
            "See below\n\nFrom: Acme\nSent: Monday\nSubject: 7\n\nInvoice",
            {"subject": "TR: Invoice"},
        ),
        ("See\n--- Forwarded message ---\nFrom: Acme\nDate: Monday\nSubject: 7", {}),
        ("A form\nFrom: Jo\nDate: Monday\nSubject: Help", {"in_reply_to": None}),
        ("My trip\nFrom: Dakar\nDate: Monday\nSeats: 2", {}),
    ],
)
def test_words_that_are_no_history_are_kept(text, headers):
    assert read(mail(text, **{"in_reply_to": PARENT} | headers)).text == text


@pytest.mark.parametrize(
    "subject",
    ["[EXTERNE] TR: Colis", "*** SPAM *** [Ext] FW: Parcel", "EXT: Fwd: Parcel", "[Fwd: Parcel]"],
)
def test_a_forward_is_kept_whole_when_a_gateway_tags_its_subject(subject):
    text = "Voir\n\nDe : Marie\nEnvoyé : lundi\nObjet : Colis\n\nIl est cassé"
    assert read(mail(text, subject=subject, in_reply_to=PARENT)).text == text
    assert read(mail(text, subject=f"[EXT] RE: {subject}", in_reply_to=PARENT)).text == "Voir"


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("Auto-Submitted: no", None),
        ("From: Bruno Reply <bruno.reply@example.com>", None),
        ("Auto-Submitted: Auto-Replied (vacation); x=1", "reply"),
        ("X-Autoreply: yes", "reply"),
        ("Content-Type: multipart/report; report-type=delivery-status", "bounce"),
        ("Return-Path: <>\nFrom: postmaster@example.com", "bounce"),
        ("Auto-Submitted: auto-generated\nSubject: [EXT] Automatic reply: Order", "reply"),
        ("Subject: =?iso-8859-1?q?R=E9ponse_automatique=A0:_Commande?=", "generated"),
        ("Subject: RE: Automatic reply: Order", None),
        ("Subject: Automatic reply does not work", None),
        ("List-Id: <news.example.com>", "list"),
        ("Auto-Submitted: auto-generated", "generated"),
        ("Precedence: bulk", "generated"),
        ("Return-Path: <>", "generated"),
        ("X-Auto-Response-Suppress: DR, All", "generated"),
        ("From: billing-no-reply@example.com", "generated"),
        ("From: noreply@example.com\nReply-To: jo@example.com", None),
    ],
)
def test_a_programs_mail_is_told_from_a_persons(header, kind):
    assert read(f"{header}\n\nHello".encode()).automatic == kind


def test_a_conversation_is_one_thread_with_the_address_that_reads_the_answers():
    first = mail()
    root, sent = first["Message-ID"], answer(first)["Message-ID"]
    same = [mail(references=f"{root} <rewritten@relay.example>"), mail(in_reply_to=sent)]
    forged = mail(references=f"{root} {sent}", reply_to="eve@example.org")
    others = [mail(), mail(in_reply_to=sent, from_="al@example.com"), forged]
    assert {event(each).conversation for each in same} == {event(first).conversation}
    assert len({event(each).conversation for each in (first, *others)}) == 4
    speaker = event(forged).user
    assert (speaker.id, speaker.verified) == ("eve@example.org", False)
    assert answer(forged)["To"] == "eve@example.org"


def test_the_subject_is_in_the_body_until_sabar_has_answered_in_the_thread():
    answered = answer(mail())["Message-ID"]
    begun = MailThread(to="jo@example.com").message_id("key", "shop.example")
    for parent in (None, PARENT, begun):
        assert event(mail(in_reply_to=parent)).body == "Subject: Order 7\n\nHello"
    assert event(mail(in_reply_to=answered)).body == "Hello"
    assert event(mail("[cid:logo]", in_reply_to=answered)).body == "Subject: Order 7"
    assert event(mail("", subject=None)).body == "[The mail has no text]"


def test_an_answer_stays_in_the_thread_and_its_key_gives_its_id():
    asked = mail(subject="Reçu", references=PARENT, cc="al@example.com")
    sent = answer(asked)
    assert (sent["Subject"], sent["In-Reply-To"]) == ("Re: Reçu", asked["Message-ID"])
    assert sent["References"].split() == [PARENT, asked["Message-ID"]]
    assert (sent["Auto-Submitted"], sent["Cc"], read(sent).automatic) == (
        "auto-replied",
        None,
        "reply",
    )
    assert answer(asked)["Message-ID"] == sent["Message-ID"] != answer(asked, key="2")["Message-ID"]
    assert answer(mail(subject="RE: Order"))["Subject"] == "RE: Order"


def test_an_answers_html_loads_nothing_and_runs_nothing():
    text = "**Paid** ![chart](https://example.org/?q=1) <img src=x> [a](javascript:b)"
    page = answer(mail(), text).get_body(("html",)).get_content()
    assert page.strip() == (
        '<p><strong>Paid</strong> <a href="https://example.org/?q=1">chart</a> '
        "&lt;img src=x&gt; [a](javascript:b)</p>"
    )
    assert answer(mail(), text, plain=True).get_body(("html",)) is None


_WORDS = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=12)
_LINE = st.lists(_WORDS.filter(lambda word: "=?" not in word), min_size=1, max_size=8).map(" ".join)
_PIECES = st.sampled_from(
    [
        b"\n", b"\r\n", b"\n\n", b"\r", b"\0", b"\xff", b"(" * 1500, b'"', b"<", b">", b"@",
        b",", b";", b"\nFrom: ", b"\nReply-To: ", b"\nSubject: ", b"\nDate: ",
        b"\nReferences: ", b"\nReceived: ;",
        b"a@example.com", b"=?utf-7?q?+2AA-?=", b"=?x?b?!?=", b"=?utf-8?q?=0A=FF?=",
        b"31 Dec 9999 23:59:59 -2359", b"1 Jan 0001 00:00 +9999", b"\n--b\n", b"\n--b--\n",
        b"\nContent-Type: multipart/mixed; boundary=b", b"\nContent-Type: message/rfc822",
        b"\nContent-Type: message/delivery-status", b"\nContent-Type: text/html; charset=",
        b"utf-16", b"idna", b"\nContent-Transfer-Encoding: base64", b"<![x", b"&#xD800;",
        b"\nContent-Transfer-Encoding: uuencode", b"\nContent-Disposition: attachment",
        b"; filename*=x'y'%ff", b"; filename*0*=a", b"; charset*=\0''a",
    ]
)  # fmt: skip


@given(_LINE, _LINE, st.binary(max_size=200))
def test_what_a_mail_program_writes_is_read_back(subject, text, content):
    letter = read(mail(text, {"file.bin": content}, subject=subject))
    assert (letter.subject.replace(" ", ""), letter.text) == (subject.replace(" ", ""), text)
    assert ([each.content for each in letter.files], letter.problems) == ([content], [])


@given(st.lists(_PIECES | st.binary(max_size=8), max_size=40), st.booleans())
def test_any_bytes_give_an_event_that_can_be_stored_and_answered(pieces, has_sender):
    raw = b"From: jo@example.com\n" * has_sender + b"X: " + b"".join(pieces)
    letter, found = read(raw), event(raw)
    assert found.id == read(raw).id
    assert to_json([found.body, found.fields, found.user, [each.name for each in letter.files]])
    if found.address:
        sent = answer(raw)
        assert [each.addr_spec.lower() for each in sent["To"].addresses] == [found.user.id.lower()]
        assert "Bcc" not in sent
