"""Choosing the proxy for a server, from the variables that other programs obey."""

import ipaddress
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2

from rootrun.errors import RootrunError


def client_options(url: str) -> dict[str, Any]:
    """For an HTTP client, which by itself would proxy a local server and fail on GNOME's `socks://`."""
    proxies, parts = getproxies(), urlsplit(url)
    if not proxies.keys() - {"no"}:
        return {}
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or is_local(parts.hostname or "") or proxy_bypass(parts.netloc):
        return {"transport": httpx2.AsyncHTTPTransport()}
    proxy = proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}"
    try:
        return {"transport": httpx2.AsyncHTTPTransport(proxy=proxy)}
    except (ValueError, httpx2.InvalidURL):
        hint = "Set HTTPS_PROXY or ALL_PROXY to an address that starts with http://, https:// or socks5://."
        raise RootrunError(f"The proxy for {parts.hostname} cannot be used.", hint) from None


def is_local(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
