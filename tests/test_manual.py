"""The manual is true: its examples run, its links lead somewhere, and its tables match the source.

Each page is followed from top to bottom, in a folder of generated inputs, with the small settings of `manual.py`.
`recwarden` and `curl` commands run as they stand. Any other example needs an entry in `STEPS` or in `NOT_RUN`.
"""

import json
import re
import shutil
import sys
import tomllib
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

import recwarden
from recwarden.auditing.results import RemedyCost, Results, Run
from recwarden.classifiers import guarded, traffic
from recwarden.data.histories import Histories
from recwarden.detection.base import DetectionSettings
from recwarden.guard.settings import read_settings
from recwarden.serving.app import make_app
from recwarden.simulation.users import HOLDOUT, Users
from recwarden.studies.study import plan, read_study
from recwarden.targets.bridges.target import BridgeSettings
from recwarden.wire.documents import load
from recwarden.wire.presets import make_format

from .classifiers.generated import strokes
from .clients import send
from .manual import (
    PAGES,
    ROOT,
    SMALL_DETECTOR,
    Reader,
    arguments_of,
    constant,
    examples,
    examples_in,
    prose,
    subcommand,
)

# A pattern for the example's `language: text`, and the reason. The options of a `recwarden` command are still parsed.
NOT_RUN = {
    r"^text: ": "a diagram or some output",
    r"^nginx: ": "needs nginx",
    r"^sh: make ": "installs packages. CI itself runs `make test`, and the demo under `make test-wheel`",
    r"^sh: (sudo apt|\S*pip) install |^sh: python3\S* -m venv ": "installs packages",
    r"^sh: (\w+=\S+ )*python (-m benchmarks|benchmarks/)": "a benchmark",
    r"^sh: recwarden sweep studies/": "a long study on real data. Its file is read",
    r"^sh: recwarden .*(\$RECWARDEN_DATA/|(train|fit) ml-1m|ml-1m --target)": "a measurement on real data",
    r"^sh: .*(u\.data|ml-100k|-venv|examples/servers)": "needs another environment. tests/counterparts runs the like",
    r"^sh: RECWARDEN_REDIS=": "needs Redis on another machine. tests/guard runs workers on a local one",
    r"^sh: (dask |recwarden .* --scheduler )": "starts a cluster. tests/studies/test_dask.py runs one",
    r"^python: .*SLURMCluster": "needs Slurm",
}


def run(reader, example):
    status, output = reader.type(example.text)
    assert status == 0, output


def execute(reader, example):
    reader.execute(example.text)


def saved_as(name):
    return lambda reader, example: reader.save(name, example.text)


def gate(reader, example):
    status, output = reader.type(example.text.replace("$(mktemp -d)", "runs/new"))
    assert status in (0, 3), output


def sample_log(reader, example):
    reader.save("sample.csv", example.text)
    assert recwarden.read_log("sample.csv").to_dict() == {"ann": ["tea", "jam"], "bob": ["bread"]}


def checked_target(reader, example):
    reader.save("target.toml", example.text)
    status, output = reader.type("recwarden check events.csv --target target.toml")
    assert status == 0, output


def onnx_target(reader, example):
    """The model scores each item by how often it follows the newest one."""
    import onnx

    if not find_spec("onnxruntime"):  # It has no build for Python 3.15.
        return
    log = recwarden.read_log("events.csv")
    follows = np.zeros((len(log.catalogue) + 1,) * 2, np.float32)
    for history in log.histories:
        np.add.at(follows, (history[:-1] + 1, history[1:] + 1), 1)
    graph = "model (int64[B, 8] tokens) => (float[] scores) { scores = Gather(follows, tokens) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(follows, "follows"))
    onnx.save(model, "model.onnx")
    checked_target(reader, example)


def bridge_settings(reader, example):
    BridgeSettings(**{key: value for key, value in tomllib.loads(example.text).items() if key != "kind"})


def http_target(reader, example):
    """A local server stands for the staging one, and takes calls faster."""
    reader.serve(the_api(), 443)
    reader.replacements["https://staging.example.com"] = "http://127.0.0.1:443"
    reader.save("shop.toml", f"calls_per_second = 1e6\n{example.text}")


def wire_format(reader, example):
    """The comments show a request and an answer."""
    wire = make_format("json", tomllib.loads(example.text)["format"])
    shown = json.JSONDecoder().raw_decode("".join(re.findall(r"# (.*)", example.text)))[0]
    assert json.loads(wire.write_request([["17", "4"]], 100).body) == shown
    assert wire.read_answer(b'{"results": [{"sku": 9, "title": "..."}]}', 1) == [["9"]]


def train_anew(reader, example):
    shutil.rmtree("model")
    (run if example.language == "sh" else execute)(reader, example)


def proxy(reader, example):
    reader.serve(the_api(), 8080)
    run(reader, example)


def middleware(reader, example):
    assert isinstance(reader.execute(example.text, app=the_api())["app"], recwarden.GuardMiddleware)


def guard_settings(reader, example):
    reader.save("settings.toml", example.text)
    read_settings(Path("guard"), Path("settings.toml"))


def clear_flag(reader, example):
    """An account first earns a flag, whose id replaces the page's."""
    token = {"Authorization": f"Bearer {Path('guard/admin.token').read_text().strip()}"}
    for history in np.random.default_rng(0).choice(Path("items.txt").read_text().split(), (100, 10)).tolist():
        reader.ask(8090, history)
    [flag] = send(reader.ports[8091], "/flags", None, token, "GET").json["flags"]
    reader.replacements[example.text.rpartition("/")[2]] = flag["id"]
    run(reader, example)


def innocent_suspect(reader, example):
    Path("guard").mkdir()
    assert reader.type("recwarden watermark key guard/watermark.key")[0] == 0
    items = Path("items.txt").read_text().split()
    reader.save("their.py", f"def recommend(histories, k):\n    return [{items}[:k]] * len(histories)")
    reader.save("their-api.toml", 'kind = "function"\nfunction = "their.py:recommend"')
    run(reader, example)


def small_study(reader, example):
    """The whole grid is planned, and one small cell of it is run."""
    reader.save("whole.toml", example.text)
    assert len(plan(read_study(Path("whole.toml")), Path.cwd())) == 12
    reader.save(
        "study.toml",
        'extends = "whole.toml"\n'
        'grid = { attack = ["blend"], budget = [150], seed = [0] }\n'
        'settings = { training = { width = 16, epochs = 1 }, copies = { model = "sasrec", width = 16, epochs = 1 } }',
    )


def classifier(reader, example):
    """A linear model of generated images, fitted against attackers with a small budget."""
    wrap = guarded.GuardedClassifier
    reader.monkeypatch.setattr(guarded, "GuardedClassifier", lambda *given: wrap(*given, **SMALL_DETECTOR))
    reader.monkeypatch.setattr(traffic, "_TRAINING_THIEVES", 1)
    reader.monkeypatch.setattr(traffic, "_TRAINING_BUDGET", 200)
    images, nn = torch.as_tensor(strokes(610, 0)[0][:, None] / np.float32(255)), torch.nn
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Flatten(), nn.Linear(144, 16), nn.ReLU(), nn.Linear(16, 4))
    names = reader.execute(example.text, model=model, held_out_images=images[10:], images=images[:10])
    assert torch.equal(names["logits"], model(images[:10]))


# For each page: a piece of an example's text, and how the reader takes that example.
STEPS = {
    "README.md": {"guard serve": proxy},
    "auditing.md": {"--fail-above": gate, "[training]": saved_as("audit.toml"), "import recwarden": train_anew},
    "classifiers.md": {"GuardedClassifier": classifier},
    "defences.md": {"watermark verify": innocent_suspect},
    "guard.md": {
        "guard serve": proxy,
        "GuardMiddleware": middleware,
        "[accounts]": guard_settings,
        '"account"': saved_as("requests.jsonl"),
        "-X DELETE": clear_flag,
    },
    "http.md": {'kind = "http"': http_target, "[format]": wire_format, "recwarden train": train_anew},
    "logs.md": {"user_id,": sample_log, "read_log": execute},
    "studies.md": {
        "[[tables]]": small_study,
        "class Square": saved_as("my_cell.py"),
        'cell = "my_cell': saved_as("squares.toml"),
    },
    "targets.md": {
        "def recommend": saved_as("shop.py"),
        'kind = "function"': checked_target,
        'kind = "onnx"': onnx_target,
        'kind = "recbole"': bridge_settings,
    },
}


def is_listed(example, patterns=NOT_RUN):
    return any(re.search(pattern, f"{example.language}: {example.text}", re.S) for pattern in patterns)


def step_for(example):
    usual = run if example.language == "sh" and re.match("(recwarden|curl|export) ", example.text) else None
    return next((step for piece, step in STEPS.get(example.page, {}).items() if piece in example.text), usual)


def the_api():
    model = recwarden.load("model")
    return make_app(model.catalogue, model.top_k)


EVERY_EXAMPLE = [example for page in PAGES for example in examples(page)]
RUN = [example for example in EVERY_EXAMPLE if not is_listed(example)]


@pytest.fixture(scope="module")
def inputs(tiny_log, tmp_path_factory):
    """What the pages take their reader to have. The named data sets are the generated log too."""
    folder = tmp_path_factory.mktemp("inputs")
    names = dict(zip(tiny_log.catalogue.ids, ["tea", "jam", "bread", "milk"], strict=False))
    users = {user: [names.get(item, item) for item in items] for user, items in tiny_log.to_dict().items()}
    events = [(user, item, time) for user, items in users.items() for time, item in enumerate(items)]
    described = 'kind = "function"\nfunction = "shop.py:recommend"'
    files = {
        "events.csv": ["user_id,sku,timestamp", *(f"{user},{item},{time}" for user, item, time in events)],
        "ratings.csv": [f"{item},{user},5,{time}" for user, item, time in events],
        "items.txt": sorted({item for _, item, _ in events}),
        "shop.py": ["import recwarden", "recommend = recwarden.load('model').recommend"],
        "shop.toml": [described],
        "model.toml": [described],
    }
    for name in constant("data.named:DATA_SETS"):
        files[f"{name}.seq"] = [" ".join([user, *items]) for user, items in users.items()]
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    recwarden.train(users, out=folder / "model", width=32, layers=1, epochs=6, dropout=0.1, learning_rate=0.01)
    shutil.copytree(ROOT / "examples" / "extending", folder / "examples" / "extending")
    return folder


@pytest.fixture
def reader(inputs, tmp_path, monkeypatch, serve_asgi):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "reader"))
    monkeypatch.setattr(sys, "path", [*sys.path])  # Loading `file.py:name` adds its folder.
    monkeypatch.setenv("RECWARDEN_DATA", str(Path.cwd()))
    monkeypatch.delenv("RECWARDEN_REDIS", raising=False)
    monkeypatch.delenv("RECWARDEN_ADMIN_TOKEN", raising=False)
    return Reader(monkeypatch, serve_asgi)


@pytest.mark.parametrize("page", sorted({example.page for example in RUN}))
def test_a_reader_can_follow_the_page(page, reader):
    for example in (example for example in RUN if example.page == page and step_for(example)):
        try:
            step_for(example)(reader, example)
        except Exception as error:
            error.add_note(f"In the example at {example}")
            raise
    if reader.missing:
        pytest.skip(f"the rest ran, but some examples need {', '.join(reader.missing)}")


def test_every_example_is_run_or_listed():
    assert [str(example) for example in RUN if not step_for(example)] == []


@pytest.mark.parametrize("block", ["sh\nls -l", "sh\nrecwarden -h && ls", "python\n1", "toml\nk = 5", "\nx", "bash\nx"])
def test_a_new_example_is_noticed(block):
    *_, example = examples_in("new.md", f"Text.\n\n```{block}\n```\n")
    assert not is_listed(example) and not step_for(example)


def test_no_step_has_outlived_its_example():
    pieces = [(page, piece) for page, steps in STEPS.items() for piece in steps]
    assert [(page, piece) for page, piece in pieces if not any(piece in e.text for e in RUN if e.page == page)] == []


def test_the_examples_that_are_not_run_are_well_formed(inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    for example in filter(is_listed, EVERY_EXAMPLE):
        if example.language == "python":
            compile(example.text, str(example), "exec")
        if example.language != "sh":
            continue
        for path in re.findall(r"(?<= )(?:benchmarks|examples|studies|tests)/[\w./-]+", example.text):
            assert (ROOT / path).exists(), str(example)
        if arguments := arguments_of(example.text):
            command, rest = subcommand(arguments)
            options = command.make_context(str(example), rest).params
            if "study" in options and options["study"].parts[0] == "studies":
                read_study(ROOT / options["study"], reduced=options["reduced"])


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_the_prose_exist_with_their_options(page):
    for quoted in re.findall(r"`recwarden ([^`]+)`", prose(PAGES[page])):
        command, rest = subcommand(quoted.split())
        known = {"--help", *(name for option in command.params for name in (*option.opts, *option.secondary_opts))}
        assert {word for word in rest if word.startswith("--")} <= known, quoted


def anchors_in(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        path = PAGES[page].parent / name if name else PAGES[page]
        return path.exists() and (not anchor or anchor in anchors_in(path))

    links = re.findall(r"\]\(([^)\s]+)\)", prose(PAGES[page]))
    assert [link for link in links if "://" not in link and not resolves(link)] == []


def rows_under(page, heading):
    """The cells of the table whose first heading is `heading`."""
    table = re.search(rf"^\| {heading} .*\n\|-.*\n((?:\|.*\n)+)", prose(PAGES[page]), re.M)[1]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()]


def quoted_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def numbers_in(cell):
    units = {"": 1, "%": 0.01, " MiB": 2**20}
    return [int(digits.replace(",", "")) * units[unit] for digits, unit in re.findall(r"(\d[\d,]*)(%| MiB|)", cell)]


# The start of a row of the table of limits, and where its numbers come from. Those with none have tests of their own.
LIMITS = {
    "Fewest items": "data.splits:MIN_ITEMS",
    "Fewest users, and": "data.splits:MIN_USERS data.splits:MIN_EVENTS",
    "Longest line of a text": "data.database:LONGEST_LINE",
    "Bad rows": "data.options:LogOptions.max_bad_share",
    "Calls, summed": "auditing.config:MAX_CALLS",
    "Fewest evaluation": "auditing.evaluation:_MIN_USERS",
    "Items of an evaluation": "auditing.evaluation:_LONGEST_HISTORY",
    "A model's": "models.fitting:Recipe.width.le models.fitting:Recipe.layers.le models.fitting:Recipe.max_length.le",
    "Histories given": "targets.function:FunctionTarget.batch_size",
    "Calls of the wiring": "targets.checking:MOST_CALLS",
    "Unknown ids": "targets.answers:_MOST_BAD_IDS",
    "Share of answers": "targets.answers:_MOST_THIN_ANSWERS targets.answers:_SCORED_ITEMS",
    "Highest `batch_size`": "wire.base:MAX_BATCH targets.http.settings:HttpSettings.concurrency.le",
    "Size of an answer": "targets.http.connection:MAX_ANSWER_BYTES",
    "Redirects": "targets.http.connection:_MAX_REDIRECTS",
    "Body, once unpacked (": "guard.settings:Limits.body_bytes",
    "Body, once unpacked": "serving.app:MAX_BODY_BYTES",
    "Histories in a request, and": "serving.app:MAX_HISTORIES serving.app:MAX_K",
    "Histories that wait": "serving.batcher:Batcher.__init__.__kwdefaults__.max_waiting_rows",
    "Newest known": "detection.calls:RECENT",
    "Items that it reads": "detection.calls:DEPTH",
    "Fewest users in the log": None,
    "Highest `rate`": "detection.base:DetectionSettings.rate.le detection.base:DetectionSettings.horizon.le",
    "Histories in a request (": "guard.settings:Limits.rows guard.settings:Limits.rows.le",
    "Items in a history": "guard.settings:Limits.history",
    "Where a list ends": "guard.settings:Limits.k",
    "Seconds": "guard.settings:Limits.seconds",
    "Levels": None,
    "Size of the model's": "guard.exchange:_LARGEST_ANSWER",
    "Accounts' records": "guard.settings:AccountSettings.most",
    "Flags": "guard.settings:AccountSettings.most_flags",
    "Calls that wait": "guard.intake:_MOST_WAITING",
    "Workers": "guard.admin:_MOST_WORKERS",
    "Longest line of recorded": "guard.replay:_LONGEST_LINE",
    "Probes": "auditing.watermark:_MOST_PROBES",
    "Fewest characters": "defences.keys:_LEAST_CHARACTERS guard.admin:_SHORTEST_TOKEN",
    "Cells": "studies.study:MAX_CELLS",
}
FORMATS = {
    "model.json": "models.recommender",
    "run.json": "auditing.run_folder",
    "results.json": "auditing.results",
    "transcripts/*.sqlite": "targets.transcript",
    "guard.json": "guard.folder",
    "rows.json": "studies.job",
    "spent.json": "studies.extraction",
}


def stated_limit(start):
    [number] = next(numbers_in(row[2]) for row in rows_under("formats.md", "Part") if row[1].startswith(start))
    return number


def test_the_limits_are_the_sources():
    for _, limit, value, _ in rows_under("formats.md", "Part"):
        start = max((start for start in LIMITS if limit.startswith(start)), key=len, default=None)
        assert start, f"LIMITS does not say where this comes from: {limit}"
        if sources := LIMITS[start]:
            assert numbers_in(value) == pytest.approx([constant(name) for name in sources.split()]), limit


def test_the_fewest_users_for_a_detector():
    def deal(users):
        histories = Histories.from_lists([[0, 1, 2]] * users)
        Users.of(histories, HOLDOUT, DetectionSettings(), seed=0)

    deal(fewest := stated_limit("Fewest users in the log"))
    with pytest.raises(recwarden.RecwardenError):
        deal(fewest - 1)


def test_the_deepest_json():
    def nested(levels):
        return load(b"[" * levels + b"0" + b"]" * levels)

    nested(deepest := stated_limit("Levels"))
    with pytest.raises(recwarden.RecwardenError):
        nested(deepest + 1)


def test_the_format_numbers_are_the_sources():
    stated = {quoted_in(files)[0]: int(number) for files, number, _ in rows_under("formats.md", r"File \| Format")}
    assert stated == {name: constant(f"{module}:FORMAT") for name, module in FORMATS.items()}


@pytest.mark.parametrize(
    ("heading", "kind"), [(r"Key \|", Results), ("Key of a run", Run), ("Key of a remedy", RemedyCost)]
)
def test_every_key_of_the_results_is_described(heading, kind):
    stated = {key for keys, _ in rows_under("formats.md", heading) for key in quoted_in(keys)}
    assert stated == {field.name for field in fields(kind)}


def test_the_packages_are_in_the_order_of_their_layers():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    layers = next(contract["layers"] for contract in contracts if contract["type"] == "layers")
    assert [" | ".join(quoted_in(names)) for names, _ in rows_under("architecture.md", "Package")] == layers[::-1]
