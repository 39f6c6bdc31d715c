"""How a model must be run, as its own files declare it."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from churim.core.errors import ModelError
from churim.runtime.files import ModelFiles

Head = Literal["rank", "mean", "cls", "sparse"]

_FAMILIES = ("bert", "xlm-roberta", "roberta")
_POOLING_HEADS: dict[str, Head] = {"mean": "mean", "mean_tokens": "mean", "cls": "cls", "cls_token": "cls"}
_E5 = re.compile(r"\be5-(small|base|large)(?!-instruct)")  # they need prompts that their files omit
_SENTENCE_TRANSFORMERS = "config_sentence_transformers.json"


@dataclass(frozen=True)
class ModelConfig:
    """The shape of a BERT-like model, and what goes in and out of it.

    Attributes:
        head: What follows the encoder: a ranking head, mean or first-token pooling, or SPLADE's pooling.
        layers: How many encoder layers it has.
        attention_heads: How many each layer has.
        width: The length of a token's hidden state.
        epsilon: For layer normalisation.
        first_position: The row of the position embeddings that the first token gets.
        max_tokens: The longest input, with its special tokens.
        labels: How many numbers a ranking or sparse head returns.
        sigmoid: Whether sentence-transformers squashes a ranking head's output.
        query_prompt: Is put before each query.
        document_prompt: Is put before each document.
    """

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


def module_folders(files: ModelFiles) -> dict[str, str]:
    """Returns the folder of each of a model's sentence-transformers modules, by the module's class.

    Args:
        files: The model.
    """
    return {module["type"].rpartition(".")[2]: module["path"] for module in files.json("modules.json")}


def why_torch_is_needed(files: ModelFiles, trust_remote_code: bool) -> str | None:
    """Says why the built-in runtime cannot run a reranker, or returns `None` if it can.

    Args:
        files: The model. One with no ranking head is an error.
        trust_remote_code: Whether code that the model brings is to be run.
    """
    config = files.json("config.json")
    architecture: str = (config.get("architectures") or ["unknown architecture"])[0]
    is_classifier = architecture.endswith("ForSequenceClassification")
    brings_code = "auto_map" in config
    saved_as = files.json(_SENTENCE_TRANSFORMERS).get("model_type")
    if saved_as == "CrossEncoder" and set(module_folders(files)) - {"Transformer"}:
        return "a stack of modules"
    if not (is_classifier or brings_code or architecture.endswith("ForCausalLM")):
        advice = "A reranker must be a cross-encoder"
        if "MaskedLM" in architecture:
            advice = f"If it is a SPLADE model, name it as splade:{files.name}"
        raise ModelError(f"Model {files.name} has no ranking head ({architecture}). {advice}.")
    if not is_classifier or (brings_code and trust_remote_code):
        return architecture
    return _why_unsupported(files)


def ranking_config(files: ModelFiles) -> ModelConfig:
    """Reads how to run a cross-encoder.

    Args:
        files: The model.
    """
    config = files.json("config.json")
    labels = len(config.get("id2label", ())) or config.get("num_labels", 2)
    if labels > 2:
        raise ModelError(f"Model {files.name} has no ranking head: it tells {labels} classes apart, not one or two.")
    saved = files.json(_SENTENCE_TRANSFORMERS)
    activation = (
        saved.get("activation_fn")
        or config.get("sentence_transformers", {}).get("activation_fn")
        or config.get("sbert_ce_default_activation_function")
    )
    sigmoid = activation.endswith("Sigmoid") if activation else labels == 1
    prompt = (saved.get("prompts") or {}).get(saved.get("default_prompt_name"), "")
    return replace(_encoder_config(files, "rank"), labels=labels, sigmoid=sigmoid, query_prompt=prompt)


def embedding_config(files: ModelFiles) -> ModelConfig:
    """Reads how to run an embedder.

    Args:
        files: The model.
    """
    modules = module_folders(files)
    if unknown := set(modules) - {"Transformer", "Pooling", "Normalize"}:
        raise ModelError(f"Embedder {files.name} has modules that Churim cannot run: {', '.join(sorted(unknown))}.")
    pooling = files.json(f"{modules.get('Pooling', '1_Pooling')}/config.json")
    flags = [key.removeprefix("pooling_mode_") for key, is_on in pooling.items() if "_mode_" in key and is_on]
    mode = str(pooling.get("pooling_mode") or "+".join(flags) or "mean")
    if mode not in _POOLING_HEADS:
        raise ModelError(f"Embedder {files.name} pools by {mode}; Churim supports mean and cls pooling.")
    return _with_prompts(_encoder_config(files, _POOLING_HEADS[mode]), files)


def sparse_config(files: ModelFiles) -> ModelConfig:
    """Reads how to run a SPLADE model.

    Args:
        files: The model.
    """
    config = files.json("config.json")
    pooling = files.json(f"{module_folders(files).get('SpladePooling', '.')}/config.json")
    method = (pooling.get("pooling_strategy", "max"), pooling.get("activation_function", "relu"))
    if "MaskedLM" not in str(config.get("architectures")) or method != ("max", "relu"):
        raise ModelError(f"Model {files.name} is not a masked language model with SPLADE's max pooling.")
    return _with_prompts(replace(_encoder_config(files, "sparse"), labels=config["vocab_size"]), files)


def _with_prompts(config: ModelConfig, files: ModelFiles) -> ModelConfig:
    prompts = files.json(_SENTENCE_TRANSFORMERS).get("prompts") or {}
    implied = {"query": "query: ", "passage": "passage: "} if _E5.search(files.name) else {}
    return replace(
        config,
        query_prompt=prompts.get("query") or implied.get("query", ""),
        document_prompt=prompts.get("document") or prompts.get("passage") or implied.get("passage", ""),
    )


def _why_unsupported(files: ModelFiles) -> str | None:
    config = files.json("config.json")
    family = config.get("model_type")
    activation = config.get("hidden_act", "gelu")
    positions = config.get("position_embedding_type", "absolute")
    if family not in _FAMILIES:
        return f"a {family} model"
    if (activation, positions) != ("gelu", "absolute"):
        return f"a {family} model with {activation} and {positions} positions"
    return None if (files.folder / "tokenizer.json").is_file() else "without tokenizer.json"


def _encoder_config(files: ModelFiles, head: Head) -> ModelConfig:
    if reason := _why_unsupported(files):
        raise ModelError(f"Model {files.name} is {reason}. Here Churim runs the plain BERT and XLM-R families.")
    config = files.json("config.json")
    first_position = 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1
    positions = config["max_position_embeddings"] - first_position
    declared_length = (
        files.json("sentence_bert_config.json").get("max_seq_length")
        or files.json("tokenizer_config.json").get("model_max_length")
        or positions
    )
    return ModelConfig(
        head=head,
        layers=config["num_hidden_layers"],
        attention_heads=config["num_attention_heads"],
        width=config["hidden_size"],
        epsilon=config.get("layer_norm_eps", 1e-12),
        first_position=first_position,
        max_tokens=int(min(declared_length, positions)),
    )
