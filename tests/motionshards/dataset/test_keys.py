import random
import re

from motionshards.dataset.keys import sample_key


def test_keys_are_distinct_dot_free_and_fit_a_tar_header():
    rng = random.Random(0)
    name = lambda: "".join(rng.choices("a._/ -#é動\udcff", k=rng.choice([0, 1, 2, 3, 300])))  # noqa: E731
    samples = {(rng.choice("ab"), name(), name(), rng.choice([0, 47, 4_999_999])) for _ in range(5000)}
    keys = {sample_key(*sample) for sample in samples}
    assert len(keys) == len(samples)
    assert all(re.fullmatch(r"\w[\w-]*", key, re.ASCII) and len(f"{key}.keypoints_visible.npy") <= 100 for key in keys)


def test_a_key_is_readable():
    assert sample_key("egodex", "pour/0", "ego", 47).startswith("pour_0-ego-000047-")
