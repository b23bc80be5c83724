import pytest

from tests.support.documents import search_then_repeat, searcher


@pytest.fixture
async def librarian(user, model):
    """A user whose workflow searches for the message that it is sent."""
    model.script = search_then_repeat
    await user.connect_model(model)
    await user.publish(searcher())
    return user
