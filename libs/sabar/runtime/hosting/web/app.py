"""The HTTP application of a process."""

from collections.abc import Iterable
from importlib.metadata import version

from fastapi import APIRouter, FastAPI

from sabar.runtime.hosting.web import health
from sabar.runtime.hosting.web.problems import Problem, answer_with_problems


def build_app(routers: Iterable[APIRouter]) -> FastAPI:
    app = FastAPI(
        title="Sabar",
        version=version("sabar"),
        # These pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        # Spans belong to runs, not to requests.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        responses={"default": {"model": Problem, "description": "A problem document"}},
        generate_unique_id_function=lambda route: route.name,
    )
    answer_with_problems(app)
    for router in (*routers, health.router):
        app.include_router(router)
    return app
