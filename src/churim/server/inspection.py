"""The inspection page."""

from threading import Event

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from churim.core.unicode import repair
from churim.pipeline import Pipeline
from churim.report.pages import inspection_page, inspection_result
from churim.server.search import SearchBody
from churim.server.services import Calling, Served

router = APIRouter(include_in_schema=False)


@router.get("/")
async def page(services: Served) -> HTMLResponse:
    html = inspection_page(services.config.settings.shown(), bool(services.config.keys), bool(services.pipeline))
    return HTMLResponse(html, headers={"Content-Security-Policy": "frame-ancestors 'none'"})


@router.post("/inspect")
async def inspect(body: SearchBody, request: Request, services: Served, caller: Calling) -> HTMLResponse:
    arguments = body.arguments(caller)

    def work(pipeline: Pipeline, cancel: Event) -> HTMLResponse:
        return HTMLResponse(repair(inspection_result(pipeline.search(body.query, **arguments, cancel=cancel).trace)))

    return await services.searching(request, body.pool, work)
