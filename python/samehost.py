"""samehost's verdicts and proxy, for Python. One file, standard library only.

    verdict = samehost.check_url(url)
    if verdict.ok:
        scraper.open(verdict.url)

    with samehost.proxy() as proxy_url:
        requests.get(url, proxies={"http": proxy_url, "https": proxy_url})

The policy comes from the SAMEHOST_* variables and SAMEHOST_CONFIG. A check cannot pin
an address, so send your own requests through proxy(), or start under `samehost run`.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import dataclasses
import itertools
import json
import os
import queue
import shutil
import subprocess
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

__all__ = [
    "Checker",
    "ProxyError",
    "Verdict",
    "async_check_url",
    "async_is_always_blocked_url",
    "async_is_safe_url",
    "check_url",
    "is_always_blocked_url",
    "is_safe_url",
    "proxy",
]

# Longer than a start and a DNS timeout together.
_DEFAULT_TIMEOUT = 15.0
_NOT_FOUND = "The samehost command was not found. Install it, or pass command=[...]."


@dataclasses.dataclass(frozen=True)
class Verdict:
    """The result of a check. It is true only if the URL is allowed."""

    ok: bool
    #: If allowed: the canonical spelling. Hand this on, not the input.
    url: str | None = None
    host: str | None = None
    port: int | None = None
    addresses: tuple[str, ...] = ()
    #: False where a proxy or a fake-IP VPN picks the real address.
    resolved_locally: bool | None = None
    #: If refused: why, such as "private-address" or "checker-unavailable".
    code: str | None = None
    message: str | None = None
    #: The narrowest setting that would allow it, if there is one.
    hint: str | None = None

    def __bool__(self) -> bool:
        return self.ok


class ProxyError(RuntimeError):
    """The proxy could not be started."""


def _unavailable(reason: str) -> Verdict:
    return Verdict(ok=False, code="checker-unavailable", message=reason)


def _which(program: str) -> str | None:
    # A relative entry means the working directory, where an agent could write a program.
    path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    found = shutil.which(program, path=path)
    return found if found and os.path.isabs(found) else None


def _find_command() -> list[str]:
    """The command of the package that this file lies in, or else the one on PATH."""
    package = Path(__file__).resolve().parent.parent
    script = package / "dist" / "cli" / "bin.cjs"
    node = _which("node")
    if node and script.is_file() and (package / "config.schema.json").is_file():
        return [node, str(script)]
    installed = _which("samehost")
    if installed is None:
        raise FileNotFoundError(_NOT_FOUND)
    return [installed]


class _Child:
    """A samehost process that speaks JSON lines, and ends when its input closes."""

    def __init__(
        self,
        command: Sequence[str] | None,
        arguments: Sequence[str],
        on_line: Callable[[dict[str, Any]], None],
        on_end: Callable[[], None],
    ) -> None:
        # Its own session keeps Ctrl-C from it, and unbuffered pipes have no lock to inherit.
        self._process = subprocess.Popen(
            [*(command or _find_command()), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self._owner = os.getpid()
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        _children.add(self)
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read, args=(on_line, on_end), daemon=True).start()

    def send(self, line: bytes) -> None:
        """Never blocks, though the process may have stopped reading."""
        self._outbox.put(line)

    def end(self) -> None:
        if os.getpid() == self._owner:
            self._outbox.put(None)
            self._process.kill()
            self._process.wait()

    def close_pipes(self) -> None:
        for pipe in (self._process.stdin, self._process.stdout):
            if pipe:
                pipe.close()

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            for line in iter(self._outbox.get, None):
                while line:
                    line = line[pipe.write(line) :]

    def _read(self, on_line: Callable[[dict[str, Any]], None], on_end: Callable[[], None]) -> None:
        assert self._process.stdout
        partial = b""
        try:
            # A line that is not what we expect ends the process, as its death would.
            with contextlib.suppress(Exception), self._process.stdout as pipe:
                while chunk := pipe.read(65536):
                    *lines, partial = (partial + chunk).split(b"\n")
                    for line in lines:
                        on_line(json.loads(line))
        finally:
            on_end()
            self.end()


class _Session:
    """One `samehost check --jsonl` process, and the calls that are waiting for it."""

    def __init__(self, command: Sequence[str] | None, flags: Sequence[str]) -> None:
        self.is_over = False
        self._ids = itertools.count()
        self._waiting: dict[int, concurrent.futures.Future[Verdict]] = {}
        self.child = _Child(command, ["check", "--jsonl", *flags], self._on_reply, self._on_end)

    def ask(self, url: str, floor: bool) -> concurrent.futures.Future[Verdict]:
        future: concurrent.futures.Future[Verdict] = concurrent.futures.Future()
        # A running future cannot be cancelled, so its result can always be set.
        future.set_running_or_notify_cancel()
        request_id = next(self._ids)
        self._waiting[request_id] = future
        request = {"id": request_id, "url": url if isinstance(url, str) else None, "floor": floor}
        self.child.send(json.dumps(request).encode() + b"\n")
        if self.is_over:
            self._on_end()
        return future

    def end(self) -> None:
        self._on_end()
        self.child.end()

    def _on_reply(self, reply: dict[str, Any]) -> None:
        verdict = Verdict(
            ok=reply["ok"] is True,
            addresses=tuple(reply.get("addresses", ())),
            resolved_locally=reply.get("resolvedLocally"),
            **{key: reply.get(key) for key in ("url", "host", "port", "code", "message", "hint")},
        )
        self._waiting.pop(reply["id"]).set_result(verdict)

    def _on_end(self) -> None:
        self.is_over = True
        verdict = _unavailable("The checker ended or hung. Any reason is on standard error.")
        with contextlib.suppress(KeyError):
            while True:
                self._waiting.popitem()[1].set_result(verdict)


class Checker:
    """Checks under a policy of its own, such as Checker("--only", "example.com").

    It starts one samehost process on first use, and another if that one dies or hangs.
    Until one answers, every URL is refused. Threads, tasks and forked children can share it.
    """

    def __init__(
        self, *flags: str, command: Sequence[str] | None = None, timeout: float = _DEFAULT_TIMEOUT
    ) -> None:
        self._flags = flags
        self._command = command
        self._timeout = timeout
        self._finalizer: Any = None
        self._forget_session()
        _checkers.add(self)

    def check_url(self, url: str) -> Verdict:
        """The strict check, for a URL that another client will open. It never raises."""
        return self._ask(url, floor=False)

    def is_safe_url(self, url: str) -> bool:
        """The strict check as a boolean."""
        return self.check_url(url).ok

    def is_always_blocked_url(self, url: str) -> bool:
        """Whether even a client that may reach private hosts must not open this."""
        return not self._ask(url, floor=True).ok

    async def async_check_url(self, url: str) -> Verdict:
        """check_url, without blocking the event loop."""
        return await self._async_ask(url, floor=False)

    async def async_is_safe_url(self, url: str) -> bool:
        """is_safe_url, without blocking the event loop."""
        return (await self.async_check_url(url)).ok

    async def async_is_always_blocked_url(self, url: str) -> bool:
        """is_always_blocked_url, without blocking the event loop."""
        return not (await self._async_ask(url, floor=True)).ok

    def close(self) -> None:
        """Ends the process. A later check starts another."""
        if self._session:
            self._session.end()

    def _forget_session(self) -> None:
        self._lock = threading.Lock()
        self._session: _Session | None = None

    def _running_session(self) -> _Session | Verdict:
        with self._lock:
            if self._session is None or self._session.is_over:
                try:
                    self._session = _Session(self._command, self._flags)
                except (OSError, RuntimeError) as error:
                    return _unavailable(f"The checker could not be started: {error}")
                # An earlier finalizer would keep its dead process for as long as we live.
                if self._finalizer:
                    self._finalizer.detach()
                self._finalizer = weakref.finalize(self, self._session.child.end)
            return self._session

    def _ask(self, url: str, floor: bool) -> Verdict:
        session = self._running_session()
        if isinstance(session, Verdict):
            return session
        future = session.ask(url, floor)
        try:
            return future.result(self._timeout)
        except concurrent.futures.TimeoutError:
            session.end()
            return future.result()

    async def _async_ask(self, url: str, floor: bool) -> Verdict:
        session = self._running_session()
        if isinstance(session, Verdict):
            return session
        future = session.ask(url, floor)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(future), self._timeout)
        except asyncio.TimeoutError:
            session.end()
            return future.result()


@contextlib.contextmanager
def proxy(
    *flags: str, command: Sequence[str] | None = None, timeout: float = _DEFAULT_TIMEOUT
) -> Iterator[str]:
    """Runs a guarded proxy on loopback for the life of a `with` block, and gives its URL.

    `flags` are those of `samehost proxy`. The proxy also ends if this process is killed.
    """
    urls: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def on_event(event: dict[str, Any]) -> None:
        if event.get("event") == "listening":
            urls.put(event["url"])

    own = ["proxy", "--listen=127.0.0.1:0", "--allow-anonymous", "--until-stdin-closes"]
    try:
        child = _Child(command, [*own, *flags], on_event, lambda: urls.put(None))
    except OSError as error:
        raise ProxyError(f"The proxy could not be started: {error}") from error
    try:
        url = None
        with contextlib.suppress(queue.Empty):
            url = urls.get(timeout=timeout)
        if url is None:
            raise ProxyError("The proxy did not start. Any reason is on standard error.")
        yield url
    finally:
        child.end()


def _after_fork() -> None:
    """A forked child has none of our threads, and its copies of the pipes would hold them open."""
    for child in _children:
        child.close_pipes()
    for checker in _checkers:
        checker._forget_session()


_children: weakref.WeakSet[_Child] = weakref.WeakSet()
_checkers: weakref.WeakSet[Checker] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

_default = Checker()
check_url = _default.check_url
is_safe_url = _default.is_safe_url
is_always_blocked_url = _default.is_always_blocked_url
async_check_url = _default.async_check_url
async_is_safe_url = _default.async_is_safe_url
async_is_always_blocked_url = _default.async_is_always_blocked_url
