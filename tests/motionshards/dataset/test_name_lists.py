import numpy as np
import pyarrow as pa
import pytest

from motionshards.dataset.name_lists import NameFilter, read_names, set_listed
from motionshards.errors import UsageError


@pytest.mark.parametrize(
    "content",
    [
        b"lab/a b\n7\n",
        b"\xef\xbb\xbflab/a b\r\n\r\n  7 ",
        b"# bad ones\rlab/a b\r7\r7",
        b'"Episode"\n"lab/a b"\n\'7\'\n',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "list.txt").write_bytes(content)
    assert read_names(tmp_path / "list.txt") == {"lab/a b", "7"}


@pytest.mark.parametrize("names", [["a", 7], np.array(["a", "7"]), pa.chunked_array([["a", "7"]]), iter("a7")])
def test_any_column_is_a_list(names):
    assert read_names(names) == {"a", "7"}


def test_what_is_no_list_is_refused_with_the_cause(tmp_path):
    (tmp_path / "table.csv").write_text(",key\n0,a\n")
    (tmp_path / "wide.txt").write_text("a\n", "utf-16")
    for names, message in [
        (tmp_path / "table.csv", "table.csv is a table"),
        (tmp_path / "wide.txt", "wide.txt is not UTF-8"),
        (tmp_path / "absent", "absent cannot be read"),
        (pa.table({"key": ["a"]}), "one column"),
        ([True, False], "not True"),
    ]:
        with pytest.raises(UsageError, match=message):
            read_names(names)


@pytest.mark.parametrize(
    "name", ["a/b", "#1", " a", "a\nb", "key", 'say "x"', "caf\udce9", "café", "key,x", "a\u2028b"]
)
def test_any_name_can_be_added_and_taken_out(tmp_path, name):
    path = tmp_path / "bad.txt"
    for each in (name, "other", name):
        set_listed(path, each)
    assert read_names(path) == {name, "other"}
    set_listed(path, name, listed=False)
    assert read_names(path) == {"other"}


def test_exclude_wins_over_keep_and_unmatched_names_are_reported():
    entries = [{"key": f"{episode}{n}", "episode": episode} for episode in "abc" for n in range(2)]
    chosen = NameFilter.of(keep=["a", "b0", "typo"], exclude=["a1"])
    assert [entry["key"] for entry in entries if chosen.keeps(entry)] == ["a0", "b0"]
    assert chosen.warning().endswith(": 'typo'")
    assert not any(map(NameFilter.of(keep=[]).keeps, entries))
    assert all(map(NameFilter.of().keeps, entries))
