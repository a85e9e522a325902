"""libcurl's URL API, with the flags that a transfer gives it. No transfer is created."""

from ctypes import CDLL, byref, c_char_p, c_void_p, string_at

from protocol import serve

URL, SCHEME, HOST, PORT = 0, 1, 5, 6
NON_SUPPORT_SCHEME, GUESS_SCHEME, PUNYCODE = 1 << 3, 1 << 9, 1 << 12

curl = CDLL("libcurl.so.4")
curl.curl_url.restype = c_void_p
curl.curl_version.restype = c_char_p


def part(handle, which, flags=0):
    text = c_void_p()
    if curl.curl_url_get(handle, which, byref(text), flags) != 0:
        return None
    value = string_at(text)
    curl.curl_free(text)
    return value.decode(errors="replace")


def by_libcurl(text):
    handle = c_void_p(curl.curl_url())
    try:
        if curl.curl_url_set(handle, URL, text.encode(), NON_SUPPORT_SCHEME | GUESS_SCHEME) != 0:
            raise ValueError
        return part(handle, SCHEME), part(handle, PORT), part(handle, HOST, PUNYCODE)
    finally:
        curl.curl_url_cleanup(handle)


libraries = curl.curl_version().decode().split()
serve(
    [" ".join(name for name in libraries if name.startswith(("libcurl/", "libidn2/")))],
    [by_libcurl],
)
