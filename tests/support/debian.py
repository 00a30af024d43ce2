"""A real Debian tree made of this machine's installed packages, and packages to install on it."""

import io
import re
import subprocess
import tarfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from support import images

DATABASE = Path("/var/lib/dpkg")
LEFT_OUT = re.compile("/usr/share/(doc|info|locale|man)/|/etc/apt/.*/.")
# Those that the packages' own scripts make. The host's users and passwords stay out.
MADE_BY_SCRIPTS = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\n_apt:x:42:65534::/nonexistent:/usr/sbin/nologin\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "var/lib/dpkg/info/format": "1\n",
    "var/lib/dpkg/available": "",
}


def field(stanza: str, name: str) -> str:
    return "".join(re.findall(f"^{name}: (.*)$", stanza, re.M))


def installed_with(*wanted: str) -> list[str]:
    """The stanzas of the essential packages and of these, with all that they depend on."""
    stanzas = [
        text
        for text in (DATABASE / "status").read_text().split("\n\n")
        if field(text, "Status").endswith(" installed")
    ]
    by_name = {
        name: text for text in stanzas for name in re.findall(r"(?:^|, )([^ ,]+)", field(text, "Provides"))
    }
    by_name.update({field(text, "Package"): text for text in stanzas})
    found = [
        text for text in stanzas if field(text, "Essential") == "yes" or field(text, "Package") in wanted
    ]
    for text in found:
        for choices in f"{field(text, 'Depends')},{field(text, 'Pre-Depends')}".split(","):
            names = re.findall(r"(?:^|\|) ?([^ :|]+)", choices)
            found += [by_name[name] for name in names if name in by_name and by_name[name] not in found][:1]
    return found


def write_tree(path: Path, *wanted: str) -> None:
    """A tar of a root file system."""
    stanzas = installed_with(*wanted)
    names = [f"{field(text, 'Package')}:{field(text, 'Architecture')}" for text in stanzas]
    listed = subprocess.check_output(["dpkg-query", "--listfiles", *names], text=True).splitlines()
    files = {Path(name) for name in listed if name.startswith("/") and not LEFT_OUT.match(name)}
    files = {name.parent.resolve() / name.name for name in files}
    files |= {*Path("/").glob("lib*"), Path("/bin"), Path("/sbin")}
    for name in names:
        files |= {*DATABASE.glob(f"info/{name}.*"), *DATABASE.glob(f"info/{name.partition(':')[0]}.*")}
    with tarfile.open(path, "w") as archive:
        for file in sorted(files):
            if file.is_symlink() or file.is_dir() or (file.is_file() and file.stat().st_mode & 0o4):
                archive.add(file, recursive=False)
        for name, content in {**MADE_BY_SCRIPTS, "var/lib/dpkg/status": "\n\n".join(stanzas) + "\n"}.items():
            header, data = images.file(name, content)
            archive.addfile(header, io.BytesIO(data))


def write_package(
    folder: Path, name: str, entries: list[images.Entry], postinst: str = "", depends: str = ""
) -> str:
    """Writes NAME.deb, and gives its stanza for a repository's list."""
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: Tests\nDescription: sample\n"
    control += f"Depends: {depends}\n" if depends else ""
    members = {
        "debian-binary": b"2.0\n",
        "control.tar": images.tar(
            [images.file("./control", control), images.script("./postinst", f"set -e\n{postinst}")]
        ),
        "data.tar": images.tar(entries),
    }
    data = b"!<arch>\n" + b"".join(
        f"{member:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n".encode() + content
        for member, content in members.items()
    )
    (folder / f"{name}.deb").write_bytes(data)
    return f"{control}Filename: {name}.deb\nSize: {len(data)}\nSHA256: {images.sha256(data)}\n"


def write_wheel(folder: Path, name: str, version: int, files: Mapping[str, str]) -> None:
    information = f"{name}-{version}.dist-info"
    contents = {
        **files,
        f"{information}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{information}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, content in contents.items():
            wheel.writestr(path, content)
        wheel.writestr(
            f"{information}/RECORD", "".join(f"{path},,\n" for path in [*contents, f"{information}/RECORD"])
        )
