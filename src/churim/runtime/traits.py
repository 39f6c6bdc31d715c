"""What is learnt about a reranker when it is compiled, so that reading needs no constant fitted by hand."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from churim.runtime.samples import SAMPLES
from churim.runtime.tokenizer import Ids, Tokenizer

Pairs = list[tuple[Ids, Ids]]

_AGREEMENT = 0.95  # of the variance in the logits
_QUOTED_TOKENS = 20


def to_logit(output: NDArray[np.float32]) -> float:
    """With two labels, the log-odds of the second."""
    return float(output[0] if len(output) == 1 else output[1] - output[0])


@dataclass(frozen=True)
class Traits:
    unrelated: float = 0  # the usual logit of a text that has nothing to do with the query
    certain: float = 0  # and of one that holds the query word for word
    tolerates_haste: bool = False  # whether logits hardly change when the text leaves one layer early

    @classmethod
    def measure(cls, logit: Callable[[Ids, Ids, bool], float], samples: Pairs, try_haste: bool = True) -> Self:
        def logits(pairs: Pairs, hasty: bool = False) -> NDArray[np.float64]:
            return np.array([logit(*pair, hasty) for pair in pairs])

        unrelated = [(samples[n - shift][0], text) for n, (_, text) in enumerate(samples) for shift in (1, 2)]
        quoted = [(text[: min(_QUOTED_TOKENS, len(text) // 3)], text) for _, text in samples]
        careful = logits(samples + unrelated)
        tolerant = try_haste and np.var(careful - logits(samples + unrelated, True)) < (1 - _AGREEMENT) * np.var(
            careful
        )
        return cls(float(np.median(careful[len(samples) :])), float(np.median(logits(quoted))), bool(tolerant))


def sample_pairs(tokenizer: Tokenizer, max_tokens: int) -> Pairs:
    room = max_tokens - tokenizer.pair_overhead
    return [(tokenizer.encode(q).ids[: room // 4], tokenizer.encode(a).ids[: room * 3 // 4]) for q, a in SAMPLES]
