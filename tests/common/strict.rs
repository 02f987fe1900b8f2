//! Builds CUDA programs with g++ against `testdata/strict`, and runs them under each of its schedules.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use assert_cmd::Command;
use regex::bytes::{Captures, Regex};

use super::{Project, Ran, repository};

const SCHEDULES: Range<u32> = 0..6;
const FLAGS: [&str; 4] = ["-std=c++17", "-w", "-fno-omit-frame-pointer", "-ffp-contract=off"];
const CHECKS: [&str; 4] = [
    "-fsanitize=address,bounds,integer-divide-by-zero,return",
    "--param=asan-stack=0",
    "-fno-sanitize-recover=all",
    "-ftrivial-auto-var-init=pattern",
];

pub struct Program {
    build: Project,
}

impl Program {
    /// Compiles the project's `main.cu`. The error starts with "does not compile".
    pub fn build(project: &Project) -> Result<Program, String> {
        let build = Project::empty();
        for (name, bytes) in project.contents() {
            build.write(name, as_cpp(&bytes));
        }
        let mut command = compiler();
        command.current_dir(build.path()).args(CHECKS).arg("-include").arg(RUNTIME.join("runtime.h"));
        let built =
            Ran::of(command.args(["-xc++", "main.cu", "-xnone", "-o", "program"]).arg(RUNTIME.join("scheduler.o")));
        if built.status == Some(0) {
            return Ok(Program { build });
        }
        Err(format!(
            "does not compile: {}",
            built.stderr.lines().find(|line| line.contains("error")).unwrap_or(&built.stderr)
        ))
    }

    /// What it prints under the first schedule.
    pub fn output(&self) -> String {
        self.run(SCHEDULES.start, &[]).stdout
    }

    fn run(&self, schedule: u32, arguments: &[String]) -> Ran {
        let mut command = Command::new(self.build.path().join("program"));
        command.env("SCHEDULE", schedule.to_string()).env("ASAN_OPTIONS", "detect_leaks=0:symbolize=0");
        Ran::of(command.args(arguments).timeout(Duration::from_secs(60)))
    }

    /// The first thing that goes wrong under any schedule.
    pub fn fault(&self, arguments: &[String]) -> Option<String> {
        self.failed_run(arguments).map(|(fault, _)| fault)
    }

    /// The first fault, with what that run printed.
    pub fn failed_run(&self, arguments: &[String]) -> Option<(String, Ran)> {
        static MEMORY_ERROR: LazyLock<regex::Regex> =
            LazyLock::new(|| regex::Regex::new(r"AddressSanitizer: [\w-]+|runtime error: .*").unwrap());
        SCHEDULES.into_iter().find_map(|schedule| {
            let ran = self.run(schedule, arguments);
            let what = match (ran.status, MEMORY_ERROR.find(&ran.stderr)) {
                (Some(0), _) => return None,
                (None, _) => "does not end",
                (_, Some(error)) => error.as_str(),
                (_, None) => ran.stdout.lines().last().unwrap_or("fails in silence"),
            };
            Some((format!("schedule {schedule}: {what}"), ran))
        })
    }
}

fn compiler() -> Command {
    let mut command = Command::new("g++");
    command.args(FLAGS).arg("-I").arg(repository("testdata/strict"));
    command
}

/// The folder with the compiled scheduler and the precompiled header. All test processes share it.
static RUNTIME: LazyLock<PathBuf> = LazyLock::new(|| {
    let (header, scheduler) =
        (repository("testdata/strict/cuda_runtime.h"), repository("testdata/strict/scheduler.cpp"));
    let mut hasher = DefaultHasher::new();
    (fs::read(&header).unwrap(), fs::read(&scheduler).unwrap(), FLAGS, CHECKS).hash(&mut hasher);
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let folder = cache.join(format!("strict-{:016x}", hasher.finish()));
    if !folder.exists() {
        let scratch = tempfile::tempdir_in(cache).unwrap();
        fs::write(scratch.path().join("runtime.h"), "#include <cuda_runtime.h>\n").unwrap();
        compiler().current_dir(&scratch).args(["-O2", "-c"]).arg(scheduler).assert().success();
        compiler().current_dir(&scratch).args(CHECKS).args(["-xc++-header", "runtime.h"]).assert().success();
        // The rename fails when another process has finished first.
        assert!(fs::rename(&scratch, &folder).is_ok() || folder.exists());
    }
    folder
});

/// CUDA syntax as plain C++. No replacement moves a line.
fn as_cpp(cuda: &[u8]) -> Vec<u8> {
    fn pattern(text: &str) -> Regex {
        Regex::new(&format!("(?s-u){text}")).unwrap()
    }
    static SYNTAX: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        [
            (r"([\w:]+(?:<[^;{}()]*?>)?)\s*<< ?<(.*?)>> ?>\s*\((.*?)\);", "strict::launch([&] { $1($3); }, $2);"),
            (r"\b(static|extern|__device__)((?: +volatile)?) +__shared__", "__shared__ $1$2"),
            (r"(__shared__(?: +volatile)?) +(?:static|__device__)\b", "$1"),
            (
                r"__shared__((?: +volatile)?) +extern ([^;]*?)(\w+) *\[ *\]([^;]*);",
                "static $1 $2 (*$3)$4 = (decltype($3))strict::dynamic_shared();",
            ),
        ]
        .map(|(from, to)| (pattern(from), to))
    });
    static SHARED: LazyLock<[Regex; 3]> =
        LazyLock::new(|| [r"__shared__ ([^;\n]*;)", r"\[[^\]]*\]|<.*>|\(.*\)", r"([\w#]+)\s*[,;]"].map(pattern));

    let text =
        SYNTAX.iter().fold(cuda.to_vec(), |text, (from, to)| from.replace_all(&text, to.as_bytes()).into_owned());
    let [declaration, brackets, name] = &*SHARED;
    let made_known_to_the_runtime = |found: &Captures| {
        let mut text = found[0].to_vec();
        for variable in name.captures_iter(&brackets.replace_all(&found[1], b" ")) {
            variable.expand(b" STRICT_SHARED($1)", &mut text);
        }
        text
    };
    declaration.replace_all(&text, made_known_to_the_runtime).into_owned()
}
