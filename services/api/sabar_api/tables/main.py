"""The routers of data tables."""

from sabar_api.tables import from_runs, grid, routes, transfer

ROUTERS = [routes.router, transfer.router, from_runs.router, grid.router]
