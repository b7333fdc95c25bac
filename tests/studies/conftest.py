import pytest

CELL = """
import os, time
from pathlib import Path

from recwarden.studies.cells import Cell

HERE = Path(__file__).parent


class Product(Cell):
    a: int = 1
    b: float = 1
    seed: int = 0
    note: str = ""
    waits: bool = False

    def run(self, store):
        def make(folder):
            with (HERE / "made").open("a") as file:
                file.write(f"{self.a}\\n")
            (folder / "a").write_text(str(self.a))

        with (HERE / "started").open("a") as file:
            file.write(f"{self.a} {self.b} {os.getppid()}\\n")
        while self.waits and not (HERE / "go").exists():
            time.sleep(0.05)
        if not (HERE / "mended").exists():
            if self.b == -1:
                raise ValueError("b is negative")
            if self.b == -2:
                os.kill(os.getpid(), 9)
        a = int((store.shared("factors", str(self.a), make) / "a").read_text())
        return [{"product": a * self.b + self.seed, "note": self.note}]
"""


@pytest.fixture
def study(tmp_path):
    """Writes a study of a cell that multiplies two numbers, and notes each start in the file `started`."""
    (tmp_path / "cell.py").write_text(CELL)

    def write(text):
        (tmp_path / "study.toml").write_text(f'cell = "cell.py:Product"\n{text}')
        return tmp_path / "study.toml"

    return write
