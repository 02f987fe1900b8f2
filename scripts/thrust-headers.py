#!/usr/bin/env python3
"""Prints rewrites/thrust-headers.toml, by asking an nvcc 13 which names each header of Thrust declares."""

import argparse
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

TABLE = Path(__file__).resolve().parent.parent / "rewrites/removed-api.toml"
# Often included, and the home of no name in the table.
OTHERS = ["copy", "fill", "for_each", "functional", "generate", "pair", "random", "transform", "tuple", "version"]


def names_by_header() -> dict[str, list[str]]:
    rows = tomllib.loads(TABLE.read_text())["api"]
    forms = [(row.get("form"), row["names"]) for row in rows]
    return {form["declared-in"]: names for form, names in forms if isinstance(form, dict) and "declared-in" in form}


def undeclared(nvcc: str, header: str, names: list[str]) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe.cu")
        probe.write_text(f"#include <{header}>\n" + "".join(f"namespace probe {{ using {it}; }}\n" for it in names))
        ran = subprocess.run([nvcc, "-ptx", probe.name], cwd=folder, capture_output=True, text=True, check=False)
    missing = re.findall(r'error: namespace "thrust" has no member "(\w+)"', ran.stderr)
    if ran.returncode and not missing or "Error limit reached" in ran.stderr:
        sys.exit(ran.stderr)
    return {f"thrust::{name}" for name in missing}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nvcc", metavar="NVCC")
    nvcc, homes = parser.parse_args().nvcc, names_by_header()
    names = [name for own in homes.values() for name in own]
    print("# Written by scripts/thrust-headers.py. For each of these headers of CUDA 13, those whose names it declares.")
    for header in sorted([*homes, "cub/cub.cuh", *(f"thrust/{name}.h" for name in OTHERS)]):
        missing = undeclared(nvcc, header, names)
        brought = ", ".join(f'"{home}"' for home, own in sorted(homes.items()) if not missing.issuperset(own))
        print(f'"{header}" = [{brought}]')


if __name__ == "__main__":
    main()
