"""Settings are declared once, and reach Python's signatures, the command's options and saved files from there."""

import inspect
import pydoc
from typing import Annotated, Literal

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field
from typer.testing import CliRunner

import churim
from churim import Cutoff, Pipeline, Reranker, Settings
from churim.cli import app, options
from churim.cli.builders import field_options, shared, with_options
from churim.cli.unused import warn_of_unused
from churim.core.overrides import RERANKER_GROUPS, RerankerOverrides, SearchOverrides, settings_in
from churim.core.settings import Calibration
from churim.core.validation import Group, ValidatedModel

SHARES = st.floats(0, 1)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
VALUES = {
    "model": st.none() | st.text(),
    "precision": st.sampled_from(["int8", "float32"]),
    "device": st.sampled_from(["auto", "cpu", "cuda"]),
    "trust_remote_code": st.booleans(),
    "llm": st.sampled_from([None, "listwise", "pairwise"]),
    "llm_url": st.sampled_from([None, "http://localhost/v1", "https://user:secret@localhost/v1?key=값"]),
    "llm_model": st.none() | st.text(),
    "llm_max_tokens": st.integers(1, 10**6),
    "chain_top": st.integers(1, 100),
    "timeout": st.floats(0.001, 1e6),
    "effort": st.sampled_from(["auto", "full"]),
    "budget_ms": st.none() | st.floats(0, 1e6),
    "top_k": st.none() | st.integers(0, 10_000),
    "cutoff": st.builds(
        Cutoff,
        top_k=st.none() | st.integers(0, 100),
        min_score=st.none() | SHARES,
        min_normalized=st.none() | SHARES,
        gap=st.booleans() | SHARES,
        min_logit=st.none() | NUMBERS,
    ),
    "calibration": st.none() | st.builds(Calibration, scorer=st.text(), slope=NUMBERS, intercept=NUMBERS),
    "retrieval": st.sampled_from(["hybrid", "bm25", "dense"]),
    "synonyms": st.sampled_from([None, "약어.txt", "/etc/churim/synonyms.txt"]),
    "merge": st.sampled_from(["weighted", "rrf", "naive"]),
    "pool": st.none() | st.integers(1, 10_000),
    "rerank": st.booleans(),
    "prior_weight": st.floats(0, 100),
    "bm25_weight": st.floats(0, 100),
    "cosine_weight": st.floats(0, 100),
    "name_weight": st.floats(0, 100),
    "auto_cut": st.booleans(),
    "min_relevance": NUMBERS,
    "context_tokens": st.integers(50, 10**6),
}
ANY_SETTINGS = st.fixed_dictionaries({}, optional=VALUES).map(lambda fields: Settings(**fields))


def invoke(command, *arguments):
    one_command = typer.Typer(add_completion=False)
    one_command.command()(command)
    result = CliRunner().invoke(one_command, list(map(str, arguments)), catch_exceptions=False, env={"COLUMNS": "200"})
    assert result.exit_code == 0, result.output
    return result.output


def built(builder, *arguments):
    values = []
    invoke(shared(value=builder)(lambda value: values.append(value)), *arguments)
    return values[0]


@given(settings=ANY_SETTINGS)
def test_saved_settings_load_as_they_were_also_through_the_command(settings, tmp_path_factory):
    assert VALUES.keys() == Settings.model_fields.keys()
    path = tmp_path_factory.getbasetemp() / "settings.json"
    settings.save(path)
    # repr also tells a gap of True from one of 1.0
    for loaded in (Settings.load(path), built(options.search_settings, "--settings", path)):
        assert (loaded, repr(loaded.cutoff)) == (settings, repr(settings.cutoff))


def test_an_option_overrides_the_file_even_with_the_default_value(tmp_path):
    saved = Settings(pool=7, merge="rrf", rerank=False, cutoff=Cutoff(top_k=9, gap=0.3, min_logit=1))
    saved.save(tmp_path / "saved.json")
    given_options = "--merge", "weighted", "--rerank", "--no-gap", "-k", 2, "--min-score", 0
    assert built(options.search_settings, "--settings", tmp_path / "saved.json", *given_options) == Settings(
        pool=7, top_k=2, cutoff=Cutoff(top_k=9, min_score=0, min_logit=1)
    )
    assert built(options.search_settings, "--profile", "interactive", "--pool", 60) == Settings(pool=60, budget_ms=3000)


@pytest.mark.parametrize("command", ["search", "ask", "serve", "eval", "explain"])
def test_the_documented_options_keep_their_spelling(command):
    documented = """--settings --model --precision --device --trust-remote-code --chain-top --timeout --llm --llm-url
        --llm-model --llm-max-tokens --effort --budget-ms --top-k -k --min-score --min-normalized --gap --profile --pool
        --merge --retrieval --prior-weight --no-rerank --context-tokens --opensearch --index"""
    parameters = typer.main.get_command(app).commands[command].params
    offered = {name for parameter in parameters for name in parameter.opts + parameter.secondary_opts}
    assert set(documented.split()) <= offered


def test_a_new_field_is_an_option_with_its_help_and_default():
    class Extended(Settings):
        dither: Annotated[Literal["low", "high"], Group.SEARCH] = Field(default="low", description="Shakes the pool.")
        unmarked: int = 0

    builder = field_options(Extended, [Group.SEARCH])
    shown = invoke(builder, "--help")
    assert "Shakes the pool. Default: low." in shown
    assert [name in shown for name in ("--dither", "--pool", "--unmarked", "--model")] == [True, True, False, False]
    assert with_options(Extended(pool=3), built(builder, "--dither", "high")) == Extended(pool=3, dither="high")


def test_any_record_gives_options():
    class Inner(ValidatedModel):
        rate: float = 0.5

    class Outer(ValidatedModel):
        epochs: int | None = None
        inner: Inner = Inner()

    assert with_options(Outer(epochs=2), built(field_options(Outer), "--rate", 1)) == Outer(
        epochs=2, inner=Inner(rate=1)
    )


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        ("--model a+b --chain-top 3 --effort full --pool 9 -k 1 --gap --prior-weight 0 --retrieval bm25", []),
        ("--llm listwise --llm-url http://localhost --llm-model m --timeout 1", []),
        ("--no-rerank --model a --budget-ms 5 --pool 9", ["--model", "--budget-ms"]),
        ("--model http://localhost/rerank --precision int8 --timeout 1", ["--precision"]),
        ("--chain-top 3 --context-tokens 99", ["--chain-top", "--context-tokens"]),
        ("--llm-url http://localhost --timeout 1", ["--llm-url", "--timeout"]),
    ],
)
def test_an_option_without_effect_is_named(arguments, unused):
    @shared(settings=options.search_settings)
    def command(context: typer.Context, settings: Settings):
        warn_of_unused(context, settings)

    assert [line.split()[1] for line in invoke(command, *arguments.split()).splitlines()] == unused


def test_the_typed_keywords_are_exactly_the_settings():
    assert set(SearchOverrides.__annotations__) == {*Settings.model_fields, "profile"}
    assert {*RerankerOverrides.__annotations__, "model"} == set(settings_in(RERANKER_GROUPS))
    assert settings_in(tuple(Group)) == list(Settings.model_fields)
    for name, field in Settings.model_fields.items():
        assert SearchOverrides.__annotations__[name] == field.annotation | None


@pytest.mark.parametrize(("public_class", "overrides"), [(Pipeline, SearchOverrides), (Reranker, RerankerOverrides)])
def test_help_and_signatures_show_each_setting(public_class, overrides):
    parameters = inspect.signature(public_class).parameters
    assert parameters.keys() >= overrides.__annotations__.keys()
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values())
    assert parameters["chain_top"].default == 10
    assert f"effort: {Settings.model_fields['effort'].description}" in pydoc.render_doc(public_class)


def test_the_package_lists_its_exports_and_version():
    assert {"Index", "Pipeline", "Reranker", "Settings", "sync", "__version__"} <= set(dir(churim))
    assert all(getattr(churim, name) for name in dir(churim))
    assert CliRunner().invoke(app, ["--version"]).output == f"churim {churim.__version__}\n"


@pytest.mark.parametrize("content", ["minutes\n", '{"query": "leave"}\n'])
def test_settings_and_logs_leave_other_files_alone(index, tmp_path, content):
    (path := tmp_path / "file").write_text(content)
    for write in (Settings().save, lambda path: Pipeline(index, None, log=path)):
        with pytest.raises(churim.ChurimError, match="Name another file"):
            write(path)
    assert path.read_text() == content
    for top_k in (1, 2):
        Settings(top_k=top_k).save(tmp_path / "settings.json")
    assert Settings.load(tmp_path / "settings.json").top_k == 2
    with pytest.raises(churim.ChurimError, match="Name another file"):
        Pipeline(index, None, log=tmp_path / "settings.json")
