from functools import cache

import pytest

from adnn_torch import System, train
from tests.helpers import TINY


@pytest.fixture(scope="package")
def model_of(tmp_path_factory):
    """The folder of a family's tiny model, which tests must not change."""
    from tests.features.pretrained.families import save

    return cache(lambda family: save(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="package")
def raw_settings(tmp_path_factory):
    """For a system from raw German into raw English, so that English is not the source."""
    from tests.features.pretrained.families import PAIRS

    folder = tmp_path_factory.mktemp("raw")
    splits = {
        "train": PAIRS[1::2] + PAIRS[2::4],
        "tune": PAIRS[::12],
        "dev": PAIRS[4::12],
        "test": PAIRS[8::12],
    }
    for split, pairs in splits.items():
        for code, lines in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
            (folder / f"{split}.{code}").write_text("\n".join(lines) + "\n", "utf-8")
    data = {"data.dir": folder, "data.src": "de", "data.tgt": "en", "cache_dir": folder / "cache"}
    return TINY | data | {"system": "hiero", "text.subwords": 0}


@pytest.fixture(scope="package")
def new_system(raw_settings, tmp_path_factory):
    """Opens that system, with whole words or with so many subwords."""

    @cache
    def trained(subwords):
        settings = raw_settings | {"text.subwords": subwords}
        return train(settings, run_dir=tmp_path_factory.mktemp("run")).folder / "model"

    return lambda subwords=0: System.load(trained(subwords), threads=1)


@pytest.fixture
def system(new_system):
    return new_system()
