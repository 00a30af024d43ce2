"""Runs tests/c/session."""


def test_c_calls(cloche):
    result = cloche.host(cloche.build / "tests/c/session/test-session")
    assert "PASSED" in result.stderr
