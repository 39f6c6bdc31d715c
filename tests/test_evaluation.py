import csv
import inspect
import json
import random
from datetime import date

import pytest
import pytrec_eval
from conftest import EXAMPLES, Listed, Scripted
from hypothesis import given
from hypothesis import strategies as st

from churim import ChurimError, Cutoff, Document, Judgement, LogitScale, Passage, Pipeline
from churim.core.trace import find_logged
from churim.evaluation import Label, Question, evaluate, explain, explain_trace, load_questions, tune
from churim.evaluation.metrics import measure
from churim.evaluation.runs import read_run


def ask(text, *labels, name="q", **fields):
    return Question(name, text, labels, **fields)


class Scaled(Scripted):
    """Declares a scale, so that the default cut applies."""

    scale = LogitScale(-8, 10)


def write(path, text):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text(text, encoding="utf-8")
    return path


def beir(folder, documents, queries, qrels):
    for name, texts in (("corpus", documents), ("queries", queries)):
        write(folder / f"{name}.jsonl", "".join(json.dumps({"_id": k, "text": v}) + "\n" for k, v in texts.items()))
    rows = "".join(f"{query}\t{name}\t{grade}\n" for query, grades in qrels.items() for name, grade in grades.items())
    write(folder / "qrels" / "test.tsv", "query-id\tcorpus-id\tscore\n" + rows)
    return folder


def trec(path, run):
    return write(
        path, "".join(f"{q} Q0 {d} 1 {score} tag\n" for q, scores in run.items() for d, score in scores.items())
    )


@pytest.mark.parametrize("seed", range(5))
def test_figures_equal_trec_evals_with_ties_grades_and_absent_queries(tmp_path, seed):
    chance, names = random.Random(seed), [f"문서 {number}" for number in range(40)]
    qrels = {f"q{n}": {name: chance.randrange(4) for name in chance.sample(names, 5)} for n in range(12)}
    run = {q: {name: float(chance.randrange(4)) for name in chance.sample(names, 25)} for q in [*qrels, "other"][2:]}
    folder = beir(tmp_path, dict(zip(names, names, strict=True)), dict.fromkeys([*qrels, "other"], "x"), qrels)
    summary = evaluate(folder, run=trec(tmp_path / "run", run), reranker=None, pool=10).summary()
    each = (
        pytrec_eval.RelevanceEvaluator(qrels, {"map", "ndcg_cut.10", "recall.10", "recip_rank"}).evaluate(run).values()
    )
    for ours, theirs in {"MAP": "map", "nDCG@10": "ndcg_cut_10", "Recall@10": "recall_10"}.items():
        assert summary["before"][ours] == pytest.approx(sum(row[theirs] for row in each) / 12)
    assert summary["before"]["MRR@10"] == pytest.approx(sum(r for row in each if (r := row["recip_rank"]) >= 0.1) / 12)
    assert summary["queries"] == 12


DOCUMENT_IDS = st.sampled_from("abcdefghijklmnop")


@given(
    st.dictionaries(DOCUMENT_IDS, st.integers(-1, 4), min_size=1),
    st.lists(DOCUMENT_IDS, min_size=1, unique=True),
    st.integers(1, 20),
)
def test_each_measure_equals_trec_evals(grades, ranking, depth):
    def trec_eval(name, ranking):
        qrels = {"q": {document: max(grade, 0) for document, grade in grades.items()}}
        run = {"q": {document: -float(rank) for rank, document in enumerate(ranking)}}
        return pytrec_eval.RelevanceEvaluator(qrels, {name}).evaluate(run)["q"][name.replace(".", "_")]

    expected = {
        f"nDCG@{depth}": trec_eval(f"ndcg_cut.{depth}", ranking),
        f"MRR@{depth}": trec_eval("recip_rank", ranking[:depth]),
        "MAP": trec_eval("map", ranking),
        f"Recall@{depth}": trec_eval(f"recall.{depth}", ranking),
    }
    question = ask("x", *(Label(document, grade) for document, grade in grades.items()))
    assert measure(question, ranking, [depth]) == pytest.approx(expected)


def test_a_constant_scorer_gains_nothing_from_ties(tmp_path):
    run = trec(tmp_path / "run", {"q": dict.fromkeys("abc", 0.5)})
    assert evaluate([ask("x", "a")], run=run).summary()["before"]["MRR@10"] == pytest.approx(1 / 3)


@pytest.fixture
def office(index):
    filler = "Nothing much stands in this sentence. " * 45
    index.add(
        [
            Document("leave", "Unused leave is carried over."),
            Document("copy", "Unused leave is carried over!"),
            Document("leave-2", "Leave requests go to the manager."),
            Document("rules_2024", "The dress code is formal."),
            Document("rules_2026", "The dress code is casual."),
            Document("pay", "Salary bands for leave cover.", allow=["hr"]),
            Document("gone", "An expired notice.", valid_until=date(2020, 1, 1)),
            Document("scan", ""),
            Document("book", "Parking is on level two.\fParking costs five dollars."),
            Document("long", f"{filler}The alpha ends here.\n\nThe beta starts here. {filler}"),
        ]
    )
    return index


@pytest.mark.parametrize(
    ("question", "logits", "options", "failure", "cause", "detail"),
    [
        (ask("leave", "leave"), {"leave": 5}, {}, None, None, None),
        (ask("leave", "absent"), {}, {}, "not_retrieved", "not_in_index", "absent"),
        (ask("leave", Label("leave", quote="never said")), {}, {}, "not_retrieved", "not_in_index", "quotation"),
        (ask("leave", "scan"), {}, {}, "not_retrieved", "no_text", "no text"),
        (
            ask("alpha", Label("long", quote="ends here. The beta")),
            {},
            {},
            "not_retrieved",
            "split_across_passages",
            "",
        ),
        (ask("salary", "pay"), {}, {}, "not_retrieved", "filtered", "forbidden"),
        (ask("salary", "pay", groups=("hr",)), {}, {}, None, None, None),
        (ask("notice", "gone"), {}, {}, "not_retrieved", "filtered", "expired"),
        (ask("notice", "gone", as_of=date(2019, 1, 1)), {}, {}, None, None, None),
        (ask("leave", "leave"), {}, {"where": {"a": 1}}, "not_retrieved", "filtered", "metadata"),
        (ask("holiday", "leave"), {}, {"retrieval": "bm25"}, "not_retrieved", "found_by_no_retriever", ""),
        (ask("unused leave", "leave-2"), {}, {"pool": 2}, "not_retrieved", "beyond_pool", "rank 3"),
        (
            ask("unused", "extra"),
            {},
            {"pool": 1, "merge": "naive", "retrievers": [Listed([Passage("extra", "x")])]},
            "not_retrieved",
            "lost_in_fusion",
            "mine had 'extra' at rank 1",
        ),
        (ask("leave", "leave-2"), {"leave-2": -50}, {"top_k": 1}, "ranked_low", "scored_low", "below the 1 delivered"),
        (ask("parking", Label("book", page=2)), {("book", 0): 5}, {"top_k": 1}, "ranked_low", "wrong_passage", ""),
        (ask("leave", "leave-2"), {"leave-2": None}, {"top_k": 1}, "ranked_low", "unread", "Time ran out"),
        (
            ask("leave", Label("leave-2", quote="the  MANAGER")),
            {"leave-2": Judgement(-5, ((0, 5),), 0.2)},
            {"top_k": 1},
            "ranked_low",
            "unread",
            "20%",
        ),
        (ask("leave", "leave-2"), {"leave-2": -5}, {"cutoff": Cutoff(gap=True)}, "ranked_low", "cut_off", "gap"),
        (ask("dress code", "leave"), {"leave": 1}, {"top_k": 1}, "ranked_low", "sunk_by_advice", "'leave' at rank 1"),
        (ask("zebra"), {}, {}, "not_abstained", "answered_anyway", "known scale"),
        (ask("leave", "copy"), {"leave": 5}, {}, "ranked_low", "duplicate", ""),
        (ask("leave", "leave-2", cited=("copy",)), {}, {}, "answer_ignored", "not_cited", ""),
        (ask("leave", "leave-2", cited=("leave-2",), correct=False), {}, {}, "answer_ignored", "marked_wrong", ""),
        (ask("dress", "rules_2026"), {"rules_2024": 5}, {}, "stale_ahead", "older_version", "rules_2024"),
        (ask("dress", "rules_2024"), {"rules_2026": 5}, {}, None, None, None),
    ],
)
def test_every_miss_gets_one_class_and_cause(office, question, logits, options, failure, cause, detail):
    anchor = ask("leave", "leave-2", name="anchor")
    row = evaluate([question, anchor], office, reranker=Scripted(logits), **options).outcomes[0].row()
    assert (row["class"], row["cause"]) == (failure, cause)
    assert cause is None or (detail in row["detail"] and row["advice"])


def test_the_wrong_page_is_a_miss_and_passages_collapse(office):
    questions = [ask("parking", "book"), ask("parking", Label("book", page=2), name="narrow")]
    whole, narrow = evaluate(questions, office, reranker=Scripted({("book", 0): 5})).outcomes
    assert (whole.after.count("book"), whole.metrics["after"]["MRR@10"]) == (1, 1)
    assert narrow.metrics["after"]["MRR@10"] == 0.5


def test_another_systems_forbidden_candidate_is_named_and_never_scored(office, tmp_path):
    run, scorer = trec(tmp_path / "run", {"q": {"pay": 2, "leave": 1}}), Scripted({})
    summary = evaluate([ask("leave", "leave")], office, run=run, reranker=scorer).summary()
    assert (summary["failures"]["forbidden_in_pool"], summary["before"]["MRR@10"]) == (1, 0.5)
    assert [passage.text for passage in scorer.seen] == ["Unused leave is carried over."]
    assert "Fix access first" in summary["verdict"]


@pytest.mark.parametrize(
    "lines",
    [
        [{"query_id": "q", "candidates": [{"id": "b", "text": "B"}, {"id": "a 1", "text": "A"}]}],
        [{"question": "x", "hits": [{"doc_id": "b", "content": "B"}, {"doc_id": "a 1", "content": "A"}]}],
        [{"qid": "q", "doc_id": "a 1", "score": 1, "text": "A"}, {"qid": "q", "doc_id": "b", "score": 2, "text": "B"}],
    ],
)
def test_a_run_with_its_own_texts_needs_no_index(tmp_path, lines):
    run = write(tmp_path / "run.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    result = evaluate([ask("x", "a 1")], run=run, reranker=Scripted({"a 1": 9}))
    row = result.outcomes[0].row()
    assert (row["first_rank"], row["final_rank"], result.summary()["gain"]["wins"]) == (2, 1, 1)


def test_written_runs_suit_trec_eval_and_come_back_whole(tmp_path):
    names = ["b  c", "50%20off", "a Q0 1"]
    retriever = Listed([Passage(name, name) for name in names])
    evaluate([ask("x", names[1], name="q 1")], retrievers=[retriever], reranker=None).write_run(tmp_path / "out")
    assert [len(line.split()) for line in (tmp_path / "out").read_text().splitlines()] == [6, 6, 6]
    assert [passage.id for passage in read_run(tmp_path / "out")["q 1"]] == names


def test_unknown_labels_are_reported_and_all_unknown_is_an_error(office, tmp_path):
    summary = evaluate([ask("leave", "leave", "lost"), ask("none", name="u")], office, reranker=None).summary()
    assert (summary["unknown_labels"], summary["unanswerable"]["queries"], summary["queries"]) == (["lost"], 1, 1)
    with pytest.raises(ChurimError, match="No answer id"):
        evaluate([ask("leave", "lost")], office, reranker=None)
    with pytest.raises(ChurimError, match="match no question"):
        evaluate([ask("leave", "leave")], office, run=trec(tmp_path / "run", {"other": {"leave": 1}}))


def test_answers_are_injected_only_as_a_named_experiment(office):
    questions, scorer = (
        [ask("dress", "leave"), ask("dress", "pay", name="forbidden")],
        Scripted({"leave": 50, "pay": 50}),
    )
    real, bound = (
        evaluate(questions, office, reranker=scorer, pool=2, inject_positives=on).summary() for on in (False, True)
    )
    assert (real["experiment"], real["pool_recall"], real["context_recall"]) == ("real", 0, 0)
    assert (bound["experiment"], bound["pool_recall"], bound["after"]["MRR@10"]) == ("upper_bound", 0.5, 0.5)
    assert "upper bound" in bound["verdict"]


@pytest.mark.parametrize(("logit", "words"), [(9, "Reranking pays here"), (-9, "Reranking does not pay here")])
def test_the_verdict_follows_the_paired_interval(logit, words):
    retriever = Listed([Passage(name, str(place)) for place, name in enumerate("abc")])
    questions = [ask(f"x{number}", "b", name=str(number)) for number in range(12)]
    result = evaluate(questions, retrievers=[retriever], reranker=Scripted({"b": logit}))
    summary = result.summary()
    assert summary["verdict"].startswith(words)
    assert (summary["ceiling"]["nDCG@10"], summary["retrievers"]["mine"]["MRR@10"]) == (1, 0.5)
    assert result.outcomes[0].row()["rose_above"] == ([] if logit > 0 else ["c"])


def test_an_interrupted_evaluation_resumes_without_rescoring(office):
    questions = [ask(text, "leave", name=text) for text in ("leave", "dress", "parking")]

    def interrupt(task, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(questions, office, reranker=Scripted({}), progress=interrupt)
    resumed, fresh = Scripted({}), Scripted({})
    rankings = [outcome.after for outcome in evaluate(questions, office, reranker=resumed).outcomes]
    assert [outcome.after for outcome in evaluate(questions, office, reranker=fresh, fresh=True).outcomes] == rankings
    assert len(fresh.seen) == 3 * len(resumed.seen) > 0


def test_the_examples_with_the_real_models(manuals, reranker):
    summary = evaluate(EXAMPLES / "questions.csv", manuals, reranker=reranker).summary()
    sizes = {group["name"]: group["queries"] for group in summary["slices"]}
    assert (summary["queries"], summary["failures"]["not_retrieved"]) == (14, 2)
    assert [sizes[name] for name in ("Korean→English", "English→Korean", "인사", "product code", "negation")] == [
        2,
        1,
        6,
        2,
        2,
    ]
    assert sizes["no word in common"] >= 3
    assert summary["added_ms"]["p95"] >= summary["added_ms"]["p50"] > 0


def test_exports_keep_text_as_text(office, tmp_path):
    result = evaluate([ask('=HYPERLINK("leave")', "leave")], office, reranker=None)
    result.export(tmp_path / "out.csv")
    result.export(tmp_path / "out.jsonl")
    [row] = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["question"], row["in_pool"]) == ('\'=HYPERLINK("leave")', "True")
    assert json.loads((tmp_path / "out.jsonl").read_text())["question"] == '=HYPERLINK("leave")'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp949", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        'question,answer_ids,date,page\n"연차, 이월?",007;규정 b,2026-03-01,2\n',
        "평가 질문 목록;;;\r\n\r\n질문;정답;기준일;쪽\r\n연차, 이월?;007|규정 b;2026. 3. 1.;2.0\r\n;;;\r\n",
        " Question \tAnswer IDs\tDATE\tPage\n연차, 이월?\t007\t2026년 3월 1일\t2\n연차, 이월?\t규정 b\t2026/3/1\t2\n",
        '{"query": "연차, 이월?", "answer_ids": ["007", "규정 b"], "date": "2026-03-01", "page": 2}\n\n',
    ],
)
def test_questions_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "q").write_bytes(text.encode(encoding))
    labels = Label("007", page=2), Label("규정 b", page=2)
    assert load_questions(tmp_path / "q") == [Question("1", "연차, 이월?", labels, as_of=date(2026, 3, 1))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no header row"),
        ("question,answer_ids,date\nq,a,01/02/2026\n", "line 2: date '01/02/2026'"),
        ("question,answer_ids\nwhy, then,a\n", "line 2: it has more cells"),
        ("question,answer_ids,correct\nq,a,maybe\n", "yes or no"),
        ('question,answer_ids\n"q,a\nr,b\n', "never closed"),
        ("question,answer_ids\n", "holds no question"),
        ("question,answer_ids,quote\nq,,some words\n", "needs the id"),
    ],
)
def test_a_bad_question_file_names_the_cause(tmp_path, text, message):
    with pytest.raises(ChurimError, match=message):
        load_questions(write(tmp_path / "q.csv", text))


def test_commas_separate_ids_unless_they_belong_to_one(index):
    index.add([Document(name, "text") for name in ("a", "b", "c, final.txt")])
    outcomes = evaluate([ask("text", "a, b"), ask("text", "c, final.txt", name="c")], index, reranker=None).outcomes
    assert [outcome.row()["answer_ids"] for outcome in outcomes] == [["a", "b"], ["c, final.txt"]]


def test_explain_from_python(office):
    explanation = explain(Pipeline(office, None), "leave cover", ["pay", "leave-2"])
    assert explanation.diagnoses["pay"].cause == "filtered"
    assert explanation.diagnoses["leave-2"] is None
    assert "Salary" not in json.dumps(explanation.to_dict())


def test_a_written_answer_beside_its_document_id_is_not_taken_for_one(tmp_path):
    [question] = load_questions(write(tmp_path / "q.csv", "question,answer,doc_id\nWhen?,In May,calendar.md\n"))
    assert question.labels == (Label("calendar.md"),)


def test_a_split_column_is_used_only_when_a_split_is_named(office, tmp_path):
    table = write(tmp_path / "q.csv", "question,answer_ids,split\nleave,leave,Train\nparking,book,test\n")
    for split, expected in ((None, ["leave", "parking"]), ("train", ["leave"]), ("test", ["parking"])):
        outcomes = evaluate(table, office, split=split, reranker=None).outcomes
        assert [outcome.question.text for outcome in outcomes] == expected


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (evaluate, {"reranker": "./no/such/model"}, "not a folder"),
        (tune, {"reranker": "./no/such/model"}, "not a folder"),
        (evaluate, {"reranker": Scripted({}), "effort": "full"}, "already built"),
        (evaluate, {"split": "dev"}, "split 'dev'"),
        (evaluate, {"no_such_setting": 1}, "no_such_setting"),
        (evaluate, {"reranker": None, "compare": [Scripted({}), Scripted({"leave": 1})]}, "same name"),
        (evaluate, {"run": {"0": [Passage("leave", "")]}, "retrievers": [Listed([])]}, "has no use"),
        (tune, {"reranker": Scripted({}), "efforts": ["full"]}, "given by name"),
        (tune, {"pools": [5], "pool": 10}, "without pool"),
        (tune, {"budget_ms": 100}, "latency_ms"),
        (tune, {"min_precision": 0}, "min_precision"),
        (tune, {"latency_ms": 0}, "latency_ms"),
    ],
)
def test_no_argument_is_ignored(manuals, function, arguments, message):
    with pytest.raises(ChurimError, match=message):
        function(EXAMPLES / "questions.csv", manuals, **arguments)


def test_a_rival_reranks_even_if_the_settings_do_not():
    retriever = Listed([Passage(name, name) for name in "ab"])
    summary = evaluate([ask("x", "b")], retrievers=[retriever], rerank=False, compare=[Scripted({"b": 9})]).summary()
    assert (summary["after"]["MRR@10"], summary["compared"]["scripted"]["after"]["MRR@10"]) == (0.5, 1)


def test_a_trace_cannot_be_explained_as_another_asker(office):
    pipeline = Pipeline(office, None)
    with pytest.raises(ChurimError, match="cannot change"):
        explain(pipeline, pipeline.search("salary").trace, ["pay"], groups=["hr"])


@pytest.mark.parametrize("function", [evaluate, tune])
def test_help_shows_the_real_parameters(function):
    assert {"run", "reranker", "groups", "pool", "effort"} <= set(inspect.signature(function).parameters)


def test_questions_without_an_answer_measure_abstention_and_no_ranking(manuals, reranker, tmp_path):
    rows = ["question,answer_ids,tags", "VPN 접속 오류,vpn_guide.md,it", "Who won the 1998 World Cup?,,offtopic"]
    table = write(tmp_path / "q.csv", "\n".join(rows))
    for rerank, abstained in ((True, 1), (False, 0)):
        result = evaluate(table, manuals, reranker=reranker if rerank else None)
        summary = result.summary()
        assert (summary["queries"], summary["first_is_right"], summary["after"]["MRR@10"]) == (1, 1, 1)
        assert summary["context_characters"] == sum(len(c.passage.text) for c in result.outcomes[0].trace.context)
        [offtopic] = summary["unanswerable"]["slices"]
        assert (offtopic["name"], offtopic["abstained"]) == ("offtopic", abstained)
        row = result.outcomes[1].row()
        assert (row["answerable"], row["abstained"], row["in_context"]) == (False, abstained, None)


def test_a_file_of_unanswerable_questions_alone_is_evaluated(manuals, tmp_path):
    result = evaluate(write(tmp_path / "q.csv", "question,answer_ids\nzebra,\n"), manuals, reranker=None)
    result.write_report(tmp_path / "report.html")
    assert "only abstention" in result.summary()["verdict"]
    assert "0 of 1" in (tmp_path / "report.html").read_text()


def test_a_quotation_or_a_page_measures_passages(tmp_path):
    places = [("other", 1, "v"), ("other", 2, "w"), ("book", 1, "x"), ("book", 2, "y"), ("book", 3, "the answer")]
    retriever = Listed([Passage(name, text, number=page, page=page) for name, page, text in places])
    labels = ["book", Label("book", page=3), Label("book", quote="The Answer")]
    questions = [ask("q", label, name=str(number)) for number, label in enumerate(labels)]
    questions.append(ask("q", Label("book", page=1), Label("book", page=9), name="3"))
    result = evaluate(questions, retrievers=[retriever], reranker=None)
    assert [outcome.final_rank for outcome in result.outcomes] == [2, 5, 5, 3]
    assert [outcome.metrics["after"]["Recall@10"] for outcome in result.outcomes] == [1, 1, 1, 0.5]
    result.write_run(tmp_path / "run")
    assert [passage.id for passage in read_run(tmp_path / "run")["1"]] == ["other", "book"]


@given(
    logits=st.lists(st.integers(-8, 8), min_size=8, max_size=8),
    second_order=st.permutations(range(8)),
    answer=st.integers(0, 7),
    options=st.fixed_dictionaries(
        {
            "top_k": st.integers(1, 3),
            "pool": st.integers(3, 8),
            "auto_cut": st.booleans(),
            "min_relevance": st.sampled_from([0, 12]),
            "prior_weight": st.sampled_from([0, 1, 20]),
            "cutoff": st.sampled_from([Cutoff(), Cutoff(gap=True), Cutoff(min_logit=0)]),
        }
    ),
)
def test_a_remedy_is_recommended_exactly_if_it_helps(logits, second_order, answer, options):
    passages = [Passage(f"d{number // 2}", f"text {number}", number=number, score=9 - number) for number in range(8)]
    retrievers = [Listed(passages, "first"), Listed([passages[number] for number in second_order], "second")]
    retrievers[0].score_kind = "bm25"
    scorer = Scaled({passage.key: logit for passage, logit in zip(passages, logits, strict=True)})
    pipeline = Pipeline(None, scorer, retrievers=retrievers, **options)
    label = Label(passages[answer].id, quote=passages[answer].text)

    def delivers(changes):
        settings = pipeline.settings.model_copy(update=changes)
        trace = pipeline.run("q", pipeline.eligibility(None, None), settings)
        return any(label.found_in(candidate.passage) for candidate in trace.context)

    live = explain(pipeline, "q", [label])
    for explanation in (live, explain(pipeline, live.trace, [label])):
        diagnosis = explanation.diagnoses[label.id]
        assert (diagnosis is None) == delivers({})
        if diagnosis:
            assert all(map(delivers, diagnosis.remedies.helpful))
            assert not any(map(delivers, diagnosis.remedies.useless))
            assert not diagnosis.remedies.unchecked or diagnosis.failure == "not_retrieved"


def test_a_logged_request_names_the_advice_and_its_remedy(office, tmp_path):
    pipeline = Pipeline(office, Scripted({"leave": 1}), top_k=1, log=tmp_path / "log")
    pipeline.search("dress code")
    for index in (office, None):
        diagnosis = explain_trace(find_logged(tmp_path / "log", "dress code"), ["leave"], index).diagnoses["leave"]
        assert diagnosis.cause == "sunk_by_advice"
        assert "prior_weight=0" in diagnosis.advice
        assert "effort" not in diagnosis.advice


def test_a_larger_pool_is_recommended_only_after_it_was_tried():
    retriever = Listed([Passage(name, name) for name in "abc"])
    for logit, advice in ((9, "would be delivered with pool=3"), (-9, "no help: pool=3")):
        pipeline = Pipeline(None, Scripted({"c": logit}), retrievers=[retriever], pool=2, top_k=1)
        explanation = explain(pipeline, "q", ["c"])
        assert advice in explanation.diagnoses["c"].advice
        assert "Not tried" in explain_trace(explanation.trace, ["c"]).diagnoses["c"].advice


@pytest.mark.parametrize(
    ("logits", "cause", "remedies"),
    [
        ({"a": 9, "b": 1}, "far_below_best", [["auto_cut"]]),
        ({"a": -9, "b": -8}, "not_relevant", [["min_relevance"], ["auto_cut"]]),
        ({"a": 9, "b": 1, "c": 3}, "scored_low", [["rerank"], ["top_k", "auto_cut"]]),
    ],
)
def test_the_default_cut_is_blamed_only_for_an_answer_that_had_a_place(logits, cause, remedies):
    retriever = Listed([Passage(name, name) for name in "abc"])
    pipeline = Pipeline(None, Scaled(logits, -12), retrievers=[retriever], top_k=2, prior_weight=0, min_relevance=1)
    diagnosis = explain(pipeline, "q", ["b"]).diagnoses["b"]
    assert (diagnosis.cause, [list(changes) for changes in diagnosis.remedies.helpful]) == (cause, remedies)
