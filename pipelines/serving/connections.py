"""A time limit for clients. Uvicorn has one only between requests."""

import asyncio
from typing import Any

from uvicorn.protocols.http.auto import AutoHTTPProtocol

CLIENT_SECONDS = 30  # to send a whole request, or to take an answer
LAST_SECONDS = 3  # the same, once the server has been told to stop


class TimedProtocol(AutoHTTPProtocol):  # type: ignore[valid-type, misc]
    """Uvicorn's protocol, which drops a client that has stalled or sends a byte now and then."""

    _timer: asyncio.TimerHandle | None = None
    _is_stopping = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._start_timer()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._start_timer()

    def shutdown(self) -> None:
        super().shutdown()
        self._is_stopping = True
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def _start_timer(self) -> None:
        self._stop_timer()
        seconds = LAST_SECONDS if self._is_stopping else CLIENT_SECONDS
        self._timer = self.loop.call_later(seconds, self._time_is_up)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _time_is_up(self) -> None:
        request = self.cycle
        is_being_scored = request and not request.more_body and not request.response_started
        if is_being_scored and not self.flow.write_paused:
            self._start_timer()
        else:
            # Closing would wait for the client to take what is still to be sent.
            self.transport.abort()
