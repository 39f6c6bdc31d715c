"""Every choice that shapes a search, declared once for Python, the command line and the server."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from churim.core.checked import Checked
from churim.core.cutoff import Cutoff
from churim.core.errors import InputError

DEFAULT_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
DEFAULT_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Effort = Literal["auto", "full"]
Precision = Literal["int8", "float32"]
Retrieval = Literal["hybrid", "bm25", "dense"]
Merge = Literal["weighted", "rrf", "naive"]
Device = Literal["auto", "cpu", "cuda"]
LlmMethod = Literal["listwise", "pairwise"]
Profile = Literal["realtime", "interactive", "batch"]

# The usual pool, the pool's range and the time budget in milliseconds.
PROFILES: dict[Profile, tuple[int, range, float | None]] = {
    "realtime": (30, range(20, 51), 1000),
    "interactive": (100, range(50, 201), 3000),
    "batch": (300, range(200, 1001), None),
}
_FORMAT = 1


def sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit)) if logit >= 0 else math.exp(logit) / (1 + math.exp(logit))


def without_secrets(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@|\?[^#+]*", "", url) if "://" in url else url


class Calibration(Checked):
    """From logit to probability, for the one scorer whose `identity` is `scorer`."""

    scorer: str
    slope: float
    intercept: float

    def probability(self, logit: float) -> float:
        return sigmoid(self.slope * logit + self.intercept)


class Settings(Checked):
    model: str = DEFAULT_RERANKER
    precision: Precision = "int8"
    effort: Effort = "auto"
    rerank: bool = True
    retrieval: Retrieval = "hybrid"
    merge: Merge = "weighted"
    pool: int = Field(default=30, ge=1, le=10_000)
    prior_weight: float = Field(default=1.0, ge=0)
    top_k: int = Field(default=5, ge=0, le=10_000)
    cutoff: Cutoff = Cutoff()
    budget_ms: float | None = Field(default=None, ge=0)
    calibration: Calibration | None = None
    device: Device = "auto"
    trust_remote_code: bool = False
    chain_top: int = Field(default=10, ge=1)
    llm: LlmMethod | None = None
    llm_url: str | None = Field(default=None, pattern="^https?://")
    llm_model: str | None = None
    llm_max_tokens: int = Field(default=1024, ge=1)
    context_tokens: int = Field(default=2000, ge=50)
    timeout: float = Field(default=60, gt=0)
    """Seconds for one call to an LLM or a remote reranker."""

    def unfitted(self, **changes: Any) -> Self:
        """Without the calibration and cut-offs, which belong to one scorer. A change may be `None`."""
        return self.model_copy(update={"calibration": None, "cutoff": Cutoff(), **changes})

    def shown(self) -> dict[str, Any]:
        """For reports, which are passed around."""
        plain = self.model_dump(mode="json")
        return {name: without_secrets(own) if isinstance(own, str) else own for name, own in plain.items()}

    def but(self, profile: Profile | None = None, **changes: Any) -> Self:
        if profile is None:
            return super().but(**changes)
        if profile not in PROFILES:
            raise InputError(f"profile: choose from {', '.join(PROFILES)}, not {profile!r}.")
        pool, allowed, budget_ms = PROFILES[profile]
        changed = super().but(pool=pool).model_copy(update={"budget_ms": budget_ms}).but(**changes)
        if changed.pool not in allowed:
            raise InputError(f"pool: the {profile} profile takes {allowed[0]} to {allowed[-1]} candidates.")
        return changed

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        """From `path`, else from the file that `CHURIM_SETTINGS` names, else the defaults."""
        if not (path := path or os.environ.get("CHURIM_SETTINGS")):
            return cls()
        try:
            fields = json.loads(Path(path).read_bytes())
            if not isinstance(fields, dict) or fields.pop("format", _FORMAT) != _FORMAT:
                raise InputError(f"it is not a settings object of format {_FORMAT}; a newer one needs a newer Churim")
            return cls(**fields)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the settings in {path}: {error}") from error

    def save(self, path: str | Path) -> None:
        # Naming the model would chain it before an LLM that ran alone.
        fields = self.model_dump(mode="json", exclude={"model"} - self.model_fields_set if self.llm else None)
        Path(path).write_text(json.dumps({"format": _FORMAT, **fields}, indent=2) + "\n")
