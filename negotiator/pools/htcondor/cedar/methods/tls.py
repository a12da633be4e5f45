"""SSL: a TLS handshake, carried in messages that the two sides send in turn. It only proves who they are."""

import base64
import secrets
import ssl
from collections.abc import Callable
from contextlib import suppress

from cryptography import x509
from cryptography.x509.oid import NameOID

from negotiator.pools.htcondor.cedar.access import UNAUTHENTICATED, Peer
from negotiator.pools.htcondor.cedar.errors import MethodFailed, PeerError
from negotiator.pools.htcondor.cedar.handshake import Handshake, Method, SslFiles, SslSettings
from negotiator.pools.htcondor.cedar.secret_files import as_root

_ERROR, _OK, _RECEIVING, _QUITTING, _HOLDING = -1, 0, 2, 3, 4
_KEY_BYTES = 256
_MAX_TURNS = 32
_UNMAPPED = "ssl@unmapped"
_OPENSSL_NAMES = {  # where they differ from those of RFC 4514
    NameOID.EMAIL_ADDRESS: "emailAddress",
    NameOID.SERIAL_NUMBER: "serialNumber",
    NameOID.STREET_ADDRESS: "street",
    NameOID.GIVEN_NAME: "GN",
    NameOID.SURNAME: "SN",
    NameOID.TITLE: "title",
    NameOID.POSTAL_CODE: "postalCode",
    NameOID.BUSINESS_CATEGORY: "businessCategory",
    NameOID.DN_QUALIFIER: "dnQualifier",
    NameOID.INITIALS: "initials",
    NameOID.PSEUDONYM: "pseudonym",
    NameOID.GENERATION_QUALIFIER: "generationQualifier",
    NameOID.UNSTRUCTURED_NAME: "unstructuredName",
    NameOID.ORGANIZATION_IDENTIFIER: "organizationIdentifier",
}


def prove(handshake: Handshake) -> str:
    tls = _Tls(handshake, is_server=False)
    tls.take_turns(tls.connection.do_handshake, sends_first=True)
    tls.take_turns(lambda: tls.connection.read(_KEY_BYTES), sends_first=False)  # ECDH supersedes this key
    return handshake.credentials.mapped(Method.SSL, tls.subject() or "") or _UNMAPPED


def verify(handshake: Handshake) -> Peer:
    credentials, tls = handshake.credentials, _Tls(handshake, is_server=True)
    tls.take_turns(tls.connection.do_handshake, sends_first=False)
    subject = tls.subject()
    user = credentials.mapped(Method.SSL, subject or "unauthenticated")

    def send_key() -> None:
        if subject is None and credentials.ssl.needs_client_certificate:
            raise MethodFailed("it has no certificate, which AUTH_SSL_REQUIRE_CLIENT_CERTIFICATE demands")
        if subject is not None and user is None and credentials.ssl.needs_client_mapping:
            raise MethodFailed(f"{subject} is not in the map, which AUTH_SSL_REQUIRE_CLIENT_MAPPING demands")
        tls.connection.write(secrets.token_bytes(_KEY_BYTES))

    tls.take_turns(send_key, sends_first=True)
    return Peer(user or (_UNMAPPED if subject else UNAUTHENTICATED))


def readable_certificates(files: SslFiles) -> list[tuple[str, str]]:
    return [pair for pair in files.certificates if all(map(_is_readable, pair))]


def context_for(settings: SslSettings, *, is_server: bool) -> ssl.SSLContext:
    """Raises `MethodFailed` if a file or the list of ciphers cannot be used."""
    files, side = (settings.server, "SERVER") if is_server else (settings.client, "CLIENT")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_server else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = settings.checks_host and not is_server
    context.verify_mode = ssl.CERT_OPTIONAL if is_server else ssl.CERT_REQUIRED
    authority = next(filter(_is_readable, reversed(files.authorities)), None)
    certificates = readable_certificates(files)
    if not certificates and (is_server or settings.needs_client_certificate):
        raise MethodFailed(f"AUTH_SSL_{side}_CERTFILE or AUTH_SSL_{side}_KEYFILE cannot be read")
    try:
        with as_root():
            if authority or files.authority_directory:
                context.load_verify_locations(authority, files.authority_directory)
            for certificate, key in certificates:
                context.load_cert_chain(certificate, key, password="")
        if files.trusts_system:
            context.set_default_verify_paths()
        if settings.ciphers:
            context.set_ciphers(settings.ciphers)
    except OSError as error:
        raise MethodFailed(f"AUTH_SSL_{side}_* or AUTH_SSL_CIPHERLIST cannot be used: {error}") from None
    return context


class _Tls:
    """One side's TLS connection. Making it tells the other side whether we are able to begin."""

    def __init__(self, handshake: Handshake, *, is_server: bool) -> None:
        self._channel = channel = handshake.channel
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        name = None if is_server else handshake.server.alias or handshake.server.host
        failure = None
        try:
            context = context_for(handshake.credentials.ssl, is_server=is_server)
            if name:
                _trust_known_host(context, handshake.credentials.ssl, name)
            self.connection = context.wrap_bio(self._incoming, self._outgoing, is_server, name)
        except (MethodFailed, ValueError) as error:
            failure = str(error)
        channel.send(channel.message().integer(_ERROR if failure else _OK))
        if channel.receive().integer() != _OK or failure:
            raise MethodFailed(failure or "it is not set up for SSL")

    def take_turns(self, step: Callable[[], object], *, sends_first: bool) -> None:
        """Exchange TLS records until `step` has succeeded on both sides."""
        mine = theirs = _RECEIVING
        failure = "it refused our SSL proof"
        for turn in range(_MAX_TURNS):
            if turn % 2 == sends_first:
                message = self._channel.receive()
                theirs = message.integer()
                self._incoming.write(message.blob())
            else:
                try:
                    if mine != _HOLDING:
                        with suppress(ssl.SSLWantReadError):
                            step()
                            mine = _HOLDING
                except (ssl.SSLError, MethodFailed) as error:
                    mine, failure = _QUITTING, f"SSL failed: {getattr(error, 'verify_message', error)}"
                self._channel.send(self._channel.message().integer(mine).blob(self._outgoing.read()))
            if _QUITTING in (mine, theirs) or theirs == _ERROR:
                raise MethodFailed(failure)
            if mine == theirs == _HOLDING:
                return
        raise PeerError("its SSL handshake does not end")

    def subject(self) -> str | None:
        """The other side's, as `/O=Lab/CN=name`. None if it showed no certificate."""
        encoded = self.connection.getpeercert(binary_form=True)
        if not encoded:
            return None
        try:
            parts = x509.load_der_x509_certificate(encoded).subject.rdns
        except ValueError:
            raise PeerError("its certificate cannot be read") from None
        return "".join("/" + "+".join(map(_spelled, part)) for part in parts)


def _spelled(attribute: "x509.NameAttribute[str | bytes]") -> str:
    """As OpenSSL's `X509_NAME_oneline` does, because map files are written for that."""
    value = attribute.value.encode() if isinstance(attribute.value, str) else attribute.value
    text = "".join(
        "\\" * (chr(byte) in "/+") + chr(byte) if 32 <= byte < 127 else f"\\x{byte:02X}" for byte in value
    )
    return f"{_OPENSSL_NAMES.get(attribute.oid, attribute.rfc4514_attribute_name)}={text}"


def _trust_known_host(context: ssl.SSLContext, settings: SslSettings, name: str) -> None:
    """Trust the certificate that the first line for this host in `known_hosts` gives, if any."""
    with suppress(OSError, ValueError), as_root():
        lines = settings.known_hosts.read_text().splitlines() if settings.known_hosts else []
        entries = (entry for line in lines if len(entry := line.split()) >= 3)
        entry = next((entry for entry in entries if entry[0].removeprefix("!") == name), [])
        if entry[:2] == [name, "SSL"]:
            context.load_verify_locations(cadata=base64.b64decode(entry[2], validate=True))
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN


def _is_readable(path: str) -> bool:
    try:
        with as_root(), open(path, "rb"):
            return True
    except OSError:
        return False
