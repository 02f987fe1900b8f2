//! `// warpmend: allow(RULE) reason`

use warpmend::driver::suppress;
use warpmend::source::FileId;

use crate::common::Project;
use crate::fixtures::{CLEAN, assert_says, barrier};

const ALLOW: &str = "// warpmend: allow(divergent-barrier) n is always the block size\n";

#[test]
fn it_silences_the_next_statement_or_function_and_keeps_apply_off_it() {
    for before in ["__global__", "  if (threadIdx", "    __syncthreads"] {
        let silenced = barrier("a").replace(before, &format!("{ALLOW}{before}"));
        let project = Project::of(&[("a.cu", silenced.clone() + &barrier("b"))]);
        assert_eq!(project.found("function", &[]), ["b"], "{before}");
        project.expect(0, &["apply"]);
        assert_says(&project.text("a.cu"), &[&silenced]);
    }
}

#[test]
fn one_that_silences_nothing_is_reported() {
    let rules = |source: String, flags: &[&str]| Project::of(&[("a.cu", source)]).found("rule", flags);
    let misplaced = barrier("a").replace("    row[thread", &format!("{ALLOW}    row[thread"));
    assert_eq!(rules(misplaced, &[]), ["unused-suppression", "divergent-barrier"]);
    assert_eq!(rules(format!("{ALLOW}{CLEAN}"), &[]), ["unused-suppression"]);
    assert_eq!(rules(format!("{ALLOW}{CLEAN}"), &["--ignore", "divergent-barrier"]), [""; 0]);
    assert_eq!(rules(format!("#if 0\n{ALLOW}{}#endif\n{CLEAN}", barrier("a")), &[]), [""; 0]);
}

#[test]
fn one_with_no_reason_or_no_such_rule_is_reported_and_silences_nothing() {
    for (comment, word) in
        [("allow(divergent-barrier)", "no reason"), ("allow(barier) why", "`barier`"), ("allow why", "allow(RULE)")]
    {
        let project = Project::of(&[("a.cu", format!("// warpmend: {comment}\r\n{}", barrier("a")))]);
        assert_eq!(project.found("rule", &[]), ["invalid-suppression", "divergent-barrier"]);
        assert_says(&project.found("message", &[])[0], &[word]);
    }
}

#[test]
fn it_covers_exactly_one_statement() {
    for (covered, rest) in [
        ("f(\";\", ';', R\"(\";)\" /* ; */, 1'000);", " g('a');"),
        ("if (a) f(); else if (b) { g(); } else h();", " k();"),
        ("f();", " else g();"),
        ("do { f(); } while (a);", " while (b) g();"),
        ("for (int i = 0; i < n; i++) { f(); }", " while (b) g();"),
        ("#pragma unroll\nfor (;;) f();", " g();"),
        ("int a[] = {1}, b = f();", " g();"),
        ("template <int N = 1> __device__ void f(int a = {}) { g(); }", " void h() {}"),
        ("#define WAIT do { \\\r\n f(); } while (0)", "\ng();"),
        ("", "} f();"),
    ] {
        let text = format!("/* warpmend: allow(thread-order, mask-mismatch) why */\n{covered}{rest}");
        let found = suppress::find(FileId::default(), text.as_bytes());
        assert_eq!(text[found[0].covers.range()].trim_start(), covered);
        assert_eq!(found[0].rules.as_ref().map(Vec::len), Ok(2));
    }
    assert_eq!(suppress::find(FileId::default(), b"puts(\"// warpmend: allow(thread-order) why\");"), []);
}

#[test]
fn one_that_ends_a_line_of_code_is_for_that_line() {
    let allow = "// warpmend: allow(divergent-barrier) known";
    let next = "  if (threadIdx.x < 50) __syncthreads();\n";
    for own in [
        format!("if (threadIdx.x < 9) __syncthreads(); {allow}\n"),
        format!("if (threadIdx.x < 9) {{ {allow}\n  p[0] = 1;\n  __syncthreads();\n}}\n"),
        format!("p[0] = __syncthreads_or(1);\nif (threadIdx.x < 9) p[0] = __syncthreads_or(\n  1); {allow}\n"),
    ] {
        let project = Project::of(&[("a.cu", format!("__global__ void k(int* p) {{\n{own}{next}}}\n"))]);
        let place = format!("a.cu:{}:", own.lines().count() + 2);
        let short = project.expect(1, &["check", "--format", "short"]).stdout;
        assert!(short.lines().count() == 1 && short.starts_with(&place), "{own}{short}");
    }
}
