"""Talking to a mirror over HTTP: few connections, patient retries, and no credentials in any message."""

import logging
import os
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote, unquote_to_bytes, urlsplit

import requests
from filelock import FileLock, Timeout
from requests.auth import HTTPBasicAuth
from tenacity import RetryCallState, Retrying, retry_if_exception_type
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Retry

from linkdesc_assets.errors import LinkdescError

CONNECTIONS = 3
TIMEOUT = 60.0
ATTEMPTS = 7
ATTEMPTS_WHEN_SILENT = 3  # for a listing or a size, from a server that does not answer at all
FIRST_PAUSE = 1.0
ANNOUNCED_PAUSE = 5.0  # seconds, from which a pause is logged

_LOG = logging.getLogger(__name__)
_BUSY = {408, 429, 500, 502, 503, 504}
_SMALLEST_RANGE, _LARGEST_RANGE = 1 << 18, 1 << 26


class Server:
    """Reads a mirror over HTTP. `address` and `repr` leave out the user name and password."""

    def __init__(self, address: str, contact: str = "") -> None:
        try:
            parts = urlsplit(address)
            self._host = f"{parts.hostname}-{parts.port or parts.scheme}"
            if not parts.hostname or parts.query or parts.fragment or "@" in parts.path:
                raise ValueError
        except ValueError:
            raise LinkdescError(
                "mirror: expected http(s)://[user:password@]host[:port][/path], with the password percent-encoded"
            ) from None
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        user, password = unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or "")
        self._auth = HTTPBasicAuth(user, password) if user or password else None
        self._contact = contact
        comment = contact or "downloads Wikipedia dumps to train a word-sense model"
        self._agent = f"linkdesc/0.1 ({comment}) {requests.utils.default_user_agent()}"

    def __repr__(self) -> str:
        return f"Server({self.address!r})"

    def locate(self, path: str) -> str:
        """Return the URL of a path on the mirror, without credentials."""
        return f"{self.address}/{quote(path)}"

    def read(self, path: str) -> bytes | None:
        """Return a small file or a folder's listing, or None if it is absent."""
        url = self.locate(path)
        for attempt in _attempts(url, when_silent=ATTEMPTS_WHEN_SILENT):
            with attempt, self._request("GET", url, allow=404) as response:
                return response.content if response.ok else None
        raise AssertionError

    def size(self, path: str) -> int | None:
        """Return a file's length, or None if it is absent."""
        url = self.locate(path)
        for attempt in _attempts(url, when_silent=ATTEMPTS_WHEN_SILENT):
            with attempt, self._request("HEAD", url, allow=404) as response:
                if response.ok and not response.headers.get("Content-Length", "").isdecimal():
                    raise LinkdescError(f"{url}: the mirror does not give the file's size")
                return int(response.headers["Content-Length"]) if response.ok else None
        raise AssertionError

    def stream(self, url: str, start: int, size: int) -> Generator[bytes]:
        """Yield a file's bytes from `start` on, resumed after any break. Only failures with no progress between add up.

        Ranges start small, so a reader that stops early wastes little, and are capped, so others get a turn.
        """
        while start < size:
            before = start
            end = min(size, start + min(max(start, _SMALLEST_RANGE), _LARGEST_RANGE))
            for attempt in _attempts(url):
                if start > before:
                    break
                with attempt, self._request("GET", url, Range=f"bytes={start}-{end - 1}") as response:
                    position = start if response.status_code == 206 else 0  # 200: the server ignores ranges
                    while chunk := response.raw.read1(1 << 16, decode_content=False):
                        position += len(chunk)
                        if position > size:
                            raise LinkdescError(f"{url}: longer than the {size} bytes that the mirror lists")
                        if position > start:
                            yield chunk[start - position :]
                            start = position
                    if start == before:
                        raise LinkdescError(f"{url}: ends after {start} of the {size} bytes that the mirror lists")

    @contextmanager
    def _request(self, method: str, url: str, allow: int | None = None, **headers: str) -> Iterator[requests.Response]:
        headers |= {"User-Agent": self._agent, "Accept-Encoding": "identity", "Connection": "close"}
        with (
            self._connection(),
            requests.request(method, url, headers=headers, auth=self._auth, timeout=TIMEOUT, stream=True) as response,
        ):
            if not response.ok and response.status_code != allow:
                answer = f"the mirror answers {response.status_code} {response.reason}"
                if response.status_code in _BUSY:
                    raise requests.HTTPError(answer, response=response)
                if response.status_code == 403:
                    advice = f"check that `contact`, {self._contact!r}, is" if self._contact else "set `contact` to"
                    answer += f"; Wikimedia refuses clients it cannot reach: {advice} your email address or web page"
                raise LinkdescError(f"{url}: {answer}")
            yield response

    @contextmanager
    def _connection(self) -> Iterator[None]:
        """Hold one of the connections that all of this user's processes share for a host."""
        locks = Path(tempfile.gettempdir(), f"linkdesc-{os.getuid()}", quote(self._host))
        with FileLock(locks / "queue"):  # whoever gives a connection back must queue behind those who wait
            for number in cycle(range(CONNECTIONS)):
                with suppress(Timeout):
                    slot = FileLock(locks / str(number), thread_local=False).acquire(timeout=0.01, poll_interval=0.01)
                    break
        with slot:
            yield


def _attempts(url: str, when_silent: int = ATTEMPTS) -> Retrying:
    """Return the attempts at a request. A busy server is worth waiting for; a silent one may be a wrong address."""

    def is_last(state: RetryCallState) -> bool:
        return state.attempt_number >= (ATTEMPTS if isinstance(_error(state), requests.HTTPError) else when_silent)

    def announce(state: RetryCallState) -> None:
        if state.upcoming_sleep >= ANNOUNCED_PAUSE:
            _LOG.warning("%s: %s; trying again in %.0f s", url, _cause(state), state.upcoming_sleep)

    def give_up(state: RetryCallState) -> NoReturn:
        raise LinkdescError(f"{url}: {_cause(state)}; tried {state.attempt_number} times")

    return Retrying(
        retry=retry_if_exception_type((requests.RequestException, HTTPError)),
        stop=is_last,
        before_sleep=announce,
        wait=_pause,
        retry_error_callback=give_up,
    )


def _error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _pause(state: RetryCallState) -> float:
    """Return the seconds to wait: twice as many each time, and at least the server's Retry-After."""
    pause = FIRST_PAUSE * 2 ** (state.attempt_number - 1)
    if (response := getattr(_error(state), "response", None)) is not None:
        with suppress(InvalidHeader):
            return max(pause, Retry().get_retry_after(response.raw) or 0)
    return pause


def _cause(state: RetryCallState) -> str:
    """Return the innermost error, which says what happened without the layers of connection pools around it."""
    error = _error(state)
    while error and (inner := error.__cause__ or error.__context__):
        error = inner
    return str(error)
