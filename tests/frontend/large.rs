//! Clang is given less of a large unit, and that changes nothing in what its device code means.

use warpmend::frontend::{Frontend, parse_text};
use warpmend::ir::Unit;
use warpmend::target::Target;

use crate::common::Project;
use crate::places;

/// Nothing names these, and clang would refuse each.
const UNUSED: &str = "
missing_type unused_function(int);
struct UnusedClass { missing_type field; };
using UnusedAlias = missing_type;
struct Used { missing_type unused_method() const; };
";

fn padded(header: &str) -> String {
    format!("{header}\n/*{}*/\n", " ".repeat(300_000))
}

fn lower(header: &str, fragment: &str, main: &str) -> Unit {
    let main = format!("#include \"all.h\"\n{main}");
    let files = [("/all.h", header.as_bytes()), ("/part.inc", fragment.as_bytes()), ("/main.cu", main.as_bytes())];
    let project = warpmend::project::Project::of_texts(&files);
    let frontend = Frontend::start_with(env!("CARGO_BIN_EXE_warpmend").into(), 1);
    frontend.parse(&project, Target::DEFAULT, |_, unit| unit).unwrap().units.remove(0).result
}

/// The header is sound, and `body` is that of a kernel with the parameter `p`.
#[track_caller]
fn assert_means_the_same(header: &str, fragment: &str, body: &str) {
    let (header, main) = (format!("{header}\n{UNUSED}"), format!("__global__ void k(int* p) {{ Used u; {body} }}"));
    let (whole, thinned) = (lower(&header, fragment, &main), lower(&padded(&header), fragment, &main));
    assert_eq!(whole.errors.len(), 4, "{:?}", whole.errors);
    assert!(thinned.errors.is_empty(), "{:?}", thinned.errors);
    assert_eq!(whole.to_string(), thinned.to_string());
}

#[test]
fn declarations_that_are_named_through_others_stay() {
    let header = "
        typedef int Word;
        template <class T> struct Size { static constexpr int of = sizeof(T); };
        template <> struct Size<Word> { static constexpr int of = 7; };
        constexpr int twice(int n) { return 2 * n; }
        using Sized = Size<Word>;
        constexpr int first = twice(Sized::of), second = 3;
        namespace deep { constexpr int far = second; }
        using namespace deep;";
    assert_means_the_same(header, "", "p[0] = first + far;");
}

#[test]
fn what_a_class_holds_without_being_named_stays() {
    let header = "
        struct Other { char bytes[24]; };
        struct Layout { Other unnamed; Other (*call)(int); unsigned bits : 3; int last; virtual void method(); };
        struct Range { constexpr const int* begin() const { return nullptr; } constexpr const int* end() const { return nullptr; } };
        struct Number { int n; constexpr operator int() const; };
        constexpr Number::operator int() const { return n; }
        constexpr int operator-(Number a, Number b) { return 5; }";
    let body = "p[0] = sizeof(Layout); for (int i : Range{}) p[i] = Number{1} - Number{2} + Number{3};";
    assert_means_the_same(header, "", body);
}

#[test]
fn what_macros_name_or_enclose_stays() {
    let header = "
        #define OPEN namespace inner {
        #define CLOSE }
        #define JOIN(a, b) a##b
        #define old_name new_name
        OPEN int unnamed(); constexpr int inside = 1; CLOSE
        constexpr int width_32 = 2;
        constexpr int old_name = 3;";
    assert_means_the_same(header, "", "p[0] = inner::inside + JOIN(width_, 32) + new_name;");
}

#[test]
fn a_file_that_is_included_in_a_class_stays_whole() {
    assert_means_the_same("struct Fields {\n#include \"part.inc\"\n};", "int a; double b;", "p[0] = sizeof(Fields);");
}

#[test]
fn a_large_unit_is_spared_only_if_nothing_that_it_names_concerns_threads() {
    let header = padded(
        "#pragma once\n__device__ inline int plain(int i) { return i + 1; }\n\
         __device__ inline void wait(int* p, bool own) { if (own) __syncthreads(); }\n\
         __device__ inline int rank() { return threadIdx.x; }\n__device__ void apart(int* p, bool own);",
    );
    let unit = |code: &str| format!("#include \"all.h\"\n{code}");
    let project = Project::of(&[
        ("all.h", header),
        (
            "first.cu",
            unit("__global__ void k() {}\n__device__ void apart(int* p, bool own) { if (own) __syncthreads(); }"),
        ),
        ("functor.cu", unit("struct F { __device__ int operator()(int i) const { return plain(i); } };")),
        ("through.cu", unit("__device__ void f(int* p) { wait(p, rank() < 5); }")),
        ("linked.cu", unit("__device__ void g(int* p) { apart(p, p[0]); }")),
        ("named.cu", unit("__device__ void h(int* p, int lane) { p[lane] += p[lane + 1]; }")),
    ]);
    let log = project.run(&["check", "-vv"]).stderr;
    let spared = Vec::from_iter(log.lines().filter(|line| line.contains("needs no parse")));
    assert!(!spared.is_empty() && spared.iter().all(|line| line.ends_with("functor.cu")), "{log}");
    let report = project.report(&[]);
    assert!(places(&report, "findings").contains(&"all.h:3 divergent-barrier".to_owned()), "{report}");
    assert!(places(&report, "unanalyzed").is_empty(), "{report}");
}

#[test]
fn a_fix_stands_though_it_names_a_declaration_that_never_parsed() {
    let header = padded("namespace host { unknown<int> sync(); unknown<int> this_thread_block(); }");
    let kernel = "#include \"all.h\"\n__global__ void k(int* p) { __shared__ volatile int s[33];\n\
                  s[threadIdx.x] = p[0]; p[threadIdx.x] = s[threadIdx.x + 1]; }\nvoid f(int* p) { k<<<1, 32>>>(p); }";
    let project = Project::of(&[("all.h", header.as_str()), ("k.cu", kernel)]);
    let ran = project.run(&["diff", "--accept-assumptions"]);
    assert!(ran.stdout.contains("sync"), "{}", ran.stderr);
}

#[test]
fn a_host_function_is_not_linked_to_a_namesake_on_the_device() {
    let project = Project::of(&[
        ("api.h", "bool is_valid(int);"),
        ("api.cpp", "#include \"api.h\"\nbool is_valid(int) { return true; }"),
        ("other.cu", "__device__ bool is_valid(char c) { return __any_sync(~0u, c); }"),
        ("k.cu", "#include \"api.h\"\n__host__ __device__ bool f(int i) { return is_valid(i); }"),
    ]);
    assert!(places(&project.report(&[]), "unanalyzed").is_empty());
}

#[test]
fn a_huge_expansion_that_gave_way_to_another_is_made_again() {
    let launcher =
        |name: &str| format!("template <int N> void {name}(int* p) {{ WIDE(WIDE(WIDE(p[0] = 1;))) k<<<1, N>>>(p); }}");
    let source = format!(
        "#define WIDE(x) {}\n__global__ void k(int* p) {{}}\n{}\n{}\n\
         void run(int* p) {{ first<32>(p); second<64>(p); first<96>(p); second<128>(p); }}",
        "x ".repeat(15),
        launcher("first"),
        launcher("second"),
    );
    let unit = parse_text(&source).unwrap().1;
    let mut blocks = Vec::from_iter(unit.launches.iter().filter_map(|launch| launch.block[0]));
    blocks.sort_unstable();
    assert_eq!(blocks, [32, 64, 96, 128]);
}

#[test]
fn arms_are_told_apart_among_any_number_of_uniform_tests() {
    let arms = |at| format!("if (m[{at}]) s[t] = 1; else p[t] = s[t ^ 1];\n__syncthreads();\n");
    let source = format!(
        "__global__ void k(const int* m, int* p) {{ __shared__ int s[64]; int t = threadIdx.x;\n\
         if (m[0]) s[t] = 2; if (!m[128]) p[t] = s[t ^ 1];\n__syncthreads();\n{}}}\n\
         void run(int* m, int* p) {{ k<<<1, 64>>>(m, p); }}",
        String::from_iter((0..200).map(arms)),
    );
    let report = Project::of(&[("main.cu", source)]).report(&[]);
    assert_eq!(places(&report, "findings"), ["main.cu:2 implicit-warp-sync"], "{report}");
}
