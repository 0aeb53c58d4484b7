"""A proxy on loopback that gives the tests' S3 server the manners of a real one: regions, roles, hosts and outages.

Every bucket is a view of the server's one bucket. A caller is known by the id of its key, and its signature is not
checked. The proxy also stands in for the metadata service.
"""

import hashlib
import hmac
import re
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Thread
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from tests.support.servers import ACCESS_KEY, SECRET


@dataclass
class Bucket:
    region: str = "us-east-1"
    key: str = ACCESS_KEY
    prefix: str = ""  # to which that key is limited
    public: bool = False
    virtual: bool = False  # served only as BUCKET.localhost
    outage: int | str | None = None  # a status, or "reset"


class Request(NamedTuple):
    method: str
    bucket: str
    names: list[str]  # the keys, or the prefix of a listing
    key: str | None
    status: int


@contextmanager
def gateway(backend, stored_in="city"):
    """Yields the server, with `url`, `buckets` to fill, and the `requests` so far."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.backend, server.stored_in = urlsplit(backend).netloc, stored_in
        server.url, server.buckets, server.requests = f"http://localhost:{server.server_port}", {}, []
        server.handle_error = lambda *_: None  # a client may hang up
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body, (path, _, query) = self.body(), self.path.partition("?")
        host = re.match(r"(.+)\.localhost", self.headers["Host"])
        name, _, path = (f"{host[1]}{path}" if host else path[1:]).partition("/")
        options = dict(parse_qsl(query, keep_blank_values=True))
        names = re.findall("<Key>(.*?)</Key>", body.decode()) if "delete" in options else []
        names = names or [unquote(path) or options.get("prefix", "")]
        signed = re.search(r"Credential=([^/]+)/\d+/([^/]+)", self.headers.get("Authorization", ""))
        key, region = signed.groups() if signed else (None, None)
        refusal = self.refusal(self.server.buckets.get(name), names, key, region, is_virtual=bool(host))
        self.server.requests.append(Request(self.command, name, names, key, refusal[0] if refusal else 200))
        return self.refuse(*refusal) if refusal else self.forward(path, options, body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def refusal(self, bucket, names, key, region, is_virtual):
        if not bucket:
            return 404, "NoSuchBucket"
        if bucket.outage:
            return bucket.outage, "SlowDown" if bucket.outage == 503 else "InternalError"
        if bucket.virtual and not is_virtual:
            return 403, "SecondLevelDomainForbidden"
        if key and region != bucket.region:
            return 301, "PermanentRedirect", {"x-amz-bucket-region": bucket.region}
        if not key:
            return None if bucket.public and self.command in ("GET", "HEAD") else (403, "AccessDenied")
        if key != bucket.key:
            return 403, "InvalidAccessKeyId"
        return None if all(name.startswith(bucket.prefix) for name in names) else (403, "AccessDenied")

    def body(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            content = _unchunked(self.rfile)
        else:
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_in_chunks = self.headers.get("x-amz-content-sha256", "").startswith("STREAMING")
        return _unchunked(BytesIO(content)) if is_in_chunks else content

    def forward(self, path, options, body):
        target = f"/{self.server.stored_in}/{quote(unquote(path))}".removesuffix("" if path else "/")
        query = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(options.items()))
        headers = {"host": self.server.backend, "x-amz-content-sha256": hashlib.sha256(body).hexdigest()}
        if source := self.headers.get("x-amz-copy-source"):
            copied = unquote(source).lstrip("/").partition("/")[2]
            headers["x-amz-copy-source"] = quote(f"/{self.server.stored_in}/{copied}")
        headers = _signed(self.command, target, query, headers)
        headers |= {name: self.headers[name] for name in ("Range", "Content-Type") if name in self.headers}
        with closing(HTTPConnection(self.server.backend)) as connection:
            connection.request(self.command, f"{target}?{query}", body, headers)
            reply = connection.getresponse()
            self.send(reply.status, dict(reply.getheaders()), reply.read())

    def refuse(self, status, code, headers=()):
        if status == "reset":
            self.close_connection = True
        else:
            self.send(status, dict(headers), f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())

    def send(self, status, headers, content):
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)


def _unchunked(stream):
    content = b""
    while size := int(stream.readline().split(b";")[0], 16):
        content += stream.read(size + 2)[:-2]
    while stream.readline().strip():  # the trailers
        pass
    return content


def _signed(method, path, query, headers):
    """The headers with a signature of version 4, by the server's own key."""
    now = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
    headers = dict(sorted((headers | {"x-amz-date": now}).items()))
    scope, names = f"{now[:8]}/us-east-1/s3/aws4_request", ";".join(headers)
    lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    request = "\n".join([method, path, query, lines, names, headers["x-amz-content-sha256"]])
    signature = f"AWS4{SECRET}".encode()
    for part in (
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}",
    ):
        signature = hmac.digest(signature, part.encode(), "sha256")
    credential = f"Credential={ACCESS_KEY}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
    return headers | {"Authorization": f"AWS4-HMAC-SHA256 {credential}"}
