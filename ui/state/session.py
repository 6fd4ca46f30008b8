"""All the state behind one window."""

from ui.state.chats import Chats
from ui.state.models import Models
from ui.state.preferences import Preferences
from ui.state.tasks import Tasks


class Session:
    def __init__(self) -> None:
        self.tasks = Tasks()
        self.preferences = Preferences()
        self.models = Models(self.preferences, self.tasks)
        self.chats = Chats(self.models, self.preferences, self.tasks)

    async def close(self) -> None:
        await self.tasks.finish(hurry=self.models.stop)
        await self.models.close()
