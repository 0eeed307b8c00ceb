"""Server-sent events."""

import json


def event(data):
    """Frame an event that is named after its type, as Messages and Responses do."""
    return f"event: {data['type']}\n{unnamed(data)}"


def unnamed(data):
    return f"data: {json.dumps(data)}\n\n"


def pieces(text):
    """Split text into about three deltas, without regard for words or JSON tokens."""
    size = len(text) // 3 or 1
    return [text[start : start + size] for start in range(0, len(text), size)]
