"""A virtual machine with Debian's own kernel, and a root in memory that holds only what a test puts there."""

import re
import shutil
import subprocess
from pathlib import Path

from support import REPOSITORY

PATIENCE = 600

# No process can pivot away from the kernel's first root, so a bind of it takes its place.
INIT = """#!/usr/bin/busybox sh
/usr/bin/busybox mkdir /new
/usr/bin/busybox mount --bind / /new
cd /new
/usr/bin/busybox mount --move . /
exec /usr/bin/busybox chroot . {program}
"""


def debian_kernel() -> Path:
    """Unpacked and not installed, which would change how this machine boots."""
    folder = REPOSITORY / "build-kernel"
    if not (folder / "vmlinuz").exists():
        folder.mkdir(exist_ok=True)
        script = """
            name=$(apt-cache depends linux-image-amd64 | awk '/Depends:/ { print $2 }')
            apt-get -qq download "$name"
            dpkg-deb --fsys-tarfile "$name"_*.deb | tar -xO --occurrence --wildcards './boot/vmlinuz-*' >part
            rm "$name"_*.deb
            mv part vmlinuz
        """
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    return folder / "vmlinuz"


class Machine:
    def __init__(self, folder: Path) -> None:
        self.root = folder / "root"
        for name in (
            "usr/bin",
            "usr/lib",
            "usr/lib64",
            "usr/sbin",
            "dev",
            "etc",
            "proc",
            "run",
            "sys",
            "tmp",
            "var",
        ):
            (self.root / name).mkdir(parents=True)
        (self.root / "tmp").chmod(0o1777)
        for name in "bin", "lib", "lib64", "sbin":
            (self.root / name).symlink_to(f"usr/{name}")
        self.copy("/bin/busybox")
        for name in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
            if name != "busybox":
                (self.root / "usr/bin" / name).symlink_to("busybox")

    def _place(self, path: str | Path) -> Path:
        place = self.root / str(path).lstrip("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        place.unlink(missing_ok=True)
        return place

    def write(self, path: str, text: str, mode: int = 0o644) -> None:
        place = self._place(path)
        place.write_text(text)
        place.chmod(mode)

    def copy(self, source: str | Path, target: str | None = None) -> None:
        """One of the host's files, with the libraries that it needs."""
        shutil.copy(source, self._place(target or source))
        listing = subprocess.run(["ldd", source], capture_output=True, text=True).stdout
        for library in re.findall(r"(/\S+) \(0x", listing):
            shutil.copy(library, self._place(library))

    def boot(self, program: str) -> str:
        """Runs the program as process 1 until it powers off, and gives what the console showed."""
        self.write("/init", INIT.format(program=program), 0o755)
        archive = self.root.with_name("root.cpio")
        pack = f"find . | cpio --quiet --create --format=newc --owner=0:0 >{archive}"
        subprocess.run(["sh", "-ec", pack], cwd=self.root, check=True)
        command = (
            "qemu-system-x86_64 -accel tcg -m 1G -nodefaults -display none -serial stdio -no-reboot".split()
        )
        command += ["-kernel", str(debian_kernel()), "-initrd", str(archive)]
        command += ["-append", "console=ttyS0 quiet panic=-1"]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE, check=True
        )
        return done.stdout.decode(errors="replace").replace("\r", "")
