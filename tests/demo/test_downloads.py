import asyncio
import hashlib

import pytest

from ctxrank.demo import downloads
from ctxrank.demo.downloads import cache_entry, conda_prefix, download
from ctxrank.errors import CtxrankError

SHA256 = hashlib.sha256(b"content").hexdigest()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    folder.mkdir()
    monkeypatch.setattr(downloads, "cache_dir", lambda: folder)
    return folder


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "source.bin"
    path.write_bytes(b"content")
    return path


def test_a_file_is_fetched_only_once(cache, source):
    first = download(source.as_uri(), SHA256)
    source.unlink()
    assert download(source.as_uri(), SHA256) == first
    assert first.read_bytes() == b"content"


def test_a_changed_file_is_refused_and_not_kept(cache, source):
    source.write_bytes(b"other")
    with pytest.raises(CtxrankError, match="damaged or changed"):
        download(source.as_uri(), SHA256)
    assert not list(cache.iterdir())


def test_a_failed_download_names_its_address(cache, source):
    source.unlink()
    with pytest.raises(CtxrankError, match=r"Could not download .*source\.bin"):
        download(source.as_uri(), SHA256)


def test_an_interrupted_entry_leaves_nothing(cache):
    with pytest.raises(KeyboardInterrupt), cache_entry(cache / "engine") as partial:
        partial.mkdir()
        raise KeyboardInterrupt
    assert not list(cache.iterdir())


def test_the_first_of_two_simultaneous_installs_is_kept(cache):
    with cache_entry(cache / "engine") as slow, cache_entry(cache / "engine") as quick:
        for partial, name in ((slow, "slow"), (quick, "quick")):
            (partial / name).mkdir(parents=True)
    assert sorted(path.name for path in cache.rglob("*")) == ["engine", "quick"]


def test_a_failed_install_is_explained_and_not_cached(cache, monkeypatch):
    async def break_halfway(specs, partial, prefix):
        partial.mkdir()
        await asyncio.sleep(0)
        raise OSError("connection reset")

    monkeypatch.setattr(downloads, "_install", break_halfway)
    with pytest.raises(CtxrankError, match="opensearch 1 from conda-forge: connection reset"):
        conda_prefix("opensearch=1")
    assert not list(cache.iterdir())
