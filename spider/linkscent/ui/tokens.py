"""Keeps the machine's other accounts out, since any of them can connect to a port on loopback."""

import os
import secrets
import socket
import sys
from pathlib import Path

Address = tuple[str, int]


class Tokens:
    """`access` is printed for the user, and every request for data needs it.

    `launch` is for the browser that `serve` opens. A browser's command line can be read by other accounts,
    so that token is only good for getting the other, once.
    """

    def __init__(self) -> None:
        self.access, self.launch = secrets.token_hex(24), secrets.token_hex(24)
        self._launched = False

    def gives_access(self, token: str) -> bool:
        return _same(token, self.access)

    def redeem(self, token: str, client: Address, server: Address) -> bool:
        # Linux shows everyone the command line, and another account could be quicker than the browser.
        if self._launched or not _same(token, self.launch) or (sys.platform == "linux" and not _is_own(client, server)):
            return False
        self._launched = True
        return True


def _same(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(), wanted.encode())


def _is_own(client: Address, server: Address) -> bool:
    """Whether Linux lists the client's end of this connection under the account that runs the server."""
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}" for host, port in (client, server)
    ]
    try:
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    except OSError:
        return False
    return any(row[1:3] == ends and row[7] == str(os.geteuid()) for row in rows)
