"""A linear model is decoded without torch, and exactly as it is with it."""

import json
import shutil
import subprocess
import sys

import pytest

from adnn_torch import System
from adnn_torch.cli import decode
from tests.helpers import ROOT, lines_of, write

SAVED = ROOT / "tests/stored/v1"
HIERO, INPUT = SAVED / "hiero/model", SAVED / "hiero/input.txt"
HEAVY = {"torch", "scipy", "hydra", "omegaconf", "sacrebleu", "sacremoses", "tensorboard"}
PROGRAM = """
import sys
from adnn_torch.cli.programs import decode
decode()
print(*sys.modules, file=sys.stderr)
"""


def heavy_imports(*settings):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, f"input={INPUT}", *settings],
        capture_output=True,
        text=True,
        check=True,
        cwd=ROOT / "tests",
    )
    assert len(done.stdout.splitlines()) >= len(lines_of(INPUT))
    return HEAVY & set(done.stderr.split())


def test_hiero_imports_no_torch():
    assert not heavy_imports(f"model={HIERO}")
    assert not heavy_imports(f"model={HIERO}", "nbest=2", "confidence=true", "trees=true")


def test_another_toolkits_model_imports_none_either(program, tmp_path):
    assert program("decode", f"model={HIERO}", f"input={INPUT}", "export=cdec").code == 0
    files = f"config={tmp_path / 'cdec/cdec.ini'}", f"weights={tmp_path / 'cdec/weights.cdec'}"
    assert not heavy_imports("grammar_format=cdec", *files)


def test_a_network_does_import_it():
    assert "torch" in heavy_imports(f"model={SAVED / 'adnn_e/model'}")


@pytest.mark.parametrize("input_format", ["text", "plf"])
def test_lists_are_the_same_with_torch(input_format, program, monkeypatch):
    lines = lines_of(INPUT)
    if input_format == "plf":
        nodes = ([f"(('{w}',-0.5,1),('wa',-1,1),)," for w in line.split()] for line in lines)
        lines = [f"({''.join(row)})" for row in nodes]
    settings = f"model={HIERO}", f"input_format={input_format}", "nbest=5", "confidence=true"
    without = program("decode", *settings, stdin="\n".join(lines).encode())
    load = decode.load_model
    monkeypatch.setattr(decode, "load_model", lambda *given, with_torch: load(*given))
    assert without.code == 0
    assert without.out == program("decode", *settings, stdin="\n".join(lines).encode()).out


@pytest.mark.parametrize("checksum", ["sha256", "xxh3"])
def test_every_file_that_it_reads_is_checked(checksum, program, tmp_path):
    model = shutil.copytree(HIERO, tmp_path / "model")
    if checksum == "xxh3":
        System.load(model).save(model)
    assert program("decode", "model=model", "threads=3").code == 0
    for name in json.loads((model / "model.json").read_text())[checksum].keys() - {"lm.arpa.gz"}:
        content = (model / name).read_bytes()
        (model / name).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        assert f"{name}: it is missing, damaged" in program("decode", "model=model").error
        (model / name).write_bytes(content)


def test_a_manifest_that_has_lost_its_features_is_not_taken_for_a_linear_one(program, tmp_path):
    path = shutil.copytree(SAVED / "adnn_e/model", tmp_path / "model") / "model.json"
    write(path, [json.dumps(json.loads(path.read_text()) | {"features": {}})])
    assert "nothing in it uses the stored" in program("decode", "model=model").error
