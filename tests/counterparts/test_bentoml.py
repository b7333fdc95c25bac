from .example_servers import audit_matches_the_model_in_process, fitted_example, free_ports, program, running


def test_an_audit_through_bentoml(tmp_path):
    bentoml = program("RECWARDEN_BENTOML_VENV", "bentoml")
    fitted_example(tmp_path)
    [port] = free_ports(1)
    command = [bentoml, "serve", "bentoml_service:Shop", "--host", "127.0.0.1", "--port", str(port)]
    with running(command, tmp_path, port, "/readyz", BENTOML_DO_NOT_TRACK="True", BENTOML_HOME=str(tmp_path / "home")):
        audit_matches_the_model_in_process(tmp_path, "bentoml.toml", 3000, port)
