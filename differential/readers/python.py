"""Python's three URL parsers. No request is made."""

import platform
from functools import lru_cache
from urllib.parse import urlsplit

import httpx
import urllib3
from protocol import serve


@lru_cache(maxsize=16)
def as_socket(host):
    """The socket module puts every host through IDNA 2003."""
    return host.encode("idna").decode()


def by_urlsplit(text):
    url = urlsplit(text)
    host = as_socket(url.hostname)
    if host.startswith("["):
        raise ValueError("The socket module takes no brackets.")
    return url.scheme, url.port, host


def by_urllib3(text):
    url = urllib3.util.parse_url(text)
    return url.scheme, url.port, as_socket(url.host)


def by_httpx(text):
    url = httpx.URL(text)
    return url.scheme, url.port, as_socket(url.raw_host.decode())


serve(
    [platform.python_version(), urllib3.__version__, httpx.__version__],
    [by_urlsplit, by_urllib3, by_httpx],
)
