"""Serving and embedding on a Ray cluster that is already running."""

import os
from typing import Any

from churim.core.errors import Unavailable, needs_extra


def connect(address: str) -> Any:
    """Joins a cluster, and returns the `ray` module.

    Args:
        address: As `ray.init` takes it.
    """
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    with needs_extra("ray", "Running on a cluster"):
        import ray
    try:
        ray.init(address, ignore_reinit_error=True, logging_level="WARNING", log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise Unavailable(f"No Ray cluster answers at {address}: {error}") from error
    return ray


def worker_options(cpus: int) -> dict[str, Any]:
    """Returns Ray's options for a worker that uses exactly the CPUs that it reserves.

    Args:
        cpus: How many.
    """
    return {
        "num_cpus": cpus,
        "runtime_env": {"env_vars": {"CHURIM_THREADS": str(cpus), "TOKENIZERS_PARALLELISM": "false"}},
    }
