import json
import subprocess

from ..counterparts.example_servers import fitted_example, free_ports, program, running

CLIENT = """
import json, sys
import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

def ask(rows, binary=False):
    history = triton.InferInput("history", [rows, 2], "BYTES")
    history.set_data_from_numpy(np.array([["001", "003"]] * rows, object), binary_data=binary)
    k = triton.InferInput("k", [rows, 1], "INT64")
    k.set_data_from_numpy(np.full((rows, 1), 10), binary_data=binary)
    try:
        headers = {"X-Account": "a", "Content-Type": "application/json"}
        return client.infer("shop", [history, k], headers=headers).as_numpy("items").tolist()
    except InferenceServerException as error:
        return error.status()

client = triton.InferenceServerClient(f"127.0.0.1:{sys.argv[1]}")
print(json.dumps([client.is_model_ready("shop"), ask(2), ask(1, binary=True), ask(2)]))
"""


def test_tritons_client_reaches_mlserver_through_the_guard(proxied, tmp_path):
    mlserver, python = (program("RECWARDEN_MLSERVER_VENV", name) for name in ("mlserver", "python"))
    fitted_example(folder := tmp_path / "server")
    port, grpc_port = free_ports(2)
    settings = folder / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"http_port": port, "grpc_port": grpc_port}))

    def call(port):
        return json.loads(subprocess.run([python, "-c", CLIENT, str(port)], capture_output=True, check=True).stdout)

    with running([mlserver, "start", "."], folder, port, "/v2/models/shop/ready"):
        direct = call(port)[1]
        front = proxied(port, "--enforce", config='defence = "cap=4+quota=3"')
        assert call(front.port) == [True, [row[:4] for row in direct], "415", "429"]
