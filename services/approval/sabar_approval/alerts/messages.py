"""Write an alert as plain text, in its reader's language."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import HttpUrl
from yarl import URL

from sabar.contracts.base import Json
from sabar.i18n.languages import translator_for
from sabar.runtime.storage.alerts.incidents import Incident, Problem

_MOST_LISTED = 8
_ENDINGS = {
    "recovered": "Sabar no longer sees a problem",
    "rule_changed": "It is no longer watched, as its rule was changed",
    "workflow_deleted": "It is no longer watched, as its workflow was deleted",
}


@dataclass(frozen=True)
class AlertMessage:
    type: str
    subject: str
    text: str
    data: dict[str, Json]


def alert_message(
    incident: Incident, problems: Sequence[Problem], language: str, public_url: HttpUrl | None
) -> AlertMessage:
    """Tell of an incident as it is now, so that a notice which is late says nothing stale."""
    reader = translator_for(language).for_screens
    say, colon = reader.say, reader.typography.joints.get(": ", ": ")

    def link(path: str) -> str | None:
        whole = public_url and URL(str(public_url).rstrip("/") + path, encoded=True)
        return str(whole % {"org": incident.org}) if whole else None

    # Two rules may have found the same.
    shown = list({each.title: each for each in problems}.values())
    shown.sort(key=lambda each: each.condition != "connection")
    page = link("/alerts" if incident.test_of else f"/alerts?incident={incident.id}")
    if name := incident.test_of:
        kind, subject = "alert.test", say(f"Test of the alert rule '{name}'")
        lead = [say("This rule's alerts will arrive here. Nothing is wrong")]
    elif incident.ended_at and incident.ending:
        kind, subject = "alert.over", say("Incident over") + colon + say(shown[0].title)
        lead = [say(_ENDINGS[incident.ending]), say("Ended at") + colon + _time(incident.ended_at)]
    else:
        kind, subject, lead = "alert.opened", say("New incident") + colon + say(shown[0].title), []
    parts = [[subject, *lead, say(f"In the organisation '{incident.org}'")]]
    for each in shown[:_MOST_LISTED]:
        began = say("Began at") + colon + _time(each.since)
        parts.append([say(each.title), say(each.message), began, link(each.path) or ""])
    if (more := len(shown) - _MOST_LISTED) > 0:
        parts.append([say(f"Other problems in this incident: {more:,}")])
    if page:
        parts.append([say("Open in Sabar") + colon + page])
    data: dict[str, Json] = {"org": incident.org, "link": page, "rule": incident.test_of}
    if not incident.test_of:
        view = incident.model_copy(update={"problems": shown}).view()
        data = view.model_dump(mode="json", exclude={"notices"}) | data
        del data["rule"]
        for row in data["problems"]:
            row |= {"title": say(row["title"]), "message": say(row["message"])}
            row["link"] = link(row.pop("path"))
    text = "\n\n".join("\n".join(filter(None, lines)) for lines in parts)
    return AlertMessage(kind, subject, text, data)


def _time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M %Z")
