"""Amazon's S3 and the stores that speak its protocol. Each bucket has its own region, and may be public."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from urllib.parse import urlsplit

import pyarrow.fs as arrow_fs
from pyarrow.fs import FileSystem

from bfr_core.store import aws_profile
from bfr_core.store.stores import Store

SILENCE = 20  # seconds to wait for a byte. A busy store takes longer than Arrow's 3 to copy a file.
CONNECTING = 10  # seconds. Arrow's 1 is too little for a store on another continent.
ATTEMPTS = 4
AMAZON = "https://s3.{region}.amazonaws.com"
# Alibaba's OSS, Tencent's COS, Huawei's OBS and Volcengine's TOS want the bucket in the host's name.
VIRTUAL_HOSTS = (".aliyuncs.com", ".myqcloud.com", ".myhuaweicloud.com", ".volces.com")
ELSEWHERE = re.compile(r"the bucket is located in '([\w-]+)'")


@dataclass(frozen=True)
class S3(Store):
    endpoint: str | None  # None for Amazon's
    region: str
    virtual_hosts: bool
    public: bool = False  # read with no credentials
    writes_whole = True

    @property
    def reader(self) -> FileSystem:
        return _filesystem(self.endpoint, self.region, self.virtual_hosts, anonymous=self.public)

    def connect(self) -> FileSystem:
        return _filesystem(self.endpoint, self.region, self.virtual_hosts, anonymous=False)

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):  # SeaweedFS goes on showing a folder that has been emptied
            self.writer.delete_dir(folder)

    def address(self, path: str) -> str:
        return f"s3://{path}"

    def hadoop_address(self, path: str) -> str:
        return f"s3a://{path}"


def configured() -> S3:
    """The store that the environment or the profile names. Its region is a first guess."""
    endpoint, style = aws_profile.endpoint(), aws_profile.addressing_style()
    if endpoint and "://" not in endpoint:
        endpoint = f"https://{endpoint}"
    needs_virtual = not endpoint or (urlsplit(endpoint).hostname or "").endswith(VIRTUAL_HOSTS)
    virtual_hosts = style == "virtual" or (style != "path" and needs_virtual)
    return S3(endpoint, aws_profile.region() or "us-east-1", virtual_hosts)


def public_at_amazon(region: str) -> S3:
    """Whichever endpoint is configured."""
    return S3(AMAZON.format(region=region), region, virtual_hosts=True, public=True)


def in_its_region(store: S3, path: str) -> S3:
    """Asks for the path itself, since a role that is limited to a prefix may not ask about its bucket."""
    try:
        store.reader.get_file_info(path if "/" in path else f"{path}/run.json")
    except OSError as error:
        if elsewhere := ELSEWHERE.search(str(error)):
            return replace(store, region=elsewhere[1])
    return store


@cache
def _filesystem(endpoint: str | None, region: str, virtual_hosts: bool, *, anonymous: bool) -> FileSystem:
    """Credentials come from the SDK's default chain, as Spark's do."""
    return arrow_fs.S3FileSystem(
        anonymous=anonymous,
        endpoint_override=endpoint,
        region=region,
        force_virtual_addressing=bool(endpoint) and virtual_hosts,
        request_timeout=SILENCE,
        connect_timeout=CONNECTING,
        retry_strategy=arrow_fs.AwsStandardS3RetryStrategy(ATTEMPTS),
    )
