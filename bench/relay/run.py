"""Relays beside nginx and mitmproxy, tunnels beside direct downloads, and the cost of grants to a launch."""

import json
import re
import shutil
import socket
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import harness
from harness import Bench, Command
from support.processes import descendants, scan_proc, wait_until
from support.standins import free_port, make_certificates

SECRET = "sk-bench-4f9a1c7e2b8d6035"
# Loopback, but not in the worker's NO_PROXY.
ADDRESS = "127.0.0.2"
NGINX = """
daemon off; master_process off; pid {name}.pid; error_log stderr;
events {{ worker_connections 4096; }} worker_rlimit_nofile 8192;
http {{
    access_log off; sendfile on; keepalive_requests 1000000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    ssl_certificate server.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3;
    {site}
}}
"""

CHECKED = f"location /small {{ if ($http_x_api_key != {SECRET}) {{ return 401; }} return 200 ok; }}"
CALLER = {"KEY": SECRET, "SSL_CERT_FILE": "ca.pem"}
IDLE = """
import http.client, os, resource, ssl, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
context = ssl.create_default_context()
idle = [http.client.HTTPSConnection(sys.argv[1], context=context) for _ in range(1000)]
for each in idle:
    each.request("GET", "/small", headers={"X-Api-Key": os.environ["KEY"]})
    assert each.getresponse().read() == b"ok"
input("idle\\n")
"""


def is_listening(address: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


@contextmanager
def server(bench: Bench, command: Sequence[str | Path], port: int, address: str = ADDRESS) -> Iterator[str]:
    """Gives its host and port."""
    environment = {"PATH": harness.SYSTEM_PATH, "HOME": str(bench.dir)}
    with subprocess.Popen(command, cwd=bench.dir, env=environment, **bench.user.switch) as process:
        try:
            wait_until(lambda: is_listening(address, port), "the server listens", 60)
            yield f"{address}:{port}"
        finally:
            process.terminate()


def configure_nginx(bench: Bench, name: str, site: str) -> list[str]:
    """One worker. Gives its command."""
    (bench.dir / f"{name}.conf").write_text(NGINX.format(name=name, site=site))
    return ["/usr/sbin/nginx", "-e", "stderr", "-p", str(bench.dir), "-c", f"{name}.conf"]


@contextmanager
def nginx(bench: Bench, scheme: str, locations: str, upstream: str = "") -> Iterator[str]:
    port = free_port()
    site = (
        f"{upstream} server {{ listen {ADDRESS}:{port} {'ssl' * (scheme == 'https')}; root .; {locations} }}"
    )
    with server(bench, configure_nginx(bench, f"nginx-{port}", site), port) as host:
        yield host


def proxying_nginx(bench: Bench, scheme: str, origin: str) -> AbstractContextManager[str]:
    location = f"""location / {{ proxy_pass {scheme}://origin; proxy_http_version 1.1;
        proxy_ssl_protocols TLSv1.3; proxy_set_header Connection "";
        proxy_set_header X-Api-Key {SECRET}; }}"""
    upstream = f"upstream origin {{ server {origin}; keepalive 32; keepalive_requests 1000000000; }}"
    return nginx(bench, scheme, location, upstream)


def requests_a_second(bench: Bench, *loads: tuple[Sequence[str | Path], str]) -> list[float]:
    """For each launch, which may be empty, and URL: the median of three turns."""

    def measure(launch: Sequence[str | Path], url: str) -> float:
        report = bench.output(
            *launch, "sh", "-c", f'wrk -t1 -c32 -d2s -H "X-Api-Key: $KEY" {url}/small', env=CALLER
        )
        rate = re.search(r"Requests/sec:\s*(\S+)", report)
        assert rate and "Non-2xx" not in report and "errors" not in report, report
        return float(rate[1])

    return [
        statistics.median(rates) for rates in zip(*[[measure(*load) for load in loads] for _ in range(3)])
    ]


def injecting(bench: Bench, origin: str) -> list[str | Path]:
    return [bench.cloche, "run", "--inject", f"KEY@{origin}", "--secret", "KEY", "--"]


def plain_requests(bench: Bench) -> None:
    with nginx(bench, "http", CHECKED) as origin, proxying_nginx(bench, "http", origin) as peer:
        relay = {
            "secret": "KEY",
            "upstream": f"http://{origin}",
            "url_variable": "URL",
            "routes": ["GET /small"],
        }
        (bench.dir / "relay.json").write_text(json.dumps({**relay, "header": "X-Api-Key: {secret}"}))
        launch = str(bench.cloche), "run", "--relay", "relay.json", "--secret", "KEY", "--"
        ours, theirs = requests_a_second(bench, (launch, "$URL"), ((), f"http://{peer}"))
    bench.row("small requests through a relay", ours, theirs, "nginx", unit="requests/s", faster=0.52)


def injected_requests(bench: Bench) -> None:
    with nginx(bench, "https", CHECKED) as origin, proxying_nginx(bench, "https", origin) as peer:
        port = free_port()
        command = f"""mitmdump -q --listen-host {ADDRESS} -p {port} --mode reverse:https://{origin}
            --set ssl_verify_upstream_trusted_ca=ca.pem --modify-headers /~q/X-Api-Key/{SECRET}"""
        with server(bench, command.split(), port) as mitmproxy:
            loads: list[tuple[Sequence[str | Path], str]] = [
                (injecting(bench, origin), origin),
                ([], mitmproxy),
                ([], peer),
            ]
            ours, slow, fast = requests_a_second(
                bench, *[(launch, f"https://{host}") for launch, host in loads]
            )
    bench.row("small HTTPS requests through --inject", ours, slow, "mitmproxy", unit="requests/s", faster=20)
    bench.row("small HTTPS requests through --inject", ours, fast, "nginx", unit="requests/s")


def first_request(bench: Bench) -> None:
    """With the launch. Neither client reads the system's roots, which would hide the helper's start."""
    with nginx(bench, "https", CHECKED) as origin:
        script = 'exec curl -sf -H "X-Api-Key: $KEY" --cacert ${NODE_EXTRA_CA_CERTS:-ca.pem} $0'
        fetch = ["sh", "-c", script, f"https://{origin}/small"]
        ours, direct = bench.time(
            Command([*injecting(bench, origin), *fetch], CALLER), Command(fetch, CALLER), runs=51
        )
    bench.row("launch and first request through --inject", ours, direct, "direct")
    bench.row("what that adds", ours - direct, 0.010, "the target", within=1)


def idle_connections(bench: Bench) -> None:
    with nginx(bench, "https", CHECKED) as origin:
        command = [*injecting(bench, origin), "python3", "-c", IDLE, origin]
        options: dict[str, Any] = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "cwd": bench.dir,
            **bench.user.switch,
        }
        with subprocess.Popen(command, env={"PATH": harness.SYSTEM_PATH, **CALLER}, **options) as launch:
            assert launch.stdout and launch.stdout.readline() == b"idle\n"
            (helper,) = set(descendants(launch.pid)) & set(scan_proc("cmdline", "cloche-relay"))
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{helper}/status").read_text())[0]
            launch.communicate(b"\n")
    bench.row(
        "1,000 idle connections through --inject", int(peak) / 1024, 40, "the target", unit="MiB", within=1
    )


def downloads(bench: Bench) -> None:
    def fetch(host: str, *options: str) -> list[str]:
        return ["curl", "-sf", *options, "-o", "/dev/null", f"http://{host}/large"]

    with (bench.dir / "large").open("wb") as large:
        large.truncate(2**30)
    port = free_port()
    inner = configure_nginx(bench, "inner", "server { listen 8000; root .; }")
    publishing: list[str | Path] = [
        bench.cloche,
        "run",
        "-C",
        ".",
        "--write",
        ".",
        "-p",
        f"{port}:8000",
        "--",
        *inner,
    ]
    with nginx(bench, "http", "") as origin, server(bench, publishing, port, "127.0.0.1") as published:
        launch: list[str | Path] = [bench.cloche, "run", "--allow-host", origin, "--"]
        direct = Command(fetch(origin))
        commands: list[tuple[str, Sequence[str | Path]]] = [
            ("1 GiB from an allowed host", [*launch, *fetch(origin, "--noproxy", "*")]),
            ("1 GiB through CONNECT", [*launch, *fetch(origin, "-p")]),
            ("1 GiB through --publish", fetch(published)),
        ]
        for work, command in commands:
            bench.compare(work, Command(command), direct, "direct", faster=0.8)


def unused_grants(bench: Bench) -> None:
    plain = Command([bench.cloche, "run", "true"])
    for grant in "--allow-host example.org", "--allow-host example.org:5432":
        granted = Command([bench.cloche, "run", *grant.split(), "true"])
        bench.compare(f"launch with {grant}", granted, plain, "without", runs=301, within=1.25)
    granted = Command([*injecting(bench, "example.org"), "true"], CALLER)
    bench.compare("launch with --inject", granted, plain, "without", runs=301, within=1.25)


def beside_sandbox_runtime(bench: Bench) -> None:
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


PARTS = (
    plain_requests,
    injected_requests,
    first_request,
    idle_connections,
    downloads,
    unused_grants,
    beside_sandbox_runtime,
)


def main() -> None:
    """Arguments name the parts to run."""
    with harness.area("relay") as bench:
        make_certificates(bench.dir)
        (bench.dir / "key.pem").chmod(0o644)
        for part in PARTS:
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(bench)


if __name__ == "__main__":
    main()
