"""The model behind the server: it scores waiting requests together, and follows promotions."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from snasa_core.models.model import Model

POLL_SECONDS = 1
log = logging.getLogger("snasa_core.serving")


@dataclass(frozen=True)
class Waiting:
    texts: list[str]
    answer: asyncio.Future[tuple[Model, list[dict[str, Any]]]]


class Scorer:
    """`newer` is given the model in use, and gives the one to replace it, if there is one."""

    def __init__(self, model: Model, newer: Callable[[Model], Model | None]) -> None:
        self.model, self._newer, self._waiting = model, newer, asyncio.Queue[Waiting]()
        self.problem: str | None = None

    async def score(self, texts: list[str]) -> tuple[Model, list[dict[str, Any]]]:
        self._waiting.put_nowait(one := Waiting(texts, asyncio.get_running_loop().create_future()))
        return await one.answer

    async def keep_scoring(self) -> None:
        """Ten texts cost little more than one, so all that came meanwhile are one batch."""
        while True:
            batch = [await self._waiting.get()]
            batch += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
            model, texts = self.model, [text for one in batch for text in one.texts]
            try:
                rows = iter((await asyncio.to_thread(model.predict_table, texts)).to_pylist())
                for one in batch:
                    own = [next(rows) for _ in one.texts]
                    if not one.answer.done():
                        one.answer.set_result((model, own))
            except Exception as error:  # these requests fail, and the server goes on
                for one in batch:
                    if not one.answer.done():
                        one.answer.set_exception(error)

    async def keep_current(self) -> None:
        """The old model serves until the new one has loaded, and for good if it does not."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if newer := await asyncio.to_thread(self._newer, self.model):
                    self.model = newer
                    log.info("Now serving version %s", newer.about.version)
                self.problem = None
            except Exception as error:
                if self.problem != str(error):
                    log.warning("The version in use stays. %s", error)
                self.problem = str(error)
