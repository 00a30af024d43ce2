"""Behind the caller's proxy, a wildcard does not allow a name that leads to a private address either."""

import pytest

# Runs its arguments in namespaces with only its own name server and proxy, and prints what they are asked.
WITH_OWN_SERVERS = """
import fcntl, os, socket, socketserver, struct, subprocess, sys, threading
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
for name in "hosts", "resolv.conf", "nsswitch.conf":
    subprocess.run(["mount", "--bind", name, f"/etc/{name}"], check=True)
ADDRESSES = {"public": ["192.0.2.1"], "private": ["10.0.0.1"], "mixed": ["192.0.2.1", "10.0.0.1"],
             "exact": ["10.0.0.1"], "numbered": ["198.19.0.1"], "unknown": [], "slow": ["10.0.0.1"]}
resolver = socket.socket(type=socket.SOCK_DGRAM)
resolver.bind(("127.0.0.9", 53))
def resolve():
    while True:
        query, asker = resolver.recvfrom(512)
        name = query[13 : 13 + query[12]].decode()
        os.write(1, f"asked {name}\\n".encode())
        if name in ADDRESSES:
            head = b"\\xc0\\x0c\\0\\1\\0\\1\\0\\0\\0\\1\\0\\4"
            records = [head + socket.inet_aton(address) for address in ADDRESSES[name] if query[-3] == 1]
            counts = struct.pack(">5H", 0x8180, 1, len(records), 0, 0)
            reply = query[:2] + counts + query[12:] + b"".join(records)
            threading.Timer(0.2 if name == "slow" else 0, resolver.sendto, [reply, asker]).start()
        elif name == "late":
            threading.Timer(0.5, ADDRESSES.setdefault, [name, ["10.0.0.1"]]).start()
class Proxy(socketserver.BaseRequestHandler):
    def handle(self):
        words = self.request.recv(4096).split()
        if len(words) > 1:
            os.write(1, b"passed " + words[1].removeprefix(b"http://").split(b".")[0] + b"\\n")
            self.request.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: 0\\r\\nConnection: close\\r\\n\\r\\n")
socketserver.TCPServer.request_queue_size = 500
for serve in resolve, socketserver.TCPServer(("127.0.0.2", 3128), Proxy).serve_forever:
    threading.Thread(target=serve, daemon=True).start()
subprocess.run(sys.argv[1:])
"""


def visit(cloche, names, curl="", scheme="http", **variables):
    """The names that the name server was asked, those that reached the proxy, and standard error."""
    cloche.write("hosts", "127.0.0.1 localhost\n")
    cloche.write("resolv.conf", "nameserver 127.0.0.9\noptions timeout:30\n")
    cloche.write("nsswitch.conf", "hosts: files dns\n")
    script = f"for name in {names}; do curl -s {curl} -o /dev/null $name.wild.test; done"
    grants = "--allow-host=*.wild.test", "--allow-host=exact.wild.test"
    launch = cloche.path, "run", *grants, "--", "sh", "-c", script
    env = {"all_proxy": f"{scheme}://127.0.0.2:3128", **variables}
    result = cloche.host("unshare", "-rnm", "python3", "-c", WITH_OWN_SERVERS, *launch, env=env)
    lines = [line.split() for line in result.stdout.splitlines()]
    asked, passed = ({name for verb, name in lines if verb == wanted} for wanted in ("asked", "passed"))
    return asked, passed, result.stderr


@pytest.mark.parametrize("curl", ["", "--proxytunnel", "--noproxy '*'"])
def test_a_name_with_a_private_address_does_not_reach_the_proxy(cloche, curl):
    asked, passed, notices = visit(cloche, "public private mixed exact numbered unknown", curl)
    assert passed == {"public", "exact", "numbered", "unknown"}
    assert "exact" not in asked
    assert "private.wild.test:80, which has a loopback, link-local or private address" in notices


@pytest.mark.slow
def test_a_request_that_waits_for_its_turn_to_be_looked_up_is_judged_too(cloche):
    crowd = "--parallel --parallel-immediate --parallel-max 250 'slow.wild.test/[1-250]' -o /dev/null"
    assert visit(cloche, "slow", crowd)[:2] == ({"slow"}, set())


def test_a_name_without_an_answer_is_waited_for_only_once(cloche):
    """The name server would give a private address for "late" from the second look-up on."""
    assert visit(cloche, "late late") == ({"late"}, {"late"}, "")


def test_a_name_without_an_answer_spares_no_other_its_check(cloche):
    assert visit(cloche, "silent private")[:2] == ({"silent", "private"}, {"silent"})


def test_a_proxy_that_keeps_the_names_has_none_looked_up(cloche):
    asked, _, notices = visit(cloche, "private", scheme="socks5h")
    assert not asked and "through the caller's proxy" in notices


def test_the_callers_options_for_the_resolver_hold(cloche):
    """The other tests rely on this to ask no real name server."""
    assert visit(cloche, "private", RES_OPTIONS="attempts:0") == (set(), {"private"}, "")
