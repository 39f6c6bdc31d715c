import csv
import json
import random
import subprocess
import sys
from itertools import product

import pytest
from conftest import churim
from safetensors.numpy import load_file

from churim import ChurimError, Document, Settings
from churim.evaluation import Label, Question, evaluate
from churim.evaluation.corpus import Corpus
from churim.evaluation.dataset import Dataset
from churim.evaluation.runner import Runner
from churim.training import Schedule, fitting, train
from churim.training.comparison import verdict
from churim.training.mining import _spread, mine
from churim.training.splits import read_labelled_pairs, split_for_training

TOPICS = [f"{colour} {thing}" for colour in ("red", "blue", "green", "black") for thing in "abcdefghijklmno"]
QUICK = Schedule(learning_rate=3e-3, frozen=0, epochs=2)


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("Question", "Document", "Label"), *rows])
    return path


@pytest.fixture
def rows(tmp_path):
    kinds = (("official", 1), ("rumour", 0), ("gossip", 0), ("draft", 0))
    return write_rows(tmp_path / "rows.csv", [(t, f"{word} {t}", label) for t in TOPICS for word, label in kinds])


@pytest.fixture(scope="module")
def base(tiny_model):
    return tiny_model()


def test_the_command_trains_a_model_that_loads_everywhere(rows, base, tmp_path):
    from sentence_transformers import CrossEncoder

    command = ["train", rows, "--model", base, "--out", out := tmp_path / "tuned"]
    found = churim(*command, "--learning-rate", 3e-3, "--frozen", 0, "--json")
    result = found["results"]["rerank"]
    assert (found["outcome"], found["queries"], found["trained_on"]) == ("better", 15, 45)
    assert result["after"]["nDCG@10"] > 0.95 > result["before"]["nDCG@10"]
    assert found["verdict"] in (out / "README.md").read_text()
    table = "bert.embeddings.word_embeddings.weight"
    assert (load_file(out / "model.safetensors")[table] == load_file(base / "model.safetensors")[table]).all()
    program = (
        "import sys; sys.modules['torch'] = None; import churim;"
        "print(churim.Reranker(sys.argv[1], precision='float32').predict(('red a', 'official red a')))"
    )
    without_torch = float(subprocess.check_output([sys.executable, "-c", program, out]))
    assert without_torch == pytest.approx(CrossEncoder(str(out)).predict(("red a", "official red a")), abs=1e-4)
    assert "--overwrite" in churim(*command, status=2)


@pytest.mark.parametrize("loss", ["bce", "listwise"])
def test_an_interrupted_run_resumes_to_the_same_weights(rows, base, tmp_path, monkeypatch, loss):
    monkeypatch.setattr(fitting, "_STEPS_A_CHECKPOINT", 5)
    options, steps = {"model": str(base), "schedule": QUICK.with_changes(loss=loss)}, []

    def interrupt(task, done, total):
        if task == "Training":
            steps.append(done)
            if len(steps) == 8:
                raise KeyboardInterrupt

    whole = train(rows, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train(rows, tmp_path / "resumed", progress=interrupt, **options)
    assert not (tmp_path / "resumed").exists()
    resumed = train(rows, tmp_path / "resumed", progress=interrupt, **options)
    assert steps[7:9] == [8, 6]
    assert len({(job.folder / "model.safetensors").read_bytes() for job in (whole, resumed)}) == 1
    assert resumed.findings["outcome"] == "better"


def test_overlap_between_splits_is_dropped_and_said(base, tmp_path):
    (folder := tmp_path / "beir" / "qrels").mkdir(parents=True)
    questions = [*TOPICS[:40], TOPICS[0].upper()]
    for name, texts in (("corpus", [f"about {topic}" for topic in TOPICS]), ("queries", questions)):
        lines = (json.dumps({"_id": str(n), "text": text}) for n, text in enumerate(texts))
        (folder.parent / f"{name}.jsonl").write_text("\n".join(lines))
    for split, numbers in (("train", range(30)), ("test", range(30, 41))):
        (folder / f"{split}.tsv").write_text(
            "query-id\tcorpus-id\tscore\n" + "".join(f"{n}\t{n % 40}\t1\n" for n in numbers)
        )
    result = train(folder.parent, tmp_path / "out", model=str(base), schedule=Schedule(epochs=1))
    assert (result.findings["trained_on"], result.findings["queries"]) == (29, 11)
    assert "1 training questions are also in the test split" in result.findings["notes"][0]
    leaky = evaluate(folder.parent, split="train", model=str(result.folder))
    assert "trained on 29 of these questions" in " ".join(leaky.notes)
    with pytest.raises(ChurimError, match="would prove nothing"):
        train(folder.parent, tmp_path / "other", split="test")


def test_repeated_questions_stay_on_one_side(tmp_path):
    pairs = [
        (text, f"{word} {t}", label) for t in TOPICS for text in (t, t.upper()) for word, label in (("a", 1), ("b", 0))
    ]
    questions, run = read_labelled_pairs(write_rows(tmp_path / "rows.csv", pairs))
    split = split_for_training(Dataset(questions, Corpus(run=run)))
    sides = [{question.text.lower() for question in side} for side in (split.training, split.held_out)]
    assert (len(sides[0]), len(sides[1]), sides[0] & sides[1]) == (45, 15, set())


def test_mining_spares_copies_and_twins_answers_and_shows_all_in_one_view(index, reranker):
    filler = "The committee reviews this page every quarter and files its minutes. " * 20
    answer = f"{filler}Visitors pay two dollars an hour for parking."
    texts = {"answer": answer, "copy": f"{answer}!", "twin": "Parking for visitors is cheap."}
    texts |= {f"wrong{n}": f"{filler}Lines on parking level {n} get paint." for n in range(2)}
    index.add([Document(name, text) for name, text in texts.items()])
    asked = "How much do visitors pay for parking?"
    corpus = Corpus(index)
    dataset = Dataset(
        [Question("1", asked, (Label("answer"),)), Question("2", asked.upper(), (Label("twin"),))], corpus
    )
    example = mine(Runner(corpus, Settings()), dataset.questions(), reranker.scorer, 5, 0)[0]
    assert example.labels == (1, 0, 0)
    assert ["two dollars" in text for text in example.texts] == [True, False, False]
    lengths = list(map(len, example.texts))
    assert max(lengths) < min(len(answer) * 0.7, 1.3 * min(lengths))


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([(topic, topic, 1) for topic in TOPICS], "no row labelled 0"),
        ([("q", "a", 1), ("q", "b", 0)], "at least 20"),
        ([("q", "a", 1), ("q", "a", 0)], "opposite label"),
        ([("q", "a", "maybe")], "line 2"),
    ],
)
def test_unusable_labels_are_refused_before_training(tmp_path, pairs, message):
    with pytest.raises(ChurimError, match=message):
        train(write_rows(tmp_path / "rows.csv", pairs), tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reranker": "./no/such/model"}, "not a folder"),
        ({"reranker": None}, "base model"),
        ({"budget_ms": 100}, "budget_ms"),
        ({"prior_weight": 2}, "no first stage"),
        ({"report_split": "dev"}, "split 'dev'"),
    ],
)
def test_no_argument_is_ignored(rows, tmp_path, arguments, message):
    with pytest.raises(ChurimError, match=message):
        train(rows, tmp_path / "out", **arguments)


def test_a_model_folder_that_holds_the_labels_is_never_replaced(rows, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(ChurimError, match="would delete an input"):
        train(rows, tmp_path, overwrite=True)


def test_a_folder_that_is_no_model_is_never_replaced(rows, tmp_path):
    with pytest.raises(ChurimError, match="is not a model"):
        train(rows, tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("gains", "outcome"),
    [((0.05, 0.03), "better"), ((0.01, 0.0), "unproven"), ((0.05, -0.01), "worse"), ((-0.001, -0.001), "worse")],
)
def test_only_a_clear_gain_is_called_a_success(gains, outcome):
    gains = [{"gain": {"mean": gain, "low": gain - 0.02, "high": gain + 0.02}} for gain in gains]
    assert verdict(dict(zip(("rerank", "search"), gains, strict=True)), 100)["outcome"] == outcome


def test_negatives_come_from_the_whole_pool_and_never_twice():
    chance = random.Random(0)
    bands = [set(band) for band in zip(*(_spread(range(30), 3, chance) for _ in range(300)), strict=True)]
    assert bands == [set(range(3)), set(range(3, 10)), set(range(10, 30))]
    for size, count in product(range(35), range(-2, 35)):
        assert len(set(_spread(range(size), count, chance))) == max(min(size, count), 0)
