import signal
import subprocess
import sys
import time

import psutil
import pytest

from ctxrank.demo.processes import server
from ctxrank.errors import CtxrankError

# Like Elasticsearch's launcher, this runs the real work in a child of its own.
LAUNCHER = ["sh", "-c", "sleep 120 & echo $! > pid.new; mv pid.new pid; wait"]
OWNER = f"""
import pathlib, signal, sys, time
from ctxrank.demo.processes import server
signal.signal(signal.SIGINT, signal.default_int_handler)
pid = pathlib.Path(sys.argv[1], "pid")
with server({LAUNCHER}, pid.parent, pid.exists):
    print(pid.read_text(), flush=True)
    time.sleep(120)
"""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_cleaned_up(pid, folder):
    deadline = time.monotonic() + 60
    while (is_running(pid) or folder.exists()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not is_running(pid)
    assert not folder.exists()


def test_leaving_the_block_ends_the_server_and_its_children(tmp_path):
    with server(LAUNCHER, tmp_path, (tmp_path / "pid").exists):
        child = int((tmp_path / "pid").read_text())
        assert is_running(child)
    assert_cleaned_up(child, tmp_path)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_the_server_ends_with_its_owner(tmp_path, ending):
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path], stdout=subprocess.PIPE) as owner:
        child = int(owner.stdout.readline())
        assert is_running(child)
        owner.send_signal(ending)
    assert_cleaned_up(child, tmp_path)


def test_a_failed_start_shows_the_servers_own_words(tmp_path):
    failing = server(["sh", "-c", "echo no memory; exit 3"], tmp_path, lambda: False)
    with pytest.raises(CtxrankError, match=r"(?s)status 3.*no memory"), failing:
        pass
    assert not tmp_path.exists()
