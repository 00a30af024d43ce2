"""`cloche explain` on every back end."""

from support.explanations import explain, follow


def test_a_missing_file_a_write_and_a_host(cloche, backend):
    file = cloche.write(cloche.home / "data", "found\n")
    command = [backend, "-C", ".", "--profile=strict", "sh", "-c"]
    script = f"cat {file}; touch new"
    explanation = explain(cloche, *command, f"{script}; getent hosts registry.example")
    assert explanation.launch.pop("allow_host") == ["registry.example"]
    assert explanation.launch == {"read": [str(file)], "write": [str(cloche.dir)]}
    assert follow(cloche, explanation, *command, script).stdout == "found\n"
