"""Puts the routes, the error handlers and the gate together as one ASGI application."""

from fastapi import FastAPI

from churim import __version__
from churim.server import dify, documents, rerank, search, status
from churim.server.errors import ERROR_RESPONSES, handle_errors
from churim.server.gate import OPEN_PATHS, Gate
from churim.server.services import ServerConfig, Services


def create_app(config: ServerConfig) -> FastAPI:
    """Loads the models, opens the index, and returns the application.

    Args:
        config: What to serve, and to whom.
    """
    # FastAPI's documentation pages are off because they load their scripts from another host.
    app = FastAPI(title="Churim", version=__version__, docs_url=None, redoc_url=None, responses=ERROR_RESPONSES)
    app.state.services = Services(config)
    app.state.metrics = status.Metrics(app.state.services.queue)
    for routes in (rerank, search, dify, documents, status):
        app.include_router(routes.router)
    handle_errors(app)
    app.add_middleware(Gate, config, app.state.metrics)
    if config.keys:
        _declare_api_keys(app)
    return app


def _declare_api_keys(app: FastAPI) -> None:
    """The gate checks the keys, so FastAPI cannot know which routes need one."""
    schema = app.openapi()  # FastAPI keeps this object, and serves it
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"key": []}]
