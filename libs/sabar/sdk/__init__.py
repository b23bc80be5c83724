"""All that a plug-in imports, to add blocks, connection kinds and triggers."""

from sabar.blocks.base import (
    ActionBlock,
    Block,
    Effect,
    InlineBlock,
    InlineContext,
    Outcome,
    TriggerBlock,
)
from sabar.blocks.bodies import (
    Body,
    Upload,
    body_of,
    multipart,
    multipart_body,
    stored_upload,
    with_body,
)
from sabar.blocks.bodies import fields as form_fields
from sabar.blocks.context import ActionContext, Files
from sabar.blocks.http_exchange import HttpExchange, as_served, response_output
from sabar.blocks.operations import check_operation
from sabar.blocks.providers import ANY_MODEL_PROVIDER, ProvidersWith
from sabar.blocks.rate_limit import RateLimit
from sabar.blocks.scoring import TableTrigger
from sabar.blocks.settings import (
    Condition,
    ConnectionOf,
    Editor,
    Fixed,
    NamesPorts,
    Port,
    Source,
    Templated,
    Text,
    UrlPath,
    UsedBy,
)
from sabar.blocks.tool_sets import ToolRule, ToolSet
from sabar.blocks.tools import ServedTool
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.chat import ChatPageTrigger
from sabar.blocks.triggers.events import Event
from sabar.blocks.triggers.poll import MAX_BATCH_ITEMS, Batch, PollContext, PollTrigger, Watchable
from sabar.blocks.triggers.push import PushRequest, PushTrigger, Reply
from sabar.blocks.triggers.timed import TimedTrigger
from sabar.blocks.triggers.tool_server import ToolServerTrigger
from sabar.blocks.triggers.voice_notes import VoiceNotes
from sabar.contracts.alerts import ALERT_HEADER
from sabar.contracts.apis import Encoding, Operation, Parameter, RequestBody
from sabar.contracts.base import Duration, Json, UserInput
from sabar.contracts.channels import Button, Speaker
from sabar.contracts.failures import THROTTLED, Interrupted, SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.media_types import codec_name
from sabar.contracts.servers import CHECK_SECONDS, CommandResult, fingerprint
from sabar.contracts.tools import Offer
from sabar.contracts.values import FileRef, Output, as_text, described_file
from sabar.contracts.web import RETRYABLE_STATUSES, Download, HttpRequest, HttpResponse
from sabar.sdk.auth import (
    Auth,
    BasicAuth,
    BearerAuth,
    HeaderAuth,
    OAuth2,
    OAuthClient,
    QueryAuth,
    Scopes,
)
from sabar.sdk.authenticated import Authenticated, AuthSecret
from sabar.sdk.channels import (
    CHANNELS,
    MESSAGES,
    ChannelKind,
    ChannelMessage,
    Completion,
    Pace,
    PushChannel,
)
from sabar.sdk.connections import CheckReport, ConnectionKind
from sabar.sdk.fields import (
    Address,
    Advanced,
    BoundToAddress,
    HeaderName,
    MultilineSecret,
    Secret,
    Username,
    WebAddress,
    When,
)
from sabar.sdk.http import HttpApi, secret_report, with_headers, with_secret
from sabar.sdk.mail import (
    Attachment,
    ComposedMail,
    Mail,
    MailHtml,
    MessageIds,
    Recipients,
    read_attachments,
)
from sabar.sdk.mail_account import MailAccount
from sabar.sdk.mail_addresses import Mailbox, mailboxes
from sabar.sdk.mail_text import html_as_text
from sabar.sdk.mail_thread import MailThread
from sabar.sdk.markup import Markup
from sabar.sdk.models import (
    AuthenticatedModelKind,
    BearerModelKind,
    ModelKind,
    ProviderTraits,
    VendorCloud,
    WireFormat,
)
from sabar.sdk.network import Endpoint, Network, Streams

__all__ = [
    "ALERT_HEADER",
    "ANY_MODEL_PROVIDER",
    "CHANNELS",
    "CHECK_SECONDS",
    "MAX_BATCH_ITEMS",
    "MESSAGES",
    "RETRYABLE_STATUSES",
    "THROTTLED",
    "ActionBlock",
    "ActionContext",
    "Address",
    "Advanced",
    "Attachment",
    "Auth",
    "AuthSecret",
    "Authenticated",
    "AuthenticatedModelKind",
    "BasicAuth",
    "Batch",
    "BearerAuth",
    "BearerModelKind",
    "Block",
    "Body",
    "BoundToAddress",
    "Button",
    "ChannelKind",
    "ChannelMessage",
    "ChannelTrigger",
    "ChatPageTrigger",
    "CheckReport",
    "CommandResult",
    "Completion",
    "ComposedMail",
    "Condition",
    "ConnectionKind",
    "ConnectionOf",
    "Download",
    "Duration",
    "Editor",
    "Effect",
    "Encoding",
    "Endpoint",
    "Event",
    "FileRef",
    "Files",
    "Fixed",
    "HeaderAuth",
    "HeaderName",
    "HttpApi",
    "HttpExchange",
    "HttpRequest",
    "HttpResponse",
    "InlineBlock",
    "InlineContext",
    "Interrupted",
    "Json",
    "Limits",
    "Mail",
    "MailAccount",
    "MailHtml",
    "MailThread",
    "Mailbox",
    "Markup",
    "MessageIds",
    "ModelKind",
    "MultilineSecret",
    "NamesPorts",
    "Network",
    "OAuth2",
    "OAuthClient",
    "Offer",
    "Operation",
    "Outcome",
    "Output",
    "Pace",
    "Parameter",
    "PollContext",
    "PollTrigger",
    "Port",
    "ProviderTraits",
    "ProvidersWith",
    "PushChannel",
    "PushRequest",
    "PushTrigger",
    "QueryAuth",
    "RateLimit",
    "Recipients",
    "Reply",
    "RequestBody",
    "SabarError",
    "Scopes",
    "Secret",
    "ServedTool",
    "Source",
    "Speaker",
    "Streams",
    "TableTrigger",
    "Templated",
    "Text",
    "TimedTrigger",
    "ToolRule",
    "ToolServerTrigger",
    "ToolSet",
    "TriggerBlock",
    "Upload",
    "UrlPath",
    "UsedBy",
    "UserInput",
    "Username",
    "VendorCloud",
    "VoiceNotes",
    "Watchable",
    "WebAddress",
    "When",
    "WireFormat",
    "as_served",
    "as_text",
    "body_of",
    "check_operation",
    "codec_name",
    "described_file",
    "fingerprint",
    "form_fields",
    "html_as_text",
    "mailboxes",
    "multipart",
    "multipart_body",
    "read_attachments",
    "response_output",
    "secret_report",
    "stored_upload",
    "with_body",
    "with_headers",
    "with_secret",
]
