"""What the frozen transformer makes of each text. It is computed once for all folds and trials.

A text's vector is kept in memory. Its tokens' states below the tuned layers are far larger, so they
go to a temporary file, which has no name and vanishes with the process.
"""

import tempfile
import threading
import weakref

import numpy as np
import torch
from torch import Tensor

from snasa_core.base.errors import WriteError
from snasa_core.base.progress import Countdown
from snasa_core.models.neural.backbone import Backbone, from_array, to_array
from snasa_core.text.ragged import Ragged


class FrozenOutputs:
    """`depth` is the number of layers below the tuned ones. With 0, no states are kept."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self._vectors: dict[bytes, np.ndarray] = {}
        self._offsets: dict[bytes, int] = {}
        # A forked process that closed a buffered file would move its parent's position in it.
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._position_lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._vectors)

    @torch.no_grad()
    def add(self, backbone: Backbone, tokens: Ragged) -> None:
        """Run the transformer on those of the texts that it has not read yet."""
        row_of = {key: row for row, key in enumerate(_keys(tokens)) if key not in self._vectors}
        keys = list(row_of)
        new = tokens.take(np.array(list(row_of.values()), int))
        with Countdown(f"Encoding {len(new):,} texts", total=len(new.values)) as countdown:
            for rows in backbone.batches(new):
                ids, mask = backbone.padded(new.take(rows))
                states = backbone.states(ids, mask)
                some = [keys[row] for row in rows]
                if self.depth:
                    self._write(some, to_array(states[self.depth]), new.lengths[rows])
                vectors = backbone.pool(states, mask).half().cpu().numpy()
                self._vectors.update(zip(some, vectors, strict=True))
                countdown.advance(new.lengths[rows].sum())

    def vectors(self, tokens: Ragged) -> np.ndarray:
        """(text, width)"""
        return np.stack([self._vectors[key] for key in _keys(tokens)])

    def resume(self, backbone: Backbone, tokens: Ragged) -> Tensor:
        """(text, width): the texts' vectors by a backbone that differs only above `depth`."""
        ids, mask = backbone.padded(tokens)
        if not self.depth:
            return backbone.pool(backbone.states(ids, mask), mask)
        lower = self._read(tokens, backbone.hidden_size).to(ids.device).float()
        with backbone.starting_from(self.depth, lower):
            vectors = backbone.pool(backbone.states(ids, mask), mask)
        # The skipped layers have no states of their own to pool.
        skipped = backbone.hidden_size * sum(depth <= self.depth for depth in backbone.pooled)
        kept = torch.from_numpy(self.vectors(tokens)).to(vectors)
        return torch.cat([kept[:, :skipped], vectors[:, skipped:]], dim=1)

    def _write(self, keys: list[bytes], states: np.ndarray, lengths: np.ndarray) -> None:
        try:
            for key, of_text, length in zip(keys, states, lengths, strict=True):
                with self._position_lock:
                    offset = self._file.seek(0, 2)
                    unwritten = of_text[:length].tobytes()
                    # A disk that is nearly full takes a part, and refuses only the next write.
                    while unwritten:
                        unwritten = unwritten[self._file.write(unwritten) :]
                    self._offsets[key] = offset
        except OSError as error:
            raise WriteError(
                f"The encoder's states do not fit in {tempfile.gettempdir()}. Set TMPDIR to a "
                "folder with more room, or set tuned_layers = 0, which needs none."
            ) from error

    def _read(self, tokens: Ragged, hidden_size: int) -> Tensor:
        """(text, token, hidden), padded with zeros."""
        states = np.zeros((len(tokens), tokens.lengths.max(), hidden_size), np.int16)
        for key, of_text, length in zip(_keys(tokens), states, tokens.lengths, strict=True):
            with self._position_lock:
                self._file.seek(self._offsets[key])
                self._file.readinto(of_text[:length].data)
        return from_array(states)


def _keys(tokens: Ragged) -> list[bytes]:
    return [ids.tobytes() for ids in np.split(tokens.values, tokens.offsets[1:-1])]
