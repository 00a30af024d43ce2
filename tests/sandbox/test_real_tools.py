"""Tools that people use every day work with the default options."""

import os
import platform

import pytest

AUTHOR = "-c user.name=a -c user.email=a@example.org"
WITHOUT_SYSTEM_CONFIG = "--volume=../empty:/etc/gitconfig:ro"
POM = """<project><modelVersion>4.0.0</modelVersion>
    <groupId>a</groupId><artifactId>a</artifactId><version>1</version></project>"""


def on_a_host_with(cloche, setup: str, *arguments, **options):
    """Runs Cloche as the test's user, after root has changed the view of a mount namespace of the test's."""
    if os.getuid() != 0:
        pytest.skip("the tests are not run as root")
    ids = f"--reuid={cloche.user.uid}", f"--regid={cloche.user.gid}", "--clear-groups"
    command = "unshare", "--mount", "sh", "-ec", f'{setup}\nexec "$@"', "sh", "setpriv", *ids
    return cloche.host(*command, cloche.path, "run", *arguments, user=0, group=0, **options)


OWN_ETC = "mkdir upper scratch; mount -t overlay -o lowerdir=/etc,upperdir=upper,workdir=scratch overlay /etc"


@pytest.mark.needs("mvn")
def test_maven_keeps_its_repository_in_the_workers_home(cloche):
    cloche.write("project/pom.xml", POM)
    cloche.run("-C", "project", "-v", f"{cloche.mkdir('kept')}:{{worker}}/home", "mvn", "-o", "validate")
    assert (cloche.dir / "kept/.m2").is_dir()


@pytest.mark.needs("node", "ssh")
@pytest.mark.both_users
def test_node_and_ssh_know_the_user(cloche):
    seen = cloche.sh("node -p 'os.userInfo().homedir'; ssh -G a | grep ^userknownhostsfile").stdout
    assert seen.split()[:3] == ["/worker/home", "userknownhostsfile", "/worker/home/.ssh/known_hosts"]


def test_a_user_whom_the_system_lacks_takes_the_name_in_user(cloche):
    if os.getuid() != 0:
        pytest.skip("the tests are not run as root")
    for given, name in ("ada", "ada"), ("root", "worker"), ("a:b", "worker"):
        assert cloche.run("-e", f"USER={given}", "whoami").stdout == f"{name}\n"


def test_the_user_is_found_among_very_many(cloche):
    users = [f"u{uid}:x:{uid}:1::/home/u{uid}:/bin/bash\n" for uid in range(100_000)]
    cloche.write("users", "".join(users))
    result = on_a_host_with(cloche, "mount --bind users /etc/passwd", "getent", "passwd", cloche.user.uid, 1)
    assert (
        result.stdout
        == users[cloche.user.uid].replace(f"/home/u{cloche.user.uid}", "/worker/home") + users[1]
    )


def test_a_grant_or_a_mask_of_the_user_database_comes_first(cloche):
    assert cloche.run("--mask=/etc/passwd", "cat", "/etc/passwd").stdout == ""
    assert "/worker" not in cloche.run("--read=/etc/passwd", "cat", "/etc/passwd").stdout
    assert (
        cloche.run("-v", f"{cloche.write('users', 'own')}:/etc/passwd", "cat", "/etc/passwd").stdout == "own"
    )


@pytest.mark.needs("pg_virtualenv")
def test_postgresql_runs(cloche):
    assert "\n42\n" in cloche.run("pg_virtualenv", "psql", "-Atc", "select 6 * 7").stdout


@pytest.mark.needs("ssh")
@pytest.mark.both_users
@pytest.mark.parametrize("backend", ["native", "bwrap"])
def test_ssh_accepts_the_systems_settings(cloche, backend):
    setup = f"""{OWN_ETC}; cd /etc/ssh; mkdir -p ssh_config.d ../policies
        echo 'Include /etc/ssh/ssh_config.d/*.conf' >ssh_config
        echo ' include "/etc/policies/current"' >ssh_config.d/10.conf
        echo 'ServerAliveInterval 7' >../policies/default; ln -s default ../policies/current
        echo private >ssh_config.d/20.other; chmod 600 ssh_config.d/20.other"""
    script = "ssh -G a && ! cat /etc/ssh/ssh_config.d/20.other"
    assert (
        "serveraliveinterval 7"
        in on_a_host_with(cloche, setup, f"--backend={backend}", "sh", "-c", script).stdout
    )


@pytest.mark.as_root
def test_roots_private_settings_are_not_copied_for_ssh(cloche):
    setup = f"""{OWN_ETC}; mkdir -p /etc/ssh; cd /etc/ssh
        echo 'Include own' >ssh_config; echo private >own; chmod 600 own"""
    assert "denied" in on_a_host_with(cloche, setup, "cat", "/etc/ssh/own", status=1).stderr


def test_certificates_that_link_out_of_etc_resolve(cloche):
    setup = f"""{OWN_ETC}; mount -t tmpfs tmpfs /var/lib; mkdir -p /var/lib/ca-certificates/pem
        cd /var/lib; echo a >ca-certificates/pem/a.pem; echo b >bundle.pem; touch other
        rm -r /etc/ssl/certs; ln -s /var/lib/ca-certificates/pem /etc/ssl/certs
        ln -sf ../../var/lib/bundle.pem /etc/ssl/ca-bundle.pem"""
    script = "cat /etc/ssl/certs/a.pem /etc/ssl/ca-bundle.pem; ls /var/lib"
    assert on_a_host_with(cloche, setup, "sh", "-c", script).stdout.split() == [
        "a",
        "b",
        "bundle.pem",
        "ca-certificates",
    ]


@pytest.mark.needs("java", "Rscript")
def test_java_and_r_start_in_restricted(cloche):
    body = "System.out.println(new java.security.SecureRandom().nextInt(1));"
    cloche.write("A.java", f"class A {{ public static void main(String[] a) {{ {body} }} }}")
    script = "java A.java && Rscript -e 'cat(median(1:3))' && test ! -e /etc/R/Renviron.site"
    assert cloche.sh(script, "-C", ".", "--profile=restricted").stdout == "0\n2"


@pytest.fixture
def with_lfs(cloche):
    """A checkout whose files git must read again, with LFS set up in the caller's own config."""
    script = f"""git init -q; git lfs install; git lfs track '*.bin'; echo one >a.bin; echo two >b.bin
        git add .; git {AUTHOR} commit -qm first; touch -d '1 minute' *.bin"""
    cloche.host("sh", "-ec", script)
    cloche.write("../empty")


@pytest.mark.needs("git-lfs")
@pytest.mark.both_users
@pytest.mark.parametrize("options", [[], [WITHOUT_SYSTEM_CONFIG], ["--profile=strict", "--backend=bwrap"]])
def test_git_reads_a_checkout_with_lfs(cloche, with_lfs, options):
    cloche.write("b.bin", "TWO\n")
    script = "git status --short; git diff --stat | wc -l; git cat-file --filters HEAD:b.bin; ls $TMPDIR"
    result = cloche.sh(script, "-C", ".", *options)
    assert (result.stdout, result.stderr) == (" M b.bin\n2\ntwo\n", "")


@pytest.mark.needs("git-lfs")
@pytest.mark.parametrize("options", [[], [WITHOUT_SYSTEM_CONFIG]])
def test_a_commit_stores_large_files_in_lfs(cloche, with_lfs, options):
    cloche.sh(f"echo three >a.bin; git {AUTHOR} commit -qam second", "-C", ".", "--write=.git", *options)
    assert "git-lfs" in cloche.host("git", "show", "HEAD:a.bin").stdout
    assert cloche.host("git", "cat-file", "--filters", "HEAD:a.bin").stdout == "three\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="this host runs no 32-bit programs")
@pytest.mark.parametrize("command", [["./a"], ["sh", "-c", "./a; exit"]])
def test_a_32_bit_programs_end_is_explained(cloche, command):
    cloche.write("a.s", ".globl _start\n_start: mov $1,%eax\n xor %ebx,%ebx\n int $0x80\n")
    if cloche.host("sh", "-c", "as --32 a.s -o a.o && ld -m elf_i386 a.o -o a && ./a", status=None).status:
        pytest.skip("this host runs no 32-bit programs")
    assert "32-bit" in cloche.run("-C", ".", *command, status=159).stderr


@pytest.mark.needs("ssh")
def test_known_hosts_are_lent_beside_a_home_in_a_volume(cloche):
    cloche.write(cloche.home / ".ssh/known_hosts", "example.org ssh-ed25519 AAAA\n")
    kept, path = cloche.mkdir("kept"), cloche.home / "agent"
    cloche.start_host("ssh-agent", "-D", "-a", path).expect("Agent pid")
    script = "cat $(ssh -TG a | sed -n 's/^userknownhostsfile//p') 2>/dev/null; true"
    options = "--ssh-agent", f"--volume={kept}:{{worker}}/home"
    assert "AAAA" in cloche.sh(script, *options, env={"SSH_AUTH_SOCK": str(path)}).stdout
    assert list(kept.iterdir()) == []
