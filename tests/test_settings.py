import base64
import traceback
from pathlib import Path

import pytest

from ctxrank.errors import InputError
from ctxrank.settings import load_settings

SECRET = "hunter2"


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "ctxrank.toml"


def test_the_defaults_are_closed_and_embedded():
    settings = load_settings()
    assert (settings.host, settings.admin_host) == ("127.0.0.1", "127.0.0.1")
    assert settings.allow == settings.cors_origin == []
    assert not (settings.lend_credentials or settings.redis_url or settings.log_engine)


def test_options_win_over_the_environment_and_that_over_the_file(config, monkeypatch):
    config.write_text("window = 10\nport = 1000\nworkers = 7\nindex = 'file'")
    for name, value in {"WINDOW": "20", "PORT": "2000", "WORKERS": ""}.items():
        monkeypatch.setenv(f"CTXRANK_{name}", value)
    settings = load_settings(window=40, port=None, index=[])
    assert (settings.window, settings.port, settings.workers) == (40, 2000, 7)
    assert settings.index == ["file"]


def test_lists_are_repeated_or_split_at_commas(monkeypatch):
    monkeypatch.setenv("CTXRANK_INDEX", "books, films-*,")
    assert load_settings().index == ["books", "films-*"]
    assert load_settings(index=["a,b", "c"]).index == ["a", "b", "c"]


def test_a_file_saved_on_windows_with_keys_like_the_options_is_read(config):
    config.write_bytes("\ufeffText-Field = ['título']\r\ndata = '~/here'\r\n".encode())
    settings = load_settings()
    assert (settings.text_field, settings.data) == (["título"], Path.home() / "here")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("windw = 3", "windw: no such setting"),
        ("window = 1", "window: .* greater than or equal to 2"),
        ("scoring = 'fast'", "scoring: .*'proxy', 'engine' or 'ltr'"),
        ("index = [1]", "index: .*string"),
        ("upstream = 'localhost:9200'", "upstream: give a URL such as http://"),
        ("redis_url = 'localhost'", "redis_url: give a URL such as redis://"),
        ("log_prefix = 'My*'", "log_prefix"),
        ("data = '~no-such-user/data'", "data: there is no home folder ~no-such-user"),
        ("retention_days = 0", "retention_days"),
        ("ca_cert = 'gone.pem'", "no file gone.pem"),
        ("ca_cert = 'ctxrank.toml'", "cannot read PEM certificates"),
        ("\nindex = books", "not valid TOML.*line 2"),
    ],
)
def test_a_bad_setting_is_named(config, text, message):
    config.write_text(text)
    with pytest.raises(InputError, match=message):
        load_settings()


@pytest.mark.parametrize(
    "text",
    [
        f"upstream = 'ftp://me:{SECRET}@host'",
        f"upstream = 'http://me:{SECRET}/x@host'",
        f"upstream = 'http://me:123/{SECRET}@host'",
        f"upstream = 'http://me:[{SECRET}]@host'",
        f"log_url = 'http://me:{SECRET}\u2100@host'",
        f"redis_url = 'redis://:{SECRET}#@host'",
        f"api_key = ['{SECRET}']",
        f"api_kee = '{SECRET}'",
        f"api_key = {SECRET}",
    ],
)
def test_no_error_quotes_a_secret(config, text):
    config.write_text(text, encoding="utf-8")
    with pytest.raises(InputError) as refusal:
        load_settings()
    assert SECRET not in "".join(traceback.format_exception(refusal.value))


def test_settings_print_without_their_secrets():
    keys = dict.fromkeys(["api_key", "log_api_key", "admin_token", "session_secret"], SECRET)
    url = f"https://me:{SECRET}@host"
    settings = load_settings(upstream=url, log_url=url, redis_url=f"redis://:{SECRET}@host", **keys)
    assert SECRET not in f"{settings} {settings.engine} {settings.log_engine}"


def test_credentials_in_a_url_become_a_header():
    engine = load_settings(upstream="https://me:p%40ss@[::1]:9243/search/").engine
    assert engine.url == "https://[::1]:9243/search"
    assert (
        engine.authorization.get_secret_value() == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    )


def test_the_engines_key_is_not_sent_to_the_logs_engine():
    settings = load_settings(api_key="k", log_url="http://elsewhere")
    assert settings.engine.authorization.get_secret_value() == "ApiKey k"
    assert settings.log_engine.authorization is None


def test_a_key_read_from_a_file_loses_its_line_end():
    settings = load_settings(api_key=f"{SECRET}\n")
    assert settings.engine.authorization.get_secret_value() == f"ApiKey {SECRET}"
