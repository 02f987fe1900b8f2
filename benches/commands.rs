//! Measures the commands on generated trees with GNU time. `cargo bench -- memory` takes the trees of a million lines.

use std::fs;
use std::process::{Command, Stdio};

const COMMANDS: [&[&str]; 5] =
    [&["check"], &["diff"], &["apply"], &["diff", "--html", "report.html"], &["diff", "--patches", "series"]];

const SOUND_HELPER: &str = "__device__ inline float helper(float v) { return v * v; }\n";
const FAULTY_HELPER: &str = "__device__ inline float helper(float v) { return v + __shfl_xor(v, 1); }\n";

#[derive(Clone, Copy)]
struct Tree {
    files: usize,
    /// In each file.
    kernels: usize,
    /// One kernel in this many needs a fix.
    one_in: usize,
    /// The header of the function that every kernel calls.
    helper: &'static str,
}

struct Cost {
    /// User and system time, workers included.
    seconds: f64,
    /// The peak of the largest process.
    mebibytes: u64,
}

fn kernel(number: usize, is_faulty: bool) -> String {
    let step = if is_faulty {
        "if (t < d) { s[t] += s[t + d];\n      __syncthreads(); }"
    } else {
        "if (t < d) s[t] += s[t + d];\n    __syncthreads();"
    };
    format!(
        "__global__ void sum{number}(float* out, const float* in, int n) {{
  __shared__ float s[256];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  s[t] = helper(i < n ? in[i] : 0);
  __syncthreads();
  for (int d = 128; d > 0; d /= 2) {{
    {step}
  }}
  if (t == 0) out[blockIdx.x] = s[0];
}}
void run{number}(float* out, float* in, int n) {{ sum{number}<<<(n + 255) / 256, 256>>>(out, in, n); }}

"
    )
}

fn measure(tree: Tree, arguments: &[&str]) -> Cost {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).expect("the folder is writable");
    write("helper.cuh", tree.helper);
    for file in 0..tree.files {
        let numbers = file * tree.kernels..(file + 1) * tree.kernels;
        let kernels: String = numbers.map(|number| kernel(number, number.is_multiple_of(tree.one_in))).collect();
        write(&format!("{file}.cu"), &format!("#include \"helper.cuh\"\n{kernels}"));
    }
    let mut command = Command::new("time");
    command.args(["--quiet", "--format=%U %S %M", "--output=.cost", env!("CARGO_BIN_EXE_warpmend")]).args(arguments);
    command.current_dir(folder.path()).stdout(Stdio::null()).stderr(Stdio::null());
    let status = command.status().expect("GNU time is installed");
    // Only `apply` leaves nothing to report.
    assert_eq!(status.code(), Some(i32::from(arguments != ["apply"])), "{arguments:?}");
    let cost = fs::read_to_string(folder.path().join(".cost")).expect("time writes its output");
    let numbers: Vec<f64> = cost.split_whitespace().map(|word| word.parse().expect("a number")).collect();
    Cost { seconds: numbers[0] + numbers[1], mebibytes: numbers[2] as u64 >> 10 }
}

fn times() {
    println!("| Files | Kernels a file | `check` | `diff` | `apply` | `diff --html` | `diff --patches` |");
    println!("|---|---|---|---|---|---|---|");
    for (files, kernels) in [(1, 40), (1, 400), (1, 4000), (100, 10), (1000, 10)] {
        let tree = Tree { files, kernels, one_in: 10, helper: SOUND_HELPER };
        let median = |arguments| {
            let mut times = [(); 3].map(|()| measure(tree, arguments).seconds);
            times.sort_by(f64::total_cmp);
            format!("{:.2} s", times[1])
        };
        println!("| {files} | {kernels} | {} |", COMMANDS.map(median).join(" | "));
    }
}

fn memory() {
    println!("| Faulty kernels | Helper | `check` | `diff` | `apply` |\n|---|---|---|---|---|");
    for (one_in, helper) in [(10, SOUND_HELPER), (1, SOUND_HELPER), (10, FAULTY_HELPER)] {
        let cell = |arguments: &&[&str]| {
            let cost = measure(Tree { files: 1000, kernels: 77, one_in, helper }, arguments);
            format!("{} MiB, {:.0} s", cost.mebibytes, cost.seconds)
        };
        let helper = if helper == SOUND_HELPER { "sound" } else { "faulty" };
        println!("| 1 in {one_in} | {helper} | {} |", Vec::from_iter(COMMANDS[..3].iter().map(cell)).join(" | "));
    }
}

fn main() {
    if std::env::args().any(|argument| argument == "memory") { memory() } else { times() }
}
