"""The line protocol that parsers.js describes."""

import re
import sys


def field(read, text):
    try:
        scheme, port, host = read(text)
    except Exception:
        return ""
    return (
        re.sub(r"[\x00-\x1f]", " ", f"{scheme or ''}|{'' if port is None else port}|{host}")
        if host
        else ""
    )


def serve(versions, readers):
    print("\t".join(versions), flush=True)
    for line in sys.stdin:
        if line == ".\n":
            sys.stdout.flush()
            continue
        text = bytes.fromhex(line).decode()
        sys.stdout.write("\t".join(field(read, text) for read in readers) + "\n")
