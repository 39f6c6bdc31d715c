"""sentence-transformers as a worker, in its own environment. It answers one JSON request a line with its timing."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from sentence_transformers import CrossEncoder, SentenceTransformer, export_dynamic_quantized_onnx_model


def tuned(model: str, folder: Path) -> CrossEncoder:
    """ONNX in int8, the quickest set-up that sentence-transformers offers on a CPU."""
    name = "onnx/model_qint8_avx512_vnni.onnx"
    if not (folder / name).exists():
        exported = CrossEncoder(model, backend="onnx", device="cpu")
        exported.save_pretrained(str(folder))
        export_dynamic_quantized_onnx_model(exported, "avx512_vnni", str(folder))
    return CrossEncoder(str(folder), backend="onnx", device="cpu", model_kwargs={"file_name": name})


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # the libraries print, too
    loaded: dict[tuple[str, str], Any] = {}
    for line in sys.stdin:
        job = json.loads(line)
        kind, model = key = job["kind"], job["model"]
        if key not in loaded and kind == "tuned":
            loaded[key] = tuned(model, Path(job["scratch"]))
        elif key not in loaded:
            loaded[key] = (SentenceTransformer if kind == "embed" else CrossEncoder)(model, device="cpu")
        started, tokens = time.perf_counter(), 0
        if kind == "embed":
            loaded[key].encode(job["texts"])
        else:
            loaded[key].rank(job["query"], job["texts"], batch_size=job["batch_size"])
        seconds = time.perf_counter() - started
        if kind == "embed":
            tokens = int(loaded[key].tokenize(job["texts"])["attention_mask"].sum())
        print(json.dumps({"seconds": seconds, "tokens": tokens}), file=replies)


if __name__ == "__main__":
    main()
