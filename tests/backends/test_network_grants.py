"""Hosts, ports and relays work together on every back end."""

import pytest

from support.standins import SECRET, definition, free_port, make_certificates, serving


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


@pytest.mark.both_users
def test_names_injection_and_publishing_work(cloche, backend, tmp_path):
    context, port = make_certificates(tmp_path), free_port()
    cloche.env["SSL_CERT_FILE"] = str(cloche.write("ca.pem", (tmp_path / "ca.pem").read_text()))
    grants = "--allow-host=*.test:8000", "--inject=KEY@api.example.org", "--secret=KEY", "-p", f"{port}:8000"
    script = """curl -sf --noproxy '*' -H "Authorization: $KEY" https://api.example.org &&
        curl -sfk --noproxy '*' https://a.test:8000 && exec python3 -um http.server 8000"""
    with serving(tls=context) as origin, serving(behind=origin) as parent:
        env = {"KEY": SECRET, "https_proxy": parent.url, "RES_OPTIONS": "attempts:0"}
        cloche.start("run", backend, *grants, "--", "sh", "-c", script, env=env).expect("Serving")
        cloche.host("curl", "-sf", f"localhost:{port}")
    assert parent.requests == ["CONNECT api.example.org:443", "CONNECT a.test:8000"]
    assert origin.headers[0]["Authorization"] == SECRET


@pytest.mark.needs("ssh-agent")
def test_the_agent_and_the_known_hosts_are_lent(cloche, backend):
    path = cloche.home / "agent"
    cloche.write(f"{cloche.env['HOME']}/.ssh/known_hosts", "example.org ssh-ed25519 AAAA\n")
    cloche.start_host("ssh-agent", "-D", "-a", path).expect("Agent pid")
    script = "ssh-add -l; ssh-keygen -F example.org"
    seen = cloche.sh(script, backend, "--ssh-agent", env={"SSH_AUTH_SOCK": str(path)}).stdout
    assert "no identities" in seen and "ssh-ed25519 AAAA" in seen
