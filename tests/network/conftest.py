import pytest
from support.standins import SECRET, definition, make_certificates, serving


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    return make_certificates(folder), (folder / "ca.pem").read_text()


@pytest.fixture
def origin():
    with serving() as server:
        yield server


@pytest.fixture
def secure_origin(cloche, authority):
    """The caller trusts it, and so can a worker that is shown ca.pem."""
    context, certificate = authority
    cloche.env["SSL_CERT_FILE"] = str(cloche.write("ca.pem", certificate))
    with serving(tls=context) as server:
        yield server


@pytest.fixture
def parent(cloche, secure_origin):
    """The caller's proxy. Every name leads to `secure_origin`, and libc asks no name server."""
    with serving(behind=secure_origin) as server:
        cloche.env.update(HTTPS_PROXY=server.url, http_proxy=server.url, RES_OPTIONS="attempts:0")
        yield server


@pytest.fixture
def relay(cloche, secure_origin):
    """The options for a relay to `secure_origin`."""
    cloche.env["KEY"] = SECRET
    return "--relay", cloche.write("relay.json", definition(secure_origin)), "--secret", "KEY"
