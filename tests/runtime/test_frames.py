"""Sabar's reading and writing of NATS frames, against nats-py's."""

import asyncio
from itertools import pairwise

import nats.errors
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nats.aio.client import Client
from nats.protocol.parser import Parser

from sabar.runtime.messaging.frames import Frame, FrameReader, headers_in, publication

NAMES = st.from_regex(r"[A-Za-z][\w-]{0,9}", fullmatch=True).filter(str.isascii)
BODIES = st.lists(st.sampled_from([b"\r\n", b"MSG a 1 3\r\n", b"PING\r\n", b"\xff", b"x" * 40]))
HEADERS = st.dictionaries(NAMES, st.sampled_from(["1", "a: b", "été", "run/1[2]"]), max_size=3)


@st.composite
def deliveries(draw):
    """What a server makes of a publication."""
    subject, reply = draw(NAMES), draw(st.just("") | NAMES)
    sent = publication(subject, b"".join(draw(BODIES)), reply, draw(HEADERS))
    return sent.replace(f"PUB {subject} ".encode(), f"MSG {subject} 7 ".encode(), 1)


class Recorder(list):
    async def _process_msg(self, number, subject, reply, body, headers):
        self.append(Frame(number, subject, reply, headers or b"", body))

    async def _process_ping(self):
        self.append(b"PING\r\n")


@given(st.lists(deliveries() | st.just(b"PING\r\n")), st.lists(st.integers(0, 600)))
def test_frames_are_read_as_nats_py_reads_them_wherever_the_stream_is_cut(frames, cuts):
    stream, expected, reader = b"".join(frames), Recorder(), FrameReader()
    asyncio.run(Parser(expected).parse(stream))

    pieces = (stream[a:b] for a, b in pairwise([0, *sorted(cuts), None]))

    assert [frame for piece in pieces for frame in reader.feed(piece)] == expected
    assert len(expected) == len(frames)


@pytest.mark.parametrize(
    "block",
    [
        b"NATS/1.0\r\ntraceparent: 00-1-2-01\r\nSabar-Org: a: b\r\n\r\n",
        b"NATS/1.0 408 Request Timeout\r\nNats-Pending-Messages: 5\r\n\r\n",
        b"NATS/1.0 404 No Messages\r\n\r\n",
        b"",
    ],
)
async def test_headers_are_read_as_nats_py_reads_them(block):
    assert headers_in(block) == await Client()._process_headers(block)


@pytest.mark.parametrize(
    "parts",
    [
        {"subject": "a b"},
        {"subject": ""},
        {"subject": "a\r\nPUB"},
        {"subject": "a", "reply": "b\tc"},
    ],
)
def test_text_that_would_change_a_frame_is_refused(parts):
    with pytest.raises(nats.errors.Error):
        publication(body=b"", **parts)


def test_a_header_cannot_add_another():
    sent = publication("a", b"", headers={"Nats-Msg-Id": "a\u200d\r\nSabar-Blob: b"})

    [frame] = FrameReader().feed(sent.replace(b"HPUB a", b"HMSG a 1"))

    assert headers_in(frame.headers) == {"Nats-Msg-Id": "a\u200d  Sabar-Blob: b"}


def test_a_malformed_frame_is_a_protocol_error():
    with pytest.raises(nats.errors.ProtocolError):
        FrameReader().feed(b"MSG a one two\r\n")
