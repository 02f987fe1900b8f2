#!/usr/bin/env python3
"""Installs warpmend as its users do: the wheel with pip, the hook with pre-commit, and the Action as a runner would.

It needs maturin and pre-commit, and reaches PyPI. WHEEL names the wheel to test; without it, a debug one is built.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
AUTHOR = {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
FINDING = "stencil.cu:8:5: error[divergent-barrier]"


def run(command: list[str | Path], folder: Path, status: int = 0, **variables: str) -> str:
    environment = {**os.environ, **AUTHOR, **variables}
    ran = subprocess.run(command, cwd=folder, env=environment, text=True, capture_output=True, check=False)
    assert ran.returncode == status, f"{command} ended with {ran.returncode}\n{ran.stdout}{ran.stderr}"
    return ran.stdout + ran.stderr


def commit(folder: Path) -> None:
    for command in ("init -q", "add -A", "commit -qm next --allow-empty"):
        run(["git", *command.split()], folder)


class Install(unittest.TestCase):
    scratch: Path
    wheel: Path
    origin: Path
    tag: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        if "WHEEL" in os.environ:
            cls.wheel = Path(os.environ["WHEEL"]).resolve()
        else:
            run(["maturin", "build", "--profile", "dev", "--out", cls.scratch], ROOT)
            cls.wheel = next(cls.scratch.glob("*.whl"))
        cls.publish()

    @classmethod
    def publish(cls) -> None:
        """Makes a repository with a release. It has no Rust sources, so only its wheel can give a program."""
        cls.origin = cls.scratch / "owner/warpmend"
        for folder in ("packaging", "scripts"):
            shutil.copytree(ROOT / folder, cls.origin / folder, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("Cargo.toml", "pyproject.toml", "action.yml", ".pre-commit-hooks.yaml"):
            shutil.copy(ROOT / name, cls.origin)
        commit(cls.origin)
        version, machine = cls.wheel.name.split("-")[1], platform.machine()
        cls.tag = f"v{version}"
        run(["git", "tag", "-a", cls.tag, "-m", cls.tag], cls.origin)
        name = f"warpmend-{version}-py3-none-manylinux2014_{machine}.manylinux_2_17_{machine}.whl"
        assert "WHEEL" not in os.environ or cls.wheel.name == name, "the backend would not find a wheel of this name"
        assets = cls.origin / "releases/download" / cls.tag
        assets.mkdir(parents=True)
        shutil.copy(cls.wheel, assets / name)

    def setUp(self) -> None:
        self.home = Path(tempfile.mkdtemp(dir=self.scratch))
        self.project = Path(shutil.copytree(ROOT / "testdata/demo", self.home / "project"))
        commit(self.project)

    def test_the_wheel_brings_its_own_libclang(self) -> None:
        run([sys.executable, "-m", "venv", "environment"], self.home)
        programs = self.home / "environment/bin"
        run([programs / "pip", "install", self.wheel], self.home)
        report = run([programs / "warpmend", "doctor"], self.project)
        self.assertRegex(report, rf"libclang: .*\({re.escape(str(programs.parent))}/")
        self.assertIn(FINDING, run([programs / "warpmend", "check", "--format", "short"], self.project, 1))

    def test_the_hook_stops_a_finding(self) -> None:
        hook: list[str | Path] = ["pre-commit", "try-repo", self.origin, "--ref", self.tag, "--files", "stencil.cu"]
        self.assertIn(FINDING, run(hook, self.project, 1, PRE_COMMIT_HOME=str(self.home / "cache")))

    def test_the_action_annotates(self) -> None:
        context = {"github.server_url": self.scratch.as_uri(), "github.action_repository": "owner/warpmend"}
        context |= {"github.action_ref": self.tag, "inputs.select": "divergent-barrier", "inputs.sarif-file": "a.sarif"}
        (self.project / "venv.py").write_text("raise SystemExit('the checkout ran')")
        log = self.run_action(context)
        self.assertRegex(log, "(?m)^::error .*file=stencil.cu,line=8,")
        self.assertNotIn("legacy-intrinsic", log)
        self.assertIn('"ruleId": "divergent-barrier"', (self.project / "a.sarif").read_text())

    def run_action(self, context: dict[str, str]) -> str:
        """The log of the last step, which must find something."""
        copy = shutil.copytree(self.origin, self.home / "action", ignore=shutil.ignore_patterns(".git", "releases"))
        action = yaml.safe_load(Path(copy, "action.yml").read_text())
        values = {f"inputs.{name}": about.get("default", "") for name, about in action["inputs"].items()} | context
        added_paths = self.home / "paths"
        added_paths.touch()
        for step in action["runs"]["steps"]:
            variables = {name: re.sub(r"\$\{\{ (\S+) }}", lambda it: values[it[1]], text) for name, text in step["env"].items()}
            variables |= {"GITHUB_ACTION_PATH": str(copy), "GITHUB_PATH": str(added_paths), "RUNNER_TEMP": str(self.home)}
            variables["PATH"] = os.pathsep.join([*added_paths.read_text().splitlines(), os.environ["PATH"]])
            is_last = step == action["runs"]["steps"][-1]
            log = run(["bash", "-eo", "pipefail", "-c", step["run"]], self.project, int(is_last), **variables)
        return log

    def test_only_the_release_itself_gets_its_wheel(self) -> None:
        clone = self.home / "clone"
        run(["git", "clone", self.origin, clone], self.home)
        script = "import backend, pathlib; backend.download_release(pathlib.Path('..'))"
        download: list[str | Path] = [sys.executable, "-Bc", script]
        run(download, clone, PYTHONPATH="packaging")
        (clone / "action.yml").write_text("edited")
        self.assertIn("no clean clone", run(download, clone, 1, PYTHONPATH="packaging"))
        commit(clone)
        self.assertIn(f"is not {self.tag}", run(download, clone, 1, PYTHONPATH="packaging"))


if __name__ == "__main__":
    unittest.main()
