import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

from churim import Index, Judgement, Reranker, sync
from churim.core.cache import cache_folder

L6 = "cross-encoder/ms-marco-MiniLM-L6-v2"
EXAMPLES = Path(__file__).parent.parent / "examples"

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, pytestconfig):
    """Keeps the tests out of the user's cache. Compiled models are slow to build, so they outlive the run."""
    cache = tmp_path_factory.mktemp("cache")
    (cache / "models").symlink_to(pytestconfig.cache.mkdir("models"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHURIM_CACHE", str(cache))
        patch.delenv("CHURIM_SETTINGS", raising=False)
        yield
    shutil.rmtree(cache)


@pytest.fixture(autouse=True)
def no_remembered_scores(private_cache):
    shutil.rmtree(cache_folder("scores"))


@pytest.fixture(scope="session")
def reranker():
    return Reranker()


@pytest.fixture(scope="session")
def full():
    return Reranker(effort="full")


@pytest.fixture(scope="session")
def manuals(tmp_path_factory):
    """The examples, indexed with vectors. Tests only read it."""
    index = Index(tmp_path_factory.mktemp("manuals"))
    sync(index, EXAMPLES / "manuals")
    return index


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path / "index")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Makes a random model of any BERT-like class, with a real vocabulary."""
    import torch
    import transformers

    def make(kind="BertForSequenceClassification", dtype="float32", **changes):
        folder = tmp_path_factory.mktemp("model")
        model_class = getattr(transformers, kind)
        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
        config = model_class.config_class(**sizes | {"num_labels": 1, "initializer_range": 0.2} | changes)
        torch.manual_seed(0)
        model_class(config).to(getattr(torch, dtype)).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(L6).save_pretrained(folder)
        return folder

    return make


class Scripted:
    """A scorer with chosen logits by document id, to stage each way of losing an answer."""

    name = "scripted"
    order_only = False

    def __init__(self, logits, default=0.0):
        self.logits, self.default, self.seen = logits, default, []
        self.identity = repr((logits, default))

    def score(self, query, candidates, deadline=None, cancel=None):
        self.seen += candidates
        logits = [self.logits.get(c.key, self.logits.get(c.id, self.default)) for c in candidates]
        return [Judgement(logit) if isinstance(logit, int | float) else logit for logit in logits]


class Listed:
    """A user's retriever that returns what it was given, eligible or not."""

    def __init__(self, passages, name="mine"):
        self.passages, self.name = passages, name

    def retrieve(self, query, eligibility, limit):
        return self.passages


def churim(*arguments, stdin=b"", status=0, **environment):
    """Runs the command, and returns its output: parsed under --json, else both streams as text."""
    command = [sys.executable, "-m", "churim", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, env=os.environ | {"COLUMNS": "120"} | environment)
    assert done.returncode == status, done.stderr.decode()
    assert b"Traceback" not in done.stderr
    return json.loads(done.stdout) if "--json" in arguments and status < 2 else (done.stdout + done.stderr).decode()


def ids(hits):
    return [hit.id for hit in hits]
