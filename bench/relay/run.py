"""The relay beside nginx, a tunnel beside a direct download, and a launch beside sandbox-runtime."""

import json
import re
import shutil
import socket
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import harness
from harness import Bench, Command
from support.processes import wait_until

SECRET = "sk-bench-4f9a1c7e2b8d6035"
# Loopback, but not in the worker's NO_PROXY.
ADDRESS = "127.0.0.2"
NGINX = """
daemon off; master_process off; pid {name}.pid; error_log stderr;
events {{ }}
http {{
    access_log off; sendfile on; keepalive_requests 1000000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    {site}
}}
"""


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((ADDRESS, port)) == 0


@contextmanager
def nginx(bench: Bench, name: str, locations: str, upstream: str = "") -> Iterator[str]:
    """One worker. Gives its host and port."""
    with socket.create_server((ADDRESS, 0)) as free:
        port = free.getsockname()[1]
    site = f"{upstream} server {{ listen {ADDRESS}:{port}; root .; {locations} }}"
    (bench.dir / f"{name}.conf").write_text(NGINX.format(name=name, site=site))
    command = ["/usr/sbin/nginx", "-e", "stderr", "-p", str(bench.dir), "-c", f"{name}.conf"]
    with subprocess.Popen(command, **bench.user.switch) as server:
        try:
            wait_until(lambda: is_listening(port), "nginx listens")
            yield f"{ADDRESS}:{port}"
        finally:
            server.terminate()


def requests_a_second(report: str) -> float:
    rate = re.search(r"Requests/sec:\s*(\S+)", report)
    assert rate and "Non-2xx" not in report and "errors" not in report, report
    return float(rate[1])


def small_requests(bench: Bench, origin: str) -> None:
    relay = {"secret": "KEY", "upstream": f"http://{origin}", "url_variable": "URL", "routes": ["GET /small"]}
    (bench.dir / "relay.json").write_text(json.dumps({**relay, "header": "X-Key: {secret}"}))
    launch = [str(bench.cloche), "run", "--relay", "relay.json", "--secret", "KEY", "--"]
    load = "wrk -t1 -c32 -d2s $URL/small"
    location = f"""location / {{ proxy_pass http://origin; proxy_http_version 1.1;
        proxy_set_header Connection ""; proxy_set_header X-Key {SECRET}; }}"""
    upstream = f"upstream origin {{ server {origin}; keepalive 32; keepalive_requests 1000000000; }}"
    ours, theirs = [], []
    with nginx(bench, "peer", location, upstream) as peer:
        for _ in range(3):
            ours.append(requests_a_second(bench.output(*launch, "sh", "-c", load, env={"KEY": SECRET})))
            theirs.append(requests_a_second(bench.output("sh", "-c", load, env={"URL": f"http://{peer}"})))
    rates = statistics.median(ours), statistics.median(theirs)
    bench.row("small requests, 32 connections", *rates, "nginx", unit="requests/s", faster=1)


def download(bench: Bench, origin: str) -> None:
    with (bench.dir / "large").open("wb") as large:
        large.truncate(2**30)
    fetch = ["curl", "-sfp", "-o", "/dev/null", f"http://{origin}/large"]
    tunnelled = Command([bench.cloche, "run", "--allow-host", origin, "--", *fetch])
    bench.compare("1 GiB through CONNECT", tunnelled, Command(fetch), "direct", faster=0.7, memory=True)


def launch(bench: Bench) -> None:
    shutil.copytree(Path(__file__).parent / "node_modules", bench.dir / "node_modules", symlinks=True)
    settings = {
        "network": {"allowedDomains": ["example.org"], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []},
    }
    (bench.dir / "settings.json").write_text(json.dumps(settings))
    ours = Command([bench.cloche, "run", "--allow-host", "example.org", "true"])
    theirs = Command(
        ["node_modules/.bin/srt", "--settings", "settings.json", "true"], {"HOME": str(bench.dir)}
    )
    bench.compare("launch with --allow-host", ours, theirs, "sandbox-runtime", runs=9, faster=20)


def main() -> None:
    with harness.area("relay") as bench:
        checked = f"location /small {{ if ($http_x_key != {SECRET}) {{ return 401; }} return 200 ok; }}"
        with nginx(bench, "origin", checked) as origin:
            small_requests(bench, origin)
            download(bench, origin)
        launch(bench)


if __name__ == "__main__":
    main()
