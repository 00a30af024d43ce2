"""What a sandbox hides or holds read-only without being asked is the same on every back end."""

import os


def test_default_masks_hold(cloche, backend):
    cloche.write("apps/web/.env", "hidden\n")
    cloche.write("apps/.npmrc", "_auth=hidden\nsave-exact=true\n")
    cloche.write(".ssh/id", "hidden\n")
    cloche.write("state/file", "hidden\n")
    cloche.write("ci.json", '{"workspace": ".", "write": ["."]}')
    os.mkfifo(cloche.dir / "apps/fifo")
    script = """
        grep -rh hidden .; cat apps/.npmrc
        test -p apps/fifo || echo no fifo
        test -w ci.json || echo read-only
        cp apps/web/.env copy && cp apps/web/.env copy && echo copied twice
    """
    env = {"HOME": cloche.dir, "CLOCHE_HOME": cloche.dir / "state"}
    # Podman's storage would follow the home into the workspace.
    env["XDG_DATA_HOME"] = f"{cloche.env['HOME']}/.local/share"
    result = cloche.sh(script, backend, "--spec", "ci.json", env=env)
    assert result.stdout.splitlines() == ["save-exact=true", "no fifo", "read-only", "copied twice"]
