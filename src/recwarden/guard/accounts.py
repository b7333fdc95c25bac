"""Who is calling."""

import hashlib
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from recwarden.asgi import RefusalError, Scope, header
from recwarden.guard.settings import AccountSettings

_LONGEST_LABEL = 100


class Account(NamedTuple):
    tag: int
    """63 bits of a hash. Stores know an account by this alone."""
    label: str
    """Safe to log."""

    @classmethod
    def named(cls, name: str, *, public: bool, kind: bytes = b"name") -> Account:
        """A name and an address never share a tag, so no client can pose as an address."""
        digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8, person=kind).digest()
        tag = int.from_bytes(digest) >> 1
        return cls(tag, name[:_LONGEST_LABEL] if public else identifier(tag))


def identifier(tag: int) -> str:
    return f"{tag:016x}"


class Accounts:
    def __init__(self, settings: AccountSettings) -> None:
        self._settings = settings
        self._header = (settings.header or "").lower().encode()
        self.exempt = {self.meant_by(name).tag for name in settings.exempt}

    def of(self, scope: Scope) -> Account:
        values = [value for name, value in scope["headers"] if name == self._header]
        if len(values) > 1:
            raise RefusalError(400, f"the header {self._settings.header} is given twice")
        if values and self._header == b"authorization" and len(values[0].split()) > 2:
            raise RefusalError(400, "the header Authorization holds more than a scheme and a credential")
        if values and (name := self._plain(values[0].decode(errors="replace"))):
            return Account.named(name, public=self._settings.public)
        return _at(self._client(scope))

    def meant_by(self, text: str) -> Account:
        """The account that an operator's text names. An address is never taken for a name, which clients choose."""
        if _parse(address := text.strip().removesuffix("/64")):
            return _at(address)
        return Account.named(self._plain(text), public=self._settings.public)

    def forwarded_in_vain(self, scope: Scope) -> bool:
        """Whether this looks like a proxy that is not trusted, all of whose clients count as one account."""
        headers, peer = scope["headers"], _peer(scope)
        hops = header(headers, b"x-forwarded-for")
        # The server itself may have put the forwarded address in the peer's place.
        return bool(hops) and not (header(headers, self._header) or self._trusts(peer) or peer.encode() in hops)

    def _plain(self, value: str) -> str:
        """A credential is the same whatever the case of its scheme and the spaces after it."""
        words = value.split()
        return words[-1] if words and self._header == b"authorization" else value.strip()

    def _client(self, scope: Scope) -> str:
        """Each proxy appends the address that it saw, so all before the last untrusted one may be made up."""
        address = _peer(scope)
        if self._settings.trusted_proxies:
            hops = header(scope["headers"], b"x-forwarded-for").decode("latin-1").split(",")
            while hops and self._trusts(address) and _parse(hop := _without_port(hops.pop().strip())):
                address = hop
        return address

    def _trusts(self, address: str) -> bool:
        parsed = _parse(address)
        return parsed is not None and any(parsed in network for network in self._settings.trusted_proxies)


def _peer(scope: Scope) -> str:
    """A Unix socket has no address, and is as local as loopback."""
    return str((scope.get("client") or ["127.0.0.1"])[0])


def _without_port(hop: str) -> str:
    if hop.startswith("["):
        return hop[1:].partition("]")[0]
    return hop.partition(":")[0] if hop.count(":") == 1 else hop


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@lru_cache(4096)
def _at(text: str) -> Account:
    """One client commonly holds a whole IPv6 /64."""
    address = _parse(text)
    name = (
        ip_network((int(address), 64), strict=False)
        if address and address.version == 6 and int(address) >> 32
        else address
    )
    return Account.named(str(name or text), public=True, kind=b"address")
