"""Running the embedding model, with CTranslate2."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from selfmod.recall.model import DIMENSIONS

Vectors = NDArray[np.float32]
VOCABULARY_FILE = "tokenizer.msgpack"
_MOST_TOKENS = 256
_BATCH = 16


@dataclass(frozen=True)
class Vocabulary:
    """The model's tokenizer in the form that tiktoken takes, which loads five times as fast."""

    pattern: str
    ranks: dict[bytes, int]
    first: int  # the token that opens every text, and whose state is the text's vector
    last: int
    size: int  # a rank from here on is for a byte that the model has no token for


class Embedder:
    """Turns texts into vectors of length 1, on one core."""

    def __init__(self, folder: Path) -> None:
        import ctranslate2
        import tiktoken

        self._vocabulary = vocabulary = msgspec.msgpack.decode(
            (folder / VOCABULARY_FILE).read_bytes(), type=Vocabulary
        )
        self._tokenizer = tiktoken.Encoding(
            "recall",
            pat_str=vocabulary.pattern,
            mergeable_ranks=vocabulary.ranks,
            special_tokens={},
        )
        ctranslate2.set_log_level(40)  # only errors
        self._encoder = ctranslate2.Encoder(str(folder), compute_type="auto", intra_threads=1)

    def embed(self, texts: Sequence[str]) -> Vectors:
        tokens = list(map(self._tokens, texts))
        by_length = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
        vectors = np.zeros((len(texts), DIMENSIONS), np.float32)
        for start in range(0, len(texts), _BATCH):
            batch = by_length[start : start + _BATCH]
            states = self._encoder.forward_batch([tokens[at] for at in batch]).last_hidden_state
            vectors[batch] = np.asarray(states)[:, 0]
        return unit(vectors)

    def _tokens(self, text: str) -> list[int]:
        vocabulary = self._vocabulary
        ranks = self._tokenizer.encode_ordinary(text[: 8 * _MOST_TOKENS])
        known = [rank for rank in ranks if rank < vocabulary.size]
        return [vocabulary.first, *known[:_MOST_TOKENS], vocabulary.last]


def unit(vectors: Vectors) -> Vectors:
    """The rows, scaled to length 1."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    scaled: Vectors = vectors / np.maximum(lengths, 1e-9)[:, None]
    return scaled
