#!/usr/bin/env python3
"""Lists the device functions that a toolkit's headers declare and rewrites/builtins.toml lacks.

Each comes with its types, ready to become a row once a person has read what it does. Status 1 if there are any.
"""

import argparse
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

TABLE = Path(__file__).parent.parent / "rewrites" / "builtins.toml"
# nvcc includes cuda_runtime.h by itself.
HEADERS = ["cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "cuda_fp6.h", "cuda_fp4.h", "cuComplex.h"]
HEADERS += ["cuda_pipeline_primitives.h", "cuda_awbarrier_primitives.h", "crt/device_fp128_functions.h"]
ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)")
SPECIFIER = re.compile(r'\b(?:extern|static|inline|__inline__|constexpr|noexcept|__restrict__|__restrict)\b|"C(?:\+\+)?"|throw \(\)')
FUNCTION = re.compile(r"(?P<result>[^()]*[\s*&])(?P<name>\w+)\s*\((?P<parameters>[^()]*)\)\s*(?:\(\w+\))?")
# What the headers build their public functions from.
PRIVATE = re.compile(
    r"__nv_(?!cvt_|fp128_|bswap|atomic_)|__internal_|__\w*Atomic|__float_simpl_|__cuda[A-Z_]|cudaCDP|cudaCG|\w+_(?:impl|internal|ptsz)$"
)
TYPE_WORDS = {"int", "long", "short", "char", "unsigned", "signed", "const", "volatile", "float", "double", "void"}


def preprocessed(nvcc: str, arch: str) -> str:
    source = "".join(f"#include <{header}>\n" for header in HEADERS)
    command = [nvcc, f"-arch={arch}", "-E", "-x", "cu", "/dev/stdin"]
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    return re.sub(r"^\s*#.*", "", text, flags=re.M)


def declarations(text: str) -> Iterator[str]:
    """The heads of what is declared outside namespaces, classes and functions."""
    head, depth = "", 0
    for part in re.split(r"([{};])", text):
        if part == "{" and depth == 0 and re.fullmatch(r'\s*extern "C(\+\+)?"\s*', head):
            head = ""
        elif part in ("{", "}", ";"):
            if depth == 0:
                yield head
            depth = max(0, depth + (part == "{") - (part == "}"))
            head = ""
        else:
            head = part


def plain_type(words: str, has_name: bool) -> str:
    tokens = re.findall(r"[\w:]+|\S", words.partition("=")[0])
    named = [token for token in tokens if token[0].isalpha() or token[0] == "_"]
    if has_name and len([word for word in named if word != "const"]) > 1 and tokens[-1] == named[-1] not in TYPE_WORDS:
        tokens.pop()
    if tokens[-1:] == ["const"] or not {"*", "&"} & set(tokens):
        tokens = [token for at, token in enumerate(tokens) if token != "const" or "*" in tokens[at:]]
    text = re.sub(r" ([*&])", r"\1", " ".join(tokens))
    return re.sub(r"\b(unsigned|long|short) int\b", r"\1", text)


def device_functions(text: str) -> dict[str, list[str]]:
    functions: dict[str, list[str]] = defaultdict(list)
    for head in declarations(text):
        bare = " ".join(SPECIFIER.sub(" ", ATTRIBUTE.sub(" ", head)).split())
        found = FUNCTION.fullmatch(bare)
        if "((device))" not in head or not found or "operator" in found["result"] or PRIVATE.match(found["name"]):
            continue
        parameters = [plain_type(part, True) for part in found["parameters"].split(",") if part.strip() not in ("", "void")]
        signature = f"{plain_type(found['result'], False)}({', '.join(parameters)})"
        if signature not in functions[found["name"]]:
            functions[found["name"]].append(signature)
    return functions


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nvcc")
    parser.add_argument("--arch", default="sm_100")
    options = parser.parse_args()
    known = tomllib.loads(TABLE.read_text())["function"]
    declared = device_functions(preprocessed(options.nvcc, options.arch))
    missing = {name: types for name, types in declared.items() if name not in known}
    for name, types in missing.items():
        print(name, "; ".join(types), sep="\t")
    print(f"The table has {len(declared) - len(missing)} of {len(declared)} device functions.", file=sys.stderr)
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
