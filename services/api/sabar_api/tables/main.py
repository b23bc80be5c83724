from sabar_api.tables import from_runs, routes, transfer

ROUTERS = [routes.router, transfer.router, from_runs.router]
