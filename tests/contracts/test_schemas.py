import asyncio

import pytest

from sabar.contracts.schemas import Schema


def test_a_mismatch_names_its_place_and_stays_short():
    schema = Schema(
        {"properties": {"id": {"$ref": "#/$defs/id"}}, "$defs": {"id": {"maxLength": 3}}}
    )
    assert schema.mismatch({"id": "A-1"}) is None
    mismatch = schema.mismatch({"id": "x" * 10_000})
    assert mismatch.startswith("id: ")
    assert mismatch.endswith("longer than 3 characters")
    assert len(mismatch) < 400


@pytest.mark.parametrize("keyword", ["$ref", "$schema"])
async def test_a_schema_fetches_no_address(shop, keyword):
    with pytest.raises(ValueError, match="not a valid JSON Schema"):
        await asyncio.to_thread(Schema, {keyword: f"{shop.url}/schema.json"})
    assert shop.received == []


def test_a_schema_reads_no_file(tmp_path):
    file = tmp_path / "schema.json"
    file.write_text('{"type": "string"}')
    with pytest.raises(ValueError, match="not a valid JSON Schema"):
        Schema({"$ref": file.as_uri()})


def test_a_schema_that_refers_to_itself_ends():
    assert Schema({"allOf": [{"$ref": "#"}], "type": "object"}).mismatch(1)
