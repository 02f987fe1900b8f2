//! Small kernels with one finding each, and the steps that many tests take.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use assert_cmd::Command;

use crate::common::{Project, Ran, entries, field, repository};

pub const WARPMEND: &str = env!("CARGO_BIN_EXE_warpmend");

/// A `divergent-barrier` on its fifth line, with a safe fix.
pub fn barrier(name: &str) -> String {
    format!(
        "__global__ void {name}(int* out, int n) {{
  __shared__ int row[64];
  if (threadIdx.x < n) {{
    row[threadIdx.x] = out[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = row[0];
  }}
}}
void run_{name}(int* out) {{ {name}<<<1, 64>>>(out, 40); }}
"
    )
}

/// A `legacy-intrinsic` on its second line, with a safe fix.
pub fn shuffle(name: &str) -> String {
    format!(
        "__global__ void {name}(int* out) {{
  out[threadIdx.x] = __shfl_xor(out[threadIdx.x], 1);
}}
void run_{name}(int* out) {{ {name}<<<1, 64>>>(out); }}
"
    )
}

/// The same after shared memory has gone to a call whose body is not in sight, so that its fix is assumed.
pub fn assumed_shuffle(name: &str) -> String {
    let call = "{ __shared__ int slot; prepare(slot);\n";
    format!("__device__ void prepare(int&); {}", shuffle(name).replacen("{\n", call, 1))
}

/// A `thread-order`, which has no fix.
pub const RACE: &str = "__global__ void chain(int* out) {
  out[threadIdx.x + 1] = out[threadIdx.x] + 1;
}
void run_chain(int* out) { chain<<<1, 128>>>(out); }
";

pub const CLEAN: &str = "__global__ void fill(int* out) {
  out[threadIdx.x] = 1;
  __syncthreads();
}
";

/// A copy of the README's sample.
pub fn demo() -> Project {
    let file = |name| (name, std::fs::read(repository("testdata/demo").join(name)).unwrap());
    Project::of(&["reduce.cu", "stencil.cu", "warpmend.toml"].map(file))
}

impl Project {
    /// A run that must end with this status.
    #[track_caller]
    pub fn expect(&self, status: i32, arguments: &[&str]) -> Ran {
        let ran = self.run(arguments);
        assert_eq!(ran.status, Some(status), "warpmend {arguments:?}\n{}\n{}", ran.stdout, ran.stderr);
        ran
    }

    /// A run that must fail, say all of `words` and change no file.
    #[track_caller]
    pub fn refuses(&self, arguments: &[&str], words: &[&str]) {
        let before = self.contents();
        let ran = self.expect(2, arguments);
        assert_says(&ran.stderr, words);
        assert_eq!(ran.stdout, "");
        assert!(self.contents() == before, "a file changed");
    }

    /// One field of each finding.
    pub fn found(&self, key: &str, flags: &[&str]) -> Vec<String> {
        entries(&self.report(flags), "findings").iter().map(|finding| field(finding, key).to_owned()).collect()
    }

    /// Runs bash in the project, with the binary on its path and git kept from the user's settings.
    pub fn shell(&self, script: &str) -> Ran {
        let path = format!("{}:{}", Path::new(WARPMEND).with_file_name("").display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        command.args(["-c", script]).current_dir(self.path()).env("PATH", path);
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "Test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        Ran::of(command.timeout(std::time::Duration::from_secs(300)))
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let ran = self.shell(script);
        assert_eq!(ran.status, Some(0), "{script}\n{}\n{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    pub fn committed(self) -> Project {
        self.sh("git init -q && git add -A && git commit -qm start");
        self
    }

    pub fn write_program(&self, name: &str, text: &str) {
        self.write(name, text);
        std::fs::set_permissions(self.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn twin(&self) -> Project {
        let twin = Project::empty();
        self.copy_to(twin.path());
        twin
    }
}

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no `{word}` in:\n{text}");
    }
}
