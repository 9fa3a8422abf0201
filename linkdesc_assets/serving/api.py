"""The HTTP API and its page."""

import ipaddress
import os
import socket
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import orjson
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from linkdesc_assets.errors import LinkdescError, TooLarge
from linkdesc_assets.inference import arguments
from linkdesc_assets.inference.reading import plain_text
from linkdesc_assets.inference.results import Comparison, Description, Sense
from linkdesc_assets.qa.answerer import Answers
from linkdesc_assets.serving import contract
from linkdesc_assets.serving.batching import Batcher, Busy
from linkdesc_assets.serving.contract import Results
from linkdesc_assets.serving.guard import Guard, refusal
from linkdesc_assets.serving.models import Models
from linkdesc_assets.text.spans import MOST_CHARACTERS, Marked

KEY_VARIABLE = "LINKDESC_API_KEY"
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
PAGE = Path(__file__).with_name("page")
PAGE_POLICY = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}
LIMITS = {
    "bytes": contract.MOST_BYTES,
    "characters": MOST_CHARACTERS,
    "texts": contract.MOST_TEXTS,
    "spans": contract.MOST_SPANS,
    "waiting": contract.MOST_WAITING,
    "waiting_characters": contract.MOST_WAITING_CHARACTERS,
}
_REFUSALS = {
    400: "The body cannot be read.",
    401: "The key is missing or wrong.",
    413: "The request is past a limit of /health.",
    415: "The body is not sent as JSON.",
    422: "An argument is wrong.",
    503: "The queue is full.",
}
_PROBLEMS: dict[int | str, Any] = {
    code: {"model": contract.Problem, "description": text} for code, text in _REFUSALS.items()
}


def create_app(models: Models, key: str = "", hosts: tuple[str, ...] = LOOPBACK_NAMES) -> FastAPI:
    """Return the service. With no key, it answers only requests that are addressed to one of `hosts`."""
    batcher = Batcher()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        watcher = threading.Thread(target=models.watch, args=[stopped := threading.Event()], daemon=True)
        watcher.start()
        yield
        stopped.set()
        batcher.close()
        watcher.join()

    app = FastAPI(title="linkdesc", lifespan=lifespan, docs_url=None, redoc_url=None)  # those pages load from the web
    app.add_middleware(Guard, key=key, hosts=hosts)
    for error in (RequestValidationError, LinkdescError, Busy):
        app.add_exception_handler(error, _refuse)
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html", headers=PAGE_POLICY)

    @app.get("/health")
    async def health() -> contract.Health:
        """Say which model answers, and the limits."""
        facts = {"model": models.describer.digest, "reader": bool(models.answerer), "waiting": len(batcher.waiting)}
        return contract.Health.model_validate(facts | {"status": "ok", "needs_key": bool(key), "limits": LIMITS})

    @app.post("/describe", response_model=Results[Description], responses=_PROBLEMS)
    async def describe(request: contract.Describe) -> Response:
        """Describe spans in English words, and name their articles."""
        queries, _ = arguments.queries(_few(request.texts), request.spans, request.marks)
        spans = sum(len(query.spans) for query in queries if isinstance(query, Marked))
        _few(range(spans), contract.MOST_SPANS, "spans")
        options = request.model_dump(exclude={"texts", "spans", "marks"})

        def work(batch: list[Marked | str]) -> list[Description]:
            given = [query.spans if isinstance(query, Marked) else None for query in batch]
            return models.describer.describe(list(map(plain_text, batch)), given, marks=False, **options)

        return await _reply(batcher.run(tuple(options.items()), work, queries, sum(map(len, request.texts))))

    @app.post("/compare", response_model=Results[Comparison], responses=_PROBLEMS)
    async def compare(request: contract.Compare) -> Response:
        """Say whether spans mean the same."""
        pairs = _few(arguments.mention_pairs(request.first, request.second)[0], name="pairs")

        def work(batch: list[Any]) -> list[Comparison]:
            return models.describer.compare(
                [pair[0] for pair in batch], [pair[1] for pair in batch], language=request.language
            )

        characters = _characters(sum(len(mention.text) for pair in pairs for mention in pair))
        return await _reply(batcher.run(("compare", request.language), work, pairs, characters))

    @app.post("/senses", response_model=Results[Sense], responses=_PROBLEMS)
    async def senses(request: contract.Senses) -> Response:
        """Group texts by the meaning of their span."""
        mentions, _ = arguments.mentions(_few(request.texts))

        def work(batch: list[Any]) -> list[Sense]:
            return models.describer.senses(batch, request.senses, language=request.language, words=request.words)

        return await _reply(batcher.run(object(), work, mentions, sum(len(mention.text) for mention in mentions)))

    no_reader = {404: {"model": contract.Problem, "description": "No reader is built."}}

    @app.post("/ask", response_model=Results[Answers], responses=_PROBLEMS | no_reader)
    async def ask(request: contract.Ask) -> Response:
        """Answer questions, or say that the page holds no answer."""
        if not (answerer := models.answerer):
            raise HTTPException(404, "there is no reader: run `linkdesc build` with a [qa] table in the settings")
        if (request.page is None) == (request.article is None):
            raise LinkdescError("give either a page or an article")
        pairs = _few(
            arguments.questions(request.question, "" if request.page is None else request.page)[0], name="questions"
        )

        def work(batch: list[Any]) -> list[Answers]:
            pages = None if request.page is None else [page for _, page in batch]
            return answerer.ask([question for question, _ in batch], pages, article=request.article)

        characters = _characters(sum(len(text) for pair in pairs for text in pair))
        return await _reply(batcher.run(("ask", request.article), work, pairs, characters))

    return app


def _few(items: Any, most: int = contract.MOST_TEXTS, name: str = "texts") -> Any:
    if len(items) > most:
        raise TooLarge(f"the request has {len(items):,} {name}, and the limit is {most:,}: split it")
    return items


def _characters(count: int) -> int:
    """Return the count if it is within the limit. One text that is paired with many counts each time."""
    return len(_few(range(count), contract.MOST_WAITING_CHARACTERS, "characters to read"))


async def _reply(results: Awaitable[Any]) -> Response:
    return Response(orjson.dumps({"results": await results}), media_type="application/json")


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, Busy):
        return refusal(503, "too many requests are waiting: try again shortly", {"Retry-After": "1"})
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"][1:] if "[" not in str(part) and part != "str")
        cause = f"the body is not JSON: {first['ctx']['error']}" if first["type"] == "json_invalid" else ""
        return refusal(422, cause or f"{place or 'the body'}: {first['msg']}")
    return refusal(413 if isinstance(error, TooLarge) else 422, str(error))


def serve(load: Callable[[], Models], host: str, port: int) -> None:
    """Serve until the process is stopped. The address is checked before the models are loaded."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (key or ipaddress.ip_address(address[0]).is_loopback):
            raise LinkdescError(f"others can reach {host}, so the service needs a key: set {KEY_VARIABLE}")
        listener = socket.create_server(address, family=family, backlog=4 * contract.MOST_WAITING)
    except OSError as error:
        raise LinkdescError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = f"[{host}]" if ":" in host else host.lower()
    app = create_app(load(), key, (*LOOPBACK_NAMES, name))
    print(f"Serving on http://{name}:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, access_log=False)).run([listener])
