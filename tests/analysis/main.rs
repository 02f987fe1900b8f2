//! Holds `check` to the marks in `testdata/findings`: a line ends in `//~ RULE` just where a finding stands.

#[path = "../common/mod.rs"]
mod common;

use std::collections::BTreeSet;
use std::fs;

use common::{Project, entries, field, in_parallel, repository};

fn mismatches(name: &str, source: &str) -> Vec<String> {
    let marked = source.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once("//~ ")?.1)));
    let expected: BTreeSet<(u64, &str)> =
        marked.flat_map(|(number, rules)| rules.split(' ').map(move |rule| (number, rule))).collect();
    let report = Project::of(&[("main.cu", source)]).report(&[]);
    let found: BTreeSet<(u64, &str)> = entries(&report, "findings")
        .iter()
        .map(|finding| (finding["line"].as_u64().unwrap(), field(finding, "rule")))
        .collect();
    let missed = expected.difference(&found).map(|(line, rule)| format!("{name}:{line}: missed {rule}"));
    let alarms = found.difference(&expected).map(|(line, rule)| format!("{name}:{line}: false {rule}"));
    let lost = entries(&report, "unanalyzed")
        .iter()
        .filter(|site| site["kind"] != "inactive")
        .map(|site| format!("{name}: {site}"));
    missed.chain(alarms).chain(lost).collect()
}

#[test]
fn findings_stand_where_they_are_marked() {
    let paths: Vec<_> =
        fs::read_dir(repository("testdata/findings")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    let faults = in_parallel(&paths, |path| {
        mismatches(&path.file_name().unwrap().to_string_lossy(), &fs::read_to_string(path).unwrap())
    });
    assert!(faults.iter().all(Vec::is_empty), "{}", faults.concat().join("\n"));
}

#[test]
fn a_header_is_judged_by_its_callers_in_other_units() {
    let header =
        "__device__ inline void step(int* s) { if (threadIdx.x < 96) { s[threadIdx.x] = 1; __syncthreads(); } }\n";
    let user = |threads: u32| {
        format!(
            "#include \"step.cuh\"\n__global__ void k{threads}(int* s) {{ step(s); }}\nvoid run{threads}(int* s) {{ k{threads}<<<1, {threads}>>>(s); }}\n"
        )
    };
    let project = Project::of(&[
        ("step.cuh", header.to_owned()),
        ("a.cu", "#include \"step.cuh\"\n".to_owned()),
        ("b.cu", user(96)),
    ]);
    assert_eq!(project.rules(&[]).unwrap(), BTreeSet::new());
    project.write("c.cu", user(128));
    project.write("d.cu", user(160));
    assert_eq!(entries(&project.report(&[]), "findings").len(), 1);
}

#[test]
fn a_run_past_its_budget_is_listed() {
    let mut source = String::from("__device__ void f0(int* p) { __syncthreads(); p[threadIdx.x]++; }\n");
    for level in 1..40 {
        source += &format!("__device__ void f{level}(int* p) {{ f{0}(p); f{0}(p + 1024); }}\n", level - 1);
    }
    source += "__global__ void k(int* p) { f39(p); }\n";
    let report = Project::of(&[("main.cu", source)]).report(&[]);
    assert!(
        entries(&report, "unanalyzed")
            .iter()
            .any(|site| site["line"] == 41 && field(site, "reason").contains("budget")),
        "{report}"
    );
}

#[test]
fn deep_loops_over_local_arrays_fit_the_budget() {
    let loops: String = "ghabcd".chars().map(|it| format!("for (int {it} = 0; {it} < n; ++{it}) ")).collect();
    let source = format!(
        "__global__ void k(float* p, int n) {{
           float sums[4][4][4][4] = {{}};
           {loops} sums[a][b][c][d] += p[threadIdx.x] * sums[d][c][b][h];
           int counts[2] = {{n, 0}};
           for (int pass = 0; pass < n; ++pass) counts[1] += p[threadIdx.x];
           if (counts[0] > 0) __syncthreads();
           if (counts[1] > 0) __syncthreads(); //~ divergent-barrier
         }}"
    );
    assert_eq!(mismatches("main.cu", &source), [""; 0]);
}

#[test]
fn loops_nested_past_the_budget_are_listed() {
    let loops: String = (0..60).map(|at| format!("for (int i{at} = 0; i{at} < n; ++i{at}) ")).collect();
    let source = format!("__global__ void k(int* p, int n) {{\n{loops} {{ p[threadIdx.x]++; __syncthreads(); }} }}");
    let report = Project::of(&[("main.cu", source)]).report(&[]);
    assert!(entries(&report, "unanalyzed").iter().any(|site| site["line"] == 2 && site["kind"] == "limit"), "{report}");
}

#[test]
fn any_ptx_text_is_read_without_a_crash() {
    let words =
        "shfl .sync .up .idx .b32 bar .red .warp vote .ballot mov %0 %1 %7 %laneid | p @ ! , ; { } // : 0x 31 -1 é \\n";
    let words: Vec<&str> = words.split(' ').chain([" "; 6]).collect();
    let mut random = fastrand::Rng::with_seed(7);
    let mut source = String::new();
    for number in 0..2000 {
        let start = ["", "shfl.sync.up.b32 ", "bar.sync ", "vote.ballot ", "mov.u32 "][number % 5];
        let text: String = (0..random.usize(..12)).map(|_| words[random.usize(..words.len())]).collect();
        source += &format!("__device__ void f{number}(int v) {{ asm(\"{start}{text}\" : \"=r\"(v) : \"r\"(v)); }}\n");
    }
    let report = Project::of(&[("main.cu", source)]).report(&[]);
    assert!(
        entries(&report, "unanalyzed").iter().all(|site| site["kind"] == "parse-error"),
        "{}",
        report["unanalyzed"]
    );
    assert!(entries(&report, "findings").iter().any(|finding| finding["rule"] == "legacy-intrinsic"));
}

#[test]
fn an_exit_is_a_note_unless_the_rest_read_a_slot_of_the_leavers() {
    let kernel = |read: &str| {
        format!(
            "__global__ void k(int* a, int n) {{\n__shared__ int s[65];\nint t = threadIdx.x;\nif (t >= n) return;\n\
             s[t] = a[t];\n__syncthreads();\n{read}\n}}\nvoid run(int* a, int n) {{ k<<<1, 64>>>(a, n); }}\n"
        )
    };
    let reads = [
        ("a[t] = s[t] + s[0];", "note"),
        ("if (t + 1 < n) a[t] = s[t + 1];", "note"),
        ("a[t] = s[t + 1];", "warning"),
        ("a[t] = s[a[t]];", "warning"),
    ];
    for (read, level) in reads {
        let report = Project::of(&[("main.cu", kernel(read))]).report(&[]);
        let levels = Vec::from_iter(entries(&report, "findings").iter().map(|finding| field(finding, "level")));
        assert_eq!(levels, [level], "{read}");
        assert_eq!(report.to_string().contains("the threads that left do not store"), read == reads[2].0, "{read}");
    }
}

#[test]
fn a_call_with_no_body_is_listed_where_it_may_sync_or_share() {
    let source = "__device__ void meet();\n__device__ void fill(int*);\n__device__ void log_it(int);\n\
                  __global__ void a(int* p) { __shared__ int s[64]; s[threadIdx.x] = p[0];\nmeet();\np[threadIdx.x + 1] = s[63 - threadIdx.x]; }\n\
                  __global__ void b(int* p) { __shared__ int s[64];\nfill(s);\nlog_it(1); }\n";
    let report = Project::of(&[("main.cu", source)]).report(&[]);
    let listed =
        Vec::from_iter(entries(&report, "unanalyzed").iter().map(|it| (it["line"].as_u64(), field(it, "kind"))));
    assert_eq!(listed, [(Some(5), "unmodelled"), (Some(8), "unmodelled")]);
    assert!(entries(&report, "findings").is_empty());
}

#[test]
fn a_long_run_still_judges_its_last_barrier() {
    let source = "#define TEN(s) s s s s s s s s s s\n\
                  __device__ void stir(int& v) { TEN(TEN(v += __shfl_xor_sync(~0u, v, 1);)) }\n\
                  __device__ void tile(int& v) { TEN(TEN(stir(v);)) }\n\
                  __global__ void k(int* p) { int v = p[threadIdx.x]; TEN(tile(v); tile(v); tile(v); tile(v);) p[threadIdx.x] = v;\n\
                  if (threadIdx.x < 40) __syncthreads(); } //~ divergent-barrier\n";
    assert_eq!(mismatches("main.cu", source), [""; 0]);
}

#[test]
fn spellings_of_other_toolchains_hide_no_race() {
    let reverse = "s[threadIdx.x] = a[threadIdx.x];\na[threadIdx.x] = s[63 - threadIdx.x]; } //~ thread-order\n";
    let hip = format!(
        "#include <hip/hip_runtime.h>\n__global__ void k(int* a) {{ HIP_DYNAMIC_SHARED(int, s)\n{reverse}\
         void run(int* a) {{ hipLaunchKernelGGL(k, 1, 64, 256, 0, a); }}\n"
    );
    let respelled = format!(
        "#define __shared__ __attribute__((shared))\n__global__ void k(int* a) {{ __shared__ int s[64];\n{reverse}"
    );
    assert_eq!([mismatches("hip.cu", &hip), mismatches("respelled.cu", &respelled)].concat(), [""; 0]);
}

#[test]
fn what_is_missing_makes_no_thread_differ() {
    let source = "template <int> struct Range {};\n\
                  template <> struct Range<1> { template <class P> __device__ Range(const P& p, int t) : end(p.n) {} int end; };\n\
                  template <int V, class P> __device__ void sweep(const P& p) {\n\
                  Range<V> range(p, threadIdx.x); for (int at = 0; at < range.end; at++) __syncthreads(); }\n\
                  MISSING_QUALIFIER size_t twice(size_t n) { return 2 * n; }\n\
                  template <int> __global__ void k(int* a) { size_t const at = size_t(threadIdx.x); a[at] = threadIdx.x; }\n\
                  template <int N> void run(int* a) { k<N><<<1, 64>>>(a); }\n";
    assert_eq!(mismatches("main.cu", source), [""; 0]);
}

#[test]
fn a_folder_of_the_project_named_hip_hides_no_cuda() {
    let project = Project::of(&[
        ("hip/sums.h", "inline int none() { return 0; }\n"),
        ("sums.h", "#include \"hip/sums.h\"\n__device__ int sum(int x) { return x + __shfl_down(x, 1); }\n"),
        ("main.cu", "#include \"sums.h\"\n"),
    ]);
    assert_eq!(project.rules(&[]).unwrap(), ["legacy-intrinsic".to_owned()].into());
}

#[test]
fn stand_ins_for_builds_without_cuda_hide_no_race() {
    let source = "namespace host { struct Index { int x, y, z; }; static Index threadIdx;
        inline void __syncthreads() {}
        __global__ void k(int* a) {
          __shared__ int s[256];
          s[threadIdx.x] = a[threadIdx.x];
          __syncthreads();
          s[threadIdx.x] += s[255 - threadIdx.x]; //~ thread-order
          a[threadIdx.x] = s[threadIdx.x];
        } }";
    assert_eq!(mismatches("main.cu", source), [""; 0]);
}

#[test]
fn private_columns_hold_no_fix_back() {
    let steps: String = (0..700).map(|row| format!("s[(({row} + key) % 8 * 700 + {row}) * 32 + t] += x;\n")).collect();
    let source = format!(
        "__global__ void k(int* a, int key) {{
           extern __shared__ int s[];
           const int t = threadIdx.x, x = __shfl(a[t], 0);
           {steps}
           a[t] = s[t];
         }}
         void run(int* a, int key) {{ k<<<1, 32>>>(a, key); }}"
    );
    let report = Project::of(&[("main.cu", source)]).report(&[]);
    assert_eq!(entries(&report, "findings")[0]["fix"]["safety"], "safe", "{report}");
}

#[test]
fn a_pair_that_is_neither_shown_nor_ruled_out_is_listed() {
    let listed = |between: &str| {
        let source = format!(
            "__device__ int slot_of(int);\n\
             __global__ void k(int* a) {{ __shared__ int s[64]; s[threadIdx.x] = a[threadIdx.x]; {between}\n\
             a[threadIdx.x] = s[slot_of(threadIdx.x)]; }}\n"
        );
        let report = Project::of(&[("main.cu", source)]).report(&[]);
        assert!(entries(&report, "findings").is_empty());
        Vec::from_iter(entries(&report, "unanalyzed").iter().map(|it| format!("{} {}", it["line"], field(it, "kind"))))
    };
    assert_eq!(listed(""), ["3 undecided"]);
    assert_eq!(listed("__syncthreads();"), [""; 0]);
}

#[test]
fn bins_in_global_memory_are_listed_without_their_barrier() {
    let kinds = |between: &str| {
        let source = format!(
            "__global__ void k(int* bins, const int* keys, int* out) {{ const int t = threadIdx.x;\n\
             bins[t] = 0; __syncthreads(); atomicAdd(&bins[keys[t]], 1); {between} out[t] = bins[t]; }}\n"
        );
        let report = Project::of(&[("main.cu", source)]).report(&[]);
        Vec::from_iter(entries(&report, "unanalyzed").iter().map(|it| field(it, "kind").to_owned()))
    };
    assert_eq!(kinds(""), ["undecided"]);
    assert_eq!(kinds("__syncthreads();"), [""; 0]);
}

#[test]
fn an_undeclared_name_is_listed_only_where_it_may_part_threads() {
    let source = "struct Meet { __device__ void operator()(int) { __syncthreads(); } };\n\
                  template <class T> __global__ void k(T* a) {\n\
                  if constexpr (STAMPED) __syncthreads();\n\
                  auto view = make_view(a); for (int i = 0; i < extent_of(view); i++) a[i] = view(i);\n\
                  if (STAMPED) __syncthreads(); }\n";
    let report = Project::of(&[("main.cu", source)]).report(&[]);
    let lines = Vec::from_iter(entries(&report, "unanalyzed").iter().map(|it| it["line"].as_u64()));
    assert_eq!(lines, [Some(5)], "{report}");
}
