"""--state on every back end."""


def test_a_new_state_folder_in_the_workspace_is_kept_and_hidden(cloche, backend):
    options = backend, "-C", ".", "--state=kept", "--seed={worker}/home/count=\n"
    script = "ls -A kept; echo >>~/count; wc -l <~/count"
    assert [cloche.sh(script, *options).stdout for _ in range(2)] == ["2\n", "3\n"]
