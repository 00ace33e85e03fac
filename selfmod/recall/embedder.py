"""Running the embedding model, with CTranslate2."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import msgspec
import numpy as np
import tiktoken
from numpy.typing import NDArray

from selfmod.recall.model import DIMENSIONS

Vectors = NDArray[np.float32]
VOCABULARY_FILE = "tokenizer.msgpack"
_MOST_TOKENS = 256
_BATCH = 16
_SHORT = 400  # bytes of text, up to which listing its substrings is quick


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

        self._vocabulary = msgspec.msgpack.decode(
            (folder / VOCABULARY_FILE).read_bytes(), type=Vocabulary
        )
        self._whole_tokenizer: tiktoken.Encoding | None = None
        ctranslate2.set_log_level(40)  # only errors
        self._encoder = ctranslate2.Encoder(str(folder), compute_type="auto", intra_threads=1)

    def embed(self, texts: Sequence[str]) -> Vectors:
        tokenizer = self._tokenizer_for("".join(texts).encode(errors="surrogatepass"))
        tokens = [self._tokens(text, tokenizer) for text in texts]
        by_length = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
        vectors = np.zeros((len(texts), DIMENSIONS), np.float32)
        for start in range(0, len(texts), _BATCH):
            batch = by_length[start : start + _BATCH]
            states = self._encoder.forward_batch([tokens[at] for at in batch]).last_hidden_state
            vectors[batch] = np.asarray(states)[:, 0]
        return unit(vectors)

    def _tokenizer_for(self, content: bytes) -> tiktoken.Encoding:
        """A tokenizer for this text. A short one needs few tokens, which spares time and memory."""
        if self._whole_tokenizer:
            return self._whole_tokenizer
        ranks = self._vocabulary.ranks
        if is_short := len(content) <= _SHORT:
            parts = {content[start:end] for start, end in combinations(range(len(content) + 1), 2)}
            parts.update(bytes([byte]) for byte in range(256))
            ranks = {part: ranks[part] for part in parts if part in ranks}
        tokenizer = tiktoken.Encoding(
            "recall", pat_str=self._vocabulary.pattern, mergeable_ranks=ranks, special_tokens={}
        )
        self._whole_tokenizer = None if is_short else tokenizer
        return tokenizer

    def _tokens(self, text: str, tokenizer: tiktoken.Encoding) -> list[int]:
        vocabulary = self._vocabulary
        ranks = tokenizer.encode_ordinary(text[: 8 * _MOST_TOKENS])
        known = [rank for rank in ranks if rank < vocabulary.size]
        return [vocabulary.first, *known[:_MOST_TOKENS], vocabulary.last]


def unit(vectors: Vectors) -> Vectors:
    """The rows, scaled to length 1."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    scaled: Vectors = vectors / np.maximum(lengths, 1e-9)[:, None]
    return scaled
