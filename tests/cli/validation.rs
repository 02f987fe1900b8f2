//! The validator, as the gate of `check`, `diff` and `apply`.

use crate::common::{Project, entries, field};
use crate::fixtures::{assert_says, barrier, shuffle};

/// Lanes exchange values through addresses that only a run can follow, so a mask alone does not mend it.
const HIDDEN_RACE: &str = r#"__global__ void swap(unsigned* out, unsigned* box) {
  unsigned mine = __shfl_xor(out[threadIdx.x], 1), *own = box + threadIdx.x, *next;
  asm("xor.b64 %0, %1, 4;" : "=l"(next) : "l"(own));
  asm volatile("st.u32 [%0], %1;" : : "l"(own), "r"(mine));
  asm volatile("ld.u32 %0, [%1];" : "=r"(mine) : "l"(next));
  out[threadIdx.x] = mine;
}
void run_swap(unsigned* out, unsigned* box) { swap<<<1, 32>>>(out, box); }
"#;

fn unrunnable(kernel: &str) -> String {
    kernel.replacen("{\n", "{\n  __int128 wide = 1;\n", 1)
}

#[test]
fn a_fix_that_fails_is_never_offered_and_holds_back_only_itself() {
    let project = Project::of(&[("a.cu", shuffle("swap") + HIDDEN_RACE)]);
    let report = project.report(&[]);
    let [passed, failed] = entries(&report, "findings") else { panic!("{report}") };
    assert_eq!(passed["fix"]["validation"]["verdict"], "agrees");
    assert!(failed["fix"].is_null());
    assert_says(field(&failed["manual"], "reason"), &["race for `box[", "1 block of 32 threads"]);
    assert_says(&project.expect(1, &["check"]).stdout, &["1 ready", "1 for a person"]);
    assert_says(&project.expect(1, &["check", "--format", "short"]).stderr, &["2 planned"]);

    assert_says(&project.expect(1, &["apply", "--accept-assumptions"]).stderr, &["Fixed 1 finding", "race for"]);
    assert!(project.text("a.cu").ends_with(HIDDEN_RACE));
}

#[test]
fn a_race_that_ends_when_a_bound_is_large_still_counts() {
    let source = |first: &str, second: &str, last: &str| {
        format!(
            "__global__ void k(unsigned* out, const unsigned* in, int n) {{
  const unsigned t = threadIdx.x;
  unsigned y = in[t];
  for (int i = 0; i < 2; i++) {{
    out[t] += y;
    {first}
    if (t >= n) continue;
    y += out[(in[t] + i) & 31];
    {second}
  }}
  {last}
  out[t] += y;
}}
void run(unsigned* out, const unsigned* in, int n) {{ k<<<1, 32>>>(out, in, n); }}
"
        )
    };
    let old = Project::of(&[("a.cu", source("", "", ""))]);
    let ballot = "__syncwarp(); const unsigned mask = __ballot_sync(~0u, t < n);";
    let new = Project::of(&[("a.cu", source(ballot, "__syncwarp(mask);", "__syncwarp();"))]);
    let ran = new.run(&["compare", old.path().to_str().unwrap()]);
    assert!(ran.status == Some(1) && ran.stdout.contains("differs"), "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn a_barrier_is_not_mended_over_a_race_but_a_made_up_stride_is_none() {
    let manual = |statement: &str| {
        let kernel = barrier("k").replace("int n)", "int n, int step)").replace("(out, 40)", "(out, 40, *out)");
        let text =
            kernel.replace("out[threadIdx.x] = row[0];", &format!("out[threadIdx.x] = row[0];\n    {statement}"));
        let report = Project::of(&[("a.cu", text)]).report(&[]);
        entries(&report, "findings")
            .iter()
            .any(|finding| finding["rule"] == "divergent-barrier" && finding["fix"].is_null())
    };
    let load =
        |index| format!(r#"asm volatile("ld.u32 %0, [%1];" : "=r"(n) : "l"(out + {index})); out[threadIdx.x] += n;"#);
    assert!(manual(&load("(threadIdx.x ^ 1)")));
    assert!(!manual(&load("threadIdx.x + step")));
}

#[test]
fn a_fix_that_moves_code_and_cannot_be_run_is_assumed() {
    let project = Project::of(&[("a.cu", unrunnable(&barrier("blur")))]);
    let fix = &project.report(&[])["findings"][0]["fix"];
    assert_eq!((field(fix, "safety"), &fix["assumption_ids"][0]), ("assumed", &"not-run".into()));
    assert_says(&project.expect(1, &["apply"]).stderr, &["Nothing to change", "[not-run]", "128-bit"]);
    assert_says(&project.expect(0, &["apply", "--accept-assumptions"]).stderr, &["Ran 0 of 1 change"]);
}

#[test]
fn a_fix_that_only_names_lanes_stays_safe_unrun() {
    let project = Project::of(&[("a.cu", unrunnable(&shuffle("swap")))]);
    let fix = &project.report(&[])["findings"][0]["fix"];
    assert_eq!((field(fix, "safety"), field(&fix["validation"], "verdict")), ("safe", "not-run"));
}

#[test]
fn a_test_that_is_kept_in_a_flag_stays_safe_unrun() {
    let guarded = shuffle("swap").replace("  out[threadIdx.x] = __shfl_xor(out[threadIdx.x], 1);", VOTE_UNDER_LOAD);
    let project = Project::of(&[("a.cu", unrunnable(&guarded))]);
    assert_says(&project.expect(0, &["apply"]).stderr, &["Ran 0 of 1 change"]);
    assert!(project.text("a.cu").contains("const bool taken"));
}

const VOTE_UNDER_LOAD: &str =
    "  if (threadIdx.x < 40 && out[threadIdx.x] > 3) out[threadIdx.x] = __ballot(1);\n  __syncthreads();";

#[test]
fn a_template_of_a_class_that_is_not_in_sight_is_run() {
    let kernel =
        barrier("blur").replace("int* out, int n", "typename T::Image image, int n").replace("out[", "image.pixels[");
    let text = format!("template <class T> {}", kernel.split("void run_").next().unwrap());
    let report = Project::of(&[("a.cu", text)]).report(&["--accept-assumptions"]);
    assert_eq!(report["findings"][0]["fix"]["validation"]["verdict"], "agrees", "{report}");
}

#[test]
fn the_page_says_how_a_fix_was_validated() {
    let project = Project::of(&[("a.cu", barrier("blur"))]);
    project.expect(1, &["diff", "--html", "report.html"]);
    assert_says(&project.text("report.html"), &["\"validation\":\"the same results on"]);
}
