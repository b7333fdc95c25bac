import pytest

from recwarden.asgi import RefusalError
from recwarden.guard.accounts import Accounts
from recwarden.guard.settings import AccountSettings


def account(peer, *headers, **settings):
    scope = {"client": (peer, 1), "headers": [(name.encode(), value.encode()) for name, value in headers]}
    return Accounts(AccountSettings(**settings)).of(scope)


@pytest.mark.parametrize(
    ("peer", "forwarded", "expected"),
    [
        ("192.0.2.1", "198.51.100.7", "192.0.2.1"),
        ("10.0.0.1", "198.51.100.7", "198.51.100.7"),
        ("10.0.0.1", "203.0.113.9, 198.51.100.7:4711, 10.0.0.2", "198.51.100.7"),
        ("::ffff:10.0.0.1", "[2001:db8::1:2]:80", "2001:db8::/64"),
        ("10.0.0.1", "unknown", "10.0.0.1"),
    ],
)
def test_a_forwarded_address_counts_only_from_a_trusted_proxy(peer, forwarded, expected):
    assert account(peer, ("x-forwarded-for", forwarded), trusted_proxies=["10.0.0.0/8"]).label == expected
    assert account("10.0.0.1", ("x-forwarded-for", forwarded)).label == "10.0.0.1"


def test_one_credential_is_one_account_however_it_is_spelt():
    first, second = (
        account("", ("authorization", value), header="Authorization") for value in ("Bearer abc", "bearer   abc ")
    )
    assert first == second
    assert "abc" not in first.label


def test_a_header_cannot_pose_as_an_address_or_be_given_twice():
    assert account("", ("x-id", "192.0.2.1"), header="X-Id").tag != account("192.0.2.1", header="X-Id").tag
    with pytest.raises(RefusalError, match="twice"):
        account("", ("x-id", "a"), ("x-id", "b"), header="X-Id")
