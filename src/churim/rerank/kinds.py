"""Builds the scorer that a model's name stands for. A local model's kind comes from its files.

Each kind is imported only when it is asked for, since some take long to import.
"""

from pathlib import Path

from churim.core.errors import InputError
from churim.core.settings import DEFAULT_RERANKER, Settings
from churim.protocols import Scorer
from churim.rerank.chain import Chain


def build_scorer(settings: Settings) -> Scorer:
    """Loads the scorer, or the chain of scorers, that the settings name.

    Args:
        settings: Their `model` and `llm` name it, and others say how to run it.
    """
    names = []
    if settings.model and Path(settings.model).expanduser().is_dir():  # a folder's name may hold a plus
        names.append(settings.model)
    elif settings.model:
        names += settings.model.split("+")
    if settings.llm:
        names.append(f"llm:{settings.llm}")
    scorer, *later_scorers = [_named_scorer(name.strip(), settings) for name in names or ["default"]]
    for later in later_scorers:
        scorer = Chain(scorer, later, settings.chain_top)
    return scorer


def _named_scorer(name: str, settings: Settings) -> Scorer:
    prefix, _, rest = name.partition(":")
    if prefix in ("http", "https", "tei", "logits"):
        from churim.rerank.remote import RemoteScorer

        url = name if prefix in ("http", "https") else rest
        return RemoteScorer(url, tei=prefix == "tei", logits=prefix == "logits", timeout=settings.timeout)
    if prefix == "llm":
        return _llm_scorer(rest, settings)
    if prefix == "splade":
        return _local_scorer(rest, settings, is_sparse=True)
    return _local_scorer(DEFAULT_RERANKER if name == "default" else name, settings)


def _llm_scorer(method: str, settings: Settings) -> Scorer:
    from churim.llm import Chat
    from churim.rerank.llm_scorers import ListwiseScorer, PairwiseScorer

    if method == "listwise":
        return ListwiseScorer(Chat(settings))
    if method == "pairwise":
        return PairwiseScorer(Chat(settings), max(settings.context_size, 1))
    raise InputError(f"model: choose llm:listwise or llm:pairwise, not 'llm:{method}'.")


def _local_scorer(name: str, settings: Settings, is_sparse: bool = False) -> Scorer:
    from churim.rerank.cross import CrossScorer
    from churim.rerank.sparse import SparseEncoder, SparseScorer
    from churim.runtime.config import module_folders, why_torch_is_needed
    from churim.runtime.cross_encoder import CrossEncoder
    from churim.runtime.files import find_model
    from churim.runtime.torch_encoder import TorchEncoder, has_gpu

    files = find_model(name)
    if is_sparse or "SpladePooling" in module_folders(files):
        return SparseScorer(SparseEncoder(files, settings.precision))
    if reason := why_torch_is_needed(files, settings.trust_remote_code):
        return CrossScorer(TorchEncoder(files, settings, reason), settings.effort)
    if settings.device == "cuda" or (settings.device == "auto" and has_gpu()):
        return CrossScorer(TorchEncoder(files, settings, "on a GPU"), settings.effort)
    return CrossScorer(CrossEncoder(files, settings.precision), settings.effort)
