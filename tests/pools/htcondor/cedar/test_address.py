from negotiator.pools.htcondor.cedar.address import Address, Broker


def test_an_address_with_everything():
    address = Address.parse(
        "<10.0.0.2:9618?CCBID=10.0.0.1:9618%3faddrs%3d10.0.0.1-9618%26sock%3dcollector#7%2010.0.0.9:9618#8"
        "&PrivAddr=%3c192.168.0.2:9618%3fsock%3dschedd_1%3e&PrivNet=lab"
        "&addrs=10.0.0.2-9618+[fd00--2]-9619&alias=ap.example.org&noUDP&sock=schedd_1>"
    )
    assert address == Address(
        "10.0.0.2",
        9618,
        "schedd_1",
        "ap.example.org",
        (("10.0.0.2", 9618), ("fd00::2", 9619)),
        (Broker("10.0.0.1:9618?addrs=10.0.0.1-9618&sock=collector", "7"), Broker("10.0.0.9:9618", "8")),
        "lab",
        "<192.168.0.2:9618?sock=schedd_1>",
    )
    assert address.ip_versions == {4, 6}


def test_without_a_list_the_host_gives_the_ip_version():
    assert Address.parse("<[::1]:9618>").ip_versions == {6}
    assert Address.parse("<127.0.0.1:9618>").ip_versions == {4}
