use bstr::ByteSlice;

use crate::common::{Project, in_parallel};
use crate::{DIVERGENT, places};

fn kernel(body: &str) -> Vec<u8> {
    format!("__global__ void k(int x) {{ {body} }}\n").into_bytes()
}

#[test]
fn a_hostile_unit_is_listed_and_the_others_are_reported() {
    let bomb: String = (1..40).map(|n| format!("#define A{n} A{0} A{0}\n", n - 1)).collect();
    // No count of tokens foresees this one.
    let nested: String = (1..8).map(|n| format!("#define B{n}(v) B{0}(B{0}(v))\n", n - 1)).collect();
    let wide =
        String::from_utf8(kernel("__syncthreads();")).unwrap().encode_utf16().flat_map(u16::to_le_bytes).collect();
    let inputs: [(Vec<u8>, &[&str]); 6] = [
        (kernel(&("if (x) ".repeat(50_000) + "__syncthreads();")), &["limit"]),
        (kernel(&format!("x = {}1{}; __syncthreads();", "(".repeat(50_000), ")".repeat(50_000))), &["limit"]),
        (kernel(&format!("x = {}1; __syncthreads();", "x + ".repeat(5_000))), &["parse-error"]),
        ([b"#define A0 x +\n", bomb.as_bytes(), &kernel("x = A39 1; __syncthreads();")].concat(), &["limit"]),
        (
            [b"#define B0(v) v v\n", nested.as_bytes(), &kernel("x = B7(x +) 1; __syncthreads();")].concat(),
            &["crash", "timeout"],
        ),
        (wide, &["encoding"]),
    ];
    in_parallel(&inputs, |(bytes, kinds)| {
        let report = Project::of(&[("bad.cu", &bytes[..]), ("good.cu", DIVERGENT.as_bytes())]).report(&[]);
        assert_eq!(places(&report, "findings"), ["good.cu:2 divergent-barrier"]);
        let gaps = places(&report, "unanalyzed");
        assert!(
            matches!(&gaps[..], [gap] if gap.starts_with("bad.cu") && kinds.iter().any(|kind| gap.ends_with(kind))),
            "{gaps:?}"
        );
    });
}

#[test]
fn a_macro_bomb_costs_only_the_function_that_sets_it_off() {
    let bomb: String = (1..40).map(|n| format!("#define A{n}(v) (A{0}(v) + A{0}(v))\n", n - 1)).collect();
    let source = format!(
        "{DIVERGENT}#define A0(v) v\n#define DROP(v) 1\n#define DUD DROP(A39(0))\n\
         __global__ void dud() {{ if (threadIdx.x < DUD) __syncthreads(); }}\n{bomb}"
    );
    let report =
        Project::of(&[("a.cu", [source.as_bytes(), &kernel("x = A39(x); __syncthreads();")].concat())]).report(&[]);
    assert_eq!(places(&report, "findings"), ["a.cu:2 divergent-barrier", "a.cu:7 divergent-barrier"]);
    assert_eq!(places(&report, "unanalyzed"), ["a.cu:47 limit"]);
}

#[test]
fn damage_round_a_kernel_does_not_hide_it() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(50_000).collect();
    let recursion = "template <int N> __device__ void f() { f<N + 1>(); } __global__ void endless() { f<0>(); }";
    let inputs = [
        [DIVERGENT.as_bytes(), &noise].concat(),
        format!("{DIVERGENT}#include \"a.cu\"\n").into_bytes(),
        format!("{DIVERGENT}{recursion}").into_bytes(),
        DIVERGENT.replace("\n}\n", " p[").into_bytes(),
    ];
    in_parallel(&inputs, |bytes| {
        assert_eq!(places(&Project::of(&[("a.cu", bytes)]).report(&[]), "findings"), ["a.cu:2 divergent-barrier"])
    });
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_findings() {
    let with_comment =
        |comment: &[u8]| [b"__global__ void split(int* p) { // ", comment, &DIVERGENT.as_bytes()[31..]].concat();
    let forms = [
        DIVERGENT.replace('\n', "\r\n").into_bytes(),
        DIVERGENT.replacen('\n', "\r\n", 1).replace("  ", "\t").trim_end().into(),
        [b"\xef\xbb\xbf", DIVERGENT.as_bytes()].concat(),
        with_comment(b"Latin-1: \xe9t\xe9"),
        with_comment(b"GBK: \xcd\xac\xb2\xbd"),
        with_comment(b"Shift-JIS, ending in the byte of a backslash: \x95\x5c"),
    ];
    in_parallel(&forms, |bytes| {
        let report = Project::of(&[("s\u{e9}rie 1/a.cu", bytes)]).report(&[]);
        assert_eq!(places(&report, "findings"), ["s\u{e9}rie 1/a.cu:2 divergent-barrier"]);
    });
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_edit_in_that_form() {
    let plain = "// Banner: NOTE\n\n__global__ void k(int* p) {\n  __shared__ int row[64];\n  if (threadIdx.x < 40) {\n    \
                 row[threadIdx.x] = p[threadIdx.x];  // NOTE\n    __syncthreads();\n    p[threadIdx.x] = row[0];\n  }\n}\n\
                 void run(int* p) { k<<<1, 64>>>(p); }\n";
    let migrated = |bytes: &[u8]| {
        let project = Project::of(&[("s\u{e9}rie 1/a.cu", bytes)]);
        assert_eq!(project.run(&["apply"]).status, Some(0));
        project.bytes("s\u{e9}rie 1/a.cu")
    };
    type Form = fn(&[u8]) -> Vec<u8>;
    let forms: [Form; 8] = [
        |text| text.replace("\n", "\r\n"),
        |text| text.replace("(p); }\n", "(p); }\r\n"),
        |text| text.replace("\n  ", "\n\t").replace("\t  ", "\t\t"),
        |text| text.trim_ascii_end().into(),
        |text| [b"\xef\xbb\xbf", text].concat(),
        |text| text.replace("NOTE", b"\xe9t\xe9"),
        |text| text.replace("NOTE", b"\xcd\xac\xb2\xbd"),
        |text| text.replace("NOTE", b"\x93\xaf\x95\x5c"),
    ];
    let wanted = migrated(plain.as_bytes());
    assert_ne!(wanted, plain.as_bytes());
    in_parallel(&forms, |form| assert_eq!(migrated(&form(plain.as_bytes())).as_bstr(), form(&wanted).as_bstr()));
}

#[cfg(unix)]
#[test]
fn links_are_read_once_and_loops_end() {
    let project = Project::of(&[("a.cu", DIVERGENT)]);
    for (link, target) in [("loop", "."), ("self.cu", "self.cu"), ("b.cu", "a.cu")] {
        std::os::unix::fs::symlink(target, project.path().join(link)).unwrap();
    }
    assert_eq!(places(&project.report(&[]), "findings"), ["a.cu:2 divergent-barrier"]);
}
