"""The application."""

from importlib.metadata import version

from fastapi import FastAPI

from churim.server import dify, documents, inspection, rerank, search, status
from churim.server.config import ServerConfig
from churim.server.errors import RESPONSES, handle_errors
from churim.server.gate import OPEN_PATHS, Gate
from churim.server.metrics import Metrics
from churim.server.services import Services


def create_app(config: ServerConfig) -> FastAPI:
    # FastAPI's documentation pages load their scripts from another host.
    app = FastAPI(title="Churim", version=version("churim"), docs_url=None, redoc_url=None, responses=RESPONSES)
    services, metrics = app.state.services, app.state.metrics = Services(config), Metrics()
    metrics.queued.set_function(lambda: services.queue.load)
    for routes in (rerank, search, dify, documents, status, inspection):
        app.include_router(routes.router)
    handle_errors(app)
    app.add_middleware(Gate, config, metrics)
    if config.keys:
        schema = app.openapi()  # which FastAPI keeps
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in schema["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if path in OPEN_PATHS else [{"key": []}]
    return app
