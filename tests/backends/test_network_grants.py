"""Hosts, ports and relays work together on every back end."""

import pytest

from support.standins import SECRET, definition, serving


@pytest.mark.both_users
def test_grants_combine_and_nothing_else_is_reached(cloche, backend):
    with serving() as allowed, serving() as upstream, serving("127.0.0.1") as local:
        grants = ["--allow-host", allowed.host, "--allow-port", local.port, "--allow-port", 80]
        grants += ["--relay", cloche.write("relay.json", definition(upstream)), "--secret", "KEY"]
        script = f"""for url in {allowed.url} {local.url} $URL/v1/open/a {upstream.url}; do
            curl -s -o /dev/null -w '%{{http_code}} ' $url; done; echo $KEY"""
        result = cloche.sh(script, backend, *grants, env={"KEY": SECRET})
    assert result.stdout == "200 200 200 403 cloche-relay-placeholder\n"
    assert [headers["X-Token"] for headers in upstream.headers] == [f"Bearer {SECRET}"]
