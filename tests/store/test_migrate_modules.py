"""Stored modules that the models in `stored/` do not cover."""

import json
import shutil

import torch

from adnn_torch import Sizes, System
from adnn_torch.features.context.attention import AttentionRescorer
from adnn_torch.store.migrate_modules import upgraded
from tests.helpers import ROOT, lines_of


def test_a_model_whose_nested_codes_name_input_rate_scores_as_it_did(tmp_path):
    saved = ROOT / "tests/stored/v2/adnn_ae"
    path = shutil.copytree(saved / "model", tmp_path / "model") / "model.json"
    manifest = json.loads(path.read_text())
    manifest["features"]["network"]["inputs"]["training"]["input_rate"] = 0.2
    path.write_text(json.dumps(manifest))
    sentence = lines_of(saved / "input.txt")[0]
    before, after = (System.load(f).kbest(sentence) for f in (saved / "model", path.parent))
    assert [h.score for h in after] == [h.score for h in before]


def test_an_old_rescorer_is_found_within_a_users_class_whose_own_tensors_stay():
    user = torch.nn.Module()
    user.inner = AttentionRescorer(Sizes(9, 9, 5, 5), dimension=2)
    user.start = torch.nn.Linear(1, 1)
    today = user.state_dict()
    old = {k.replace("bridge", "start"): v for k, v in today.items() if "log_shares" not in k}
    _, state = upgraded({"_target_": "my.Rescorer", "base": {"_target_": "attention"}}, old)
    torch.testing.assert_close(state, dict(today))
