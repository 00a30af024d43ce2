"""--inherit."""

import pwd

import pytest

CALLER = {
    "LANG": "de_DE.UTF-8",
    "LC_TIME": "en_DK.UTF-8",
    "TZ": "Asia/Tokyo",
    "USER": "gardener",
    "OTHER": "1",
}
ALL = "--inherit=locale,timezone,umask,user,git-author"


def launch(cloche, *options, **env):
    return cloche.plan(*options, "true", env={**CALLER, **env})["launch"]


def test_each_takes_over_its_own_and_no_more(cloche):
    cloche.write(cloche.home / ".gitconfig", "[user]\nname = A\nemail = a@example.org\n")
    plain = launch(cloche)["env"].items()
    people = {f"GIT_{who}_{what}" for who in ["AUTHOR", "COMMITTER"] for what in ["NAME", "EMAIL"]}
    changes = {
        "locale": {"LANG", "LC_TIME"},
        "timezone": {"TZ"},
        "user": {"USER", "LOGNAME"},
        "git-author": people,
    }
    for name, changed in changes.items():
        assert set(dict(launch(cloche, "--inherit", name)["env"].items() - plain)) == changed


def test_the_worker_has_them(cloche, profile):
    script = 'date -d @0 +%H; umask; echo "$LANG $LC_TIME ${LC_ALL-none}"'
    result = cloche.sh(script, profile, ALL, env={**CALLER, "TZ": "JST-9"}, umask=0o027)
    assert result.stdout == "09\n0027\nde_DE.UTF-8 en_DK.UTF-8 none\n"


def test_they_enter_the_identity(cloche):
    def identity(umask=0o022, **env):
        return cloche.plan(ALL, "true", env={**CALLER, **env}, umask=umask)["identity"]

    others = identity(0o027), identity(TZ="UTC"), identity(LANG="C"), identity(GIT_AUTHOR_NAME="B")
    assert identity() == identity(OTHER="2") and len({identity(), *others}) == 5


def test_options_win_in_any_order(cloche):
    options = "--umask=007", "--override=TZ=Europe/Rome", "-eLANG=C", "-eUSER=other"
    for given in launch(cloche, ALL, *options), launch(cloche, *options, ALL):
        assert given["umask"] == "0007"
        assert [given["env"][name] for name in ["TZ", "LANG", "USER"]] == ["Europe/Rome", "C", "other"]


def test_lc_all_beats_the_caller_s_other_variables(cloche):
    env = launch(cloche, ALL, LC_ALL="fr_FR.UTF-8")["env"]
    assert {name: env[name] for name in env if name.startswith(("LC_", "LANG"))} == {"LANG": "fr_FR.UTF-8"}


def test_without_variables_the_locale_stays_and_the_zone_is_the_system_s(cloche):
    date = "date -d @1000000000 +%z%Z"
    expected = cloche.host("sh", "-c", date).stdout
    assert cloche.sh(f"echo $LC_ALL; {date}", ALL).stdout == "C.UTF-8\n" + expected


@pytest.mark.parametrize(
    "name, value", [("LANG", "../x y"), ("TZ", "a\nb"), ("GIT_AUTHOR_NAME", "ghp_" + "a1B2" * 9)]
)
def test_a_value_that_is_no_such_setting_is_refused_unquoted(cloche, name, value):
    message = cloche.refused("run", ALL, "true", env={name: value})
    assert f"cannot inherit {name}" in message and value not in message


@pytest.mark.parametrize("value", ["HOME", "locale,PATH", ","])
def test_nothing_else_can_be_inherited(cloche, value):
    assert "expected some of locale," in cloche.refused("run", "--inherit", value, "true")


@pytest.mark.both_users
def test_the_user_database_agrees(cloche):
    known = [entry.pw_name for entry in pwd.getpwall() if entry.pw_uid == cloche.user.uid]
    script = 'echo $USER $LOGNAME $(id -un); getent passwd "$USER" | cut -d: -f3,6'
    words = cloche.sh(script, "--inherit=user", env=CALLER).stdout.split()
    assert words == [(known or ["gardener"])[0]] * 3 + [f"{cloche.user.uid}:/worker/home"]


@pytest.mark.parametrize(
    "config, command",
    [
        ("", "true"),
        ("[include]\npath = work", "true"),
        ("[author]\nemail = author@example.org", "true"),
        ('[includeIf "gitdir:~/../"]\npath = work', "true"),
        ('[includeIf "gitdir:work/"]\npath = work', "true"),
        ('[includeIf "gitdir/i:WORK/.git"]\npath = ~/work', "true"),
        ('[includeIf "gitdir:play/"]\npath = work', "true"),
        ('[includeIf "onbranch:job/"]\npath = work', "git checkout -qb job/a"),
        (
            '[includeIf "hasconfig:remote.*.url:https://example.org/**"]\npath = work',
            "git remote add o https://example.org/a/b",
        ),
        ("", "git config user.email local@example.org"),
    ],
)
def test_the_author_is_whom_git_would_name_outside(cloche, config, command):
    cloche.write(
        cloche.home / ".gitconfig",
        f'\ufeff[user]\r\nname = "Zoë B"\r\nemail = home@example.org\r\n{config}\n',
    )
    cloche.write(cloche.home / "work", "[user]\nemail = work@example.org\n")
    cloche.host("sh", "-ec", f"git init -q; {command}")
    script = "(git var GIT_AUTHOR_IDENT; git var GIT_COMMITTER_IDENT) | cut -d'>' -f1"
    outside = cloche.host("sh", "-c", script).stdout
    assert "Zoë B <" in outside
    assert cloche.sh(script, "-C", ".", "--inherit=git-author").stdout == outside
