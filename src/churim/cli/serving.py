"""`churim serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from churim.cli import options
from churim.cli.terminal import say
from churim.core.errors import InputError
from churim.core.settings import Settings

_cluster = options.in_panel("Several machines")


@options.shared(settings=options.search_settings, retrievers=options.retrievers)
def serve(
    settings: Settings,
    retrievers: options.Retrievers,
    index: options.OptionalIndex = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    keys: Annotated[Path | None, Option(envvar="CHURIM_KEYS", help="A YAML list of API keys and their groups.")] = None,
    anonymous: Annotated[bool, Option("--anonymous", help="With no keys, let in callers beyond loopback.")] = False,
    log: options.Log = None,
    queue_tokens: Annotated[int | None, Option(min=1, help="Admit this much work. Default: 150,000 a core.")] = None,
    ray: Annotated[str | None, _cluster("Run on the Ray cluster at this address.", metavar="ADDRESS")] = None,
    replicas: Annotated[int | None, _cluster("Default: 1.", min=1)] = None,
    replica_cpus: Annotated[int | None, _cluster("Default: 1.", min=1)] = None,
) -> None:
    """Serve reranking, search and the inspection page over HTTP."""
    from churim.server import ServerConfig, running
    from churim.server.keys import read_keys

    if log:
        log.touch(0o600)  # so that a path that cannot be written stops the start
    config = ServerConfig(
        settings=settings,
        index=index if not index or "://" in index else str(Path(index).expanduser().resolve()),
        retrievers=tuple(retrievers),
        keys=read_keys(keys) if keys else (),
        anonymous=anonymous,
        log=str(log.resolve()) if log else None,
        queue_tokens=queue_tokens,
    )

    def ready(port: int) -> None:
        access = f"{len(config.keys)} API keys" if keys else "no API keys, so public documents only"
        say(f"Serving at http://{f'[{host}]' if ':' in host else host}:{port} with {access}.")

    if ray:
        from churim.cluster import serving

        serving.run(config, host, port, ready, ray, replicas or 1, replica_cpus or 1)
    elif replicas or replica_cpus:
        raise InputError("Replicas need a cluster: --ray ADDRESS.")
    else:
        running.run(config, host, port, ready)
