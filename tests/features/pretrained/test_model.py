"""Loading pretrained models, sharing them, and knowing them again by their checksums."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from adnn_torch import InputError, System, train
from adnn_torch.features.pretrained import model as pretrained
from tests.features.pretrained.families import PAIRS, save, transformers
from tests.helpers import ROOT, lines_of

STORED = ROOT / "tests/stored/pretrained"


def checksum_of(folder, auto_class=pretrained.ENCODER):
    location = pretrained.Location(auto_class, str(folder), None, remote_code=False)
    return pretrained.Pretrained(location, trusted=False).model.checksum


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


def edit_weights(folder, name, change):
    tensors = load_file(folder / "model.safetensors")
    tensors[name] = change(tensors[name]).contiguous()
    save_file(tensors, folder / "new", {"format": "pt"})
    (folder / "new").replace(folder / "model.safetensors")


def test_a_run_builds_each_model_once_encodes_once_and_copies_nothing(
    raw_settings, model_of, tmp_path, monkeypatch
):
    bert, gpt = model_of("bert"), model_of("gpt2")
    loads, encoded, load = [], [], pretrained._load

    def counted(location, download):
        loads.append(location.name)
        model = load(location, download)
        if location.name == bert:
            model.network.register_forward_pre_hook(lambda _, inputs: encoded.extend(inputs[0]))
        return model

    monkeypatch.setattr(pretrained, "_loaded", {})
    monkeypatch.setattr(pretrained, "_load", counted)
    settings = {
        "extra": ["pretrained_encoder", "pretrained_lm"],
        "features.pretrained_encoder.model": bert,
        "+features.pretrained_encoder.dimension": 4,
        "features.pretrained_lm.model": gpt,
    }
    run = train(raw_settings | settings, run_dir=tmp_path / "run")
    translations = run.system.translate(lines_of(raw_settings["data.dir"] / "test.de"))
    assert translations == lines_of(run.folder / "translations/test.pretrained_lm.txt")
    assert loads == [bert, gpt]
    assert len(encoded) == len(PAIRS)
    state = load_file(next((run.folder / "model").glob("*.safetensors")))
    held = [name for name in state if "/encoder." in name or "/language_model." in name]
    assert [name.rpartition(".")[2] for name in held] == ["checksum"] * 2


def test_loading_downloads_nothing_and_runs_no_remote_code_unless_allowed(
    system, model_of, tmp_path, monkeypatch
):
    gpt = model_of("gpt2")
    system.add("causal", "pretrained_lm", model=gpt)
    system.save(tmp_path / "model")
    asked, genuine = [], transformers.AutoModelForCausalLM.from_pretrained

    def recorded(name, **options):
        asked.append((options["local_files_only"], options["trust_remote_code"]))
        return genuine(name, **options)

    def load(allow, **changes):
        monkeypatch.setattr(pretrained, "_loaded", {})
        manifest = tmp_path / "model/model.json"
        edit_json(manifest, lambda m: m["second_pass"]["scorers"]["causal"].update(changes))
        System.load(tmp_path / "model", allow=allow)
        return asked.pop()

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", recorded)
    assert load([], trusted=True) == (True, False)
    assert load([gpt]) == (False, False)
    assert load([gpt], remote_code=True) == (False, True)
    with pytest.raises(InputError, match=r"runs code from .* pass allow="):
        load([])
    with pytest.raises(InputError, match=r"pass allow=\[someone/absent\] to download it"):
        load([], remote_code=False, model="someone/absent")


CHANGES = {
    "a bias": lambda f: edit_weights(f, "transformer.ln_f.bias", lambda w: w + 1e-3),
    "signs": lambda f: edit_weights(f, "transformer.wte.weight", torch.neg),
    "the order of rows": lambda f: edit_weights(f, "transformer.wpe.weight", lambda w: w.flip(0)),
    "the activation": lambda f: edit_json(
        f / "config.json", lambda c: c.update(activation_function="relu")
    ),
    "a merge": lambda f: edit_json(f / "tokenizer.json", lambda t: t["model"]["merges"].pop()),
    "the end token": lambda f: edit_json(
        f / "tokenizer_config.json", lambda t: t.update(eos_token="<|end|>")
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_another_model_under_the_same_name_is_refused(system, model_of, tmp_path, change):
    folder = shutil.copytree(model_of("gpt2"), tmp_path / "gpt")
    system.add("causal", "pretrained_lm", model=folder)
    system.save(tmp_path / "model")
    CHANGES[change](folder)
    with pytest.raises(InputError, match="does not have the weights, configuration and tokeniser"):
        System.load(tmp_path / "model")


def test_the_checksum_covers_every_shard_and_a_tokeniser_of_several_files(model_of, tmp_path):
    folder = shutil.copytree(model_of("marian"), tmp_path / "marian")
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model_of("marian"))
    (folder / "model.safetensors").unlink()
    found = []
    for _ in range(2):
        network.save_pretrained(folder, max_shard_size=2000)
        found.append(checksum_of(folder, pretrained.SEQ2SEQ))
        network.model.decoder.layers[-1].fc2.bias.data += 1
    shutil.copy(folder / "source.spm", folder / "target.spm")
    assert len(list(folder.glob("*.safetensors"))) > 2
    assert len({*found, checksum_of(folder, pretrained.SEQ2SEQ)}) == 3


def test_the_checksum_is_the_same_wherever_the_model_is_and_whatever_reads_it(tmp_path):
    folder = shutil.copytree(STORED / "tiny-bert", tmp_path / "moved")
    edit_json(folder / "config.json", lambda config: config.update(transformers_version="9.0.0"))
    (folder / "README.md").write_text("A model card.")
    # Saved systems hold this value, so no release of ours or of a library may change it.
    assert checksum_of(folder).hex() == "822fa6ffffe51be755253a300985c262"


def test_a_model_without_the_head_that_it_needs_is_refused(system, tmp_path):
    name = save("llama", tmp_path / "llama")
    transformers.AutoModel.from_pretrained(name).save_pretrained(tmp_path / "headless")
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(tmp_path / "headless")
    with pytest.raises(InputError, match=r"lacks the weights lm_head\.weight"):
        system.add("causal", "pretrained_lm", model=tmp_path / "headless")


def test_a_released_system_translates_as_it_did_and_still_checks_its_models(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))  # it names them relatively
    expected = json.loads(Path("output.json").read_bytes())
    System.load("model").save("again")
    for folder in "model", "again":
        system = System.load(folder, threads=1)
        for source, (text, score) in expected.items():
            (best,) = system.kbest(source, 1)
            assert (system.detokenize(best.words), best.score) == (
                text,
                pytest.approx(score, abs=2e-3),
            )
    edit_weights(Path("tiny-gpt2"), "transformer.wte.weight", lambda weights: 2 * weights)
    with pytest.raises(InputError, match="tiny-gpt2 does not have the weights"):
        System.load("model")
