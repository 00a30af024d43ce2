import pytest
from support.island import island_for
from support.standins import make_certificates

HOSTS = "api.anthropic.com api.openai.com generativelanguage.googleapis.com github.com api.github.com"


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    context = make_certificates(folder, ",".join(f"DNS:{host}" for host in HOSTS.split()))
    return context, (folder / "ca.pem").read_text()


@pytest.fixture
def island(cloche, authority):
    with island_for(cloche, *authority) as island:
        yield island
