import pytest

from tests.support.approvals import refund_then_report


@pytest.fixture
def author(author, model):
    model.script = refund_then_report
    return author
