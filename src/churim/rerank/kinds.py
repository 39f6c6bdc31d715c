"""From the name of a model to its scorer. A local model's kind comes from its files."""

from functools import reduce
from pathlib import Path

from churim.core.errors import InputError
from churim.core.settings import DEFAULT_RERANKER, Settings
from churim.protocols import Scorer
from churim.rerank.chain import Chain


def build_scorer(settings: Settings) -> Scorer:
    model = settings.model or DEFAULT_RERANKER
    names = [model] if Path(model).expanduser().is_dir() else model.split("+")
    if settings.llm:  # alone, or after a model that was asked for
        names = [*(names if settings.model else []), f"llm:{settings.llm}"]
    scorers = [_one(name.strip(), settings) for name in names]
    return reduce(lambda first, then: Chain(first, then, settings.chain_top), scorers)


def _one(name: str, settings: Settings) -> Scorer:
    kind, _, rest = name.partition(":")
    if kind in ("http", "https", "tei"):
        from churim.rerank.remote import Remote

        return Remote(rest if kind == "tei" else name, tei=kind == "tei", timeout=settings.timeout)
    if kind == "llm":
        from churim.llm import Chat
        from churim.rerank.listwise import Listwise
        from churim.rerank.pairwise import Pairwise

        if rest not in ("listwise", "pairwise"):
            raise InputError(f"model: choose llm:listwise or llm:pairwise, not {name!r}.")
        return (
            Listwise(Chat(settings)) if rest == "listwise" else Pairwise(Chat(settings), max(settings.context_size, 1))
        )
    return _local(
        rest if kind == "splade" else DEFAULT_RERANKER if name == "default" else name, settings, kind == "splade"
    )


def _local(name: str, settings: Settings, sparse: bool) -> Scorer:
    from churim.rerank.cross import CrossScorer
    from churim.runtime.cross_encoder import CrossEncoder
    from churim.runtime.files import find_model
    from churim.runtime.recipe import modules_of, needs_torch
    from churim.runtime.torch_encoder import TorchEncoder, has_gpu

    files = find_model(name)
    if sparse or "SpladePooling" in modules_of(files):
        from churim.rerank.sparse import Sparse
        from churim.runtime.sparse_encoder import SparseEncoder

        return Sparse(SparseEncoder(files, settings.precision))
    why = needs_torch(files, settings.trust_remote_code)
    if not why and (settings.device == "cuda" or (settings.device == "auto" and has_gpu())):
        why = "on a GPU"
    return CrossScorer(
        TorchEncoder(files, settings, why) if why else CrossEncoder(files, settings.precision), settings.effort
    )
