"""Where S3 is, as Amazon's own tools are told it: by the environment, or else by the profile in ~/.aws."""

import os
from configparser import Error, RawConfigParser
from pathlib import Path

from bfr_core.errors import InputError

CREDENTIAL_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
CREDENTIAL_KEYS = ("aws_access_key_id", "role_arn", "credential_process", "sso_session", "sso_start_url")


def endpoint() -> str | None:
    profile = _profile()
    service = _nested(_section(_config_file(), f"services {profile.get('services')}"), "s3")
    in_environment = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return in_environment or service.get("endpoint_url") or profile.get("endpoint_url")


def region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or _profile().get("region")


def addressing_style() -> str:
    """One of `virtual`, `path` and `auto`."""
    return _nested(_profile(), "s3").get("addressing_style", "auto")


def names_credentials() -> bool:
    """Whether there are any, other than a machine's role, of which only its metadata service can tell."""
    keys = _profile() | _section(os.environ.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), "default")
    return any(map(os.environ.get, CREDENTIAL_VARIABLES)) or any(key in keys for key in CREDENTIAL_KEYS)


def _config_file() -> str:
    return os.environ.get("AWS_CONFIG_FILE", "~/.aws/config")


def _profile() -> dict[str, str]:
    name = os.environ.get("AWS_PROFILE") or "default"
    return _section(_config_file(), f"profile {name}") or _section(_config_file(), name)


def _section(file: str, name: str) -> dict[str, str]:
    sections = RawConfigParser(strict=False)
    try:
        sections.read(os.path.expanduser(file), encoding="utf-8-sig")  # noqa: PTH111  (Path's raises with no home)
    except (Error, UnicodeDecodeError):  # whose text would quote the line, and so perhaps a secret
        raise InputError(f"{Path(file)} is not a file of [sections] with `name = value` lines. Mend it.") from None
    return dict(sections[name]) if name in sections else {}


def _nested(section: dict[str, str], name: str) -> dict[str, str]:
    """The indented settings below a line such as `s3 =`."""
    pairs = (line.partition("=") for line in section.get(name, "").splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}
