import copy
import io
import re

import pytest

from motionshards.dataset.card import write_card
from motionshards.dataset.index import Index, read_index
from motionshards.dataset.licences import terms_of
from motionshards.models import table
from motionshards.settings import Settings


@pytest.fixture
def index(mixed):
    return read_index(str(mixed))


def card_of(folder, index):
    write_card(str(folder), index)
    return (folder / "README.md").read_text()


def test_it_has_the_counts_fields_and_licences(tmp_path, index):
    card = card_of(tmp_path, index)
    assert "| frames | frames | 1 | 2 | 1 | 12 | 1 train |" in card
    components = dict(re.findall(r"^\| `(\w+)` .* \| (.*) \|$", card, re.MULTILINE))
    assert [components.get(field) for field in ("rgb", "depth", "action")] == ["egodex, frames", "frames", None]
    assert re.findall(r"Warning \((\w+)\).*which forbids (.*)\.", card) == [
        ("egodex", "commercial use and redistribution")
    ]
    assert "| frames | source frames | the recordings' own | not known" in card


def test_a_model_can_forbid_commercial_use_and_its_name_stays_text(tmp_path, index):
    record = copy.deepcopy(index.components["frames"])
    record["models"]["tracker"] = {"name": "<b>|\n#", "licence": "CC-BY-NC-4.0", "commercial_use": False}
    card = card_of(tmp_path, Index({"frames": record}))
    assert r"The tracker model \<b\>\| # is under CC-BY-NC-4.0, which forbids commercial use." in card


def test_its_code_runs(mixed, tmp_path, index, monkeypatch, capsys):
    opening, training = re.findall(r"```python\n(.*?)```", card_of(tmp_path, index), re.DOTALL)
    monkeypatch.chdir(mixed)
    exec(opening, {})
    assert capsys.readouterr().out.startswith("2 wave/0 ")
    exec(training, {})
    assert len(set(capsys.readouterr().out.split())) == 2


def test_its_bytes_depend_on_the_index_alone(tmp_path, index):
    reordered = Index(dict(reversed(index.components.items())), index.shards)
    assert card_of(tmp_path / "a", index) == card_of(tmp_path / "b", reordered)


def test_it_is_rewritten_only_when_it_changes(tmp_path, index):
    card_of(tmp_path, index)
    before = (tmp_path / "README.md").stat()
    card_of(tmp_path, index)
    after = (tmp_path / "README.md").stat()
    assert (before.st_ino, before.st_mtime_ns) == (after.st_ino, after.st_mtime_ns)
    others = {name: record for name, record in index.components.items() if name != "egodex"}
    assert "egodex" not in card_of(tmp_path, Index(others, tuple(s for s in index.shards if s.component in others)))
    assert "empty" in card_of(tmp_path, Index())


@pytest.mark.parametrize("text", ["", "# Mine\n", "{card}\nCite us.\n"])
def test_what_somebody_wrote_or_edited_is_kept(tmp_path, index, text):
    text = text.format(card=card_of(tmp_path, Index()))
    (tmp_path / "README.md").write_text(text)
    assert card_of(tmp_path, index) == text


def verdicts(record):
    return {each.subject: each.verdict.partition(":")[0] for each in terms_of(record)}


def test_only_models_that_ran_are_listed_and_what_the_user_brought_is_not_known(index):
    record = copy.deepcopy(index.components["frames"])
    record["settings"]["labeller"] = ["mine:Speed"]
    assert verdicts(record) == {
        "source frames": "not known",
        "recorded depth": "not known",
        "flow model dis": "allows commercial use",
        "tracker model flow": "allows commercial use",
        "labeller mine:Speed": "not known",
    }
    record["outcomes"]["depth"] = {"stereo": 1}
    assert "depth model stereo" in verdicts(record)


def test_own_weights_and_rafts_are_not_said_to_allow_commercial_use(monkeypatch):
    monkeypatch.setattr(table, "weights_sha256", lambda role, settings: "0")
    monkeypatch.setattr(table, "checkpoint_for", lambda role, settings: io.BytesIO())
    assert table.describe_model("tracker", Settings(tracker="bootstapir"))["commercial_use"] is True
    own = table.describe_model("tracker", Settings(tracker="bootstapir", tracker_weights="mine.pt"))
    raft = table.describe_model("flow", Settings(flow="raft"))
    assert (own["commercial_use"], raft["commercial_use"]) == (None, None)
    assert "KITTI" in raft["licence"]
