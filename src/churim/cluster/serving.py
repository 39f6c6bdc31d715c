"""The server's application on Ray Serve. A replica holds only what it can load again."""

import signal
from collections.abc import Callable
from contextlib import suppress
from threading import Event

from churim.cluster import connect, worker_options
from churim.core.errors import ChurimError
from churim.server import ServerConfig, create_app
from churim.server.running import check_exposure

APPLICATION = "churim"
_MOST_ONGOING_REQUESTS = 1000  # so that the application's own queue, which counts tokens, is the one that refuses


def run(
    config: ServerConfig, host: str, port: int, ready: Callable[[int], None], address: str, replicas: int, cpus: int
) -> None:
    """Serves until SIGTERM or Ctrl-C, and then takes the application off the cluster.

    Args:
        config: What each replica serves.
        host: The address that Ray's proxy listens on.
        port: Its port.
        ready: Is called with the port when requests are taken.
        address: The cluster's, as `ray.init` takes it.
        replicas: How many copies of the application run.
        cpus: How many CPUs each one gets.
    """
    check_exposure(config, host)
    ray = connect(address)
    from ray import serve

    stop = Event()
    serve.start(http_options={"host": host, "port": port}, logging_config={"enable_access_log": False})
    deployment = serve.deployment(
        serve.ingress(lambda: create_app(config))(type("Replica", (), {})),
        num_replicas=replicas,
        max_ongoing_requests=_MOST_ONGOING_REQUESTS,
        max_constructor_retry_count=1,
        graceful_shutdown_timeout_s=120,
        ray_actor_options=worker_options(cpus),
        logging_config={"enable_access_log": False},
    )
    try:
        serve.run(deployment.bind(), name=APPLICATION)
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        ready(port)
        with suppress(KeyboardInterrupt):
            stop.wait()
    except RuntimeError as error:
        raise ChurimError(f"The replicas did not start: {str(error).strip().splitlines()[-1]}") from error
    finally:
        serve.delete(APPLICATION)
        ray.shutdown()
