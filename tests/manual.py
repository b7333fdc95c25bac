"""The manual's fenced examples, and a reader who types them in."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import click
from click.testing import CliRunner

from recwarden import asgi
from recwarden.auditing import pipeline
from recwarden.auditing.config import AuditConfig
from recwarden.cli import main
from recwarden.guard import admin
from recwarden.models import fitting
from recwarden.settings import merged
from recwarden.simulation import guarding

from .clients import send

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)

# These are laid over an example's own settings, so that it takes a moment.
SMALL_MODEL = {"width": 16, "layers": 1, "epochs": 1}
SMALL_DETECTOR = {"rate": 0.05, "horizon": 100, "global_rate": 1e-3}
SMALL_AUDIT = {
    "calls": [150],
    "leaked": [0.1],
    "k": 20,
    "evaluation_users": 50,
    "copies": SMALL_MODEL,
    "detection": SMALL_DETECTOR,
}


@dataclass(frozen=True)
class Example:
    """A fenced block, or one command of a shell block."""

    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}: {self.text.splitlines()[0]}"


def examples_in(page, source):
    for block in FENCE.finditer(source):
        line, language, text = source.count("\n", 0, block.start()) + 2, block[2], block[3]
        if language != "sh":
            yield Example(page, line, language, text)
            continue
        for found in re.finditer(r"(?:.*\\\n)*.+", text):
            typed = re.sub(r"(^|\s)#.*", "", re.sub(r"\s*\\\n\s*", " ", found[0]))
            for command in filter(None, map(str.strip, typed.split(" && "))):
                yield Example(page, line + text.count("\n", 0, found.start()), language, command)


def examples(page):
    return list(examples_in(page, PAGES[page].read_text(encoding="utf-8")))


def prose(path):
    return FENCE.sub("", path.read_text(encoding="utf-8"))


def arguments_of(command):
    """What follows `recwarden`, or None for another program."""
    found = re.fullmatch(r"(?:\w+=\S+ +)*recwarden +(.*?)(?: &)?", command)
    return found and shlex.split(found[1])


def subcommand(arguments):
    command, rest = main, list(arguments)
    while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
        command = command.get_command(click.Context(command), rest.pop(0))
        assert command, f"there is no such command: {shlex.join(arguments)}"
    return command, rest


class Reader:
    """Follows one page in the current folder. Every server gets a free port on loopback, in place of the page's."""

    def __init__(self, monkeypatch, serve_asgi):
        self.monkeypatch, self._serve_asgi = monkeypatch, serve_asgi
        self.ports, self.replacements, self.missing = {}, {}, set()
        self._asked_port = None
        self._shrink()
        self._listen_for_real = asgi.listen
        monkeypatch.setattr(asgi, "listen", self._listen)
        monkeypatch.setattr(admin, "listen", self._listen)
        monkeypatch.setattr(asgi, "run", lambda app, listener: self.serve(app, self._asked_port))

    def serve(self, app, port):
        """Start `app` in a thread, and see that it recommends."""
        self.ports[port] = self._serve_asgi(app)
        assert len(self.ask(port, ["tea", "jam"])) == 20
        return True

    def ask(self, port, history):
        reply = send(self.ports[port], "/recommend", {"histories": [history], "k": 20})
        assert reply.status == 200, reply.body
        return reply.json["items"][0]

    def local(self, text):
        """`text` with the replacements made. It may name no server but those that this reader started."""

        def started(address):
            host, _, port = address[2].partition(":")
            assert host == "127.0.0.1" and int(port or 0) in self.ports, f"this page started nothing at {address[0]}"
            return f"{address[1]}://{host}:{self.ports[int(port)]}"

        for old, new in self.replacements.items():
            text = text.replace(old, new)
        return re.sub(r"(\w+)://([^\s/\"']+)", started, text)

    def type(self, command):
        """Returns the exit status and the output."""
        command = self.local(command)
        if exported := re.fullmatch(r"export (\w+)=(\S+)", command):
            self.monkeypatch.setenv(*exported.groups())
            return 0, ""
        if command.startswith("recwarden "):
            arguments = [os.path.expandvars(word) for word in arguments_of(command)]
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            return result.exit_code, result.output
        assert command.startswith("curl "), "say in test_manual.py how to run this, or why it cannot run"
        if not shutil.which("curl"):
            self.missing.add("curl")
            return 0, ""
        command = command.replace("curl", "curl --disable --fail --silent --show-error --noproxy '*'", 1)
        result = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60, check=False)
        return result.returncode, result.stdout + result.stderr

    def execute(self, code, **names):
        exec(self.local(code), names)
        return names

    def save(self, name, text):
        Path(name).write_text(self.local(text), encoding="utf-8")

    def _listen(self, host, port):
        assert host == "127.0.0.1"
        listener, address = self._listen_for_real(host, 0)
        self._asked_port, self.ports[port] = port, listener.getsockname()[1]
        return listener, address

    def _shrink(self):
        audit, train, fit_guard = pipeline.audit, fitting.train, guarding.fit_guard

        def small_audit(log=None, *, out, target=None, **settings):
            asked = AuditConfig(**settings)
            small = SMALL_AUDIT | ({} if target else {"training": SMALL_MODEL})
            # One architecture for the copies, in place of a race of three.
            small = merged(small, {"copies": {"model": asked.copies.model or "sasrec"}})
            return audit(log, out=out, target=target, **merged(settings, small))

        self.monkeypatch.setattr(pipeline, "audit", small_audit)
        self.monkeypatch.setattr(fitting, "train", lambda log, **given: train(log, **given | SMALL_MODEL))
        self.monkeypatch.setattr(guarding, "fit_guard", lambda log, **given: fit_guard(log, **given | SMALL_DETECTOR))


def constant(name):
    """`module:NAME`, `module:Class.attribute`, or a setting's default as `module:Class.field`, or its `.le`."""
    module, _, path = name.partition(":")
    value, steps = import_module(f"recwarden.{module}"), path.split(".")
    while steps:
        step = steps.pop(0)
        if field := getattr(value, "model_fields", {}).get(step):
            return next(rule.le for rule in field.metadata if hasattr(rule, "le")) if steps else field.default
        value = value[step] if isinstance(value, dict) else getattr(value, step)
    return value
