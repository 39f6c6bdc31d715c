"""Ray, S3 and OpenSearch on loopback."""

import os
import re
import shutil
import socket
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from huggingface_hub.constants import HF_HOME
from servers import answers, free_port, running

from churim.core.cache import cache_folder

_TWO_NODES = """
import signal, sys
from ray.cluster_utils import Cluster
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
cluster, node = Cluster(), dict(num_cpus=1, num_gpus=0, resources={"TPU": 0}, node_ip_address="127.0.0.1")
try:
    cluster.add_node(include_dashboard=False, object_store_memory=200 << 20, **node)
    cluster.add_node(object_store_memory=200 << 20, **node)
    print("Address", cluster.address, flush=True)
    signal.pause()
finally:
    cluster.shutdown()
"""


@contextmanager
def ray_cluster(**environment):
    """Its address, and the environment in which to join it."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "start Ray only through tests/cluster/isolated"
    with TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Without this file Ray asks the clouds' metadata addresses where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment |= {"HOME": home, "RAY_TMPDIR": home, "HF_HOME": HF_HOME}
        environment |= {"CHURIM_CACHE": str(cache_folder("models").parent)}
        environment |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        with running(sys.executable, "-c", _TWO_NODES, **environment) as cluster:
            yield cluster.wait_for(lambda: re.search(r"Address (\S+)", cluster.output()))[1], environment


@contextmanager
def s3():
    """A server with the bucket `docs`. Its `environment` points LanceDB at it."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    with running(Path(sys.executable).with_name("moto_server"), "-H", "127.0.0.1", "-p", port) as server:
        server.wait_for(lambda: answers(url))
        httpx.put(f"{url}/docs").raise_for_status()
        server.environment = {"AWS_ENDPOINT": url, "AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"}
        server.environment |= {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
        yield server


@contextmanager
def opensearch():
    installed, url = Path(os.environ["OPENSEARCH_PREFIX"]), f"http://127.0.0.1:{(port := free_port())}"
    with TemporaryDirectory() as folder:
        home = shutil.copytree(installed / "libexec/opensearch", Path(folder, "opensearch"))
        java = shutil.copytree(installed / "lib/jvm", Path(folder, "jvm"), ignore_dangling_symlinks=True)
        for name in ("plugins", "data"):
            (home / name).mkdir(exist_ok=True)
        command = [home / "bin/opensearch", f"-Ehttp.port={port}", f"-Etransport.port={free_port()}"]
        command += ["-Ediscovery.type=single-node", "-Enetwork.host=127.0.0.1"]
        command += ["-Ecluster.routing.allocation.disk.threshold_enabled=false"]
        if os.getuid() == 0:  # which it refuses
            for path in [folder, *Path(folder).rglob("*")]:
                shutil.chown(path, "nobody")
            command = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", *command]
        environment = {"OPENSEARCH_JAVA_HOME": str(java), "LD_LIBRARY_PATH": str(installed / "lib")}
        with running(*command, **environment) as server:
            server.wait_for(lambda: answers(f"{url}/_cluster/health?wait_for_status=yellow"))
            yield url
