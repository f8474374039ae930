import re
import shlex
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest

from goodtake.base.tls import TlsFiles
from goodtake.web.listening import exposure_warning
from tests.support.browser import web_server
from tests.support.live_page import live_page

MANUAL = Path(__file__).parents[2] / "docs/web-review.md"


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """A certificate made as the manual says, though for loopback, and some keys that do not fit it."""
    folder = tmp_path_factory.mktemp("tls")
    recipe = re.search(r"(?s)```bash\n(openssl .*?)\n```", MANUAL.read_text())[1]
    for line in (
        re.sub(r"IP:[\d.]+", "IP:127.0.0.1", recipe.replace("\\\n", "")),
        "openssl ecparam -name prime256v1 -genkey -out other.pem",
        "openssl pkey -in key.pem -aes128 -passout pass:secret -out locked.pem",
    ):
        subprocess.run(shlex.split(line), cwd=folder, check=True, capture_output=True)
    return folder


def test_it_serves_tls_with_secure_cookies_and_only_under_its_own_names(workspace, pems):
    options = ["--tls-cert", pems / "cert.pem", "--tls-key", pems / "key.pem", "--allow-host", "lab.test"]
    trust = ssl.create_default_context(cafile=pems / "cert.pem")
    with (
        web_server(workspace, options=options) as (_, link),
        httpx.Client(verify=trust, trust_env=False, timeout=60) as client,
    ):
        assert link.startswith("https://127.0.0.1:")
        assert "; Secure" in client.get(link).headers["set-cookie"]
        hosts = {"localhost:1": 303, "[::1]:1": 303, "LAB.test": 303, "other.test": 400}
        assert {host: client.get(link, headers={"host": host}).status_code for host in hosts} == hosts


def test_the_live_page_serves_tls_too(workspace, pems):
    files = f'tls_cert = "{pems / "cert.pem"}"\ntls_key = "{pems / "key.pem"}"'
    trust = ssl.create_default_context(cafile=pems / "cert.pem")
    with live_page(workspace, files) as page:
        assert page.link.startswith("https://127.0.0.1:")
        assert httpx.get(page.link, verify=trust, trust_env=False, timeout=60).status_code == 200


@pytest.mark.parametrize(
    ("certificate", "key", "words"),
    [
        ("missing.pem", "key.pem", "missing.pem cannot be read"),
        ("key.pem", "cert.pem", "swapped"),
        ("cert.pem", "other.pem", "does not belong"),
        ("cert.pem", "locked.pem", "needs a passphrase"),
        ("cert.pem", None, "together"),
    ],
)
def test_a_bad_pair_is_named(workspace, goodtake, pems, certificate, key, words):
    options = ["--tls-cert", pems / certificate, *(["--tls-key", pems / key] if key else [])]
    result = goodtake("web", "--workspace", workspace.root, *options)
    assert result.status == 2 and words in result.err and not result.out


def test_only_plain_http_beyond_loopback_is_warned_of():
    assert all("plain HTTP" in exposure_warning(address, None) for address in ("0.0.0.0", "::", "192.0.2.1"))
    assert exposure_warning("127.0.0.1", None) is exposure_warning("::1", None) is None
    assert exposure_warning("0.0.0.0", TlsFiles(Path("cert.pem"), Path("key.pem"))) is None
