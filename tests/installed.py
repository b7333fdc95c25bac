"""Install recwarden outside the checkout, from a built wheel and from a git URL, and run the demo from each.

`make test-wheel` runs this.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def run(*command, folder):
    subprocess.run(command, cwd=folder, check=True)


def repository(folder):
    """A git repository of the working tree as it is now, committed or not."""
    shutil.copytree(CHECKOUT, folder, ignore=shutil.ignore_patterns(".git", ".venv*", ".*_cache", "runs"))
    run("git", "init", "--quiet", folder=folder)
    run("git", "add", ".", folder=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "--quiet", "-m", ".", folder=folder)
    return f"git+{folder.as_uri()}"


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, CHECKOUT, folder=folder)
        venv.create(folder / "venv", with_pip=True)
        pip, recwarden = (folder / "venv" / "bin" / program for program in ("pip", "recwarden"))
        for label, source in {"wheel": next(folder.glob("*.whl")), "git": repository(folder / "source")}.items():
            run(pip, "install", "--quiet", "--constraint", CHECKOUT / "constraints.txt", source, folder=folder)
            # One whole demo is enough to show that the package holds all its files.
            run(recwarden, "audit", "--out", label, *["--defence", "none"] * (label == "git"), folder=folder)
            results = json.loads((folder / label / "results.json").read_text())
            assert max(copy["agreement_at_10"] for copy in results["runs"]) > 2 * results["floor"]["agreement_at_10"]
            assert "generated" in (folder / label / "report.html").read_text()
            run(pip, "uninstall", "--quiet", "--yes", "recwarden", folder=folder)


if __name__ == "__main__":
    main()
