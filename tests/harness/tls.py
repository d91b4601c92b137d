"""A TLS server on loopback, with a certificate that signs itself."""

import contextlib
import datetime
import ipaddress
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from neutron_rp_sync.sandbox.processes import LOOPBACK
from tests.harness.proxy import Proxy

CIPHER = 'ECDHE-ECDSA-AES128-GCM-SHA256'


def write_certificate(path):
    """Write a key and its certificate into one file."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f'CN={path.stem}')
    address = x509.IPAddress(ipaddress.ip_address(LOOPBACK))
    now, day = datetime.datetime.now(), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(now - day)
        .not_valid_after(now + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    path.write_bytes(
        certificate.public_bytes(pem)
        + key.private_bytes(
            pem,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
    )
    return str(path)


@contextlib.contextmanager
def proxy(upstream_port, certificate, client_certificate=None):
    """Offer TLS 1.2 and one cipher, and nothing better."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(CIPHER)
    context.load_cert_chain(certificate)
    if client_certificate:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(client_certificate)
    server = Proxy(upstream_port, context)
    server.start()
    try:
        yield server
    finally:
        server.stop()
