"""Cloche as it is installed, from the package and from source, with its checkout out of reach."""

import shutil
import subprocess

import pytest
from support import REPOSITORY
from support.checkouts import GIT
from support.launches import HIDDEN
from support.stage import BUILD

pytestmark = [pytest.mark.xdist_group("install"), pytest.mark.needs("dpkg-shlibdeps")]

PROFILE = "/etc/apparmor.d/cloche"


@pytest.fixture(scope="module")
def package(tmp_path_factory, sanitized):
    if sanitized:
        pytest.skip("what is installed is built without sanitizers")
    command = [REPOSITORY / "packaging/deb/build", BUILD, tmp_path_factory.mktemp("package")]
    return subprocess.check_output(command, text=True).strip()


def check_command(system, env):
    main_job = """
        echo correct-horse > token.txt
        cloche run --secret TOKEN=file:token.txt -- sh -c 'echo "$TOKEN"'
    """
    assert system.as_user(main_job, env=env) == f"{HIDDEN}\n"
    image = """
        mkdir -p image/bin && cp /bin/busybox image/bin/echo
        tar -C image -c . | cloche image load - small >&2
        cloche run --image small -- echo from the image
    """
    assert system.as_user(image, env=env) == "from the image\n"
    relay = """
        cloche run --allow-host allowed.example.org -- \
            curl -so /dev/null -w '%{http_code}' http://refused.example.org/
    """
    assert system.as_user(relay, env=env) == "403"


def check_library(system, prefix, env):
    script = """
        cc -o shared "$1" $(pkg-config --cflags --libs cloche) \
            -Wl,-rpath,$(pkg-config --variable=libdir cloche)
        cc -o static -static "$1" $(pkg-config --static --cflags --libs cloche)
        ./shared && ./static
    """
    output = system.as_user(script, f"{prefix}/share/doc/cloche/examples/launch.c", env=env)
    assert output == f"the token is {HIDDEN}\n" * 2


@pytest.mark.as_root
def test_the_package_works_and_leaves_nothing_when_removed(system, package):
    system.as_root('dpkg --install "$1"', package)
    system.hide(BUILD)
    system.hide(REPOSITORY)
    check_command(system, {})
    check_library(system, "/usr", {})
    assert "libcloche.so.0" in system.as_root("ldconfig --print-cache")
    assert system.as_root("dpkg --verify cloche | grep -v '^missing .*/share/\\(man\\|doc\\)/' || :") == ""

    system.as_root("dpkg --purge cloche")
    assert (
        system.as_root("find /usr/bin /usr/libexec /usr/include /usr/share -maxdepth 3 -name '*cloche*'")
        == ""
    )


def test_the_package_has_every_part_and_names_what_it_needs(package, tmp_path):
    subprocess.run(["dpkg-deb", "--raw-extract", package, tmp_path / "root"], check=True)
    share = tmp_path / "root/usr/share"
    for name in [
        "man/man1/cloche.1.gz",
        "man/man3/cloche.3.gz",
        "bash-completion/completions/cloche",
        "zsh/vendor-completions/_cloche",
        "fish/vendor_completions.d/cloche.fish",
        "cloche/schemas/launch.schema.json",
        "cloche/presets/claude.json",
        "doc/cloche/docs/reference.md",
    ]:
        assert (share / name).stat().st_mode & 0o777 == 0o644, name
    depends = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    for library in "libc6", "libjansson", "libsodium", "libnettle", "libarchive", "libssl":
        assert library in depends
    for source in "glibc", "jansson", "libsodium", "nettle", "llhttp":
        assert f"==== {source} " in (share / "doc/cloche/copyright").read_text()


@pytest.mark.as_root
def test_the_installed_command_finds_the_shipped_presets(system, package):
    system.as_root('dpkg --install "$1"', package)
    assert "/usr/share/cloche/presets/dev.json" in system.as_root("cloche presets --json")
    assert "Asia/Tokyo" in system.as_root("TZ=Asia/Tokyo cloche plan --preset dev true")


@pytest.mark.as_root
def test_the_apparmor_profile_is_installed_only_where_it_can_be_read(system, package):
    system.as_root('rm -rf /etc/apparmor.d; mkdir -p /etc/apparmor.d/abi; dpkg --install "$1"', package)
    system.as_root(f"test ! -e {PROFILE}")

    upgrade_apparmor = """
        mkdir -p newer/DEBIAN newer/etc/apparmor.d/abi
        touch newer/etc/apparmor.d/abi/4.0
        echo /etc/apparmor.d/abi/4.0 > newer/DEBIAN/conffiles
        printf '%s\\n' 'Package: newer' 'Version: 4' 'Architecture: all' > newer/DEBIAN/control
        dpkg-deb --build newer && dpkg --install newer.deb
    """
    system.as_root(upgrade_apparmor)
    attached = system.as_root(f"grep -o '\"/.*\"' {PROFILE} | xargs ls").split()
    assert attached == ["/usr/bin/cloche", "/usr/libexec/cloche/cloche-supervisor"]

    system.as_root(f"dpkg --remove cloche; test ! -e {PROFILE}")


def clone(system):
    """Leaves a repository in origin/ and its clone in cloche/, with the real checkout out of reach."""
    # The working tree, which may be ahead of the last commit.
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0"):
        if (REPOSITORY / name).is_file():
            (system.home / "origin" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, system.home / "origin" / name)
    system.as_root("chown -R --reference=. origin")
    system.hide(BUILD)
    system.hide(REPOSITORY)
    system.as_user(f"cd origin && {GIT} init -q && {GIT} add --all && {GIT} commit -qm all")
    system.as_user('git clone -q "file://$PWD/origin" cloche')


@pytest.mark.as_root
def test_a_clone_installs_into_a_prefix(system):
    clone(system)
    install = """
        cd cloche
        meson setup build-install --prefix="$HOME/.local" --libdir=lib
        meson install -C build-install
        cd && rm -rf cloche origin
    """
    # Unoptimised, it builds in a third of the time.
    system.as_user(install, env={"CFLAGS": "-O0"}, seconds=900)

    prefix = system.home / ".local"
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    check_command(system, env)
    check_library(system, prefix, env)


WITH_DEBIANS_BUILDER = (
    "python3 -m venv --system-site-packages env; env/bin/pip install --no-index --no-build-isolation"
)


@pytest.mark.as_root
@pytest.mark.parametrize(
    "install",
    [
        pytest.param(f'{WITH_DEBIANS_BUILDER} "git+file://$PWD/origin"', id="git"),
        pytest.param(f"{WITH_DEBIANS_BUILDER} ./cloche", id="checkout", marks=pytest.mark.outside_ci),
        pytest.param(
            "cloche/dev package; python3 -m venv env; env/bin/pip install --no-index cloche/build/*.whl",
            id="wheel",
            marks=pytest.mark.outside_ci,
        ),
    ],
)
def test_pip_installs_the_package_and_the_command(system, install):
    clone(system)
    system.as_user(f"{install}; rm -rf cloche origin", env={"CFLAGS": "-O0"}, seconds=900)

    env = {"PATH": f"{system.home}/env/bin:/usr/bin:/bin"}
    check_command(system, env)
    script = """
import cloche
options = dict(secrets={"TOKEN": "correct-horse"}, preset="dev", allow_host="example.org", text=True)
print(cloche.run(["printenv", "TOKEN"], **options).stdout, cloche.stages())
"""
    assert (
        system.as_user('python3 -c "$1"; cloche run --preset dev true', script, env=env) == f"{HIDDEN}\n []\n"
    )
