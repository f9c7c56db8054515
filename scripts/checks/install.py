"""Install the package in a fresh environment outside the checkout, then serve and race offline.

python -m scripts.checks.install wheel    # build a wheel from the working tree
python -m scripts.checks.install git      # pip install git+file://, from the last commit
python -m scripts.checks.install space    # the files that a Space gets, with only requirements.txt installed
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.serving import ROOT, get, serve

OFFLINE = {"HF_HUB_OFFLINE": "1", "PYTHONPATH": ""}
PROMPT = "Mia has 9 shells, buys 6 more and then gives 4 to Omar. How many shells does Mia have now?"
ASK_THE_SERVER = "import sys, json, gradio_client as g; print(json.dumps(g.Client(sys.argv[1], verbose=False).predict(sys.argv[2], api_name='/race')))"  # noqa: E501


def check(source: str, folder: Path) -> None:
    def run(*command: str | Path) -> str:
        done = subprocess.run(command, cwd=folder, env=os.environ | OFFLINE, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT)
        target = str(next(folder.glob("*.whl")))
    run(sys.executable, "-m", "venv", "env")
    python, command = folder / "env/bin/python", folder / "env/bin/packed-ss"
    run(python, "-m", "pip", "install", "--constraint", ROOT / "requirements.txt", "torch")
    if "Uninstalling torch" in run(python, "-m", "pip", "install", target):
        sys.exit("Installing the package replaced the torch that was there.")

    shipped = Path(run(python, "-c", "from decoding.assets import asset; print(asset())").strip())
    files = [path.relative_to(ROOT / "assets") for path in (ROOT / "assets").rglob("*") if path.is_file()]
    if missing := [str(path) for path in files if not (shipped / path).is_file()]:
        sys.exit(f"The package lacks {missing}")
    traces = [json.loads(run(command, "race", PROMPT, "--model", "classroom", "--json", "--out", "race.html"))]
    with serve("--model", "classroom", command=[str(command), "serve"], cwd=folder, **OFFLINE) as server:
        for path in files:
            if path.parts[0] in ("js", "recordings"):
                get(f"{server.url}gradio_api/file={shipped / path}")
        traces.append(json.loads(run(python, "-c", ASK_THE_SERVER, server.url, PROMPT)))
    run(command, "site", "--out", "site")
    wanted = [folder / "site" / path for path in files if path.parts[0] in ("js", "recordings")]
    if not all(path.is_file() for path in [*wanted, folder / "site/index.html", folder / "site/plotly.min.js"]):
        sys.exit("The installed package wrote a site with files missing.")
    if not all(lane["text"].endswith("answer is 11.") for trace in traces for lane in trace["lanes"]):
        sys.exit("The installed classroom model gave a wrong answer.")
    print(f"The {source} install has all {len(files)} assets, serves the page, races offline and writes the site.")


def check_space(folder: Path) -> None:
    """A Space installs its requirements beside its own packages, and runs app.py without installing the project."""
    tracked = subprocess.run(["git", "ls-files", ":!tests"], cwd=ROOT, capture_output=True, text=True, check=True)
    for name in tracked.stdout.splitlines():
        (folder / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "space" / name)
    python = str(folder / "env/bin/python")
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    packages = ["-r", str(folder / "space/requirements.txt"), "gradio[oauth,mcp]", "spaces"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    with serve(command=[python, "app.py"], cwd=folder / "space", PYTHONPATH="") as server:
        trace = json.loads(subprocess.check_output([python, "-c", ASK_THE_SERVER, server.url, "Why do cats purr?"]))
    if len({lane["text"] for lane in trace["lanes"]}) != 1:
        sys.exit("The lanes of the Space's race wrote different texts.")
    print(f"The Space starts, and races {len(trace['lanes'])} lanes on {trace['model']['name']}.")


if __name__ == "__main__":
    if sys.argv[1:] not in (["wheel"], ["git"], ["space"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        if sys.argv[1] == "space":
            check_space(Path(temporary).resolve())
        else:
            check(sys.argv[1], Path(temporary).resolve())
