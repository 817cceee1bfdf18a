"""Where a webhook may point: a laboratory's private network is normal, link-local is not."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from shiftwatch_stats.errors import InputError

Address = IPv4Address | IPv6Address

# Clouds hand out credentials on link-local addresses, and on these.
_METADATA = [ip_network(net) for net in ("fd00:ec2::/32", "fd20:ce::254/128", "100.100.100.200/32")]
_NAT64 = ip_network("64:ff9b::/96")


def check_host(host: str) -> list[Address]:
    """The host's addresses, if all are allowed. None are known for a name only a proxy resolves."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        return []
    return [check_address(str(entry[4][0])) for entry in found]


def check_address(text: str) -> Address:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or translated or address
    if is_refused(address):
        raise InputError(
            "The URL leads to a link-local, multicast, unspecified or cloud metadata address, "
            "which is refused. Give the receiver's address on your network."
        )
    return address


def is_refused(address: Address) -> bool:
    special = address.is_link_local or address.is_multicast or address.is_unspecified
    return special or any(address in network for network in _METADATA)
