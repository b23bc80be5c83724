"""The buttons of a request, and what a press of each decides."""

import re
from typing import Literal

from sabar.contracts.approvals import CHOICES, ApprovalRequest, Choice, PersonsDecision
from sabar.contracts.channels import Button
from sabar.i18n.translator import Translator
from sabar_approval import messages

_REFERENCE = re.compile(r"(apr_[0-9a-f]{32}):([0-9]{1,2})")
_STYLES: dict[Choice, Literal["plain", "primary", "danger"]] = {
    "approve": "primary",
    "reject": "danger",
    "fail": "danger",
}


def decisions_of(request: ApprovalRequest) -> list[PersonsDecision]:
    if request.kind != "question":
        return [PersonsDecision(decision=each) for each in CHOICES[request.kind]]
    choices = dict.fromkeys(each for each in request.choices if each.strip())
    return [PersonsDecision(decision="answer", result=each) for each in choices]


def buttons_of(reader: Translator, request: ApprovalRequest, *, is_cut: bool) -> list[Button]:
    """With `is_cut`, the request is not shown whole, which its approving button says too."""
    buttons = []
    for index, given in enumerate(decisions_of(request)):
        label = given.result or messages.choice(reader, given.decision)
        if given.decision == "approve" and is_cut:
            label = reader.say("Approve unseen")
        style = _STYLES.get(given.decision, "plain")
        buttons.append(Button(label=label, reference=f"{request.id}:{index}", style=style))
    return buttons


def read_reference(reference: str) -> tuple[str, int] | None:
    """Give the request's id and the button's place. None if the button is not Sabar's."""
    found = _REFERENCE.fullmatch(reference)
    return (found[1], int(found[2])) if found else None
