"""Every choice that shapes a search, declared once for Python, the command line and the server."""

import json
import math
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field

from churim.core.cutoff import Cutoff
from churim.core.errors import InputError
from churim.core.validation import Group, ValidatedModel

DEFAULT_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
DEFAULT_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_POOL = 30
DEFAULT_TOP_K = 5
_FORMAT = 2  # format 1 only lacks fields that have defaults

Effort = Literal["auto", "full"]
Precision = Literal["int8", "float32"]
Retrieval = Literal["hybrid", "bm25", "dense"]
Merge = Literal["weighted", "rrf", "naive"]
Device = Literal["auto", "cpu", "cuda"]
LlmMethod = Literal["listwise", "pairwise"]
Profile = Literal["realtime", "interactive", "batch"]


class _Preset(NamedTuple):
    pool: int
    allowed_pools: range
    budget_ms: float | None


_PROFILES: dict[Profile, _Preset] = {
    "realtime": _Preset(30, range(20, 51), 1000),
    "interactive": _Preset(100, range(50, 201), 3000),
    "batch": _Preset(300, range(200, 1001), None),
}


def sigmoid(logit: float) -> float:
    """Maps a logit to 0..1 without overflow.

    Args:
        logit: Any finite number.
    """
    return 1 / (1 + math.exp(-logit)) if logit >= 0 else math.exp(logit) / (1 + math.exp(logit))


def without_secrets(url: str) -> str:
    """Removes the password and the query string, so that a URL can be shown.

    Args:
        url: A URL. Any other text is returned as it is.
    """
    return re.sub(r"(?<=://)[^/]*@|\?[^#+]*", "", url) if "://" in url else url


def _absolute(path: Path | str | None) -> Path | None:
    """Saved settings then name the same file from any folder."""
    return Path(path).absolute() if path else None


class Calibration(ValidatedModel):
    """Turns one scorer's logits into probabilities (Platt scaling).

    Args:
        scorer: The `identity` of the scorer that it was fitted for.
        slope: Multiplies the logit.
        intercept: Is then added.
    """

    scorer: str
    slope: float
    intercept: float

    def probability(self, logit: float) -> float:
        """Returns how likely a top hit is to be right.

        Args:
            logit: The hit's logit.
        """
        return sigmoid(self.slope * logit + self.intercept)


class Settings(ValidatedModel):
    """The settings of reranking, searching and answering.

    Each field's description is its help, in `help(Pipeline)` and on the command line. A field that is marked with a
    `Group` is an option of every command that offers that group.
    """

    model: Annotated[str | None, Group.MODEL] = Field(
        default=None,
        description="A hub id, a folder, splade:NAME or a URL; CHEAP+COSTLY chains two. Default: mMiniLM.",
    )
    precision: Annotated[Precision, Group.MODEL] = Field(
        default="int8", description="How weights are stored. On a GPU, int8 means half precision."
    )
    device: Annotated[Device, Group.MODEL] = Field(
        default="auto", description="Where the model runs. auto takes a GPU if there is one, with the torch extra."
    )
    trust_remote_code: Annotated[bool, Group.MODEL] = Field(
        default=False, description="Run the code that a model brings."
    )

    llm: Annotated[LlmMethod | None, Group.LLM] = Field(
        default=None, description="Rerank with the LLM: alone, or after the model if one is named."
    )
    llm_url: Annotated[str | None, Group.LLM] = Field(
        default=None, pattern="^https?://", description="An OpenAI-compatible base URL. Key: $CHURIM_LLM_API_KEY."
    )
    llm_model: Annotated[str | None, Group.LLM] = Field(default=None, description="The LLM's name at that URL.")
    llm_max_tokens: Annotated[int, Group.LLM] = Field(default=1024, ge=1, description="The LLM's longest reply.")
    chain_top: Annotated[int, Group.LLM] = Field(
        default=10, ge=1, description="How many candidates the costly end of a chain gets."
    )
    timeout: Annotated[float, Group.LLM] = Field(
        default=60, gt=0, description="Seconds for one call to an LLM or a remote reranker."
    )

    effort: Annotated[Effort, Group.RERANKING] = Field(
        default="auto", description="auto reads the parts of a long text that matter; full reads everything."
    )
    budget_ms: Annotated[float | None, Group.RERANKING] = Field(
        default=None, ge=0, description="Return within this time. Candidates that were not reached stay unread."
    )
    top_k: Annotated[int | None, Group.RERANKING] = Field(
        default=None, ge=0, le=10_000, description=f"The most hits. Default: {DEFAULT_TOP_K} in search, all in rerank."
    )
    cutoff: Annotated[Cutoff, Group.RERANKING] = Field(default=Cutoff(), description="Thresholds that hits must pass.")
    calibration: Annotated[Calibration | None, Group.RERANKING] = Field(
        default=None, description="From `churim tune`. It gives each hit a probability."
    )

    retrieval: Annotated[Retrieval, Group.SEARCH] = Field(
        default="hybrid", description="Which of the index's retrievers run."
    )
    synonyms: Annotated[Path | str | None, AfterValidator(_absolute), Group.SEARCH] = Field(
        default=None, description="A text file with one group of synonyms on each line, such as: 법카, 법인카드"
    )
    merge: Annotated[Merge, Group.SEARCH] = Field(
        default="weighted", description="How the retrievers' lists are merged."
    )
    pool: Annotated[int | None, Group.SEARCH] = Field(
        default=None, ge=1, le=10_000, description=f"How many passages are reranked. Default: {DEFAULT_POOL}."
    )
    rerank: Annotated[bool, Group.SEARCH] = Field(
        default=True, description="Whether to rerank, or to keep the first stage's order."
    )
    prior_weight: Annotated[float, Group.SEARCH] = Field(
        default=1.0, ge=0, description="How much the first stage's scores count beside the reranker's."
    )
    bm25_weight: Annotated[float, Group.SEARCH] = Field(
        default=2.5, ge=0, description="The logits for one unit of BM25 evidence."
    )
    cosine_weight: Annotated[float, Group.SEARCH] = Field(
        default=6.0, ge=0, description="The logits between an unrelated passage's cosine and a cosine of 1."
    )
    name_weight: Annotated[float, Group.SEARCH] = Field(
        default=4.0, ge=0, description="The logits for a file or an article that the question names in full."
    )
    auto_cut: Annotated[bool, Group.SEARCH] = Field(
        default=True, description="Leave out hits far below the best, and all of them if none is relevant."
    )
    min_relevance: Annotated[float, Group.SEARCH] = Field(
        default=1.0, description="The relevance that the best hit needs, in logits above an unrelated text."
    )
    context_tokens: Annotated[int, Group.SEARCH] = Field(
        default=2000, ge=50, description="The most tokens that an answer is written from."
    )

    @property
    def pool_size(self) -> int:
        """How many passages a search reranks: `pool` or its default, and at least the `top_k` that was asked for."""
        return max(self.pool or DEFAULT_POOL, self.top_k or 0)

    @property
    def context_size(self) -> int:
        """The most passages that a search delivers: `top_k` or its default."""
        return DEFAULT_TOP_K if self.top_k is None else self.top_k

    def with_changes(self, profile: Profile | None = None, **changes: Any) -> Self:
        """Returns a validated copy.

        Args:
            profile: Sets the pool and the time budget together.
            changes: New values by field, which win over the profile's. `None` leaves a field as it is.
        """
        if profile is None:
            return super().with_changes(**changes)
        if profile not in _PROFILES:
            raise InputError(f"profile: choose from {', '.join(_PROFILES)}, not {profile!r}.")
        preset = _PROFILES[profile]
        changed = self.model_copy(update={"pool": preset.pool, "budget_ms": preset.budget_ms}).with_changes(**changes)
        if changed.pool not in preset.allowed_pools:
            fewest, most = preset.allowed_pools[0], preset.allowed_pools[-1]
            raise InputError(f"pool: the {profile} profile takes {fewest} to {most} candidates.")
        return changed

    def without_fitted(self, **changes: Any) -> Self:
        """Returns a copy without the calibration and the cut-offs, which hold for one scorer only.

        Args:
            changes: Further values by field. Here `None` is a value.
        """
        return self.model_copy(update={"calibration": None, "cutoff": Cutoff(), **changes})

    def shown(self) -> dict[str, Any]:
        """Returns the values that a search uses, without any secret in a URL, for reports and pages."""
        values = self.model_dump(mode="json") | {"pool": self.pool_size, "top_k": self.context_size}
        if not self.model and not self.llm:
            values["model"] = DEFAULT_RERANKER
        return {name: without_secrets(value) if isinstance(value, str) else value for name, value in values.items()}

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        """Reads saved settings.

        Args:
            path: The file. Default: the one that `CHURIM_SETTINGS` names, and without that the default settings.
        """
        path = path or os.environ.get("CHURIM_SETTINGS")
        if not path:
            return cls()
        try:
            fields = json.loads(Path(path).read_bytes())
            if not isinstance(fields, dict) or fields.pop("format", _FORMAT) not in range(1, _FORMAT + 1):
                raise InputError(
                    f"it is not a settings object up to format {_FORMAT}; a newer one needs a newer Churim"
                )
            return cls(**fields)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the settings in {path}: {error}") from error

    def save(self, path: str | Path) -> None:
        """Writes the settings as JSON, from which `load` gives equal ones.

        Args:
            path: The file. One that holds anything but settings is left alone, with an `InputError`.
        """
        if Path(path).is_file() and Path(path).stat().st_size:
            try:
                self.load(path)
            except InputError as error:
                raise InputError(
                    f"{path} is not a settings file, and would be overwritten. Name another file."
                ) from error
        fields = {"format": _FORMAT, **self.model_dump(mode="json")}
        Path(path).write_text(json.dumps(fields, indent=2) + "\n")
