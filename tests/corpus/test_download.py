import dataclasses
import functools
import gzip
import http.server
import io
import tarfile
import threading

import pytest

from adnn_torch import InputError
from adnn_torch.base.files import file_digest
from adnn_torch.corpus.named import recipes
from adnn_torch.corpus.named.download import Source
from adnn_torch.training.cache import Cache
from adnn_torch.training.compose import checked, compose
from adnn_torch.training.inputs import corpus_folder, read_inputs
from tests.helpers import lines_of, write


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
    from adnn_torch.text.lines import read_lines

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
    assert read_tanaka(server, tmp_path, *overrides).held_out["dev"].source_words == [["ja", "6"]]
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


def build_from(mirror, tmp_path, name, built=None, **changes):
    """The named corpus' own recipe and file names, with the mirror as their source."""
    settings = checked(compose([f"data={name}"])).data.download
    url = f"http://127.0.0.1:{mirror[1].server_port}"
    settings = dataclasses.replace(settings, url=url, built=built or {}, **changes)
    recipes.build(Source(settings, tmp_path / "downloads"), tmp_path / "built")
    return {path.name: lines_of(path) for path in (tmp_path / "built").iterdir()}


def serve_archive(folder, files):
    with tarfile.open(folder / "source.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"top/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return {"archive": "source.tar.gz", "splits": {"test": 1}}


def serve_callhome(folder):
    parts = "callhome_train callhome_devtest callhome_evltest fisher_dev fisher_dev2 fisher_test"
    for kind in "oracle", "ldc", "plf", "asr":
        (folder / "corpus" / kind).mkdir(parents=True)
    for part in parts.split():
        write(folder / f"corpus/oracle/{part}.es", [f"Sí {part}"])
        write(folder / f"corpus/plf/{part}.es", [f"((('si', -1, 1), ('{part}', 0, 1)),)"])
        write(folder / f"corpus/asr/{part}.es", [part])
        for ending in "en", "en.0", "en.1", "en.2", "en.3":
            write(folder / f"corpus/ldc/{part}.{ending}", [f"Yes, it´s {ending[-1]}!"])


def test_callhome_joins_its_training_parts_and_drops_punctuation(mirror, tmp_path):
    serve_callhome(mirror[0])
    built = build_from(mirror, tmp_path, "callhome")
    assert built["train.es"] == ["sí callhome_train", "sí callhome_devtest", "sí callhome_evltest"]
    assert (built["dev.es"], built["dev.en.3"]) == (["sí fisher_dev2"], ["yes it 's 3"])


def test_a_split_that_comes_out_differently_is_refused(mirror, tmp_path):
    serve_callhome(mirror[0])
    with pytest.raises(InputError, match="the dev split built from"):
        build_from(mirror, tmp_path, "callhome", built={"dev": "0" * 64})


def test_callhomes_pinned_hashes_are_those_of_the_published_corpus(shared):
    pinned = checked(compose(["data=callhome"])).data.download.built
    for split in "tune", "dev", "test":
        assert recipes.split_digest(shared / "corpora" / "callhome-es-en", split) == pinned[split]


def test_callhome_lattices_are_downloaded_unless_they_are_at_hand(mirror, tmp_path, monkeypatch):
    def dev_lattice():
        url = f"data.download.url='http://127.0.0.1:{mirror[1].server_port}'"
        config = checked(compose(["data=callhome_lattices", url]))
        config.data.download.built = {}
        return read_inputs(config, Cache(tmp_path / "cache")).held_out["dev"].sources[0].lattice

    serve_callhome(mirror[0])
    assert build_from(mirror, tmp_path, "callhome_lattices")["dev.1best.es"] == ["fisher_dev2"]
    monkeypatch.setenv("ADNN_DATA", str(tmp_path))
    (tmp_path / "built").rename(tmp_path / "callhome-es-en")
    assert dev_lattice().words == ["si", "fisher_dev2"]
    (tmp_path / "callhome-lattices").mkdir()
    for split in "tune", "dev", "test":
        write(tmp_path / "callhome-lattices" / f"{split}.plf", ["((('mine', 0, 1),),)"])
    assert dev_lattice().words == ["mine"]


def test_the_lattices_pinned_hashes_are_those_of_the_published_corpus(shared, tmp_path):
    pinned = checked(compose(["data=callhome_lattices"])).data.download.built
    for split in "tune", "dev", "test":
        for path in shared.glob(f"corpora/callhome-*/{split}.*"):
            content = (
                gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            )
            (tmp_path / path.name.removesuffix(".gz")).write_bytes(content)
        assert recipes.split_digest(tmp_path, split) == pinned[split]


def test_kyoto_takes_the_checked_translation_and_splits_by_article(mirror, tmp_path):
    pytest.importorskip("fugashi")
    article = '<art><sen><j>{}</j><e type="trans">draft</e><e type="check">{}</e></sen></art>'
    files = {
        "a.xml": article.format("京都の寺。", "Kyoto's temples."),
        "b.xml": article.format("東の山。", "Eastern hills."),
        "c.xml": "<art>not closed",
    }
    built = build_from(mirror, tmp_path, "kyoto", **serve_archive(mirror[0], files))
    assert len(built["test.ja"]) == len(built["train.ja"]) == 1
    sides = (built[f"train.{code}"] + built[f"test.{code}"] for code in ("ja", "en"))
    assert dict(zip(*sides, strict=True)) == {
        "京都 の 寺 。": "kyoto 's temples .",
        "東 の 山 。": "eastern hills .",
    }


def test_pydocs_removes_markup_and_pairs_sentences(mirror, tmp_path):
    pytest.importorskip("jieba")
    page = (
        'msgid "Call :func:`len`. It is *fast*."\nmsgstr "调用 :func:`len`。它很快。"\n\n'
        'msgid "Not translated."\nmsgstr ""\n'
    )
    archive = serve_archive(mirror[0], {"library/a.po": page}) | {"splits": {}}
    built = build_from(mirror, tmp_path, "pydocs", **archive)
    assert built["train.en"] == ["call len .", "it is fast ."]
    assert [line.replace(" ", "") for line in built["train.zh"]] == ["调用len。", "它很快。"]


def serve(folder, names):
    """Each file has two lines that name it, the last without a line end."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{name} Se\u0301.\n{name} two")


def downloaded_folder(mirror, tmp_path, *overrides):
    url = f"data.download.url='http://127.0.0.1:{mirror[1].server_port}'"
    data = checked(compose([*overrides, url])).data
    data.download.built = {}
    return corpus_folder(data, Cache(tmp_path / "cache"))[0]


def test_chren_keeps_its_splits_and_monolingual_text_as_they_are(mirror, tmp_path):
    names = [f"{split}.{code}" for split in ("train", "dev", "test") for code in ("chr", "en")]
    serve(mirror[0], [*(f"data/parallel/{name}" for name in names), "data/monolingual/chr"])
    folder = downloaded_folder(mirror, tmp_path, "data=chren", "data.src=en", "data.tgt=chr")
    for name in names:
        assert (folder / name).read_text() == (
            mirror[0] / "data/parallel" / name
        ).read_text() + "\n"
    assert lines_of(folder / "monolingual.chr")[1] == "data/monolingual/chr two"


def test_americas_has_a_folder_for_each_language(mirror, tmp_path, monkeypatch):
    names = {"aym": "aymara", "cni": "ashaninka", "hch": "wixarika", "shp": "shipibo_konibo"}
    for code, name in names.items():
        starts = f"data/{name}-spanish/train", f"data/{name}-spanish/dev", "test_data/test"
        serve(mirror[0], [f"{start}.{side}" for start in starts for side in ("es", code)])
    folder = downloaded_folder(mirror, tmp_path, "data=americas", "data.tgt=cni")
    assert lines_of(folder / "dev.es")[1] == "data/ashaninka-spanish/dev.es two"
    assert lines_of(folder / "test.cni")[1] == "test_data/test.cni two"

    before = recipes.split_digest(folder.parent, "dev")
    write(folder / "dev.es", ["changed"])
    assert recipes.split_digest(folder.parent, "dev") != before

    monkeypatch.setenv("ADNN_DATA", str(tmp_path))
    folder.parent.rename(tmp_path / "americas")
    into_spanish = "data=americas", "data.src=shp", "data.tgt=es"
    assert downloaded_folder(mirror, tmp_path, *into_spanish) == tmp_path / "americas" / "shp"
    with pytest.raises(InputError, match=r"data.tgt .* aym, cni, hch, shp"):
        checked(compose(["data=americas"]))
