"""The certificate and key with which a web server speaks HTTPS."""

import ssl
from dataclasses import dataclass
from pathlib import Path

from goodtake.base.errors import GoodtakeError


@dataclass(frozen=True)
class TlsFiles:
    """The PEM files of a server's certificate and its private key."""

    certificate: Path
    key: Path


def require_usable(tls: TlsFiles) -> None:
    """Raise GoodtakeError, with what to try, unless a server can start with these files."""

    def refuse_passphrase() -> str:
        raise GoodtakeError(
            f"The TLS key {tls.key} needs a passphrase. Write it without one: "
            "openssl pkey -in KEY -out NEW_KEY"
        )

    for path, what, mark in (
        (tls.certificate, "certificate", b"CERTIFICATE-----"),
        (tls.key, "key", b"PRIVATE KEY-----"),
    ):
        try:
            content = path.read_bytes()
        except OSError as error:
            raise GoodtakeError(
                f"The TLS {what} {path} cannot be read: {error.strerror}. Check the path and its permissions."
            ) from error
        if mark not in content:
            raise GoodtakeError(
                f"{path} holds no TLS {what} in PEM format. Check that the certificate and the key are not "
                "swapped."
            )
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tls.certificate, tls.key, refuse_passphrase)
    except ssl.SSLError as error:
        raise GoodtakeError(
            f"The key {tls.key} does not belong to the certificate {tls.certificate}, or one of them is "
            f"damaged or too weak ({error.reason or 'unreadable'}). Give the two that were made together."
        ) from error
