"""What a record measures, --stdin, --rlimit and --output-limit, on every back end."""

MIB = 1 << 20


def test_input_and_resource_limits_arrive(cloche, backend):
    file = cloche.write("input", "abc\n", 0o666)
    script = "cat; ulimit -n; ulimit -s; echo x >/dev/stdin || echo refused"
    result = cloche.sh(script, backend, "--stdin=input", "--rlimit=nofile=50", "--record=record.json")
    assert result.stdout.split() == ["abc", "50", "8192", "refused"] and file.read_text() == "abc\n"
    assert cloche.record()["rlimits"]["nofile"] == 50


def test_a_peak_and_the_output_limit_are_recorded(cloche, backend):
    script = "head -c 30M /dev/zero >/dev/shm/file; yes"
    cloche.sh(script, backend, "--output-limit=1K", "--record=record.json", status=137)
    record = cloche.record()
    assert record["outcome"]["limits_hit"] == ["output-limit"]
    assert 30 * MIB <= record["usage"]["peak_memory_bytes"] <= 40 * MIB
