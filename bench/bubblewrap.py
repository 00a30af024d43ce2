"""The bubblewrap command that builds the same view as Cloche's default sandbox."""

PRIVATE_DIRECTORIES = (
    "home tmp config cache data state runtime "
    "data/python cache/pip cache/uv cache/r cache/r/library cache/julia"
).split()

DEFAULT_VIEW = [
    *"bwrap --unshare-all --die-with-parent --new-session --clearenv --ro-bind /usr /usr".split(),
    *(word for name in ("bin", "sbin", "lib", "lib64") for word in ("--symlink", f"usr/{name}", f"/{name}")),
    *"--ro-bind /etc /etc --proc /proc --dev /dev --tmpfs /tmp".split(),
    *(
        word
        for name in ("", *PRIVATE_DIRECTORIES)
        for word in ("--perms", "0700", "--dir", f"/worker/{name}")
    ),
]
