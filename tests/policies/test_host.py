import socket

import pytest

from policies import host
from policies.loading import load_text


@pytest.mark.parametrize(
    ("text", "macro", "value"),
    [
        ("NETWORK_HOSTNAME = cm.example.org", "UID_DOMAIN", "cm.example.org"),
        ("NETWORK_HOSTNAME = cm.example.org", "HOSTNAME", "cm"),
        ("NETWORK_HOSTNAME = cm\nDEFAULT_DOMAIN_NAME = .example.org", "FULL_HOSTNAME", "cm.example.org"),
        (
            "NETWORK_INTERFACE = 10.1.2.3\nNO_DNS = true\nDEFAULT_DOMAIN_NAME = x",
            "FULL_HOSTNAME",
            "10-1-2-3.x",
        ),
        ("NETWORK_INTERFACE = 127.*", "IP_ADDRESS", "127.0.0.1"),
        ("NETWORK_INTERFACE = lo*\nENABLE_IPV6 = false", "IPV4_ADDRESS", "127.0.0.1"),
        ("NETWORK_INTERFACE = fd00::1", "IP_ADDRESS_IS_IPV6", "true"),
        ("LOCAL_DIR = /srv/condor", "ETC", "/srv/condor"),
    ],
)
def test_the_host_is_named_as_htcondor_names_it(text, macro, value):
    assert load_text(text).lookup(macro) == value


def test_the_full_name_is_the_resolvers(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "a-short-name")
    monkeypatch.setattr(socket, "getaddrinfo", lambda name, *_, **__: [(0, 0, 0, f"{name}.example.org", ())])
    assert host.host_macros({}.get)["FULL_HOSTNAME"] == "a-short-name.example.org"
