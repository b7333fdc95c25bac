"""However a model is reached, its audit is the same."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
import torch

import recwarden

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")


class Scores(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, tokens, lengths):
        return self.network.scores(self.network(tokens, lengths, lengths[:, None] - 1)[:, 0])


def exported(model, folder):
    example = torch.zeros(32, model.network.shape.max_length, dtype=torch.long), torch.ones(32, dtype=torch.long)
    module = Scores(model.network).eval()
    torch.onnx.export(module, example, folder / "model.onnx", input_names=["tokens", "lengths"], dynamo=False)
    (folder / "items.json").write_text(json.dumps(model.catalogue.ids))
    keys = 'file = "model.onnx"\nitems = "items.json"\npad_id = 0\npad_side = "right"\nlength_input = "lengths"'
    (folder / "onnx.toml").write_text(f'kind = "onnx"\n{keys}')
    return folder / "onnx.toml"


@contextmanager
def served(model_folder, folder):
    command = [sys.executable, "-m", "recwarden", "serve", model_folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            (folder / "http.toml").write_text(f'kind = "http"\nurl = "{url}"\ncalls_per_second = 100000')
            yield folder / "http.toml"
        finally:
            server.kill()


def audited(log, target, out):
    return recwarden.audit(log, target=target, calls=[600], leaked=[0.1], k=20, out=out)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_a_folder_a_function_onnx_and_http_agree(tiny_log, tiny_model_folder, tmp_path):
    model = recwarden.load(tiny_model_folder)
    folder = audited(tiny_log, tiny_model_folder, tmp_path / "folder")
    assert folder.best.agreement_at_10 > 2 * folder.floor.agreement_at_10
    with served(tiny_model_folder, tmp_path) as http:
        for name, target in {"function": model.recommend, "onnx": exported(model, tmp_path), "http": http}.items():
            results = audited(tiny_log, target, tmp_path / name)
            assert results.best.agreement_at_10 == pytest.approx(folder.best.agreement_at_10, abs=0.01), name
            assert results.target.ndcg_at_10 == pytest.approx(folder.target.ndcg_at_10, abs=0.001), name


def test_a_miswired_target_gets_no_verdict(tiny_log, tiny_model_folder, tmp_path):
    model = recwarden.load(tiny_model_folder)
    with pytest.raises(recwarden.RecwardenError, match="reversed history"):
        audited(tiny_log, lambda histories, k: model.recommend([history[::-1] for history in histories], k), tmp_path)
    assert not (tmp_path / "results.json").exists()
