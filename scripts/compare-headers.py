#!/usr/bin/env python3
"""Finds the rows of rewrites/removed-api.toml by comparing the headers of CUDA toolkits.

Give each toolkit as VERSION=INCLUDE_FOLDER, the oldest first. The script lists each header, name, field and signature
that one toolkit has and the next lacks. It ends with status 1 if the table has no row for one, or dates it otherwise.
It needs g++, and no nvcc.
"""

import argparse
import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

TABLE = Path(__file__).resolve().parent.parent / "rewrites/removed-api.toml"
HEADERS = ["cuda_runtime.h", "cuda_fp16.h", "cooperative_groups.h", "cuda_profiler_api.h", "cuda_gl_interop.h"]
AS_NVCC = ["-D__CUDACC__", "-D__NVCC__", "-D__CUDA_ARCH__=800", "-D__NV_NO_HOST_COMPILER_CHECK"]

LINE_MARKER = re.compile(r'# \d+ "(.*)"')
ATTRIBUTE = re.compile(r"__attribute__\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")
STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
RUNTIME_NAME = re.compile(r"\bcuda[A-Z]\w*")
FUNCTION = re.compile(r"[\w>*&]\s+(?<!return )([a-z_]\w*)\s*\([^;{}]*\)\s*(?:const\s*|noexcept\s*)*[;{]")
SCOPE = re.compile(r"\b(?:class|struct|namespace)\s+([a-z]\w*)\s*[:{]")
PROTOTYPE = re.compile(r"\bextern\s+cudaError_t\s+(cuda\w+)\s*\(([^;]*)\)\s*;")
STRUCT = re.compile(r"\bstruct\s+(cuda\w+)\s*\{([^{}]*)\}")
FIELD = re.compile(r"(\w+)\s*(?:\[[^]]*\]\s*)*;")
VERSIONED = re.compile(r"_v\d+$")


@dataclass
class Toolkit:
    version: str
    # What a program can name: `header.h`, `name` or `struct::field`.
    names: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    signatures: dict[str, str] = field(default_factory=dict)


def own_text(version: str, folder: Path) -> str:
    """The toolkit's headers after preprocessing, less the system's and those of CCCL."""
    source = "".join(f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n" for name in HEADERS)
    source = source.replace("<cuda_gl_interop.h>)", "<cuda_gl_interop.h>) && __has_include(<GL/gl.h>)")
    major, minor = version.split(".")
    macros = [*AS_NVCC, f"-D__CUDACC_VER_MAJOR__={major}", f"-D__CUDACC_VER_MINOR__={minor}"]
    command = ["g++", "-E", "-x", "c++", "-std=c++17", *macros, f"-I{folder}", f"-I{folder}/cccl", "-"]
    output = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    lines, is_own = [], False
    for line in output.splitlines():
        if marker := LINE_MARKER.match(line):
            path = Path(marker[1])
            is_own = path.is_relative_to(folder) and path.relative_to(folder).parts[0] not in ("cuda", "cccl", "nv")
        elif is_own:
            lines.append(line)
    return ATTRIBUTE.sub("", STRING.sub("", "\n".join(lines)))


def parameter_types(parameters: str) -> str:
    types = []
    for parameter in parameters.split(","):
        words = re.findall(r"\w+|\*", parameter.split("=")[0])
        types.append(" ".join(word for word in words[:-1] if word not in ("struct", "enum")))
    return ", ".join(types)


def read(given: str) -> Toolkit:
    version, _, path = given.partition("=")
    folder = Path(path).resolve()
    toolkit, text = Toolkit(version), own_text(version, folder)
    words = re.findall(r"\w+", text)
    toolkit.words = {*words, *(VERSIONED.sub("", word) for word in words)}
    declared = RUNTIME_NAME.findall(text) + FUNCTION.findall(text) + SCOPE.findall(text)
    toolkit.names = {*declared, *(VERSIONED.sub("", name) for name in declared)}
    for struct, body in STRUCT.findall(text):
        toolkit.names |= {f"{VERSIONED.sub('', struct)}::{name}" for name in FIELD.findall(body)}
    for header in [*folder.glob("*.h"), *folder.glob("cooperative_groups/*.h")]:
        toolkit.names.add(str(header.relative_to(folder)))
    # Where a macro gives a name to its newer version, a program gets that one.
    api = (folder / "cuda_runtime_api.h").read_text()
    for name, parameters in PROTOTYPE.findall(text):
        plain = VERSIONED.sub("", name)
        if name == plain or re.search(rf"#define {plain}\s+(?:\w+\()?{name}\b", api):
            toolkit.signatures.setdefault(plain, parameter_types(parameters))
    return toolkit


def losses(old: Toolkit, new: Toolkit) -> dict[str, str]:
    lost = {name: "is gone" for name in old.names - new.names if name not in new.words}
    for name in old.signatures.keys() & new.signatures.keys():
        if old.signatures[name] != new.signatures[name]:
            lost[name] = f"took ({old.signatures[name]}) and takes ({new.signatures[name]})"
    # A lost struct is one row, and not one for each field.
    return {name: what for name, what in lost.items() if "::" not in name or name.split("::")[0] not in lost}


def dates_in_table() -> tuple[dict[str, set[str]], re.Pattern[str]]:
    """The toolkits that remove each name, and the differences that no program meets."""
    table = tomllib.loads(TABLE.read_text())
    dates: dict[str, set[str]] = {}
    for row in table["api"]:
        form = row.get("form")
        prefix = f"{form['field-of']}::" if isinstance(form, dict) and "field-of" in form else ""
        for name in row["names"]:
            dates.setdefault(prefix + name, set()).add(row.get("removed", "never"))
    return dates, re.compile("|".join(table.get("harmless", [])))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("toolkits", nargs="+", metavar="VERSION=INCLUDE_FOLDER")
    toolkits = [read(given) for given in parser.parse_args().toolkits]
    dates, harmless = dates_in_table()
    missing = 0
    for old, new in pairwise(toolkits):
        for name, what in sorted(losses(old, new).items()):
            if harmless.fullmatch(name):
                continue
            is_known = new.version in dates.get(name, ())
            missing += not is_known
            print(f"{'known' if is_known else 'NO ROW':6} {new.version} {name} {what}")
    print(f"{missing} differences have no row")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
