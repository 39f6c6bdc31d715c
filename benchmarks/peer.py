"""Times another contestant for speed.py: sentence-transformers in the peers' environment, or an earlier Churim.

Each line of standard input is a job in JSON, and is answered by a line with its seconds.
"""

import json
import os
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

_INT8_FILE = "onnx/model_qint8_avx512_vnni.onnx"
_COUNTS_CPU_TIME = "--cpu-seconds" in sys.argv
_clock = time.process_time if _COUNTS_CPU_TIME else time.perf_counter


@cache
def _load(kind: str, name: str, scratch: str | None) -> Any:
    if kind == "churim":
        from churim import Reranker

        return Reranker(name)
    from sentence_transformers import CrossEncoder, SentenceTransformer

    if kind == "embed":
        return SentenceTransformer(name, device="cpu")
    if kind == "tuned":
        return _load_tuned(name, Path(scratch))
    return CrossEncoder(name, device="cpu")


def _load_tuned(name: str, folder: Path) -> Any:
    """ONNX in int8 is the quickest set-up that sentence-transformers offers on a CPU."""
    from onnxruntime import SessionOptions
    from sentence_transformers import CrossEncoder, export_dynamic_quantized_onnx_model

    if not (folder / _INT8_FILE).exists():
        exported = CrossEncoder(name, backend="onnx", device="cpu")
        exported.save_pretrained(str(folder))
        export_dynamic_quantized_onnx_model(exported, "avx512_vnni", str(folder))
    options = SessionOptions()
    if _COUNTS_CPU_TIME:  # idle threads spin, which would count against it
        options.intra_op_num_threads = 1
    keywords = {"file_name": _INT8_FILE, "session_options": options}
    return CrossEncoder(str(folder), backend="onnx", device="cpu", model_kwargs=keywords)


def _run(job: dict[str, Any]) -> dict[str, Any]:
    model = _load(job["kind"], job["model"], job.get("scratch"))
    started = _clock()
    if job["kind"] == "churim":
        hits = model.rerank(job["query"], job["texts"])
        return {"seconds": _clock() - started, "order": [hit.index for hit in hits]}
    if job["kind"] != "embed":
        model.rank(job["query"], job["texts"], batch_size=job["batch_size"])
        return {"seconds": _clock() - started}
    model.encode(job["texts"])
    seconds = _clock() - started
    return {"seconds": seconds, "tokens": int(model.tokenize(job["texts"])["attention_mask"].sum())}


def main() -> None:
    """Answers jobs until standard input ends."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what the libraries print goes to standard error
    for line in sys.stdin:
        print(json.dumps(_run(json.loads(line))), file=replies)


if __name__ == "__main__":
    main()
