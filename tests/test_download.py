import functools
import http.server
import threading

import pytest
from helpers import lines_of, write

from adnn_torch import InputError
from adnn_torch.pipeline.cache import Cache
from adnn_torch.pipeline.compose import checked, compose
from adnn_torch.pipeline.inputs import read_inputs
from adnn_torch.storage import file_digest


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.delenv("ADNN_DATA", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield folder, server
    server.shutdown()
    server.server_close()


def read_tanaka(server, tmp_path, *overrides):
    url = f"data.download.url='http://127.0.0.1:{server.server_port}'"
    return read_inputs(
        checked(compose(["data=tanaka", url, *overrides])), Cache(tmp_path / "cache")
    )


def small_corpus(folder):
    overrides = ["data.download.splits={train:4,tune:2,dev:1,test:3}"]
    for language in "ja", "en":
        path = write(folder / f"train.{language}", [f"{language} {n}" for n in range(10)])
        overrides.append(f"data.download.sha256.{language}={file_digest(path)}")
    return overrides


def test_the_pinned_hashes_are_those_of_the_real_corpus(mirror, shared, tmp_path, monkeypatch):
    from adnn_torch.data.text import read_lines

    (folder, server), real = mirror, shared / "corpora" / "tanaka-ja-en"
    for language in "ja", "en":
        names = f"train.{language}.gz", *(f"{s}.{language}" for s in ("tune", "dev", "test"))
        write(
            folder / f"train.{language}",
            [line for name in names for line in read_lines(real / name)],
        )
    downloaded = read_tanaka(server, tmp_path)
    monkeypatch.setenv("ADNN_DATA", str(real.parent))
    assert downloaded.digests == read_tanaka(server, tmp_path / "unused").digests


def test_a_download_is_cut_into_splits_and_kept(mirror, tmp_path):
    folder, server = mirror
    overrides = small_corpus(folder)
    assert read_tanaka(server, tmp_path, *overrides).held_out["dev"].sources == [["ja", "6"]]
    (folder / "train.ja").unlink()
    assert len(read_tanaka(server, tmp_path, *overrides).held_out["test"]) == 3


def test_a_changed_file_is_refused(mirror, tmp_path):
    folder, server = mirror
    overrides = small_corpus(folder)
    write(folder / "train.en", lines_of(folder / "train.en")[::-1])
    with pytest.raises(InputError, match="does not have the SHA-256"):
        read_tanaka(server, tmp_path, *overrides)


def test_offline_it_says_where_the_files_go(mirror, tmp_path):
    folder, server = mirror
    overrides = small_corpus(folder)
    server.shutdown()
    server.server_close()
    place = tmp_path / "cache" / "downloads" / "tanaka"
    with pytest.raises(InputError, match=f"save it as {place / 'train.ja'}"):
        read_tanaka(server, tmp_path, *overrides)
    for path in folder.iterdir():
        path.rename(place / path.name)
    assert len(read_tanaka(server, tmp_path, *overrides).train) == 4
