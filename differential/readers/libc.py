"""The address that the C library takes a numeric host for. inet_aton only parses."""

import platform
import socket

from protocol import serve

serve(
    [" ".join(platform.libc_ver())],
    [lambda host: (None, None, socket.inet_ntoa(socket.inet_aton(host)))],
)
