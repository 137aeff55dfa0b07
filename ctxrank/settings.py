"""Settings, from options, then `CTXRANK_*` variables, then `ctxrank.toml`."""

import base64
import ipaddress
import ssl
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from ctxrank.errors import InputError

CONFIG_FILE = Path("ctxrank.toml")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _split_commas(value: object) -> object:
    items: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        return value
    return [part.strip() for item in items for part in item.split(",") if part.strip()]


def _url_like(example: str, *schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            place = parts.path if parts.scheme == "unix" else parts.hostname
            # A password with a raw / ? or # would be taken for the address, and printed.
            stray = "@" in parts.path + parts.query + parts.fragment
            usable = parts.scheme in schemes and place and parts.port != 0 and not stray
        except ValueError:  # its message would quote part of a password
            usable = False
        if not usable:
            raise ValueError(f"give a URL such as {example}, with any password percent-encoded")
        return url

    return AfterValidator(check)


def _absolute(path: Path) -> Path:
    try:
        return path.expanduser().absolute()
    except RuntimeError:
        raise ValueError(f"there is no home folder {path.parts[0]}") from None


Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]
Url = Annotated[SecretStr, _url_like("http://localhost:9200", "http", "https")]
RedisUrl = Annotated[SecretStr, _url_like("redis://localhost:6379/0", "redis", "rediss", "unix")]
Folder = Annotated[Path, AfterValidator(_absolute)]
Port = Annotated[int, Field(ge=1, le=65535)]


class Endpoint(NamedTuple):
    """An engine's address, free of credentials and so safe to print, and our own credentials."""

    url: str
    authorization: SecretStr | None
    ca_cert: Path | None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CTXRANK_", env_ignore_empty=True)

    upstream: Url = SecretStr("http://localhost:9200")
    api_key: SecretStr | None = None
    ca_cert: Path | None = None
    index: Names = []
    text_field: Names = []
    category_field: str | None = None
    window: Annotated[int, Field(ge=2, le=500)] = 30
    scoring: Literal["proxy", "engine", "ltr"] = "proxy"
    ltr_store: str | None = None

    data: Folder = user_data_path("ctxrank")
    redis_url: RedisUrl | None = None
    log_url: Url | None = None
    log_api_key: SecretStr | None = None
    log_prefix: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$")] = "ctxrank-store"
    retention_days: Annotated[float, Field(gt=0)] | None = None
    session_secret: SecretStr = SecretStr("")

    host: str = "127.0.0.1"
    port: Annotated[Port, Field(le=65534)] = 9280
    admin_host: str = "127.0.0.1"
    admin_port: Port | None = None
    admin_token: SecretStr | None = None
    workers: Annotated[int, Field(ge=1, le=256)] = 2
    threads: Annotated[int, Field(ge=1, le=1024)] = 32
    timeout: Annotated[float, Field(gt=0)] = 30.0
    cors_origin: Names = []
    allow: Names = []
    forward_header: Names = []
    lend_credentials: bool = False
    max_body_bytes: Annotated[int, Field(ge=1024)] = 4 << 20
    event_rate: Annotated[int, Field(ge=1)] = 600

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], *_: Any, **sources: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return sources["init_settings"], sources["env_settings"], _ConfigFile(settings_cls)

    @property
    def engine(self) -> Endpoint:
        return self._endpoint(self.upstream, self.api_key)

    @property
    def log_engine(self) -> Endpoint | None:
        return self._endpoint(self.log_url, self.log_api_key) if self.log_url else None

    @property
    def dashboard_port(self) -> int:
        return self.admin_port or self.port + 1

    @property
    def secret(self) -> str:
        return self.session_secret.get_secret_value()

    def require_index(self) -> list[str]:
        if not self.index:
            raise InputError("Name the index with --index, CTXRANK_INDEX or ctxrank.toml.")
        return self.index

    def _endpoint(self, url: SecretStr, api_key: SecretStr | None) -> Endpoint:
        parts = urlsplit(url.get_secret_value())
        authorization = None
        if api_key:
            authorization = SecretStr(f"ApiKey {api_key.get_secret_value().strip()}")
        elif parts.username:
            pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            authorization = SecretStr(f"Basic {base64.b64encode(pair.encode()).decode()}")
        address = parts.netloc.rpartition("@")[2]
        plain = f"{parts.scheme}://{address}{parts.path.rstrip('/')}"
        return Endpoint(plain, authorization, self.ca_cert)


class _ConfigFile(PydanticBaseSettingsSource):
    """`ctxrank.toml` in the working folder. Keys may be spelled like the options."""

    def get_field_value(self, field: Any, field_name: str) -> tuple[Any, str, bool]:
        return None, field_name, False

    def __call__(self) -> dict[str, Any]:
        if not CONFIG_FILE.exists():
            return {}
        try:
            table = tomllib.loads(CONFIG_FILE.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise InputError(f"{CONFIG_FILE} is not valid TOML: {error}") from error
        return {key.lower().replace("-", "_"): value for key, value in table.items()}


def load_settings(**options: Any) -> Settings:
    """Options that were not given (None or empty) fall to the environment and the file."""
    try:
        settings = Settings(**{k: v for k, v in options.items() if v is not None and v != []})
    except ValidationError as error:
        problems = (
            f"{problem['loc'][0]}: "
            + (
                "no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
            ).removeprefix("Value error, ")
            for problem in error.errors()
        )
        raise InputError("Bad setting. " + "; ".join(problems)) from None
    if settings.ca_cert:
        _check_certificates(settings.ca_cert)
    return settings


def _check_certificates(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"Bad setting. ca_cert: there is no file {path}")
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        raise InputError(
            f"Bad setting. ca_cert: cannot read PEM certificates from {path}"
        ) from error
