"""Cells as people fill them in, turned into text, numbers and lengths."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = pa.array(["", "[]"])  # Amap writes an empty list for an empty value
FOOT = 0.3048
METRES_IN = {"m": 1.0, "米": 1.0, "metres": 1.0, "meters": 1.0, "ft": FOOT, "feet": FOOT, "'": FOOT}
FLOOR_WORDS = dict.fromkeys(("层", "楼", "f", "floors", "storeys", "stories"), 1.0)
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed text, with null for a blank."""
    if pa.types.is_floating(values.type):  # whole numbers that a missing value turned into floats
        whole = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), 2.0**62))
        digits = pc.if_else(whole, values, None).cast(pa.int64()).cast(pa.string())
        return pc.if_else(pc.is_nan(values), None, pc.coalesce(digits, values.cast(pa.string())))
    if pa.types.is_nested(values.type) or isinstance(values.type, pa.BaseExtensionType):
        return pa.chunked_array([pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())])
    text = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(pc.is_in(text, BLANKS), None, text)


def as_id(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text, without the `.0` that a whole number gains in a column with a gap."""
    if (
        pa.types.is_binary(values.type)
        or pa.types.is_large_binary(values.type)
        or pa.types.is_fixed_size_binary(values.type)
    ):
        return pa.chunked_array([pa.array([cell and cell.hex() for cell in values.to_pylist()], pa.string())])
    return pc.replace_substring_regex(as_text(values), r"^(\d+)\.0$", r"\1")


def primary_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Overture's names and categories are records, or JSON once exported, of which `primary` is the one to use."""
    if pa.types.is_struct(values.type) and values.type.get_field_index("primary") >= 0:
        return as_text(pc.struct_field(values, "primary"))
    text = as_text(values)
    if not pc.any(pc.starts_with(text, "{")).as_py():
        return text
    quoted = pc.struct_field(
        pc.extract_regex(text, r'^\{.*?"primary":\s*(?P<text>"(?:[^"\\]|\\["\\/bfnrt]|\\u[[:xdigit:]]{4})*"|null)'),
        "text",
    )
    primary = pa.array([cell and json.loads(cell, strict=False) for cell in quoted.to_pylist()], pa.string())
    return as_text(pc.if_else(quoted.is_valid(), primary, text))


def as_numbers(values: pa.ChunkedArray) -> np.ndarray:
    """NaN where a cell holds no number. Of a comma and a point, the later one is the decimal mark."""
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return values.cast(pa.float64(), safe=False).to_numpy()
    text = as_text(values)
    if not pc.all(pc.match_substring_regex(text, f"^{NUMBER}$"), min_count=0).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
        text = pc.replace_substring_regex(text, r"[\s°'’]", "")
        comma_last = pc.match_substring_regex(text, r"^[^,]*,\d*$")
        with_comma = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
        text = pc.if_else(comma_last, with_comma, pc.replace_substring_regex(text, r",(\d{3})", r"\1"))
        text = pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, None)
    return text.cast(pa.float64()).to_numpy()


def as_sizes(values: pa.ChunkedArray, units: dict[str, float], default: float) -> np.ndarray:
    """Positive amounts, by the unit in the cell or else the default. Files write 0 or -1 for "not measured"."""
    parts = pc.extract_regex(pc.utf8_lower(as_text(values)), r"^(?P<amount>[-+−\d.,e ]*[\d.]) *(?P<unit>\D*)$")
    factors = {"": default} | units
    unit = pc.index_in(pc.struct_field(parts, "unit"), pa.array(list(factors)))
    factor, amount = pa.array(list(factors.values())).take(unit).to_numpy(), pc.struct_field(parts, "amount")
    # Only in feet does a building reach four digits, so only there can a comma mark thousands.
    amount = pc.if_else(factor == FOOT, pc.replace_substring_regex(amount, r"^([12]),(\d{3})$", r"\1\2"), amount)
    sizes = as_numbers(amount) * factor
    return np.where(np.isfinite(sizes) & (sizes > 0), sizes, np.nan)
