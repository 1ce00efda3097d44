"""The routes, their limits and their errors."""

import asyncio
import ipaddress
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata
from typing import Annotated, Self

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipelines.serving.connections import TimedProtocol
from pipelines.serving.scorer import Scorer
from snasa_core.base.errors import SnasaError

MOST_BYTES = 2_000_000
MOST_TEXTS = 1000
MOST_CHARACTERS = 20_000
SECONDS_TO_FINISH = 20  # for the requests that are being scored when the server is told to stop


def _scorable(text: str) -> str:
    if not text.strip():
        raise ValueError("an empty text has no sentiment")
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"a text may have {MOST_CHARACTERS:,} characters, not {len(text):,}")
    return text


Text = Annotated[
    str, AfterValidator(_scorable), Field(json_schema_extra={"maxLength": MOST_CHARACTERS})
]


class Question(BaseModel):
    """Either one text, or a batch."""

    model_config = ConfigDict(extra="forbid")
    text: Text | None = None
    texts: list[Text] | None = Field(default=None, max_length=MOST_TEXTS)

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.text is None) == (self.texts is None):
            raise ValueError('send either {"text": "..."} or {"texts": ["...", "..."]}')
        return self

    def all_texts(self) -> list[str]:
        if self.text is not None:
            return [self.text]
        return self.texts or []


class Prediction(BaseModel):
    label: str
    confidence: float
    probabilities: dict[str, float]
    in_scope: bool
    language: str | None = Field(default=None, description="Only from the ready model")
    model: str | None = Field(default=None, description="Only from a mixed stream")


class Single(Prediction):
    version: str | None


class Batch(BaseModel):
    version: str | None
    predictions: list[Prediction]


class Health(BaseModel):
    status: str = Field(description='"ok", or "stale" if a newer version could not be loaded')
    model: str | None
    version: str | None
    kind: str
    classes: list[str]


class Refusal(BaseModel):
    detail: str


def application(scorer: Scorer, hosts: list[str]) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(job) for job in (scorer.keep_scoring(), scorer.keep_current())]
        yield
        for task in tasks:
            task.cancel()

    # FastAPI's pages of documentation would load scripts from the internet.
    app = FastAPI(
        title="snasa",
        version=metadata.version("snasa"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.add_middleware(_limited)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts)

    @app.exception_handler(RequestValidationError)
    async def refuse(_: Request, error: RequestValidationError) -> JSONResponse:
        return JSONResponse({"detail": _refusal(error)}, 422)

    def refuse_if_withdrawn() -> None:
        if scorer.is_withdrawn:
            raise HTTPException(503, "The model has been removed from its project.")

    @app.post(
        "/predict",
        responses={code: {"model": Refusal} for code in (400, 413, 422, 503)},
        response_model_exclude_unset=True,
    )
    async def predict(question: Question) -> Single | Batch:
        """Label one text or a batch, in order. One version answers the whole request."""
        refuse_if_withdrawn()
        model, rows = await scorer.score(question.all_texts())
        version = model.about.version
        for row in rows:
            # In a mixed stream, a row's model may lack a class that another has.
            classes = [name for name in model.classes_ if row[f"p_{name}"] is not None]
            row["probabilities"] = {name: row[f"p_{name}"] for name in classes}
        if question.text:
            return Single(version=version, **rows[0])
        return Batch(version=version, predictions=[Prediction(**row) for row in rows])

    @app.get("/health")
    async def health() -> Health:
        """Which model is being served."""
        refuse_if_withdrawn()
        model = scorer.model
        return Health(
            status="stale" if scorer.problem else "ok",
            model=model.about.name,
            version=model.about.version,
            kind=model.kind,
            classes=list(model.classes_),
        )

    return app


def _refusal(error: RequestValidationError) -> str:
    """The first thing that is wrong with a request, and where."""
    first = error.errors()[0]
    if first["type"] in ("json_invalid", "model_attributes_type", "missing"):
        return "send a JSON object in UTF-8, with Content-Type: application/json"
    reason: str = first["msg"].removeprefix("Value error, ")
    field = ".".join(map(str, first["loc"][1:]))
    if not field:
        return reason
    # The name is the sender's own. It may be long, or hold what UTF-8 cannot encode.
    escaped = ascii(field)[1:-1]
    return f"{escaped[:80]}: {reason}"


def _limited(app: ASGIApp) -> ASGIApp:
    """Counts the body as it comes, since a request need not declare its length."""

    async def counting(scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MOST_BYTES:
                reason = f"a request may have {MOST_BYTES:,} bytes. Send fewer texts"
                raise HTTPException(413, reason)
            return message

        await app(scope, counted, send)

    return counting


def listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise SnasaError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port."
        ) from None


def serve(scorer: Scorer, listener: socket.socket) -> None:
    # On loopback, other names are refused, so that a web page cannot reach it by rebinding its own.
    address = ipaddress.ip_address(listener.getsockname()[0])
    hosts = ["localhost", str(address), f"[{address}]"] if address.is_loopback else ["*"]
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        application(scorer, hosts),
        http=TimedProtocol,
        ws="none",
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
        log_level="warning",
        access_log=False,
        use_colors=False,
    )
    uvicorn.Server(config).run([listener])
