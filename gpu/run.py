#!/usr/bin/env python3
"""Runs migrated programs on a GPU.

migrate   writes the migrated cases, 500 generated kernels, the benchmarks and the upgraded programs to FOLDER.
          It needs cargo and no GPU.
check     runs each case and kernel optimised and with -G, and the cases under synccheck and racecheck.
upgrades  runs each upgraded program in both builds: every kind of texture binding, a rebind, and the changed calls.
time      times each benchmark before and after migration.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
BUILDS = {"optimised": ["-O3"], "debug": ["-G"]}
SANITIZERS = ["synccheck", "racecheck"]
# The GPU runs one process at a time, so more only make each other wait.
GPU_SLOTS = threading.Semaphore(6)
MOST_SLOWDOWN = 1.03


class Failure(Exception):
    pass


def execute(command: list[str | Path], seconds: int, **environment: str) -> str:
    try:
        ran = subprocess.run(
            command, env=os.environ | environment, timeout=seconds, capture_output=True, text=True, errors="replace"
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{Path(command[0]).name} does not end") from None
    if ran.returncode:
        raise Failure("\n".join((ran.stdout + ran.stderr).splitlines()[-12:]))
    return ran.stdout


def build(source: Path, program: Path, *flags: str | Path) -> Path:
    execute(["nvcc", "-arch=native", "-w", f"-I{ROOT / 'testdata'}", *flags, source, "-o", program], 600)
    return program


def apply_to_copy(name: str, folder: Path, *options: str) -> bool:
    # Outside the repository, so that the copy is a project of its own.
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(HERE / name, scratch, dirs_exist_ok=True)
        shutil.copy(ROOT / "testdata/harness.h", scratch)
        apply = ["cargo", "run", "--manifest-path", str(ROOT / "Cargo.toml"), "--", "apply", *options]
        status = subprocess.run(apply, cwd=scratch).returncode
        shutil.copytree(scratch, folder / name, ignore=shutil.ignore_patterns(".*"))
    return status == 0


def migrate(folder: Path) -> bool:
    def cargo(*arguments: str | Path, **environment: str) -> bool:
        return subprocess.run(["cargo", *arguments], cwd=ROOT, env=os.environ | environment).returncode == 0

    folder.mkdir(parents=True)
    kept = str(folder / "programs")
    cases = cargo("test", "--test", "cases", "get_their_answers", WARPMEND_KEEP=kept)
    # About four in five are flagged, and only those that are rewritten are kept.
    generated = cargo("test", "--test", "generated", "migrated_kernels", WARPMEND_KEEP=kept, WARPMEND_SEEDS="0..700")
    benchmarks = apply_to_copy("benchmarks", folder, "--accept-assumptions")
    upgraded = apply_to_copy("upgrades", folder, "--from-toolkit", "8.0")
    return cases and generated and benchmarks and upgraded


def fault(source: Path) -> str | None:
    """The first thing that goes wrong with a program."""
    # A kernel's printf waits for every other kernel, the watchdog included.
    watchdog = {} if re.search(rb"__global__.*\bprintf\(", source.read_bytes(), re.S) else {"WATCHDOG": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for stage, flags in BUILDS.items():
                program = build(source, Path(scratch, stage), *flags, "-include", HERE / "watchdog.h")
                with GPU_SLOTS:
                    execute([program], 60, CUDA_MODULE_LOADING="EAGER", **watchdog)
            for stage in [] if source.parent.name.startswith("generated") else SANITIZERS:
                with GPU_SLOTS:
                    report = execute(["compute-sanitizer", "--tool", stage, Path(scratch, "optimised")], 60)
                if not re.search(r"SUMMARY: 0 (errors|hazards)", report):
                    raise Failure(report[:1500])
        except Failure as failure:
            return f"{stage}: {failure}"
    return None


def check(folder: Path) -> bool:
    def passes(source: Path) -> bool:
        if what := fault(source):
            print(f"{source.parent.name}: {what}", flush=True)
        return not what

    def contents(source: Path) -> tuple[bytes, ...]:
        return tuple(path.read_bytes() for path in sorted(source.parent.iterdir()))

    # The two styles often give the same text.
    sources = {contents(source): source for source in sorted(folder.glob("programs/*/main.cu"))}.values()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = sum(pool.map(passes, sources))
    kernels = len(list(folder.glob("programs/generated-*/kernel_*.cu")))
    print(f"{passed} of {len(sources)} programs pass; {kernels} generated kernels are among the {len(sources)}")
    return 0 < passed == len(sources)


def upgrades(folder: Path) -> bool:
    """These have no watchdog, since a bind waits for every kernel."""

    def passes(source: Path) -> bool:
        with tempfile.TemporaryDirectory() as scratch:
            for stage, flags in BUILDS.items():
                try:
                    program = build(source, Path(scratch, stage), *flags)
                    with GPU_SLOTS:
                        execute([program], 30)
                except Failure as failure:
                    print(f"{source.name}, {stage}: {failure}", flush=True)
                    return False
        return True

    sources = sorted(folder.glob("upgrades/*.cu"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = sum(pool.map(passes, sources))
    print(f"{passed} of {len(sources)} upgraded programs pass")
    return 0 < passed == len(sources)


def time(folder: Path) -> bool:
    """Where an original does not run, its source holds a careful migration under BY_HAND to compare with."""
    originals = sorted((HERE / "benchmarks").glob("*.cu"))
    holds = True
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:

        def build_both(original: Path) -> list[Path]:
            before = build(original, Path(scratch, f"{original.stem}-before"), "-O3", "-DBY_HAND")
            return [before, build(folder / "benchmarks" / original.name, Path(scratch, original.stem), "-O3")]

        print("| Benchmark | Before, ms | After, ms | Speed-up | Output |\n|---|---|---|---|---|")
        for original, programs in zip(originals, list(pool.map(build_both, originals))):
            (before, old_hash), (after, new_hash) = (execute([program], 30).split() for program in programs)
            output = "identical" if old_hash == new_hash else "DIFFERS"
            speed_up = float(before) / float(after)
            print(f"| `{original.stem}` | {float(before):.3f} | {float(after):.3f} | {speed_up:.2f} | {output} |")
            holds &= old_hash == new_hash and speed_up * MOST_SLOWDOWN >= 1
    return holds


def main() -> int:
    steps = {"migrate": migrate, "check": check, "upgrades": upgrades, "time": time}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--only", choices=steps, help="run one step, and not all of them")
    options = parser.parse_args()
    try:
        held = [step(options.folder.resolve()) for name, step in steps.items() if options.only in (None, name)]
    except (Failure, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
