"""What pip runs to install a checkout: it takes the release's wheel if the checkout is a release, or else calls maturin.

pre-commit and the Action can install only their own checkout, and would otherwise need Rust and some minutes.
The wheel comes from the repository that the checkout came from, so it needs no more trust than the checkout does.
"""

from __future__ import annotations

import os
import platform
import re
import subprocess
import sys
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin  # type: ignore[import-untyped]

build_editable = maturin.build_editable
build_sdist = maturin.build_sdist
get_requires_for_build_editable = maturin.get_requires_for_build_editable
get_requires_for_build_sdist = maturin.get_requires_for_build_sdist
get_requires_for_build_wheel = maturin.get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    try:
        return download_release(Path(wheel_directory))
    except (NotReleased, OSError, subprocess.SubprocessError) as cause:
        print(f"Building warpmend from source, since no released wheel fits: {cause}", file=sys.stderr)
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


class NotReleased(Exception):
    """The checkout may differ from every release."""


def download_release(folder: Path) -> str:
    """Returns the name of the wheel."""
    version = re.findall(r'^version = "(.*)"', Path("Cargo.toml").read_text(), re.MULTILINE)[0]
    tag = f"v{version}"
    origin, revision = source()
    if revision != tag and revision not in git("ls-remote", "--", origin, tag, tag + "^{}").split():
        raise NotReleased(f"{revision} is not {tag}")
    machine = platform.machine()
    name = f"warpmend-{version}-py3-none-manylinux2014_{machine}.manylinux_2_17_{machine}.whl"
    with urllib.request.urlopen(f"{web_address(origin)}/releases/download/{tag}/{name}", timeout=60) as response:
        (folder / name).write_bytes(response.read())
    return name


def source() -> tuple[str, str]:
    """The repository and the revision. The Action's copy has no history, so the Action names them."""
    if os.environ.get("WARPMEND_REVISION"):
        return os.environ["WARPMEND_ORIGIN"], os.environ["WARPMEND_REVISION"]
    if not Path(".git").exists() or git("status", "--porcelain", "--untracked-files=no"):
        raise NotReleased("this is no clean clone")
    return git("config", "remote.origin.url"), git("rev-parse", "HEAD")


def web_address(origin: str) -> str:
    if os.path.isabs(origin):
        return Path(origin).as_uri()
    over_https = re.sub(r"^(?:ssh://)?git@([^:/]+)[:/]", r"https://\1/", origin)
    if not over_https.startswith(("https://", "file://")):
        raise NotReleased("its repository is not reached over HTTPS")
    return re.sub(r"(\.git)?/*$", "", over_https)


def git(*arguments: str) -> str:
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    return subprocess.check_output(["git", *arguments], env=environment, text=True, timeout=60).strip()
