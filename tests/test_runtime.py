import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from conftest import L6
from sentence_transformers import CrossEncoder, SentenceTransformer

from churim import ChurimError, Reranker
from churim.core.cache import cache_folder
from churim.core.settings import DEFAULT_EMBEDDER, DEFAULT_RERANKER
from churim.runtime.build_cache import cached_build
from churim.runtime.embedder import LocalEmbedder
from churim.runtime.executor import run_tasks, usable_cpus

ENGLISH = [
    ("how long is the warranty", "Every product is covered for two years."),
    ("how long is the warranty", "The canteen opens at noon. " * 150),
    ("why " * 700, "A short text."),
    ("what is a router " * 100, "It forwards packets between networks. " * 60),
    ("what is a router " * 150, "It forwards packets between networks. " * 50),
]
KOREAN = [("환불 기간은?", "환불은 7일 이내"), ("환불 기간은?", "오늘은 맑음")]


@pytest.mark.parametrize(
    ("model", "pairs", "int8_error"), [(L6, ENGLISH, 0.15), (DEFAULT_RERANKER, ENGLISH + KOREAN, 0.3)]
)
def test_predict_equals_sentence_transformers(model, pairs, int8_error):
    expected = CrossEncoder(model).predict(pairs)
    assert Reranker(model, precision="float32").predict(pairs) == pytest.approx(expected, abs=1e-3)
    assert np.abs(Reranker(model).predict(pairs) - expected).mean() < int8_error


@pytest.mark.parametrize(
    "shape",
    [
        {},  # one logit, which sentence-transformers squashes by default
        {"num_labels": 2},
        {"kind": "XLMRobertaForSequenceClassification", "max_position_embeddings": 514, "pad_token_id": 0},
    ],
)
def test_heads_and_activations_follow_the_models_files(tiny_model, shape):
    folder = tiny_model(**shape)
    expected = CrossEncoder(str(folder)).predict(ENGLISH[:2])
    assert Reranker(folder, precision="float32").predict(ENGLISH[:2]) == pytest.approx(expected, abs=1e-4)


def test_two_logits_rank_by_the_odds_of_the_second(tiny_model):
    reranker = Reranker(tiny_model(num_labels=2), precision="float32")
    [(no, yes)] = reranker.predict(ENGLISH[:1])
    assert reranker.rerank(ENGLISH[0][0], [ENGLISH[0][1]])[0].logit == pytest.approx(yes - no, abs=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_weights_load(tiny_model, dtype):
    expected = Reranker(tiny_model(), precision="float32").predict(ENGLISH[:1])
    assert Reranker(tiny_model(dtype=dtype), precision="float32").predict(ENGLISH[:1]) == pytest.approx(
        expected, abs=0.02
    )


def test_seven_bit_weights_serve_a_cpu_whose_products_overflow(tiny_model, monkeypatch):
    folder = tiny_model(num_hidden_layers=4)
    expected = Reranker(folder, precision="float32").predict(ENGLISH)
    usual = Reranker(folder)
    monkeypatch.setattr("churim.runtime.model.weight_bits", lambda: 7)
    narrow = Reranker(folder)
    assert narrow.predict(ENGLISH) == pytest.approx(expected, abs=0.03)
    assert narrow.identity == usual.identity


def test_embeddings_match_sentence_transformers():
    texts = ["환불은 7일 이내에 신청합니다.", "Hold the button for ten seconds."]
    expected = SentenceTransformer(DEFAULT_EMBEDDER).encode(texts, normalize_embeddings=True)
    assert (LocalEmbedder(DEFAULT_EMBEDDER).passages(texts) * expected).sum(axis=1).min() > 0.998


def test_the_embedder_sees_past_its_own_length():
    embedder, opening = LocalEmbedder(DEFAULT_EMBEDDER), "This page is reviewed by the team every quarter. " * 15
    tigers, taxes = embedder.passages(
        [opening + "Tigers hunt deer at night. " * 9, opening + "Taxes are due in May. " * 9]
    )
    assert embedder.query("What do tigers eat?") @ (tigers - taxes) > 0.1


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"kind": "BertModel"}, "no ranking head"),
        ({"kind": "BertForMaskedLM"}, "no ranking head"),
        ({"num_labels": 3}, "3 classes"),
    ],
)
def test_an_unfit_model_is_refused_by_name(tiny_model, shape, message):
    folder = tiny_model(**shape)
    with pytest.raises(ChurimError, match=message) as refusal:
        Reranker(folder)
    assert str(folder) in str(refusal.value)


def test_damaged_or_missing_model_files_are_named(tiny_model):
    folder = tiny_model()
    os.truncate(folder / "model.safetensors", 100)
    with pytest.raises(ChurimError, match=r"model\.safetensors is damaged"):
        Reranker(folder)
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ChurimError, match=r"lacks tokenizer\.json"):
        Reranker(folder)


@pytest.mark.parametrize("name", ["graph.onnx", "resumption.bin", "words.npy", "checksums.json"])
def test_a_damaged_compiled_file_is_rebuilt(tiny_model, tmp_path, monkeypatch, name):
    monkeypatch.setenv("CHURIM_CACHE", str(tmp_path))
    folder = tiny_model()
    expected = Reranker(folder).predict(ENGLISH[:1])
    path = next(cache_folder("models").glob("*/graph.onnx")).with_name(name)
    path.write_bytes(path.read_bytes()[:10] + bytes(path.stat().st_size - 10))
    assert Reranker(folder).predict(ENGLISH[:1]) == expected


def test_a_retrained_model_in_the_same_folder_is_compiled_again(tiny_model):
    folder = tiny_model()
    before = Reranker(folder).predict(ENGLISH[:1])
    shutil.copy(tiny_model(initializer_range=0.1) / "model.safetensors", folder)
    assert Reranker(folder).predict(ENGLISH[:1]) != before


def test_processes_may_start_at_once_without_torch_or_lancedb(tiny_model, tmp_path):
    script = (
        f"import sys, churim; print(churim.Reranker({str(tiny_model())!r}).rerank('a', ['b'])[0].logit);"
        "assert not {'torch', 'lancedb'} & set(sys.modules)"
    )
    environment = os.environ | {"CHURIM_CACHE": str(tmp_path)}
    started = [subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE) for _ in "ab"]
    logits = {json.loads(process.communicate()[0]) for process in started}
    assert len(logits) == 1
    assert [process.returncode for process in started] == [0, 0]
    assert len(list(tmp_path.glob("models/*/graph.onnx"))) == 1


def test_a_cached_model_needs_no_network(reranker, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    assert Reranker().predict(KOREAN).tolist() == reranker.predict(KOREAN).tolist()
    assert not attempts


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 32),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 32),
        ({}, 32),
    ],
)
def test_threads_follow_the_containers_quota(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(32), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cpus(tmp_path) == expected


def test_cancelled_work_is_not_started():
    cancel, done = threading.Event(), []

    def task():
        done.append(time.monotonic())
        cancel.set()
        return []

    run_tasks([task] * 5000, cancel=cancel)
    assert 1 <= len(done) < 5000


def test_a_new_build_drops_compiled_models_that_nobody_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("CHURIM_CACHE", str(tmp_path))
    unused, used = (cached_build(key, lambda folder: (folder / "file").touch()) for key in ("unused", "used"))
    for folder in (unused, used):
        os.utime(folder / "checksums.json", (0, 0))
    for key in ("used", "new"):
        cached_build(key, lambda folder: (folder / "file").touch())
    assert (unused.exists(), used.exists()) == (False, True)


def test_the_default_models_share_one_vocabulary():
    assert LocalEmbedder(DEFAULT_EMBEDDER).model.tokenizer is Reranker().scorer.model.tokenizer
