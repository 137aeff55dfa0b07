"""A real single-node engine on loopback, whose data is thrown away when it stops."""

import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ctxrank.demo.downloads import conda_prefix
from ctxrank.demo.processes import server
from ctxrank.errors import CtxrankError
from ctxrank.progress import progress

NOBODY = 65534

# Trades peak speed, which a short-lived engine never reaches, for a quicker start.
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:-UseG1GC -XX:+UseSerialGC -XX:-AlwaysPreTouch"

_SETTINGS = {
    "discovery.type": "single-node",
    "network.host": "127.0.0.1",
    # The engine picks free ports itself and reports them in a file, so nobody can take them first.
    "http.port": 0,
    "transport.port": 0,
    "node.portsfile": True,
    # A nearly full laptop disk must not turn the index read-only.
    "cluster.routing.allocation.disk.threshold_enabled": False,
    # The serial collector lets garbage fill the heap, which this breaker would take for load.
    "indices.breaker.total.use_real_memory": False,
}

# Slow to load or to copy, and of no use to a search.
_LEFT_OUT = shutil.ignore_patterns("ingest-geoip", "transport-grpc", "jmods", "src.zip")


@dataclass(frozen=True)
class Distribution:
    """An unpacked engine, and the conda prefix that holds a JDK for it."""

    name: Literal["opensearch", "elasticsearch"]
    home: Path
    java_prefix: Path


def opensearch(version: str = "3.5.0") -> Distribution:
    """Install OpenSearch from conda-forge, unless it is cached."""
    if os.name != "posix":
        raise CtxrankError(
            "A local engine needs Linux, macOS or WSL. Give --upstream to use an engine of yours."
        )
    # 2.x needs the security manager, which later JDKs have dropped.
    java = ["openjdk=21"] if version.startswith("2.") else []
    prefix = conda_prefix(f"opensearch={version}", *java)
    return Distribution("opensearch", prefix / "libexec" / "opensearch", prefix)


@contextmanager
def local_engine(
    distribution: Distribution | None = None,
    *,
    settings: Mapping[str, object] | None = None,
    java_options: str = QUICK_START,
) -> Iterator[str]:
    """Start an engine (OpenSearch unless told otherwise) and yield its URL."""
    distribution = distribution or opensearch()
    # The engines refuse to run as root, and nobody else can enter root's home or own TMPDIR.
    uid = NOBODY if os.geteuid() == 0 else None
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="ctxrank-engine-", dir="/tmp" if uid else None)
        folder = Path(stack.enter_context(scratch))
        home = folder / "engine"
        ports = home / "logs" / "http.ports"
        with progress(f"Starting {distribution.name}"):
            _lay_out(distribution, home, {**_SETTINGS, **(settings or {})})
            libraries = distribution.java_prefix / "lib"
            if uid:
                libraries = _mirror(libraries, folder / "lib")
                _hand_over(folder, uid)
            env = _environment(distribution, home, libraries / "jvm", java_options)
            command = [home / "bin" / distribution.name]
            stack.enter_context(server(command, folder, ports.exists, env=env, uid=uid))
        yield f"http://{ports.read_text(encoding='ascii').split()[0]}"


def _lay_out(distribution: Distribution, home: Path, settings: Mapping[str, object]) -> None:
    """Make a home that the engine can write to without touching the cached one."""
    _mirror(distribution.home, home)
    shutil.rmtree(home / "config")
    shutil.copytree(distribution.home / "config", home / "config")
    for name in ("data", "logs", "plugins", "tmp"):
        (home / name).mkdir(exist_ok=True)
    as_yaml = "".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items())
    (home / "config" / f"{distribution.name}.yml").write_text(as_yaml, encoding="utf-8")


def _mirror(source: Path, target: Path) -> Path:
    shutil.copytree(source, target, symlinks=True, ignore=_LEFT_OUT, copy_function=_link_or_copy)
    return target


def _link_or_copy(source: str, target: str) -> None:
    # A link shares its owner and mode with the cache, so it serves only if anyone may read it.
    if os.stat(source).st_mode & stat.S_IROTH:
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copy(source, target)


def _hand_over(folder: Path, uid: int) -> None:
    """Give `uid` everything that is not shared with the cache; the private top folder last."""
    for path in [*folder.rglob("*"), folder]:
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode) or status.st_nlink == 1:
            os.lchown(path, uid, uid)


def _environment(
    distribution: Distribution, home: Path, java_home: Path, java_options: str
) -> dict[str, str]:
    """Built from nothing, so that settings meant for the user's own engine do not reach ours."""
    prefix = {"opensearch": "OPENSEARCH", "elasticsearch": "ES"}[distribution.name]
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "LANG": "C.UTF-8",
        f"{prefix}_JAVA_HOME": str(java_home),
        f"{prefix}_JAVA_OPTS": f"-Xms1g -Xmx1g {java_options}",
        f"{prefix}_TMPDIR": str(home / "tmp"),
    }
