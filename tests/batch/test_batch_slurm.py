"""The same batches on a real cluster of two nodes."""

import os
import re
import signal

import pytest
from support.batches import Batch, gated, script, tallied
from support.processes import scan_proc, wait_until
from support.slurm import ARRAY_LIMIT, OWNER, private_cluster
from support.suites import COPY, Suite, plain

pytestmark = pytest.mark.xdist_group("slurm")


@pytest.fixture(scope="module")
def cluster():
    with private_cluster() as started:
        yield started


@pytest.fixture
def user():
    return OWNER


@pytest.fixture
def batch(cloche, cluster):
    cloche.env.update(cluster.env)
    yield Batch(cloche, "--engine=slurm")
    cloche.close()
    cluster("scancel", "--me")
    cluster.await_idle()


def test_the_results_are_those_of_a_local_run(cloche, batch):
    cloche.write("data", "text")
    batch.write(
        tallied("a/b", 'cat "$1"; echo complaint >&2', "data", memory="64M"),
        tallied("fails", "test -e fixed"),
        {"name": "missing", "program": "no-such-program"},
        {"program": "true"},
    )
    assert "fails (line 2): exit status 1" in batch.run("--slurm-chunk=2", "-e", "A=1", status=1).stderr
    assert (batch.log("a/b"), batch.log("a/b", "stderr")) == ("text", "complaint\n")
    assert list((batch.out / "exchange").iterdir()) == []
    on_slurm = batch.results()

    cloche.write("fixed")
    assert batch.resume("--engine=local", "-e", "A=1", status=1) == ["fails"]
    batch.out.rename(cloche.dir / "on-slurm")
    (cloche.dir / "fixed").unlink()
    batch.run("--engine=local", "-e", "A=1", status=1)
    for field in "identity", "launch", "outcome", "stdout", "stderr", "logs", "worker_environment":
        assert {name: result[field] for name, result in batch.results().items()} == {
            name: result[field] for name, result in on_slurm.items()
        }


def test_a_suite(cloche, batch):
    cloche.env.update(TOKEN="sample-7f3a9c1e5b")
    cloche.write("note.env", "NOTE=here")
    mine = plain('echo $NOTE ${#TOKEN} >"$1/out"', env={"TOKEN": "{secret}"}, env_file="note.env")
    suite = Suite(cloche, "--secret=TOKEN", "--slurm-chunk=4", "--engine=slurm")
    results = suite.write(implementations={"copy": COPY, "mine": mine}).run("--repeat=2")
    assert sorted(result["metrics"]["out"] for result in results.values()) == ["1", "1", "here 17", "here 17"]
    assert Suite(cloche, "--secret=TOKEN").run("--repeat=2", "--resume") == {}


def test_a_job_inherits_from_the_submitter_and_finds_its_preset(cloche, batch):
    cloche.env.update(TZ="Asia/Tokyo", XDG_CONFIG_HOME=str(cloche.dir / "config"))
    cloche.write("config/cloche/presets/mine.json", '{"preset": "dev", "env": {"A": "1"}}')
    batch.write({"name": "a", "program": "sh", "args": ["-c", "echo $A $TZ $(umask) | tee ~/note"]})
    batch.run("--preset=mine", "--state=kept")
    assert batch.log("a") == (cloche.dir / "kept/home/note").read_text() == "1 Asia/Tokyo 0022\n"


def test_more_chunks_than_an_array_holds_run_on_both_nodes(batch, cluster):
    running = batch.write(*(gated(str(i)) for i in range(ARRAY_LIMIT + 2))).start()
    batch.await_runs(ARRAY_LIMIT)
    assert set(cluster("squeue", "--noheader", "--states=R", "--format=%N").split()) == {"n1", "n2"}
    batch.open_gate()
    running.wait()
    assert len(batch.results()) == len(batch.runs()) == ARRAY_LIMIT + 2
    assert batch.resume() == []


def test_options_and_needs_reach_slurm(batch, cluster):
    batch.write(gated("a", memory="100M"), gated("b"))
    running = batch.start("-j1", "--slurm-option=--partition=second")
    batch.await_runs(1)
    chunks = cluster("squeue", "--noheader", "--array", "--format=%P %m %T").splitlines()
    assert sorted(chunks) == ["second 100M PENDING", "second 100M RUNNING"]
    batch.open_gate()
    running.wait()


def test_no_value_is_anywhere_but_in_its_worker(cloche, batch, cluster):
    mark = os.urandom(8).hex()
    values = {"TOKEN": f"token-{mark}", "OTHER": f"other-{mark}", "PLAIN": f'"plain\\\r\n-{mark}'}
    env_file = cloche.write("variables", f"FROM_FILE=file-{mark}\nDB_PASSWORD=password-{mark}\n")
    shows = 'echo "$TOKEN $DB_PASSWORD ${#OTHER} ${#FROM_FILE} ${#PLAIN}"; cat variables; env -i sh -c "$1"'
    job = script("a", shows, gated("a")["args"][1], workspace=".")
    batch.write({**job, "env": {"TOKEN": "{secret}"}, "env_file": "variables"})
    running = batch.start("--secret=TOKEN", "--secret=OTHER", "-e", "PLAIN", env=values)
    batch.await_runs(1)

    assert scan_proc("cmdline", mark) == []
    (chunk,) = scan_proc("cmdline", f"--slurm-task\0{batch.out}")
    assert chunk not in scan_proc("environ", mark)
    (job_id,) = cluster.queue()
    assert mark not in cluster("scontrol", "write", "batch_script", job_id, "-")
    env_file.unlink()
    for ended in False, True:
        files = [
            path for folder in (cluster.folder, batch.out) for path in folder.rglob("*") if path.is_file()
        ]
        assert ended or any(path.name == "environment" for path in files)
        assert [path for path in files if mark.encode() in path.read_bytes()] == []
        if not ended:
            batch.open_gate()
            running.wait()
            cluster.await_idle()
    assert batch.log("a") == f"[REDACTED] [REDACTED] 0 21 {len(values['PLAIN'])}\n"


def test_a_finished_batch_with_imports_and_a_shared_output_resumes_to_nothing(batch):
    batch.write(*(tallied(name, 'echo "$MODE" >>"$1"', "rows") for name in "abc"))
    options = "--slurm-chunk=3", "-e", "MODE"
    assert batch.resume(*options, env={"MODE": "fast"}) == ["a", "b", "c"]
    assert batch.resume(*options, env={"MODE": "fast"}) == []


def test_a_node_whose_program_differs_does_not_make_a_job_run_again(cloche, batch):
    tool = cloche.write("tool", "#!/bin/sh\n", 0o755)
    swap = "cp tool saved; echo '# as on the node' >>tool"
    batch.write(tallied("a", swap), {"name": "b", "program": "./tool"}).run("--slurm-chunk=2")
    assert batch.results()["b"]["submitted_identity"] != batch.results()["b"]["identity"]
    (cloche.dir / "saved").replace(tool)
    assert "(2 earlier)" in batch.run("--resume").stderr


def test_a_job_cannot_reach_the_exchange_folder(batch):
    batch.write(tallied("a", "ls out/exchange; touch out/exchange/x")).run(status=1)
    assert batch.log("a") == "" and "Read-only" in batch.log("a", "stderr")


@pytest.mark.parametrize("kind", ["open", "link"])
def test_an_exchange_folder_that_is_not_private_is_refused(cloche, batch, cluster, kind):
    cloche.mkdir("out")
    if kind == "open":
        cloche.mkdir("out/exchange", 0o750)
    else:
        (batch.out / "exchange").symlink_to(cloche.mkdir("elsewhere", 0o700))
    assert "your own folder with mode 0700" in cloche.refused(*batch.write(tallied("a")).command)
    assert cluster.queue() == [] and batch.runs() == []


def test_slurms_complaint_is_passed_on(cloche, batch):
    message = cloche.refused(*batch.write(tallied("a")).command, "--slurm-option=--partition=absent")
    assert "invalid partition" in message.lower()


def test_without_slurms_commands_nothing_starts(batch):
    assert "scontrol" in batch.write({"program": "/bin/true"}).refused(env={"PATH": "/absent"})


def test_a_node_without_cloche_gives_a_failure_that_says_so(batch):
    summary = batch.write(tallied("a")).run("--slurm-program=/absent/cloche", status=1).stderr
    assert re.search(r"a \(line 1\): Slurm's array element \d+_0 ended \(FAILED\).*/absent/cloche", summary)
    assert "logs/" not in summary


def test_chunks_that_can_never_start_are_not_waited_for(cloche, batch, cluster):
    message = cloche.refused(*batch.write(tallied("a")).command, "--slurm-option=--cpus-per-task=64")
    assert "can never start the chunks (PartitionConfig)" in message
    assert cluster.queue() == []


def wrap(cloche, command, text):
    """Puts a script before one of Slurm's commands, for what takes an accounting database to set up."""
    folder = cloche.dir / "wrappers"
    if not folder.exists():
        cloche.env["PATH"] = f"{cloche.mkdir('wrappers')}:{cloche.env['PATH']}"
    cloche.write(folder / command, f"#!/bin/bash\ncd {cloche.dir}\n{text}\n", 0o755)


SUBMIT_QUOTA = r"""
[[ $* =~ --array=0-([0-9]+) ]]
queued=$(squeue --noheader --array | wc -l)
if [ -e full ] || ((queued + BASH_REMATCH[1] + 1 > 3)); then
    touch refused
    echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2
    echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy" >&2
    exit 1
fi
exec sbatch "$@"
"""


def test_a_node_judges_hides_the_answers_and_gives_cores(cloche, batch):
    cloche.write("question", "1\n")
    cloche.write("answer", "1\n")
    terms = {"expect": {"stdout": "answer"}, "stdin": "question", "metadata": {"rate": 0.1}}
    batch.write(
        tallied("input", "cat", **terms),
        tallied("cores", "nproc", **terms),
        tallied("cheat", "cat answer", **terms),
    )
    assert "cheat (line 3): wrong output" in batch.run("--cores=1", status=1).stderr
    seen = {name: (result["verdict"], result["metadata"]["rate"]) for name, result in batch.results().items()}
    assert seen == {"input": ("accepted", 0.1), "cores": ("accepted", 0.1), "cheat": ("wrong_output", 0.1)}
    assert batch.resume("--cores=1", status=1) == []


def test_a_batch_keeps_within_the_users_quota_of_jobs(cloche, batch):
    wrap(cloche, "sbatch", SUBMIT_QUOTA)
    others = cloche.write("full")
    running = batch.write(*(tallied(str(i)) for i in range(7))).start()
    wait_until((cloche.dir / "refused").exists, "an array is refused")
    others.unlink()
    running.wait()
    assert sorted(batch.runs()) == sorted(batch.results()) == list("0123456")


def test_what_runs_gets_to_finish_when_a_later_array_is_refused(cloche, batch):
    wrap(cloche, "sbatch", 'mkdir first && exec sbatch "$@"; touch refused; echo no more >&2; exit 1')
    running = batch.write(*(gated(str(i)) for i in range(ARRAY_LIMIT + 1))).start()
    wait_until((cloche.dir / "refused").exists, "an array is refused")
    batch.open_gate()
    assert "no more" in running.wait(125).stderr
    assert list(batch.reasons().values()) == ["exited"] * ARRAY_LIMIT
    (cloche.dir / "first").rmdir()
    assert batch.resume() == [str(ARRAY_LIMIT)]


@pytest.mark.parametrize(
    "reason", ["MaxMemPerLimit", "QOSMaxMemoryPerNode", "AccountNotAllowed", "BadConstraints", "QOSMinGRES"]
)
def test_a_lasting_reason_to_wait_ends_the_batch(cloche, batch, reason):
    wrap(cloche, "squeue", f'squeue "$@" | sed s/JobHeldUser/{reason}/')
    assert f"({reason})" in cloche.refused(*batch.write(tallied("a")).command, "--slurm-option=--hold")


def test_a_job_gets_other_processors_if_its_chunk_is_confined_to_them(cloche, batch):
    first, *_, last = sorted(os.sched_getaffinity(0))
    confined = cloche.write("confined", f'#!/bin/sh\nexec taskset -c {last} {cloche.path} "$@"\n', 0o755)
    batch.write(tallied("a", "grep Cpus_allowed_list /proc/self/status", cpus=str(first)))
    batch.run(f"--slurm-program={confined}")
    assert batch.log("a").split() == ["Cpus_allowed_list:", str(last)]
    assert batch.resume() == []


def test_an_option_without_its_value_leaves_no_chunk_behind(cloche, batch, cluster):
    assert "has its value" in cloche.refused(*batch.write(tallied("a")).command, "--slurm-option=--comment")
    assert cluster("squeue", "--noheader", "--states=PD,R") == ""


def test_sbatch_may_not_wait_for_chunks_that_wait_for_the_batch(batch):
    assert "leave out --wait" in batch.write(tallied("a")).refused("--slurm-option=--wait")


def test_a_job_that_slurm_ends_has_not_succeeded_whatever_its_status(batch, cluster):
    polite = script("a", f"trap 'exit 0' TERM; {gated('a')['args'][1]}", workspace=".")
    running = batch.write(polite, tallied("b")).start("--slurm-chunk=2")
    batch.await_runs(1)
    cluster("scancel", "--me")
    assert "a (line 1): Slurm ended this job's chunk" in running.wait(1).stderr
    assert batch.reasons() == {"a": "cancelled", "b": "launch_failed"}
    batch.open_gate()
    assert batch.resume() == ["a", "b"]


def test_a_chunk_goes_on_after_it_is_continued(batch):
    running = batch.write(gated("a"), tallied("b")).start("--slurm-chunk=2")
    batch.await_runs(1)
    (chunk,) = scan_proc("cmdline", f"--slurm-task\0{batch.out}")
    os.kill(chunk, signal.SIGCONT)
    batch.open_gate()
    running.wait()
    assert batch.reasons() == {"a": "exited", "b": "exited"}


def test_cancelling_the_batch_cancels_its_chunks(batch, cluster):
    running = batch.write(gated("a"), gated("b"), gated("c")).start("-j1", "--slurm-chunk=2")
    batch.await_runs(1)
    running.signal(signal.SIGINT)
    running.wait(1)
    assert list(batch.results()) == batch.runs() == ["a"]
    assert cluster("squeue", "--noheader", "--states=PD,R") == ""
    batch.open_gate()
    assert batch.resume() == ["a", "b", "c"]


def test_a_lost_node_fails_its_unfinished_jobs(batch, cluster):
    running = batch.write(tallied("a"), gated("b"), gated("c")).start(
        "--slurm-chunk=3", "--slurm-option=--nodelist=n1"
    )
    batch.await_runs(2)
    (chunk,) = scan_proc("cmdline", f"--slurm-task\0{batch.out}")
    with cluster.lost("n1", chunk):
        running.wait(1)
    assert batch.results()["a"]["outcome"]["exit_code"] == 0
    assert "NODE_FAIL" in batch.results()["c"]["outcome"]["error"]
    batch.open_gate()
    assert batch.resume() == ["b", "c"]


def test_what_finishes_after_the_submitter_was_killed_is_kept(batch, cluster):
    running = batch.write(gated("a"), gated("b")).start()
    batch.await_runs(2)
    running.signal(signal.SIGKILL)
    running.wait(-signal.SIGKILL)
    batch.open_gate("a")
    wait_until(lambda: len(cluster.queue()) == 1, "one chunk has ended")

    resumed = batch.start("--resume")
    assert batch.await_runs(3)[2:] == ["b"]
    assert len(cluster.queue()) == 1
    batch.open_gate()
    resumed.wait()
    assert batch.reasons() == {"a": "exited", "b": "exited"} and len(batch.runs()) == 3
