"""Programs and files fetched once and kept in the user's cache folder."""

import asyncio
import hashlib
import os
import ssl
import tempfile
import urllib.request
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPException
from pathlib import Path

import certifi
import platformdirs
import rattler

from ctxrank.errors import CtxrankError
from ctxrank.progress import progress


def cache_dir() -> Path:
    return platformdirs.user_cache_path("ctxrank", appauthor=False, ensure_exists=True)


@contextmanager
def cache_entry(target: Path) -> Iterator[Path]:
    """Yield a path to build `target` at. Nobody sees `target` until it is complete."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
        partial = Path(scratch, target.name)
        yield partial
        try:
            os.replace(partial, target)
        except OSError:
            # Another process may have finished the same folder first; its copy is as good.
            if not target.exists():
                raise


def conda_prefix(*specs: str) -> Path:
    """Return a folder that holds these conda-forge packages, such as "openjdk=21"."""
    prefix = cache_dir() / "_".join(specs).replace("=", "-")
    if prefix.exists():
        return prefix
    names = " and ".join(spec.replace("=", " ") for spec in specs)
    with cache_entry(prefix) as partial, progress(f"Fetching {names} from conda-forge (once)"):
        try:
            _run(_install(specs, partial, prefix))
        except Exception as error:  # rattler's exceptions share no narrower base class
            raise CtxrankError(
                f"Could not install {names} from conda-forge: {error}\n"
                "Check that conda.anaconda.org can be reached, then try again."
            ) from error
    return prefix


def _run(work: Coroutine[None, None, None]) -> None:
    """Like asyncio.run, but in a thread, as the caller's may already have a loop running."""
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
        task = loop.create_task(work)
        try:
            thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)


async def _install(specs: tuple[str, ...], partial: Path, prefix: Path) -> None:
    cache = cache_dir() / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        partial,
        cache_dir=cache / "packages",
        alternative_target_prefix=prefix,
        execute_link_scripts=False,
        show_progress=False,
    )


def download(url: str, sha256: str) -> Path:
    """Return a local copy of `url`, whose content must have this hash."""
    name = url.rpartition("/")[2]
    target = cache_dir() / f"{sha256[:12]}-{name}"
    if target.exists():
        return target
    with cache_entry(target) as partial:
        try:
            found = _save(url, partial, f"Fetching {name} (once)")
        except (OSError, HTTPException) as error:
            raise CtxrankError(
                f"Could not download {url}: {error}. Check the network, then try again."
            ) from error
        if found != sha256:
            raise CtxrankError(
                f"{url} arrived damaged or changed (SHA-256 {found}, expected {sha256}), "
                "so it was discarded. Try again."
            )
    return target


def _save(url: str, path: Path, label: str) -> str:
    # The system's authorities cover company proxies; certifi's cover Pythons that have none.
    trust = ssl.create_default_context()
    trust.load_verify_locations(certifi.where())
    digest = hashlib.sha256()
    with (
        urllib.request.urlopen(url, timeout=60, context=trust) as reply,
        path.open("wb") as file,
        progress(label, int(reply.headers.get("Content-Length", 0)) or None) as advance,
    ):
        while chunk := reply.read(1 << 20):
            file.write(chunk)
            digest.update(chunk)
            advance(len(chunk))
    return digest.hexdigest()
