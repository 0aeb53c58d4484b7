"""The failures that are no fault in bfr itself, and end with one line."""

import errno
import os
import re
from collections.abc import Iterable

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
# Running again cannot mend these: the path or its permissions have to change.
BAD_PATH = (
    *(errno.EACCES, errno.EPERM, errno.EROFS),
    *(errno.ENOENT, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG),
)
# Arrow gives a store's answer as text alone. These are the words of S3, Google's storage, Azure and HDFS.
TRANSIENT = re.compile(
    r"AWS Error (SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|NETWORK_CONNECTION|REQUEST_TIMEOUT)\b"
    r"|AWS Error \w+ \(HTTP status (5\d\d|408|429)\)"
    r"|google::cloud::Status\((UNAVAILABLE|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|INTERNAL)\b(?!.*OAuth2)"
    r"|Azure Error: \[\w*\] (5\d\d |408 |429 |Fail to get a new connection|Error while|Connection (was )?closed)"
)
DENIED = re.compile(
    r"AWS Error (ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH)\b"
    r"|AWS Error \w+ \(HTTP status 40[13]\)|ExceptionName: (ExpiredToken|InvalidToken)"
    r"|google::cloud::Status\((PERMISSION_DENIED|UNAUTHENTICATED)\b|Could not create a OAuth2 access token"
    r"|Azure Error: \[\w*\] 40[13] "
)
OUT_OF_SERVICE = (errno.EIO, errno.ETIMEDOUT, errno.ECONNRESET, errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ESTALE)


class InputError(ValueError):
    """A fault in the input, the settings or the set-up. Its message names the file, the cause and the cure."""


class RunFailure(RuntimeError):
    """The machine ended the work, as when it kills a process for memory. The next run goes on from there."""


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted so that users' text cannot break a message's line."""
    quoted = [repr(str(value)[:60]) for value in values]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def cause_of(error: OSError) -> str:
    """The system's own words, such as "Permission denied"."""
    return os.strerror(error.errno) if error.errno else str(error)


def flattened(error: BaseException) -> str:
    return " ".join(str(error).split())


def is_denied(error: BaseException) -> bool:
    """Whether a store refused the credentials, or what they asked for."""
    return bool(DENIED.search(str(error)))


def raise_if_transient(error: BaseException, path: object) -> None:
    """Raises RunFailure if the store or the disk was busy, silent or out of reach, which is no fault in the input."""
    if getattr(error, "errno", None) in OUT_OF_SERVICE or TRANSIENT.search(str(error)):
        raise RunFailure(f"{path} is out of reach for now: {flattened(error).rstrip('.')}. Run again.") from error
