"""Runs the commands of docs/walkthrough.md, with simulated people in place of real ones."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ctxrank.demo.traffic import Traffic
from ctxrank.demo.users import SimulatedUsers
from ctxrank.demo.wordnet import wordnet_corpus
from tests.support.services import free_port

PAGE = Path(__file__).parents[1] / "docs" / "walkthrough.md"


def test_the_walkthrough_leads_to_a_proven_model(one_engine_url, make_index, tmp_path):
    documents, port = wordnet_corpus(), free_port(2)
    index = make_index(one_engine_url, {doc.id: asdict(doc) for doc in documents})
    page = PAGE.read_text().replace("http://localhost:9200", one_engine_url)
    page = page.replace("9280", str(port)).replace("products", index)
    blocks = iter(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    traffic, groups = Traffic(f"http://127.0.0.1:{port}", index, SimulatedUsers(documents)), []

    def run_next():
        output = tmp_path / f"output-{len(groups)}"
        with output.open("w") as file:
            command = ["bash", "-e", "-c", next(blocks)]
            shell = subprocess.Popen(
                command, cwd=tmp_path, env=env, stdout=file, stderr=file, start_new_session=True
            )
        groups.append(shell.pid)
        assert shell.wait(300) == 0, output.read_text()
        return output.read_text()

    def let_people_search(sessions):
        time.sleep(1.5)  # the proxy follows a change within this
        traffic.play(sessions, lambda _: None)
        time.sleep(0.5)

    try:
        assert "title, text" in run_next()
        assert '"engine":true' in run_next()
        assert "unchanged; reason=no_model" in run_next()
        let_people_search(range(300))
        assert "Activated auto-" in run_next()
        run_next()
        let_people_search(range(300, 700))
        assert "is better" in run_next()
        assert "engine's order" in run_next()
        assert next(blocks, None) is None
    finally:
        for group in groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
