"""A strict, scripted stand-in for the Messages, Responses, Chat Completions and generateContent APIs.

It shares no code with rootrun, so that one misreading of a wire cannot pass on both sides.
"""

from .script import Call, Fail, Request, Say
from .server import Server

__all__ = ["Call", "Fail", "Request", "Say", "Server"]
