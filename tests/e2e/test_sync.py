"""What a sync copies, what it leaves, and where it never writes."""

import fcntl
import os
import stat

import pytest

from tests.support.remote import Monitor, other_machine


@pytest.fixture
def client(lab):
    """A paired client with the folder `work`, whose `copy` is on the target."""
    monitor = Monitor(lab)
    client = monitor.pair(other_machine(lab))
    client.work, client.copy = client.folder / "work", monitor.home / "warpsight-sync/work"
    client.work.mkdir()
    return client


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(os.fsencode(name))


def contents(folder):
    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        return stat.S_IMODE(path.stat().st_mode), path.is_file() and path.read_bytes()

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def sync(client, *options):
    return client.json("sync", "work", "--host", "gpu", *options)


def test_modes_links_and_odd_names_are_kept_and_only_changes_travel(client):
    fill(client.work, "run.sh", "src/deep/a.cu", "-rf", "two\nlines", "caf\udce9", "sealed/inner")
    (client.work / "large").write_bytes(os.urandom(1 << 20))
    (client.work / "empty").mkdir()
    (client.work / "run.sh").chmod(0o750)
    (client.work / "sealed").chmod(0o500)
    (client.work / "link").symlink_to("src/deep")
    (client.work / "dangling").symlink_to("/absent")
    assert sync(client)["files_sent"] == 7
    assert contents(client.copy) == contents(client.work)
    assert sync(client)["files_sent"] == 0

    (client.work / "large").touch()
    (client.work / "-rf").chmod(0o600)
    (client.work / "src/deep/a.cu").write_text("src/deep/A.cu")
    assert sync(client)["bytes_sent"] == len("src/deep/A.cu")
    assert contents(client.copy) == contents(client.work)

    fill(client.copy, "results")
    (client.work / "run.sh").unlink()
    sync(client)
    assert {"results", "run.sh"} <= set(files_in(client.copy))


def test_patterns_defaults_and_extra_folders(client):
    fill(client.work, ".git/HEAD", ".a.cu.swp", "a.cu~", "a.cu", "a.o", "build/b.cu", "src/build", "src/x/c.cu")
    fill(client.folder, "data/set.bin")
    for number, (options, expected) in enumerate(
        [
            (["--exclude", "*.o", "--exclude", "build/"], ["a.cu", "src/build", "src/x/c.cu"]),
            (["--include", "src/**/*.cu", "--include", "/a.o"], ["a.o", "src/x/c.cu"]),
            (["--include", ".git", "--no-default-excludes"], [".git/HEAD"]),
            (["--include", "*.bin", "--also", "data", "--also", "data=in/put"], ["data/set.bin", "in/put/set.bin"]),
        ]
    ):
        place = client.copy.parents[1] / f"copy {number}"
        assert sync(client, "--to", f"~/copy {number}", *options)["destination"] == str(place)
        assert files_in(place) == expected


def test_a_locked_file_is_skipped_with_a_note_unless_it_is_the_program(client):
    fill(client.work, "editor.db", "kernel.cu")
    os.mkfifo(client.work / "pipe")
    program = client.work / "job.sh"
    program.write_text("#!/bin/sh\ncat kernel.cu\n")
    program.chmod(0o755)
    run = ("run", "--host", "gpu", "--sync=work", "--", "./job.sh")
    with (client.work / "editor.db").open("r+") as database:
        fcntl.lockf(database, fcntl.LOCK_EX)
        with program.open() as locked:
            fcntl.flock(locked, fcntl.LOCK_EX)
            assert "job.sh is the program, and cannot be copied" in client.refusal(*run)
        result = client.command(*run)
    assert result.stdout == "kernel.cu"
    assert "skipped editor.db: another program has it locked" in result.stderr
    assert "skipped pipe" in result.stderr
    assert files_in(client.copy) == ["job.sh", "kernel.cu"]
    assert "the sync leaves it out" in client.refusal(*run[:4], "--exclude", "*.sh", *run[4:])


def test_nothing_is_written_outside_the_folder(lab, client):
    outside = lab.folder / "outside"
    fill(outside, "kept", "shared")
    before = contents(outside)
    (client.work / "folder").symlink_to(outside)
    (client.work / "file").symlink_to(outside / "kept")
    sync(client)
    os.link(outside / "shared", client.copy / "shared")

    for name in ("folder", "file"):
        (client.work / name).unlink()
    fill(client.work, "folder/kept", "file", "shared")
    (client.work / "shared").chmod(0o700)
    sync(client)
    assert contents(client.copy) == contents(client.work)
    assert "choose a free name" in client.refusal("sync", "work", "--host", "gpu", "--also", "work=../outside")
    assert contents(outside) == before


def test_two_syncs_at_once_do_not_mix(client):
    for name in ("one", "other"):
        (client.folder / name).mkdir()
        for number in range(300):
            (client.folder / name / str(number)).write_text(name * 1000)
    words = ("--host", "gpu", "--to", client.copy)
    syncs = [client.launch(client.warpsight, "sync", name, *words) for name in ("one", "other")]
    assert [one.status() for one in syncs] == [0, 0]
    assert contents(client.copy) in (contents(client.folder / "one"), contents(client.folder / "other"))


def test_a_file_that_cannot_be_written_fails_the_sync_and_the_rest_arrive(client):
    fill(client.work, "name", "other")
    fill(client.copy, "name/precious")
    assert "1 file could not be written" in client.refusal("sync", "work", "--host", "gpu")
    assert files_in(client.copy) == ["name/precious", "other"]
    assert "choose another place with --to" in client.refusal(
        "sync", "work", "--host", "gpu", "--to", client.copy / "other/x"
    )
