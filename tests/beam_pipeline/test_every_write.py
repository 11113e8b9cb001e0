"""Stops each command that writes after every single write, runs any of them next, and checks the episodes.

The command runs once, through Beam, and the folders are copied just before each file appears or goes. Each copy is
what a kill at that moment would leave, half-written file included.
"""
# ruff: noqa: F401, F811

import functools
import json
import os
import threading

import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem

from beam_pipeline import cli, launch
from motionshards.dataset.index import Index, find_index
from tests.recordings import encode
from tests.support import failures, public_hashes
from tests.tiny_datasets import FLAGS, run, shades, without_beam, write_rig

WITH_BEAM, REPLACE = launch._run_graph, os.replace


class World:
    """The recordings `a`, `b`, `c` of one source and `v` of another, a dataset of them, and a place for its export."""

    def __init__(self, root):
        self.rigs, self.video, self.disk = root / "rigs", root / "v.avi", root / "disk"
        self.out, self.export = self.disk / "out", self.disk / "export"
        self.sources = {}
        for name, shade in {"a": 10, "b": 20, "c": 30, "v": 40}.items():
            self.record(name, shade)
        build = ["build", self.rigs, self.video, "--output", self.out, *FLAGS, "--workers", 1, "--commit-every", 2]
        self.commands = {
            "build": build,
            "overwrite": [*build, "--overwrite"],
            "repair": ["verify", self.out, "--repair"],
            "remove": ["remove", self.out, "--episode", "b"],
            "export": ["export", self.out, "--to", "shards", "--output", self.export],
        }

    def record(self, name, shade):
        self.sources[name] = shade
        if name == "v":
            encode(self.video, [np.full((16, 16, 3), shade, np.uint8)] * 5, "rawvideo", "bgr24")
        else:
            write_rig(self.rigs / name, shade)

    def run(self, command):
        return run(*self.commands[command])

    def files(self):
        paths = (path for path in self.disk.rglob("*") if path.is_file() and ".leases" not in path.parts)
        return {path: path.read_bytes() for path in paths}

    def restore(self, files):
        present = self.files()
        for path in present.keys() - files.keys():
            path.unlink()
        for path, data in files.items() - present.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        for folder in sorted(self.disk.glob("**/"), reverse=True):
            if not any(folder.iterdir()):
                folder.rmdir()

    def stops(self, command, monkeypatch):
        """The files at each moment at which the command could be killed, and at its end."""
        stops, turn = [], threading.Lock()

        def noting(change):
            def changed(*arguments):
                path = str(arguments[-1])
                is_a_change = len(arguments) == 2 and (change is REPLACE or os.path.exists(path))
                with turn:
                    if is_a_change and path.startswith(str(self.disk)) and ".leases" not in path:
                        stops.append(self.files())
                    return change(*arguments)

            return changed

        with monkeypatch.context() as patch:
            patch.setattr(launch, "_run_graph", WITH_BEAM)
            patch.setattr(os, "replace", noting(os.replace))
            patch.setattr(LocalFileSystem, "rm_file", noting(LocalFileSystem.rm_file))
            assert self.run(command) == 0
        return [*stops, self.files()]

    def is_damaged(self):
        return any(not (self.out / shard.path).exists() for shard in (find_index(str(self.out)) or Index()).shards)

    def held(self):
        return shades(self.out) if (self.out / "dataset.json").exists() else {}

    def removed(self):
        records = (find_index(str(self.out)) or Index()).components.values()
        return {"b"} if any("removed" in record["episodes"] for record in records) else set()


def assert_is_tidy(dataset):
    """Nothing is left that dataset.json does not account for, and failures.jsonl agrees with it."""
    index = find_index(str(dataset))
    files = {str(path.relative_to(dataset)) for path in dataset.glob("[dm]*/**/*") if path.is_file()}
    assert files == {path for shard in index.shards for path in (shard.path, shard.manifest)}
    assert not [*dataset.glob("state/*/plan.json"), *dataset.glob("state/*/.*unfinished*"), *dataset.glob(".*")]
    assert len([*dataset.glob("state/*/episodes*")]) == len(index.components)
    counts = [record["episodes"] for record in index.components.values()]
    assert len(failures(dataset)) == sum(sum(each.values()) - each["written"] for each in counts)


def follow(world, command):
    """Runs a command on what a kill left, and holds the episodes against what it should make of them."""
    if world.is_damaged() and command not in ("repair", "overwrite"):
        world.run(command)  # It may be refused, but must leave a dataset that can be repaired.
        command = "repair"
    before = {"b": 20, "c": 30, "v": 40} if world.is_damaged() else world.held()
    was_damaged, removed = world.is_damaged(), world.removed()
    status = world.run(command)
    if command in ("build", "overwrite"):
        assert (status, world.held()) == (0, {n: s for n, s in world.sources.items() if n not in removed})
    elif command == "remove":
        assert status == 0 or "b" not in before
        assert world.held() == {name: shade for name, shade in before.items() if name != "b"}
        files = (data for path, data in world.files().items() if world.out in path.parents)
        assert status or not any(b"b-c-00000" in data for data in files)
    elif command == "repair":
        assert status == 0 or not before
        assert world.held() == ({"c": 30, "v": 40} if was_damaged else before)
    elif before:
        assert (status, shades(world.export)) == (0, before)
        assert_is_tidy(world.export)
    if status == 0 and command != "export":
        assert_is_tidy(world.out)


@pytest.mark.parametrize("killed", ["first build", "build", "overwrite", "repair", "remove", "export"])
def test_any_command_goes_on_from_any_stop(killed, tmp_path, monkeypatch, without_beam, capsys):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(cli, "_parsers", functools.cache(cli._parsers))
    world, command = World(tmp_path), killed.split()[-1]
    if killed != "first build":
        assert world.run("build") == 0
    old = world.held()
    if killed == "build":
        world.record("a", 11)
        world.record("d", 50)
    if killed == "overwrite":
        world.commands["overwrite"] += ["--seed", 1]
    if killed == "repair":
        (world.out / "data/frames/train/shard-000000.tar").unlink()
    stops = world.stops(command, monkeypatch)
    undisturbed, new = public_hashes(world.out), world.held()
    assert len(stops) > 8

    followed = set()
    for files in stops:
        world.restore(files)
        if killed == "overwrite":
            # Both sources are emptied at once. Until then the old settings hold, and from then on the new ones.
            world.commands["build"] = [word for word in world.commands["overwrite"] if word != "--overwrite"]
            records = find_index(str(world.out)).components
            if world.held() == old and all(record["settings"]["seed"] == 0 for record in records.values()):
                del world.commands["build"][-2:]
        if not world.is_damaged():
            held = world.held()
            assert all(shade in (old.get(name), new.get(name)) for name, shade in held.items())
            assert killed == "overwrite" or held.keys() >= old.keys() & new.keys()
        for following in world.commands:
            world.restore(files)
            follow(world, following)
            if following == command:
                assert public_hashes(world.out) == undisturbed
            state = json.dumps([public_hashes(world.out), sorted(map(str, world.out.glob("st*/*/*")))], sort_keys=True)
            if state not in followed and following != "overwrite":
                followed.add(state)
                follow(world, "build")
        capsys.readouterr()
