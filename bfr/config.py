"""Settings from a run file and from options, checked."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bfr_core.errors import InputError
from bfr_core.schemes import BUILT_IN, FROM_LABELS
from bfr_core.settings import LAYERS, LayerSettings, Settings

Key = tuple[str, ...]
SCHEME_NAMES = (*BUILT_IN, FROM_LABELS)
CHOICES = (("method",), ("until",), ("training", "device"))


def load_settings(config: str | os.PathLike[str] | None, options: Mapping[str, Any]) -> Settings:
    from_file = _read_file(Path(config)) if config is not None else {}
    from_options = dict(_flattened(options))
    nested: dict[str, Any] = {}
    for key, value in (from_file | from_options).items():
        section = nested
        for part in key[:-1]:
            section = section.setdefault(part, {})
            if not isinstance(section, dict):
                raise InputError(f"{'.'.join(key)!r} is not a setting: {part} takes a single value.")
        section[key[-1]] = value
    try:
        return TypeAdapter(Settings).validate_python(nested)
    except ValidationError as faults:
        fault = min(faults.errors(), key=lambda fault: fault["type"] == "missing")
        key = tuple(map(str, fault["loc"]))
        in_file = any(name[: len(key)] == key for name in from_file.keys() - from_options.keys())
        raise InputError(f"{config}: " * in_file + _explain(key, fault["type"], fault["msg"], fault["input"])) from None


def _read_file(file: Path) -> dict[Key, Any]:
    try:
        values = dict(_flattened(tomllib.loads(file.read_text("utf-8-sig"))))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. A run file is TOML, saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file} is not valid TOML: {error}.") from None
    return {key: _beside(file, value) if _is_path(key, value) else value for key, value in values.items()}


def _is_path(key: Key, value: object) -> bool:
    return key == ("out",) or key[1:] == ("path",) or (key == ("scheme",) and value not in SCHEME_NAMES)


def _beside(file: Path, path: object) -> object:
    """A run file's paths start from the file, so that it works from any folder."""
    return str(file.parent / Path(path).expanduser()) if isinstance(path, str) and path and "://" not in path else path


def _flattened(values: Mapping[str, Any], within: Key = ()) -> Iterator[tuple[Key, Any]]:
    """One entry for each setting, whether it was written `pois_crs`, `pois.crs` or in a table `pois`."""
    for name, value in values.items():
        key = (*within, name)
        if key[0] != "spark":
            head, *rest = name.split(".", 1)
            head = head.strip().lower().replace("-", "_")
            layer, _, option = head.partition("_")
            key = (*within, *((layer, option) if not within and layer in LAYERS and option else (head,)), *rest)
        if isinstance(value, Mapping):
            yield from _flattened(value, key)
        elif value is not None:
            yield _canonical(key, value)


def _canonical(key: Key, value: Any) -> tuple[Key, Any]:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if key[0].partition(".")[0] == "spark":  # Spark's names keep their dots and their case
        return ("spark", "spark." + ".".join(key).removeprefix("spark.").removeprefix("spark.")), value
    if isinstance(value, str) and (key in CHOICES or (key == ("scheme",) and value.lower() in SCHEME_NAMES)):
        value = value.strip().lower()
    if value == "":
        raise InputError(f"The setting {'.'.join(key)} is empty.")
    return (*key, "path") if len(key) == 1 and key[0] in LAYERS else key, value


def _explain(key: Key, fault: str, message: str, value: object) -> str:
    name = ".".join(key)
    if fault == "missing":
        return f"Give --{key[0]}." if key == ("out",) else f"There are settings for {key[0]}, but no --{key[0]}."
    if fault == "unexpected_keyword_argument":
        close = get_close_matches(name, list(_setting_names()), n=1)
        return f"{name!r} is not a setting." + (f" Did you mean {close[0]!r}?" if close else "")
    return f"{name} is {value!r}: {message.replace('Input', 'it', 1)}."


def _setting_names() -> Iterator[str]:
    for field in fields(Settings):
        yield field.name
        section = LayerSettings if field.name in LAYERS else field.default
        if is_dataclass(section):
            yield from (f"{field.name}.{inner.name}" for inner in fields(section))
