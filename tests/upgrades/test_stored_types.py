"""What Sabar wrote is read leniently, and what a user writes strictly."""

import importlib
import pkgutil
from importlib.metadata import entry_points
from typing import get_args

import pytest
from pydantic import BaseModel, ValidationError

from sabar.contracts.approvals import Approvers, PersonRequest
from sabar.contracts.base import Contract, UserInput


def subclasses(base):
    for each in base.__subclasses__():
        if each.__module__.startswith("sabar"):
            yield each
        yield from subclasses(each)


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for each in get_args(annotation):
        yield from models_in(each)


def is_strict(model):
    return model.model_config.get("extra") == "forbid"


def strict_fields(model):
    fields = model.model_fields.items()
    return {name: info for name, info in fields if any(map(is_strict, models_in(info.annotation)))}


@pytest.fixture(scope="module", autouse=True)
def _every_type():
    for point in entry_points(group="sabar.services"):
        point.load()
    contracts = importlib.import_module("sabar.contracts")
    for module in pkgutil.iter_modules(contracts.__path__, "sabar.contracts."):
        importlib.import_module(module.name)


def test_no_stored_type_refuses_an_unknown_field_at_any_depth():
    nesting = []
    for model in set(subclasses(Contract)):
        assert not is_strict(model), model
        for name, info in strict_fields(model).items():
            nesting.append(f"{model.__name__}.{name}")
            # One of these two has the field's shape. Only what is missing may be reported.
            for value in ({"later": 1}, [{"later": 1}]):
                with pytest.raises(ValidationError) as caught:
                    model.model_validate({info.alias or name: value})
                kinds = {problem["type"] for problem in caught.value.errors()}
                assert "extra_forbidden" not in kinds, nesting[-1]
    assert "ApprovalRequest.approvers" in nesting


def test_no_input_of_a_user_turns_lenient_by_passing_through_a_stored_type():
    seen, pending = set(), list(subclasses(UserInput))
    while pending:
        seen.add(model := pending.pop())
        assert not (issubclass(model, Contract) and strict_fields(model)), model
        inner = {
            each for info in model.model_fields.values() for each in models_in(info.annotation)
        }
        pending += inner - seen


def test_approvers_are_strict_from_a_user_and_lenient_from_the_database():
    approvers = {"role": "owner", "quorum": 2}
    assert (
        PersonRequest.model_validate({"kind": "step", "approvers": approvers}).approvers.role
        == "owner"
    )
    with pytest.raises(ValidationError, match="quorum"):
        Approvers.model_validate(approvers)
