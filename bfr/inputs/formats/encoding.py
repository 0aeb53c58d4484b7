"""The encoding of text that does not state its own."""

import codecs

from charset_normalizer import from_bytes

from bfr_core.errors import InputError

# What spreadsheets and GIS tools write in China, Western Europe and Russia. More would make the guess worse.
CANDIDATES = ["utf_8", "utf_16", "gb18030", "cp1252", "cp1251"]


def encoding_of(sample: bytes, given: str | None, name: str, role: str) -> str:
    if given is None:
        if match := from_bytes(sample, cp_isolation=CANDIDATES, preemptive_behaviour=False).best():
            given = match.encoding
        else:
            raise undecodable(name, role)
    try:
        b"a".decode(given, "ignore")
    except LookupError:
        raise InputError(f"{name}: {given!r} is not an encoding.") from None
    return codecs.lookup(given).name


def undecodable(name: str, role: str) -> InputError:
    return InputError(f"{name}: its text cannot be decoded. Save it as UTF-8, or give --{role}-encoding, such as gbk.")
