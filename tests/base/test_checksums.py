"""A folder's checksums are XXH3's, and only files that have them are opened."""

import pytest
import xxhash

from adnn_torch import InputError
from adnn_torch.base.checksums import checksums, verified_files

CONTENTS = {"empty": b"", "inner/long": bytes(range(256)) * 5000}


@pytest.fixture
def folder(tmp_path):
    for name, content in (CONTENTS | {".hidden/file": b"x", "inner/.hidden": b"x"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    return tmp_path


def test_each_visible_file_has_its_checksum(folder):
    assert checksums(folder) == {n: xxhash.xxh3_128_hexdigest(c) for n, c in CONTENTS.items()}
    files = verified_files(folder, checksums(folder), threads=2)
    assert {name: file.read_bytes() for name, file in files.items()} == CONTENTS


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"x"), lambda p: p.unlink()])
def test_a_damaged_file_is_named(damage, folder):
    expected = checksums(folder)
    damage(folder / "inner/long")
    with pytest.raises(InputError, match="inner/long: it is missing, damaged"):
        verified_files(folder, expected)
