"""Where a server listens, and whom it answers."""

import errno
import hmac
import ipaddress
import os
import re
import socket
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from qiqc.core.errors import QiqcError

TOKEN_VARIABLE = "QIQC_TOKEN"
TOKEN_PATTERN = re.compile(r"[!-~]+")  # the characters that every client can put in a header


@dataclass(frozen=True)
class Access:
    """With no token and no waiver, a server is for its own machine alone."""

    token: str | None = field(default=None, repr=False)
    waived: bool = False

    @classmethod
    def chosen(cls, token: str | None, token_file: Path | None, waived: bool) -> "Access":
        """Take the token from the option `token`, from `token_file` or, failing both, from the environment."""
        if token is not None and token_file:
            raise QiqcError("Give --token or --token-file, not both.")
        source = "--token"
        if token_file:
            source = str(token_file)
            token = token_file.read_text(encoding="utf-8-sig", errors="replace")
        elif token is None:
            source = TOKEN_VARIABLE
            token = os.environ.get(TOKEN_VARIABLE)
        if token is None:
            return cls(waived=waived)
        if waived:
            raise QiqcError(f"--no-token contradicts {source}. Remove one of them.")
        if not TOKEN_PATTERN.fullmatch(token.strip()):
            raise QiqcError(f"{source} must hold one word of ASCII characters, such as `openssl rand -hex 32` prints.")
        return cls(token.strip())

    @property
    def local_only(self) -> bool:
        return self.token is None and not self.waived

    def accepts_credentials(self, authorization: str) -> bool:
        """Whether this Authorization header carries the token. The time taken does not tell how much of it is right."""
        if self.token is None:
            return True
        scheme, _, offered = authorization.partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(offered.strip().encode(), self.token.encode())

    def accepts_host(self, host_header: str | None) -> bool:
        """A web page can point its own domain at 127.0.0.1, and only the Host header gives that away."""
        if host_header is None or not self.local_only:
            return True
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
            return name in ("localhost", socket.gethostname().lower()) or ipaddress.ip_address(name).is_loopback
        except ValueError:
            return False


def listen(host: str, port: int, access: Access) -> socket.socket:
    """Open a socket on `host` and `port`, unless that would expose the model to others than `access` allows."""
    try:
        # A name with addresses of both families gets IPv4, which has the lower number.
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (socket.gaierror, UnicodeError):
        raise QiqcError(f"--host {host} is not an address. Give one such as 127.0.0.1 or 0.0.0.0.") from None
    if access.local_only and not ipaddress.ip_address(address[0]).is_loopback:
        raise QiqcError(
            f"--host {host} would let other machines use the model. Give a token, in {TOKEN_VARIABLE} or with "
            "--token-file, or add --no-token if something else keeps strangers out."
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise QiqcError(f"Port {port} is in use. Choose another with --port, or any free one with 0.") from None
        raise QiqcError(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port.") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"http://{host}:{port}"
