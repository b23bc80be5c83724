"""Store alert rules, their incidents and the state of their checks, and measure runs for them."""

from sabar.runtime.storage.alerts.checks import AlertChecks
from sabar.runtime.storage.alerts.incidents import Incidents
from sabar.runtime.storage.alerts.rules import AlertRules
from sabar.runtime.storage.alerts.vitals import RunVitals
from sabar.runtime.storage.database import Database


class Alerts:
    def __init__(self, database: Database) -> None:
        self.rules = AlertRules(database)
        self.checks = AlertChecks(database)
        self.incidents = Incidents(database)
        self.vitals = RunVitals(database.table("runs"))

    async def prepare(self) -> None:
        for store in (self.rules, self.checks, self.incidents, self.vitals):
            await store.prepare()
