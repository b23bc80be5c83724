from sabar.blocks.triggers.chat import ChatPageTrigger


class ChatTrigger(ChatPageTrigger):
    """Starts a run for each message of a conversation. The run's last output is the answer."""
