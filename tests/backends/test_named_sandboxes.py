"""start, exec and stop on every back end."""

from contextlib import closing

import pytest

from support.named import Sandboxes
from support.processes import is_running
from support.standins import SECRET, definition, serving


@pytest.mark.both_users
def test_commands_share_a_sandbox_with_its_network(cloche, backend):
    with serving() as allowed, serving() as upstream, closing(Sandboxes(cloche)) as sandboxes:
        grants = ["--allow-host", allowed.host, "--relay", cloche.write("relay.json", definition(upstream))]
        sandboxes.start(
            backend, *grants, "--secret=KEY", "--secret=TOKEN", env={"KEY": SECRET, "TOKEN": "t0ken-4711"}
        )
        sandboxes.sh("cd $TMPDIR; echo $TOKEN > note; python3 -um http.server 8000 &")
        script = f"""curl -s --retry 30 --retry-delay 1 --retry-connrefused localhost:8000/note
            for url in {allowed.url} $URL/v1/open/a {upstream.url}; do
            curl -s -o /dev/null -w '%{{http_code}} ' $url; done"""
        result = sandboxes.sh(script)
        assert result.stdout == "[REDACTED]\n200 200 403 "
        assert result.stderr.startswith("cloche: ")
        sandboxes.await_log("GET /note")
        assert sandboxes.sh("tty; echo $TOKEN > $(tty)", "--tty").stdout == "/dev/pts/0\r\n[REDACTED]\r\n"
        sandboxes.exec("--timeout=50ms", "sleep", "300", status=124)
        processes = sandboxes.processes()
        cloche("stop", "dev")
        assert not any(map(is_running, processes))
        assert list(cloche.tmp.iterdir()) == sandboxes.sockets() == []
