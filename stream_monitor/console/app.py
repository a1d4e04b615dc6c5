"""The web application. Ids travel in the query, as a turbine's name may hold any character."""

from pathlib import Path
from typing import Annotated

from fastapi import Body, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from stream_monitor.analysis.charts import plotly_js
from stream_monitor.console import api, pages
from stream_monitor.console.guard import Guard
from stream_monitor.console.site import Site
from stream_monitor.errors import InputError, MonitorError


def create_app(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None)  # FastAPI's own documentation pages load from a CDN
    app.state.site = site
    guard = Guard(site.settings)
    app.middleware("http")(guard)
    app.include_router(pages.router)
    app.include_router(api.router)

    @app.post("/login")
    def sign_in(token: Annotated[str, Body(embed=True)]) -> Response:
        return guard.sign_in(token)

    # Plotly is 5 MB: it is served from its own package, and only to pages with charts.
    app.add_route("/static/plotly.min.js", lambda _: FileResponse(plotly_js()))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (HTTPException, RequestValidationError, MonitorError):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, reason = error.status_code, error.detail
        case RequestValidationError():
            problems = (f"{problem['loc'][-1]}: {problem['msg']}." for problem in error.errors())
            status, reason = 400, " ".join(problems)
        case _:
            status, reason = 400 if isinstance(error, InputError) else 503, str(error)
    if "text/html" in request.headers.get("accept", ""):
        return pages.error(status, reason)
    return JSONResponse({"error": reason}, status)
