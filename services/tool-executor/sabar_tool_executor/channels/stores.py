"""What the calls of a channel use, besides the context that every action has."""

from dataclasses import dataclass

from sabar.runtime.channels.messenger import Messenger
from sabar.runtime.runs.approval_decisions import ApprovalDecisions
from sabar.runtime.storage.channel_accounts import ChannelAccounts
from sabar.runtime.storage.conversations import Conversations


@dataclass(frozen=True)
class ChannelStores:
    messenger: Messenger
    accounts: ChannelAccounts
    conversations: Conversations
    decisions: ApprovalDecisions
