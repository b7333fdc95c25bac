"""Install recwarden outside the checkout, from a built wheel and from a git URL, and run the demo from each.

`make test-wheel` runs this. The git URL installs the last commit, so commit first.
"""

import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def run(*command, folder):
    subprocess.run(command, cwd=folder, check=True)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, CHECKOUT, folder=folder)
        venv.create(folder / "venv", with_pip=True)
        pip, recwarden = (folder / "venv" / "bin" / program for program in ("pip", "recwarden"))
        for label, source in {"wheel": next(folder.glob("*.whl")), "git": f"git+{CHECKOUT.as_uri()}"}.items():
            run(pip, "install", "--quiet", "--constraint", CHECKOUT / "constraints.txt", source, folder=folder)
            run(recwarden, "audit", "--out", label, folder=folder)
            results = json.loads((folder / label / "results.json").read_text())
            assert max(copy["agreement_at_10"] for copy in results["runs"]) > 2 * results["floor"]["agreement_at_10"]
            assert "generated" in (folder / label / "report.html").read_text()
            run(pip, "uninstall", "--quiet", "--yes", "recwarden", folder=folder)


if __name__ == "__main__":
    main()
