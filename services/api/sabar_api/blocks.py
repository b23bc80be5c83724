"""The installed blocks, for a palette and its forms."""

from sabar.blocks.describing import describe
from sabar.contracts.blocks import BlockType
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar_api.routing import ThePlatform, api_router

router = api_router("blocks")


@router.get("/blocks")
async def list_blocks(platform: ThePlatform) -> Page[BlockType]:
    """All of them, by type, in one page."""
    return Page(items=[describe(name, block) for name, block in platform.catalog.items()])


@router.get("/blocks/{type}")
async def get_block(platform: ThePlatform, type: str) -> BlockType:
    if type not in platform.catalog:
        raise SabarError("not_found", f"No block '{type[:100]}' is installed")
    return describe(type, platform.catalog[type])
