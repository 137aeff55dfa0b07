import subprocess
import sys

import requests

from tests.support.proxy import eventually
from tests.support.services import free_port, is_listening


def demo_command(*options):
    return [sys.executable, "-m", "ctxrank", "demo", "--no-browser", *map(str, options)]


def search(page, text):
    page.fill("input", text)
    page.keyboard.press("Enter")
    page.locator("#turns .current", has_text=text).wait_for()
    return [page.locator(f"#{side} .category").all_inner_texts() for side in ("engine", "ours")]


def test_a_click_and_a_second_query_change_the_order_on_the_page(one_engine_url, browser, tmp_path):
    port, output = free_port(2), tmp_path / "output"
    command = demo_command("--upstream", one_engine_url, "--port", port)
    with output.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as demo:
        try:
            eventually(lambda: demo.poll() is not None or "Dashboard:" in output.read_text(), 400)
            assert demo.poll() is None, output.read_text()
            page = browser.new_page()
            page.goto(f"http://127.0.0.1:{port}/")
            for first, topic in (("fish", "Fish"), ("music", "Music")):
                search(page, first)
                page.locator("#ours li", has_text=f"› {topic}").first.get_by_role("button").click()  # noqa: RUF001
                engine, ours = ([topic in path for path in side] for side in search(page, "bass"))
                assert sum(ours[:8]) > sum(engine[:8])
                assert topic in page.locator("#ours .move:has(.up)").first.inner_text()
                page.click("#restart")
            search(page, "<img src=x> bass")
            assert page.locator("img").count() == 0
            assert "split-" in requests.get(f"http://127.0.0.1:{port + 1}/experiments").text
        finally:
            demo.terminate()
    assert demo.returncode == 0 and not is_listening(port)
    assert requests.head(f"{one_engine_url}/ctxrank-demo").status_code == 404


def test_simulated_clicks_are_kept_out_of_a_folder_in_use(one_engine_url, tmp_path):
    (tmp_path / "log.db").touch()
    command = demo_command("--upstream", one_engine_url, "--port", free_port(2), "--data", tmp_path)
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 2 and "empty folder" in result.stderr
