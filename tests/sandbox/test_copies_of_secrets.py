"""An editor's copy of a hidden file is masked, and a copy of a visible one is not."""

import time

import pytest

from support.checkouts import checkout, git
from support.shell import Shell

pytestmark = pytest.mark.both_users

TOKEN = "ghp_" + "a1B2c3" * 6
SECRET = f"API_TOKEN={TOKEN}\n"
EXAMPLE = "API_TOKEN=your-token-here\n"
REBUILD = "rm -rf dist && mkdir dist && cat .env >dist/.env"


@pytest.fixture
def project(cloche):
    return checkout(cloche, "project")


def backups_of(name):
    swap = name if name.startswith(".") else f".{name}"
    return {f"{name}~", f"#{name}#", f"{name}.swp", f"{swap}.swp", f"{swap}.swo"}


def shown(cloche, project, text, *options):
    return cloche.sh(f"grep -rl {text} . | cut -c3- | sort", "-C", project, *options).stdout.split()


def write_later(cloche, path, content, than):
    """A ctime moves on only with the clock's ticks."""
    while cloche.write(path, content).stat().st_ctime_ns <= than.stat().st_ctime_ns:
        time.sleep(0.001)


@pytest.mark.parametrize("has_original", [True, False])
def test_backups_with_a_secret_are_masked(cloche, project, has_original):
    for name in ".env", "prod.env", ".netrc", ".npmrc":
        for copy in backups_of(name) | {f"{name}.bak"} | ({name} if has_original else set()):
            cloche.write(project / "app" / copy, SECRET)
    for copy in *backups_of("config"), "config.bak":
        cloche.write(project / ".git" / copy, f'[remote "a"]\n\turl = https://{TOKEN}@example.org/a\n')
    for name in "notes~", "config.bak":
        cloche.write(project / name, SECRET)
    for number in range(20):
        cloche.mkdir(project / f"enough-for-a-cache/{number}")
    for _ in range(2):
        assert shown(cloche, project, "ghp_") == ["config.bak", "notes~"]
    assert "app/prod.env~" in shown(cloche, project, "ghp_", "--read", project / "app/prod.env~")


def test_backups_beside_a_mask_are_masked_whatever_they_hold(cloche, project):
    for name in "notes.txt", ".env":
        for copy in *backups_of(name), name:
            cloche.write(project / copy, "private\n")
    options = "--mask", project / "notes.txt"
    assert shown(cloche, project, "private", *options) == []
    assert shown(cloche, project, "private", *options, "--read", project / "notes.txt~") == ["notes.txt~"]


def test_backups_that_are_empty_tracked_or_links_stay(cloche, project):
    for name in "notes.txt", "notes.txt.swp", "other":
        cloche.write(project / name, "words\n")
    cloche.write(project / "notes.txt~", "")
    (project / "#notes.txt#").symlink_to("other")
    git(cloche, project, "add", "notes.txt.swp")
    cloche.sh("rm notes.txt.swp notes.txt~ other", "-C", project, "--mask", project / "notes.txt")


def test_a_workers_own_backup_stays_its_own(cloche, project):
    cloche.write(project / ".npmrc", f"fund=false\n//example.org/:_authToken={TOKEN}\n")
    script = "cp .npmrc .npmrc.bak && sleep 0.2 && cat .npmrc.bak && rm .npmrc.bak"
    assert "fund=false" in cloche.sh(script, "-C", project).stdout


def test_a_build_that_copies_a_tracked_env_file_rebuilds(cloche, project):
    cloche.write(project / ".env", "PORT=3000\n")
    git(cloche, project, "add", ".env")
    git(cloche, project, "commit", "-m", "Settings")
    for _ in range(2):
        cloche.sh(REBUILD, "-C", project)


def test_a_copy_of_a_lifted_file_shows_only_along_with_it(cloche, project):
    path = cloche.write(project / ".env", SECRET)
    for _ in range(2):
        cloche.sh(REBUILD, "-C", project, "--read", path)
    assert shown(cloche, project, "ghp_") == []
    assert shown(cloche, project, "ghp_", "--read", path, "--mask", path) == []


def test_a_copy_under_another_name_is_masked(cloche, project):
    for name in ".env.example", ".env":
        cloche.write(project / name, SECRET)
    assert shown(cloche, project, "ghp_") == [".env.example"]


def test_a_right_guess_lifts_no_mask(cloche, project):
    path = cloche.write(project / ".env", SECRET)
    write_later(cloche, project / "guess/.env", SECRET, than=path)
    git(cloche, project, "add", "guess/.env")
    cloche.sh("touch -d 2001-01-01 guess/.env; ! touch .env", "-C", project)
    assert shown(cloche, project, "ghp_") == ["guess/.env"]


def test_few_guesses_can_wait_for_the_hosts_next_save(cloche, project):
    for number in range(10, 30):
        last = cloche.write(project / f"guesses/{number}/.env", f"PIN={number}\n")
    write_later(cloche, project / "guesses/42/.env", "PIN=42\n", than=last)
    git(cloche, project, "add", "guesses")
    cloche.write(project / ".env", "PIN=42\n")
    assert shown(cloche, project, "PIN=42") == ["guesses/42/.env"]


@pytest.mark.parametrize("option", ["--mask=project/a/.env", "--mask=project/a"])
def test_a_hidden_file_is_no_original(cloche, project, option):
    for name in "a/.env", ".env":
        cloche.write(project / name, SECRET)
    git(cloche, project, "add", "a/.env")
    assert shown(cloche, project, "ghp_", option, "--read", cloche.mkdir("project/a/open")) == []


def test_a_link_is_no_original(cloche, project):
    (cloche.mkdir("project/a") / ".env").symlink_to(cloche.write("outside", SECRET))
    (cloche.mkdir("project/b") / ".env").symlink_to("../.env")
    git(cloche, project, "add", "a", "b")
    cloche.write(project / ".env", SECRET)
    assert shown(cloche, project, "ghp_") == []


def test_a_copy_is_masked_once_the_host_gives_it_a_secret(cloche, project):
    for name in ".env", "a/.env", "b/.env":
        cloche.write(project / name, EXAMPLE)
    git(cloche, project, "add", ".env")
    shell = Shell(cloche, project, "--profile", "strict")
    shell.on_host("echo $SECRET >>a/.env")
    shell.comes_to("cat a/.env", "")
    assert shell.ask("cat b/.env") == EXAMPLE
