import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import L6, Listed, Scripted, ids
from servers import scripted

from churim import Chain, ChurimError, ChurimWarning, Cutoff, Document, LogitScale, Passage, Pipeline, Reranker
from churim.evaluation.score_cache import CachedScorer
from churim.protocols import logit_scale
from churim.rerank.sparse import SparseScorer
from churim.runtime import torch_encoder

QUERY = "how long do refunds take"
TEXTS = ["It is sunny today.", "Refunds take seven days to reach your card.", "Money is returned within a week."]
LONG = "The committee reviews this page every quarter. " * 150 + TEXTS[1]
BERT = "google-bert/bert-base-uncased"


def in_input_order(hits):
    return [hit.logit for hit in sorted(hits, key=lambda hit: hit.index)]


def test_a_chain_gives_the_costly_scorer_the_best_few():
    cheap, costly = Scripted({"c": 3, "b": 2, "d": 1}), Scripted({"b": -1, "c": -5})
    found = Listed([Passage(name, name) for name in "abcd"])
    hits = Pipeline(None, Chain(cheap, costly, 2), retrievers=[found], prior_weight=0).search("q").hits
    assert [(hit.id, hit.logit) for hit in hits] == [("b", -1), ("c", -5), ("d", None), ("a", None)]
    assert ids(costly.seen) == ["c", "b"]


@pytest.mark.parametrize(
    ("cheap", "costly", "note"),
    [({"2": None}, {}, "left 1 of its 3"), ({}, {"1": None}, "left 1 of its 2")],
)
def test_a_chain_says_which_end_ran_out_of_time(cheap, costly, note):
    with pytest.warns(ChurimWarning, match="ran out of time"):
        hits = Reranker(Chain(Scripted(cheap), Scripted(costly), 2)).rerank(QUERY, TEXTS)
    assert len(hits) == 3
    assert note in hits.notes[0]


def test_a_cross_encoders_scale_brackets_its_logits_and_passes_through_a_chain(reranker):
    unrelated, answer, _ = in_input_order(reranker.rerank(QUERY, TEXTS))
    scale = reranker.scale
    assert unrelated < scale.unrelated + scale.width / 4 < answer < scale.certain + 1
    assert CachedScorer(Reranker(Chain(Scripted({}), reranker))).scale == scale
    assert Reranker(Chain(reranker, Scripted({}))).scale is None


def remote_scores(score_of):
    def reply(body):
        scores = [score_of(body["query"], text) for text in body["documents"]]
        return {"results": [{"index": index, "relevance_score": score} for index, score in enumerate(scores)]}

    return scripted(reply)


@pytest.mark.filterwarnings("ignore::churim.ChurimWarning")
@pytest.mark.parametrize(("prefix", "first", "logit"), [("", "0.5", 0), ("", "-3", 0.5), ("logits:", "0.5", 0.5)])
def test_a_remote_scorers_scale_never_changes(prefix, first, logit):
    with remote_scores(lambda _, text: float(text)) as remote:
        reranker = Reranker(prefix + remote.url)
        reranker.rerank("q", [first])
        before = reranker.rerank("q", ["0.5"])
        mixed = reranker.rerank("q", ["-2", "3", "0.5", "-1", "4"])
        after = reranker.rerank("q", ["0.5"])
    assert before[0].logit == mixed[2].logit == after[0].logit == pytest.approx(logit)
    assert [hit.text for hit in mixed] == ["4", "3", "0.5", "-1", "-2"]
    assert bool(mixed.notes) == (logit == 0)


def test_a_remote_scorer_is_measured_once_and_only_when_asked():
    with remote_scores(lambda query, text: 6 if query in text else -4) as remote:
        reranker = Reranker(remote.url)
        assert remote.seen == []
        assert [reranker.scale, reranker.scale] == [LogitScale(-4, 6)] * 2
    assert len(remote.seen) == 1


def test_splade_equals_sentence_transformers():
    from sentence_transformers import SparseEncoder

    oracle, reranker = SparseEncoder(BERT, device="cpu"), Reranker(f"splade:{BERT}", precision="float32")
    vectors, model = oracle.encode([QUERY, *TEXTS]).to_dense().numpy(), reranker.scorer._model
    ours = [model.weights(*model.windows(text)) for text in [QUERY, *TEXTS]]
    np.testing.assert_allclose(ours, vectors, atol=1e-4)
    hits = reranker.rerank(QUERY, TEXTS)
    assert in_input_order(hits) == pytest.approx(vectors[1:] @ vectors[0], rel=1e-4)
    strongest = np.argsort(-vectors[0] * vectors[1 + hits[0].index])[:10]
    assert [term for term, _ in hits[0].terms] == oracle.tokenizer.convert_ids_to_tokens(strongest.tolist())
    assert 1 > hits[0].score > hits[1].score > 0


def test_splade_keeps_vectors_within_a_bound(tiny_model):
    folder = tiny_model("BertForMaskedLM")
    with pytest.raises(ChurimError, match="splade:"):
        Reranker(folder)
    reranker = Reranker(f"splade:{folder}")
    first, again = (reranker.rerank(QUERY, [*TEXTS, LONG]) for _ in range(2))
    assert (first == again, first.tokens > 1000, again.tokens) == (True, True, 0)
    [itself] = reranker.score(QUERY, [Document("query", QUERY)]).judgements
    assert logit_scale(reranker, [itself]) == LogitScale(0, pytest.approx(itself.logit))
    bounded = Reranker(scorer := SparseScorer(reranker.scorer._model, cache_bytes=600_000))
    assert bounded.rerank(QUERY, [*TEXTS, LONG]) == first
    assert len(scorer._cache) < 4


@pytest.fixture(params=["modernbert", "deberta", "qwen3", "stack"])
def uncovered(request, tiny_model):
    import sentence_transformers
    import transformers
    from sentence_transformers.base.modules import Dense, Transformer
    from sentence_transformers.sentence_transformer.modules import Pooling

    if request.param == "modernbert":
        special = {
            "pad_token_id": 0,
            "cls_token_id": 101,
            "sep_token_id": 102,
            "bos_token_id": 101,
            "eos_token_id": 102,
        }
        return tiny_model("ModernBertForSequenceClassification", vocab_size=30522, **special)
    if request.param == "deberta":
        return tiny_model("DebertaV2ForSequenceClassification", vocab_size=30522, pooler_hidden_size=32)
    if request.param == "stack":
        folder = tiny_model("BertModel")
        head = Dense(32, 1, activation_function=None, module_output_name="scores")
        sentence_transformers.CrossEncoder(modules=[Transformer(str(folder)), Pooling(32), head]).save(str(folder))
        return folder
    folder = tiny_model("Qwen3ForCausalLM", vocab_size=30522, num_key_value_heads=2, head_dim=16)
    tokenizer = transformers.AutoTokenizer.from_pretrained(L6)
    tokenizer.chat_template = (
        "{% for message in messages %}{{ message.role }}: {{ message.content }} [SEP] {% endfor %} answer:"
    )
    tokenizer.save_pretrained(folder)
    return folder


def test_other_architectures_run_through_torch_with_excerpts_and_cutoffs(uncovered, monkeypatch):
    import torch
    from sentence_transformers import CrossEncoder

    oracle, reranker, pairs = CrossEncoder(str(uncovered)), Reranker(uncovered), [(QUERY, text) for text in TEXTS]
    expected = pytest.approx(oracle.predict(pairs, activation_fn=torch.nn.Identity()), abs=1e-4)
    assert in_input_order(reranker.rerank(QUERY, TEXTS)) == expected
    assert reranker.predict(pairs) == pytest.approx(oracle.predict(pairs), abs=1e-4)
    [hit] = reranker.rerank(QUERY, [LONG])
    assert hit.read < 0.5
    assert Reranker(uncovered, effort="full").rerank(QUERY, [LONG])[0].read == 1
    assert len(reranker.rerank(QUERY, TEXTS, cutoff=Cutoff(min_normalized=1))) == 1
    monkeypatch.setitem(torch_encoder.BATCH_TOKENS, "cpu", 100)  # as on a GPU
    assert list(reranker.scorer.model.batches([50, 10, 200, 30, 20])) == [[1, 4, 3], [0], [2]]
    assert in_input_order(reranker.rerank(QUERY, TEXTS)) == expected


def test_without_the_extra_the_error_names_it(tiny_model):
    folder = tiny_model("DebertaV2ForSequenceClassification")
    program = "import sys; sys.modules['torch'] = None; from churim.cli import main; main()"
    command = [sys.executable, "-c", program, "rerank", "q", "--model", folder]
    done = subprocess.run(command, input="a", capture_output=True, text=True)
    assert (done.returncode, "torch extra" in done.stderr) == (2, True)


def test_a_models_own_code_runs_only_when_allowed(tiny_model, tmp_path):
    folder, mark = tiny_model(), tmp_path / "ran"
    (folder / "own.py").write_text(
        f"open({str(mark)!r}, 'w').close()\n"
        "from transformers import BertForSequenceClassification\n"
        "class Own(BertForSequenceClassification): pass\n"
    )
    custom_code = {"architectures": ["Own"], "auto_map": {"AutoModelForSequenceClassification": "own.Own"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | custom_code))
    with pytest.raises(ChurimError, match="--trust-remote-code"):
        Reranker(folder)
    assert not mark.exists()
    assert len(Reranker(folder, trust_remote_code=True).rerank(QUERY, TEXTS)) == 3
    assert mark.exists()
