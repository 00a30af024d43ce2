"""What the tests of git's guards share."""

import pytest

from support.checkouts import GIT, checkout, git


TOKEN = "c4nary-0f-the-repository"
COMMIT = f"{GIT} commit -q --allow-empty -m second"


def writable_files(cloche, folder, *options):
    return cloche.run(*options, "--", "find", folder, "-writable").stdout.split()


@pytest.fixture
def project(cloche):
    return checkout(cloche, "project")


@pytest.fixture
def worktree(cloche, project):
    git(cloche, project, "worktree", "add", "../linked")
    return cloche.dir / "linked"


@pytest.fixture
def submodule(cloche, project):
    git(cloche, project, "submodule", "add", checkout(cloche, "library"), "third/party")
    git(cloche, project, "commit", "--message=submodule")
    return project / "third/party"
