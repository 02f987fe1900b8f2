use crate::common::{Project, entries};
use crate::places;

const WAIT: &str = "__device__ void wait_all() { __syncthreads(); }\n";
/// Its fix uses a tile only if every block has whole warps.
const VOTE: &str = "__global__ void k(int* p) { p[threadIdx.x] = __ballot(p[threadIdx.x]); }\n";

fn findings(files: &[(&str, &str)]) -> Vec<String> {
    let report = Project::of(files).report(&[]);
    assert_eq!(places(&report, "unanalyzed"), [""; 0]);
    places(&report, "findings")
}

/// That of the only finding's fix.
fn safety(files: &[(&str, &str)]) -> String {
    let report = Project::of(files).report(&[]);
    assert_eq!(entries(&report, "findings").len(), 1, "{report}");
    report["findings"][0]["fix"]["safety"].as_str().unwrap_or("none").to_owned()
}

fn guarded(before: &str, call: &str) -> String {
    format!("{before}\n__global__ void k() {{ if (threadIdx.x < 5) {{ {call}; }} }}\n")
}

#[test]
fn a_call_is_followed_into_another_unit() {
    for (prototype, call, definition) in [
        ("__device__ void wait_all();", "wait_all()", WAIT),
        ("", "extern __device__ void wait_all(); wait_all()", WAIT),
        ("__device__ void f(gone_t*);", "f(0)", "__device__ void f(gone_t*) { __syncthreads(); }"),
        ("namespace n { __device__ void f(); }", "n::f()", "namespace n { __device__ void f() { __syncthreads(); } }"),
        ("struct S { __device__ void f(); };", "S().f()", "__device__ void S::f() { __syncthreads(); }"),
        ("struct S { __device__ S(int); };", "S s(1)", "__device__ S::S(int) { __syncthreads(); }"),
        (
            "template <int N> __device__ void f();",
            "f<2>()",
            "template <int N> __device__ void f() { __syncthreads(); }",
        ),
    ] {
        let (user, definer) = (guarded("#include \"d.h\"", call), format!("#include \"d.h\"\n{definition}"));
        let files = [("d.h", prototype), ("a.cu", &user), ("d.cu", &definer)];
        assert_eq!(findings(&files), ["a.cu:2 divergent-barrier"], "{call}");
    }
}

#[test]
fn a_chain_of_units_is_followed_and_each_keeps_its_own_names() {
    let user = guarded("#define ON 0\nstatic __device__ void step() {}\n__device__ void outer();", "outer(); step()");
    let middle = "#ifndef ON\n#define ON 1\n#endif\n__device__ void wait_all();
        static __device__ void step() { if (ON) wait_all(); }\n__device__ void outer() { step(); }";
    assert_eq!(findings(&[("a.cu", &user), ("b.cu", middle), ("c.cu", WAIT)]), ["a.cu:4 divergent-barrier"]);
}

#[test]
fn only_the_function_that_a_linker_would_take_is_followed() {
    let user = guarded("__device__ void f(int);", "f(1)");
    let others = "__device__ void f(int) {}\n__device__ void f(float) { __syncthreads(); }
        namespace n { __device__ void f(int) { __syncthreads(); } }";
    let (private, far) =
        ("static __device__ void f(int) { __syncthreads(); }", "__device__ void f(int) { __syncthreads(); }");
    assert_eq!(findings(&[("x/a.cu", &user), ("x/b.cu", others), ("x/c.cu", private), ("y/d.cu", far)]), [""; 0]);
}

#[test]
fn a_call_with_two_definitions_is_unanalyzed() {
    let user = guarded("__device__ void wait_all();", "wait_all()");
    let report =
        Project::of(&[("a.cu", &*user), ("b.cu", WAIT), ("c.cu", "__device__ void wait_all() {}")]).report(&[]);
    assert_eq!(places(&report, "unanalyzed"), ["a.cu:2 unlinked"]);
}

#[test]
fn so_is_one_whose_prototype_is_in_a_missing_header() {
    let report = Project::of(&[("a.cu", &*guarded("#include <gone.h>", "wait_all()")), ("b.cu", WAIT)]).report(&[]);
    assert_eq!(places(&report, "unanalyzed"), ["a.cu:2 unlinked"]);
}

#[test]
fn a_path_gets_the_callers_that_declare_its_functions_for_themselves() {
    let project = Project::of(&[("a.cu", &*guarded("__device__ void wait_all();", "wait_all()")), ("d.cu", WAIT)]);
    let output = project.run(&["check", "--format", "json", "d.cu"]).stdout;
    assert_eq!(places(&serde_json::from_str(&output).unwrap(), "findings"), ["a.cu:2 divergent-barrier"]);
}

#[test]
fn a_fix_reaches_across_units() {
    let user = "#include \"d.h\"\n__global__ void k(int* p) { if (p[threadIdx.x]) p[threadIdx.x] = vote(1); }
        void run(int* p) { k<<<1, 64>>>(p); }\n";
    let definer = "#include \"d.h\"\n__device__ int vote(int v) { return __ballot(v); }\n";
    let project = Project::of(&[("d.h", "__device__ int vote(int v);\n"), ("a.cu", user), ("d.cu", definer)]);
    let diff = project.run(&["diff", "."]).stdout;
    for line in ["vote(1, mask)", "+__device__ int vote(int v, unsigned mask = ", "__ballot_sync(mask, v)"] {
        assert!(diff.contains(line), "{diff}");
    }
}

#[test]
fn no_parameter_is_added_behind_the_back_of_a_prototype() {
    let definer = "__device__ void put(int* p) { p[threadIdx.x] = 1; __syncthreads(); }
        __global__ void k(int* p) { if (threadIdx.x < 5) put(p); }\nvoid run(int* p) { k<<<1, 64>>>(p); }\n";
    assert_eq!(safety(&[("d.cu", definer)]), "safe");
    for user in [
        "extern __device__ void put(int*);\n__global__ void b(int* p) { put(p); }",
        "__global__ void b(int* p) { extern __device__ void put(int*); put(p); }",
    ] {
        assert_eq!(safety(&[("d.cu", definer), ("b.cu", user)]), "none");
    }
}

/// Whether a fix may rely on the block's shape.
fn shape(files: &[(&str, &str)]) -> &'static str {
    if Project::of(files).run(&["diff"]).stdout.contains("tiled_partition") { "proved" } else { "open" }
}

#[test]
fn a_launch_in_another_unit_gives_the_shape() {
    let with = |host: &str| {
        let (kernel, host) = (format!("#include \"k.h\"\n{VOTE}"), format!("#include \"k.h\"\n{host}"));
        shape(&[("k.h", "__global__ void k(int* p);\n"), ("k.cu", &kernel), ("m.cu", &host)])
    };
    assert_eq!(with("void run(int* p) { k<<<1, 64>>>(p); }"), "proved");
    assert_eq!(with("void run(gone_t p) { k<<<1, 64>>>(p.data()); }"), "proved");
    assert_eq!(with("void run(int* p) { cudaLaunchKernel((void*)k, 1, 64, 0); }"), "proved");
    assert_eq!(with("void run(int* p, int n) { k<<<1, 64>>>(p); k<<<1, n>>>(p); }"), "open");
    assert_eq!(with("void run(int* p) { k<<<1, 64>>>(p); keep(k); }"), "open");
}

#[test]
fn a_wrapper_gets_its_arguments_from_all_callers_in_the_tree() {
    let with = |callers: &[(&str, &str)]| {
        let kernel = format!("{VOTE}extern \"C\" void go(int* p, int n) {{ k<<<1, n>>>(p); }}\n");
        let callers = callers.iter().map(|(name, code)| (*name, format!("void go(int* p, int n);\n{code}")));
        let files: Vec<_> = callers.chain([("k.cu", kernel)]).collect();
        shape(&Vec::from_iter(files.iter().map(|(name, code)| (*name, &**code))))
    };
    let main = ("m.c", "int main() { go(0, 64); }");
    assert_eq!(with(&[main]), "proved");
    assert_eq!(
        with(&[main, ("n.cpp", "void f(int n) { go(0, n); }"), ("o.cpp", "void f(int); void g() { f(96); }")]),
        "proved"
    );
    for other in [
        "void f(int n) { go(0, n); }",
        "void f() {\n#ifdef SMALL\n go(0, 5);\n#endif\n}",
        "void (*entry)(int*, int) = go;",
        "void f() { keep(go); }",
        "struct S { void go(int n) { ::go(0, n); } };",
    ] {
        assert_eq!(with(&[main, ("n.cpp", other)]), "open", "{other}");
    }
}

#[test]
fn a_global_that_nothing_writes_is_a_constant() {
    let with = |here: &str, elsewhere: &str| {
        let kernel = format!("{VOTE}int threads = 64;\nvoid run(int* p) {{ k<<<1, threads>>>(p); }}\n{here}");
        shape(&[("k.cu", &kernel), ("m.cpp", elsewhere)])
    };
    assert_eq!(
        with("int up(int a, int b); int up(int a, int b) { return a / b; } int f() { return up(9, threads); }", ""),
        "proved"
    );
    assert_eq!(with("void f(int n) { dim3 b(threads), g(n / threads); }", "void f() { int threads = 1; }"), "proved");
    assert_eq!(with("", "extern int threads; int f() { return 2 * threads; }"), "proved");
    assert_eq!(with("", "extern int threads; void f() { threads = 5; }"), "open");
    assert_eq!(with("", "void f() { extern int threads; threads = 5; }"), "open");
    for write in [
        "threads >>= 1",
        "--threads",
        "scanf(\"%d\", &threads)",
        "std::cin >> threads",
        "gone(threads)",
        "int& r = threads",
        "set(threads)",
        "SET(threads)",
    ] {
        let here = format!("#define SET(x) x = 5\nvoid set(int& n) {{ n = 5; }}\nvoid f() {{ {write}; }}");
        assert_eq!(with(&here, ""), "open", "{write}");
    }
}

#[test]
fn a_header_may_define_the_macro_that_configures_a_launch() {
    let host = format!("#include \"args.h\"\n{VOTE}void run(int* p) {{ k ARGS(1, 64)(p); }}");
    assert_eq!(shape(&[("args.h", "#define ARGS(g, b) <<<g, b>>>\n"), ("k.cu", &host)]), "proved");
}
