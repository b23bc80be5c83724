"""The installed blocks, for a palette and its forms."""

from sabar.blocks.base import Block
from sabar.blocks.block_types import describe, translations_of
from sabar.contracts.blocks import BlockType
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.i18n.languages import ENGLISH
from sabar_api.block_translations import translated_block
from sabar_api.routing import api_router
from sabar_api.translation import reader, translated_schema
from sabar_api.wiring import TheCatalog

router = api_router("blocks")


@router.get("/blocks")
async def list_blocks(catalog: TheCatalog) -> Page[BlockType]:
    """List the installed blocks by type, in one page."""
    return Page(items=[_described(name, block) for name, block in catalog.items()])


@router.get("/blocks/{type}")
async def get_block(catalog: TheCatalog, type: str) -> BlockType:
    if type not in catalog:
        raise SabarError("not_found", f"No block '{type[:100]}' is installed")
    return _described(type, catalog[type])


def _described(name: str, block: type[Block]) -> BlockType:
    described, translator = describe(name, block), reader.get()
    if translator.language == ENGLISH.language:
        return described
    described = translated_block(described, translations_of(block, translator.language))
    words = {
        "description": translator.term("schema description", described.description),
        "settings_schema": translated_schema(described.settings_schema, translator),
    }
    return described.model_copy(update=words)
