"""How a model must be run, as its own files declare it."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from churim.core.errors import ModelError
from churim.runtime.files import ModelFiles

Head = Literal["rank", "mean", "cls", "sparse"]

_FAMILIES = ("bert", "xlm-roberta", "roberta")
# Requirements that these models' files omit: (query prefix, document prefix).
_KNOWN_PROMPTS = {r"\be5-(small|base|large)(?!-instruct)": ("query: ", "passage: ")}


@dataclass(frozen=True)
class Recipe:
    head: Head
    layers: int
    attention_heads: int
    width: int
    epsilon: float
    first_position: int
    max_tokens: int
    labels: int = 0
    sigmoid: bool = False
    query_prompt: str = ""
    document_prompt: str = ""


def modules_of(files: ModelFiles) -> dict[str, str]:
    """sentence-transformers' modules, each with its folder."""
    return {module["type"].rpartition(".")[2]: module["path"] for module in files.json("modules.json")}


def needs_torch(files: ModelFiles, trust_remote_code: bool) -> str | None:
    """Why the built-in runtime cannot run this reranker. A model with no ranking head is an error."""
    config = files.json("config.json")
    architecture: str = (config.get("architectures") or ["unknown architecture"])[0]
    saved_as = files.json("config_sentence_transformers.json").get("model_type")
    if saved_as == "CrossEncoder" and set(modules_of(files)) - {"Transformer"}:
        return "a stack of modules"
    if not architecture.endswith(("ForSequenceClassification", "ForCausalLM")) and "auto_map" not in config:
        advice = "A reranker must be a cross-encoder"
        if "MaskedLM" in architecture:
            advice = f"If it is a SPLADE model, name it as splade:{files.name}"
        raise ModelError(f"Model {files.name} has no ranking head ({architecture}). {advice}.")
    if not architecture.endswith("ForSequenceClassification") or ("auto_map" in config and trust_remote_code):
        return architecture
    return _uncovered(files)


def sparse_recipe(files: ModelFiles) -> Recipe:
    config, modules = files.json("config.json"), modules_of(files)
    pooling = files.json(f"{modules.get('SpladePooling', '.')}/config.json")
    usual = pooling.get("pooling_strategy", "max") == "max" and pooling.get("activation_function", "relu") == "relu"
    if "MaskedLM" not in str(config.get("architectures")) or not usual:
        raise ModelError(f"Model {files.name} is not a masked language model with SPLADE's max pooling.")
    return Recipe("sparse", labels=config["vocab_size"], **_prompts(files), **_body(files))


def ranking_recipe(files: ModelFiles) -> Recipe:
    config = files.json("config.json")
    labels = len(config.get("id2label", ())) or config.get("num_labels", 2)
    if labels > 2:
        raise ModelError(f"Model {files.name} has no ranking head: it tells {labels} classes apart, not one or two.")
    saved = files.json("config_sentence_transformers.json")
    activation = (
        saved.get("activation_fn")
        or config.get("sentence_transformers", {}).get("activation_fn")
        or config.get("sbert_ce_default_activation_function")
        or ("Sigmoid" if labels == 1 else "Identity")
    )
    prompt = (saved.get("prompts") or {}).get(saved.get("default_prompt_name"), "")
    return Recipe("rank", labels=labels, sigmoid=activation.endswith("Sigmoid"), query_prompt=prompt, **_body(files))


def embedding_recipe(files: ModelFiles) -> Recipe:
    modules = modules_of(files)
    if extra := set(modules) - {"Transformer", "Pooling", "Normalize"}:
        raise ModelError(f"Embedder {files.name} has modules that Churim cannot run: {', '.join(sorted(extra))}.")
    pooling = files.json(f"{modules.get('Pooling', '1_Pooling')}/config.json")
    flags = [key.removeprefix("pooling_mode_") for key, on in pooling.items() if "_mode_" in key and on]
    mode = str(pooling.get("pooling_mode") or "+".join(flags) or "mean")
    heads: dict[str, Head] = {"mean": "mean", "mean_tokens": "mean", "cls": "cls", "cls_token": "cls"}
    if mode not in heads:
        raise ModelError(f"Embedder {files.name} pools by {mode}; Churim supports mean and cls pooling.")
    return Recipe(heads[mode], **_prompts(files), **_body(files))


def _prompts(files: ModelFiles) -> dict[str, Any]:
    prompts = files.json("config_sentence_transformers.json").get("prompts") or {}
    query, document = next((pair for name, pair in _KNOWN_PROMPTS.items() if re.search(name, files.name)), ("", ""))
    return {
        "query_prompt": prompts.get("query") or query,
        "document_prompt": prompts.get("document") or prompts.get("passage") or document,
    }


def _uncovered(files: ModelFiles) -> str | None:
    config = files.json("config.json")
    family = config.get("model_type")
    variant = (config.get("hidden_act", "gelu"), config.get("position_embedding_type", "absolute"))
    if family not in _FAMILIES:
        return f"a {family} model"
    if variant != ("gelu", "absolute"):
        return f"a {family} model with {variant[0]} and {variant[1]} positions"
    return None if (files.folder / "tokenizer.json").is_file() else "without tokenizer.json"


def _body(files: ModelFiles) -> dict[str, Any]:
    if why := _uncovered(files):
        raise ModelError(f"Model {files.name} is {why}. Here Churim runs the plain BERT and XLM-R families.")
    config = files.json("config.json")
    family = config["model_type"]
    first_position = 0 if family == "bert" else config.get("pad_token_id", 1) + 1
    positions = config["max_position_embeddings"] - first_position
    declared = files.json("sentence_bert_config.json").get("max_seq_length")
    declared = declared or files.json("tokenizer_config.json").get("model_max_length") or positions
    return {
        "layers": config["num_hidden_layers"],
        "attention_heads": config["num_attention_heads"],
        "width": config["hidden_size"],
        "epsilon": config.get("layer_norm_eps", 1e-12),
        "first_position": first_position,
        "max_tokens": int(min(declared, positions)),
    }
