"""The model behind the server: it scores waiting requests together, and follows promotions."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from snasa_core.models.model import Model
from snasa_core.models.routing import Router

type Served = Model | Router
POLL_SECONDS = 1
log = logging.getLogger("snasa_core.serving")


class Withdrawn(Exception):
    """The project no longer has the model that is in use, so it must not answer."""


@dataclass(frozen=True)
class Waiting:
    texts: list[str]
    answer: asyncio.Future[tuple[Served, list[dict[str, Any]]]]


class Scorer:
    """`newer` is given the model in use, and gives the one to replace it, if there is one."""

    def __init__(self, model: Served, newer: Callable[[Served], Served | None]) -> None:
        self.model = model
        self.problem: str | None = None
        self.is_withdrawn = False
        self._newer = newer
        self._waiting = asyncio.Queue[Waiting]()

    async def score(self, texts: list[str]) -> tuple[Served, list[dict[str, Any]]]:
        request = Waiting(texts, asyncio.get_running_loop().create_future())
        self._waiting.put_nowait(request)
        return await request.answer

    async def keep_scoring(self) -> None:
        """Ten texts cost little more than one, so all that came meanwhile are one batch."""
        while True:
            batch = [await self._waiting.get()]
            while not self._waiting.empty():
                batch.append(self._waiting.get_nowait())
            try:
                await self._answer(batch)
            except Exception as error:
                # These requests fail, and the server goes on.
                for request in batch:
                    if not request.answer.done():
                        request.answer.set_exception(error)

    async def _answer(self, batch: list[Waiting]) -> None:
        model = self.model  # A newer one may take over while this batch is scored.
        texts = [text for request in batch for text in request.texts]
        table = await asyncio.to_thread(model.predict_table, texts)
        rows = iter(table.to_pylist())
        for request in batch:
            own_rows = [next(rows) for _ in request.texts]
            # A request that was cancelled is done already.
            if not request.answer.done():
                request.answer.set_result((model, own_rows))

    async def keep_current(self) -> None:
        """The old model serves until the new one has loaded, and for good if it does not."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                newer = await asyncio.to_thread(self._newer, self.model)
                if newer is not None:
                    self.model = newer
                    log.info("Now serving version %s", newer.about.version)
                self.problem = None
                self.is_withdrawn = False
            except Withdrawn as error:
                if not self.is_withdrawn:
                    log.warning("Nothing is served for now. %s", error)
                self.problem = str(error)
                self.is_withdrawn = True
            except Exception as error:
                if self.problem != str(error):
                    log.warning("The version in use stays. %s", error)
                self.problem = str(error)
