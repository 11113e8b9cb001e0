import json

import pytest

from motionshards.errors import UsageError
from motionshards.sources.nuscenes import tables

RECORDS = [{"token": f'é"}}, ]{n}', "size": [n, 2.5]} for n in range(9)]


@pytest.mark.parametrize("block_bytes", [5, 7, 64, 10_000])
@pytest.mark.parametrize("records", [RECORDS, []])
def test_blocks_may_end_anywhere(tmp_path, monkeypatch, block_bytes, records):
    monkeypatch.setattr(tables, "BLOCK_BYTES", block_bytes)
    text = json.dumps([each | {"unused": 1} for each in records], indent=1, ensure_ascii=False)
    (tmp_path / "t.json").write_text(text + "\n", "utf-8-sig", newline="\r\n")
    assert list(tables.read_table(str(tmp_path / "t.json"), ("token",), ("size",))) == records


def test_a_table_cut_anywhere_is_refused(tmp_path):
    data = json.dumps(RECORDS[:2], ensure_ascii=False).encode()
    for end in range(len(data)):
        (tmp_path / "t.json").write_bytes(data[:end])
        with pytest.raises(UsageError, match=r"t\.json cannot be read"):
            list(tables.read_table(str(tmp_path / "t.json"), ("token",)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"token": "a"}', "must hold one list"),
        ('[{"token": "a"}, {}]', "record 2 has no 'token'"),
        ('[{"token": 1}]', "token must be text"),
        ("[3]", "at record 1"),
        ("[][]", "more follows"),
    ],
)
def test_other_faults_are_named(tmp_path, text, cause):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(UsageError, match=cause):
        list(tables.read_table(str(tmp_path / "t.json"), ("token",)))
