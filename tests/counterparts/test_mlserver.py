import json

from .example_servers import audit_matches_the_model_in_process, fitted_example, free_ports, program, running

VENV = "RECWARDEN_MLSERVER_VENV"


def test_an_audit_through_mlserver(tmp_path):
    mlserver = program(VENV, "mlserver")
    fitted_example(tmp_path)
    port, grpc_port = free_ports(2)
    settings = tmp_path / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"http_port": port, "grpc_port": grpc_port}))
    with running([mlserver, "start", "."], tmp_path, port, "/v2/models/shop/ready"):
        audit_matches_the_model_in_process(tmp_path, "mlserver.toml", 8080, port)
