"""Times sentence-transformers for speed.py, which starts this script in the peers' own environment.

Each line of standard input is a job in JSON, and is answered by a line with its seconds and tokens.
"""

import json
import os
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

from sentence_transformers import CrossEncoder, SentenceTransformer, export_dynamic_quantized_onnx_model

_INT8_FILE = "onnx/model_qint8_avx512_vnni.onnx"


@cache
def _load(kind: str, name: str, scratch: str | None) -> Any:
    if kind == "embed":
        return SentenceTransformer(name, device="cpu")
    if kind == "tuned":
        return _load_tuned(name, Path(scratch))
    return CrossEncoder(name, device="cpu")


def _load_tuned(name: str, folder: Path) -> CrossEncoder:
    """ONNX in int8 is the quickest set-up that sentence-transformers offers on a CPU."""
    if not (folder / _INT8_FILE).exists():
        exported = CrossEncoder(name, backend="onnx", device="cpu")
        exported.save_pretrained(str(folder))
        export_dynamic_quantized_onnx_model(exported, "avx512_vnni", str(folder))
    return CrossEncoder(str(folder), backend="onnx", device="cpu", model_kwargs={"file_name": _INT8_FILE})


def _run(job: dict[str, Any]) -> dict[str, float]:
    model = _load(job["kind"], job["model"], job.get("scratch"))
    started = time.perf_counter()
    if job["kind"] != "embed":
        model.rank(job["query"], job["texts"], batch_size=job["batch_size"])
        return {"seconds": time.perf_counter() - started, "tokens": 0}
    model.encode(job["texts"])
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "tokens": int(model.tokenize(job["texts"])["attention_mask"].sum())}


def main() -> None:
    """Answers jobs until standard input ends."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what the libraries print goes to standard error
    for line in sys.stdin:
        print(json.dumps(_run(json.loads(line))), file=replies)


if __name__ == "__main__":
    main()
