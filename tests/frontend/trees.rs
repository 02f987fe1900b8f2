use crate::common::{Project, entries};
use crate::{DIVERGENT, places};

#[test]
fn headers_are_found_with_no_flags() {
    let project = Project::of(&[
        ("app/src/main.cu", "#include <lib/Guard.h>\n__global__ void k() { if (mine()) __syncthreads(); }\n"),
        ("app/include/lib/guard.h", "__device__ inline bool mine() { return threadIdx.x < 5; }\n"),
        ("other/include/lib/guard.h", "__device__ inline bool mine() { return true; }\n"),
    ]);
    assert_eq!(places(&project.report(&[]), "findings"), ["app/src/main.cu:2 divergent-barrier"]);
}

#[test]
fn a_header_may_be_named_by_a_macro() {
    let main = "#define HEADER \"guard.h\"\n#include HEADER\n__global__ void k() { if (MINE) __syncthreads(); }\n";
    let report = Project::of(&[("a.cu", main), ("inc/guard.h", "#define MINE (threadIdx.x < 5)\n")]).report(&[]);
    assert_eq!(places(&report, "findings"), ["a.cu:3 divergent-barrier"]);
    assert!(entries(&report, "unanalyzed").is_empty());
}

#[test]
fn an_absolute_path_leads_only_into_the_tree_or_a_given_folder() {
    let (machine, project) = (Project::empty(), Project::empty());
    let kernel = "__global__ void k() {\n#ifdef MINE\n  if (MINE) __syncthreads();\n#endif\n  __syncthreads();\n}\n";
    let findings = |header: &std::path::Path, flags: &[&str]| {
        // With more units than jobs the model is precompiled, which changes what clang may open.
        project.write("literal.cu", format!("#include {header:?}\n{kernel}"));
        project.write("macro.cu", format!("#define HEADER {header:?}\n#include HEADER\n{kernel}"));
        let [one, many] = ["-j1", "-j4"].map(|jobs| places(&project.report(&[flags, &[jobs]].concat()), "findings"));
        assert_eq!(one, many);
        one
    };
    let both = ["literal.cu:4 divergent-barrier", "macro.cu:5 divergent-barrier"];
    machine.write("far.h", "#define MINE (threadIdx.x < 5)\n");
    project.write("near.h", machine.text("far.h"));
    assert_eq!(findings(&machine.path().join("far.h"), &[]), [""; 0]);
    assert_eq!(findings(&machine.path().join("far.h"), &["-I", machine.path().to_str().unwrap()]), both);
    assert_eq!(findings(&project.path().join("near.h"), &[]), both);
}

#[test]
fn cuda_is_found_whatever_the_ending_but_not_where_git_ignores_it() {
    let names = ["alone.inl", "kernel.gpu", "notes.md", "build/copy.cu"];
    let project = Project::of(&names.map(|name| (name, DIVERGENT)));
    project.write(".gitignore", "build/\n");
    assert_eq!(
        places(&project.report(&[]), "findings"),
        ["alone.inl:2 divergent-barrier", "kernel.gpu:2 divergent-barrier"]
    );
}

#[test]
fn a_path_gets_its_callers_from_the_whole_tree() {
    let project = Project::of(&[
        ("wait.cuh", "__device__ inline void wait_all() { __syncthreads(); }\n"),
        ("user.cu", "#include \"wait.cuh\"\n__global__ void k() { if (threadIdx.x < 5) wait_all(); }\n"),
        ("unrelated.cu", DIVERGENT),
    ]);
    let output = project.run(&["check", "--format", "json", "wait.cuh"]).stdout;
    assert_eq!(places(&serde_json::from_str(&output).unwrap(), "findings"), ["user.cu:2 divergent-barrier"]);
}

#[test]
fn a_file_that_a_build_macro_hides_is_brought_into_view() {
    let project = Project::of(&[
        ("all.cu", "#ifdef WITH_GPU\n#include \"gpu.h\"\n#endif\n".to_owned()),
        ("gpu.h", format!("#if defined(__CUDACC__) && MODE == 3\n{DIVERGENT}#endif\n")),
    ]);
    assert_eq!(places(&project.report(&[]), "findings"), ["gpu.h:3 divergent-barrier"]);
    assert_eq!(places(&project.report(&["-D", "MODE=2"]), "unanalyzed"), ["gpu.h:3 inactive"]);
}

#[test]
fn a_macro_that_was_given_is_never_supposed_another_value() {
    for (test, given) in
        [("MODE == 3", "MODE=2"), ("MODE", "MODE=0"), ("MODE >= 2", "MODE"), ("FREE && MODE > 0", "MODE=0")]
    {
        let project = Project::of(&[
            ("a.cu", format!("#if {test}\n{DIVERGENT}#endif\n")),
            ("b.cu", format!("#if {test}\n#include \"c.h\"\n#endif\n")),
            ("c.h", format!("#if {test}\n{DIVERGENT}#endif\n")),
        ]);
        assert_eq!(places(&project.report(&[]), "findings"), ["a.cu:3 divergent-barrier", "c.h:3 divergent-barrier"]);
        assert_eq!(
            places(&project.report(&["-D", given]), "unanalyzed"),
            ["a.cu:3 inactive", "c.h:3 inactive"],
            "{test}"
        );
    }
}

#[test]
fn code_for_another_target_is_inactive() {
    let project = Project::of(&[
        ("a.cu", format!("#if __CUDA_ARCH__ < 300\n{DIVERGENT}#include \"old.h\"\n#endif\n")),
        ("old.h", DIVERGENT.to_owned()),
    ]);
    let report = project.report(&[]);
    assert_eq!(places(&report, "unanalyzed"), ["a.cu:3 inactive", "old.h:2 inactive"]);
    assert!(entries(&report, "findings").is_empty());
}

#[test]
fn every_collective_in_inline_ptx_is_counted() {
    let instructions = [
        "match.any.sync.b32 %0, %0, -1;",
        "redux.sync.add.s32 %0, %0, -1;",
        "activemask.b32 %0;",
        r"{\n\tshfl.sync.idx.b32 %0, %0, 0, 31, -1;}",
        "add.s32 %0, %0, 1;",
    ];
    let body: String = instructions.iter().map(|text| format!("asm(\"{text}\" : \"+r\"(x));\n")).collect();
    let source = format!("#if __CUDA_ARCH__ < 300\n__global__ void k(int x) {{\n{body}}}\n#endif\n");
    assert_eq!(
        places(&Project::of(&[("a.cu", source)]).report(&[]), "unanalyzed"),
        ["a.cu:3 inactive", "a.cu:4 inactive", "a.cu:5 inactive", "a.cu:6 inactive"]
    );
}

#[test]
fn a_header_is_checked_in_each_variant_that_a_file_makes_of_it() {
    let kernel = "__global__ void k() { if (threadIdx.x < LIMIT) __syncthreads(); }\nvoid go() { k<<<1, 64>>>(); }\n";
    let variant = |limit: u32| format!("#define LIMIT {limit}\n#include \"k.cuh\"\n");
    let project = Project::of(&[("k.cuh", kernel.to_owned()), ("all.cu", variant(64)), ("half.cu", variant(32))]);
    assert_eq!(places(&project.report(&[]), "findings"), ["k.cuh:1 divergent-barrier"]);
}

#[test]
fn a_bracket_that_is_never_closed_does_not_hide_the_kernels_after_it() {
    let kernel = "__global__ void k(int* p) { __shared__ int s[32]; s[threadIdx.x] = 1; p[threadIdx.x] = s[0]; }\n";
    for stray in ["int table[\n", "int sum(\n"] {
        let report = Project::of(&[("a.cu", format!("{stray}{kernel}"))]).report(&[]);
        assert_eq!(entries(&report, "findings").len() + entries(&report, "unanalyzed").len(), 1, "{stray}");
    }
}

#[test]
fn lines_that_end_in_a_carriage_return_alone_are_counted() {
    let report = Project::of(&[("a.cu", DIVERGENT.replace('\n', "\r"))]).report(&[]);
    assert_eq!(places(&report, "findings"), ["a.cu:2 divergent-barrier"]);
}

#[test]
fn a_header_whose_include_is_switched_off_is_a_unit_of_its_own() {
    let project = Project::of(&[("a.cu", "#if 0\n#include \"spare.cuh\"\n#endif\n"), ("spare.cuh", DIVERGENT)]);
    assert_eq!(places(&project.report(&[]), "findings"), ["spare.cuh:2 divergent-barrier"]);
}

#[test]
fn a_guard_from_a_missing_header_never_looks_clean() {
    for guarded in [
        "if (is_leader()) __syncthreads();",
        "int lane = LANE_ID; if (lane) return; __syncthreads();",
        "team_t team; if (team.leads()) wait_all();",
    ] {
        let source = format!(
            "#include <gone.h>\n__device__ void wait_all() {{ __syncthreads(); }}\n__global__ void k() {{ {guarded} }}\n"
        );
        assert_eq!(
            places(&Project::of(&[("a.cu", source)]).report(&[]), "unanalyzed"),
            ["a.cu:3 parse-error"],
            "{guarded}"
        );
    }
}

#[test]
fn a_caller_that_was_not_seen_costs_a_fix_its_safety() {
    let safety = |test: &str| {
        let source = format!(
            "__device__ int fold(int x) {{ return __shfl_xor(x, 1); }}
             __global__ void k(int* p) {{
               p[threadIdx.x] = fold(p[threadIdx.x]);
             #if {test}
               if (threadIdx.x % 3) fold(1);
             #endif
             }}
             void run(int* p) {{ k<<<1, 64>>>(p); }}"
        );
        Project::of(&[("a.cu", source)]).report(&[])["findings"][0]["fix"]["safety"].clone()
    };
    assert_eq!(safety("CUDART_VERSION < 9000"), "safe");
    assert_eq!(safety("defined(EXTRA)"), "assumed");
}

#[test]
fn the_output_does_not_depend_on_the_number_of_jobs() {
    let project = Project::of(&[("shared.cuh", DIVERGENT)]);
    for file in 0..8 {
        project.write(
            format!("{file}.cu"),
            format!("#include \"shared.cuh\"\nvoid run() {{ split<<<1, {}>>>(0); }}\n", 32 << (file % 4)),
        );
    }
    let [one, many] = ["1", "5"].map(|jobs| project.report(&["--jobs", jobs]));
    assert_eq!(places(&one, "findings"), ["shared.cuh:2 divergent-barrier"]);
    assert_eq!(one, many);
}
