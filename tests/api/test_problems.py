import pytest

from tests.support.flows import one_step
from tests.support.user import ok, refusal

RUNS = "/api/v1/workflows/flow/runs"
KEEP = one_step(type="set_state", values={"input": "{input}"})


async def test_every_refusal_is_a_problem_document(user):
    await user.publish(KEEP)
    cases = [
        ("GET", "/nowhere", None, 404, "not_found"),
        ("GET", f"/hooks/{user.org}/in", None, 405, "method_not_allowed"),
        ("POST", f"/hooks/{user.org}/in", None, 404, "not_found"),
        ("POST", "/hooks/%00/%ff", None, 404, "not_found"),
        ("GET", "/api/v1/runs/%00", None, 404, "not_found"),
        ("GET", "/api/v1/files/none", None, 404, "not_found"),
        ("GET", "/api/v1/runs?status=done", None, 422, "invalid_request"),
        ("GET", "/api/v1/runs?limit=0", None, 422, "invalid_request"),
        ("GET", f"/api/v1/workflows/flow/versions/{2**70}", None, 422, "invalid_request"),
        ("POST", "/api/v1/connections", None, 422, "invalid_request"),
        ("POST", RUNS, b'{"input": ', 400, "malformed_json"),
        ("POST", RUNS, b'{"input": "\xff"}', 400, "malformed_json"),
        ("POST", RUNS, b'{"input": "\\ud800"}', 400, "malformed_json"),
        ("POST", RUNS, b"[]", 422, "invalid_request"),
        ("POST", RUNS, b'{"inptu": 1}', 422, "invalid_request"),
        ("POST", RUNS, b'{"wait": "soon"}', 422, "invalid_request"),
        ("POST", RUNS, b'{"trigger": "step"}', 422, "invalid_request"),
        ("POST", RUNS, b"[" * 5000, 422, "limit_exceeded"),
        ("PUT", "/api/v1/workflows/flow", b"", 422, "invalid_workflow"),
        ("PUT", "/api/v1/workflows/flow", b"a: [", 422, "invalid_workflow"),
        ("PUT", "/api/v1/workflows/flow", b"#" * 2_000_000, 413, "too_large"),
        ("PUT", "/api/v1/workflows/a%20b", b"{}", 422, "invalid_request"),
    ]
    for method, path, content, status, code in cases:
        response = await user.api.request(method, user.url + path, content=content)
        assert refusal(response) == (status, code), (method, path, response.text)
        document = response.json()
        assert (document["status"], document["type"]) == (status, "about:blank")
        assert document["title"]
        assert document["detail"]
    assert await user.runs() == []


@pytest.mark.parametrize(
    ("kind", "start"),
    [(None, b""), ("application/x-www-form-urlencoded", b""), ("text/plain", b"\xef\xbb\xbf")],
)
async def test_a_json_body_is_read_however_it_was_labelled_or_saved(user, kind, start):
    await user.publish(KEEP)
    content = start + '{"input": "é", "wait": true}'.encode()
    headers = {"Content-Type": kind} if kind else {}
    run = ok(await user.api.post(user.url + RUNS, content=content, headers=headers))
    assert run["state"] == {"input": "é"}
