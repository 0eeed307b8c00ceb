"""Signatures that need no state, so a resumed run may replay its history to a new server."""

import hashlib
import hmac
import json
import secrets


def sign(*values):
    return hmac.new(b"loopback", json.dumps(values, sort_keys=True).encode(), hashlib.sha256).hexdigest()


def prefix_signatures(parts):
    """Return, for each part, a signature of it and all before it."""
    signatures, last = [], ""
    for part in parts:
        last = sign(last, part)
        signatures.append(last)
    return signatures


def new_tag():
    """Name a reply. Each id in it is KIND_TAG or KIND_TAG_N, which shows what belongs together."""
    return secrets.token_hex(8)


def tag_of(identifier):
    return identifier.partition("_")[2].partition("_")[0]


def thought(tag):
    return f"Weighing what to do next ({tag})."
