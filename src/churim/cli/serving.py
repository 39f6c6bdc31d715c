"""`churim serve`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from churim.cli import options
from churim.cli.terminal import say
from churim.cli.unused import warn_of_unused
from churim.core.errors import InputError
from churim.core.settings import Settings

_load_option = options.in_panel("Load")
_cluster_option = options.in_panel("Several machines")


@options.shared(settings=options.search_settings, retrievers=options.retrievers)
def serve(
    context: Context,
    settings: Settings,
    retrievers: options.Retrievers,
    index: options.OptionalIndex = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    keys: Annotated[Path | None, Option(envvar="CHURIM_KEYS", help="A YAML list of API keys and their groups.")] = None,
    anonymous: Annotated[bool, Option("--anonymous", help="With no keys, let in callers beyond loopback.")] = False,
    log: options.Log = None,
    queue_tokens: Annotated[
        int | None, _load_option("Admit this much work. Default: 150,000 a core, and at least 400,000.", min=1)
    ] = None,
    client_timeout: Annotated[
        int | None, _load_option("Cut off a client that stalls for this many seconds. Default: 20.", min=1)
    ] = None,
    ray: Annotated[str | None, _cluster_option("Run on the Ray cluster at this address.", metavar="ADDRESS")] = None,
    replicas: Annotated[int | None, _cluster_option("How many copies of the server run. Default: 1.", min=1)] = None,
    replica_cpus: Annotated[int | None, _cluster_option("The cores of each. Default: 1.", min=1)] = None,
) -> None:
    """Serve reranking, search and the inspection page over HTTP."""
    from churim.server import ServerConfig, running
    from churim.server.keys import read_keys

    searches = bool(index or retrievers)
    if (replicas or replica_cpus) and not ray:
        raise InputError("Replicas need a cluster: --ray ADDRESS.")
    if anonymous and keys:
        raise InputError(
            "Give either --anonymous or API keys (--keys, CHURIM_KEYS). With keys, every caller needs one."
        )
    if log and not searches:
        raise InputError("--log records searches, and this server has nothing to search. Give it --index.")
    warn_of_unused(context, settings, answers=searches and bool(settings.llm_url), searches=searches)

    # Replicas start in another folder, so paths are made absolute.
    if index and "://" not in index:
        index = str(Path(index).expanduser().resolve())
    config = ServerConfig(
        settings=settings,
        index=index,
        retrievers=tuple(retrievers),
        keys=read_keys(keys) if keys else (),
        anonymous=anonymous,
        log=str(log.absolute()) if log else None,
        queue_tokens=queue_tokens,
    )
    if client_timeout:
        config = replace(config, client_timeout=client_timeout)
    if log:
        log.touch(0o600)  # so that a path that cannot be written stops the start

    def announce(bound_port: int) -> None:
        url_host = f"[{host}]" if ":" in host else host
        access = f"{len(config.keys)} API keys" if keys else "no API keys, so public documents only"
        say(f"Serving at http://{url_host}:{bound_port} with {access}.")

    if ray:
        from churim.cluster import serving

        serving.run(config, host, port, announce, ray, replicas or 1, replica_cpus or 1)
    else:
        running.run(config, host, port, announce)
