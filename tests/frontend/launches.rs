use warpmend::frontend::parse_text;

/// The block of each launch of `k`, where `256?` is a hint and `?` is unknown.
#[track_caller]
fn assert_blocks(host: &str, wanted: &[&str]) {
    let unit = parse_text(&format!("__global__ void k(int = 0) {{}}\n{host}")).unwrap().1;
    let block = |launch| unit.show_launch(launch).split("block(").nth(1).unwrap().split(')').next().unwrap().to_owned();
    assert_eq!(unit.launches.iter().map(block).collect::<Vec<_>>(), wanted);
}

#[test]
fn constants_are_followed() {
    assert_blocks("enum { W = 8 }; const int H = W / 2; void f() { k<<<1, dim3(W, H)>>>(); }", &["8, 4, 1"]);
    assert_blocks("void f() { dim3 b; b.x = 16; b.z = b.x / 8; k<<<1, b>>>(); }", &["16, 1, 2"]);
    assert_blocks("#define RUN(n) k<<<1, n>>>()\nvoid f() { RUN(96); }", &["96, 1, 1"]);
    assert_blocks("void f(bool wide) { int n = wide ? 128 : 64; k<<<1, n>>>(); }", &["64, 1, 1", "128, 1, 1"]);
    assert_blocks("void f() { cudaLaunchKernel((void*)k, 1, 48, 0); }", &["48, 1, 1"]);
}

#[test]
fn parameters_and_template_arguments_come_from_all_callers() {
    assert_blocks("void run(int n) { k<<<1, n>>>(); } int main() { run(32); run(80); }", &["32, 1, 1", "80, 1, 1"]);
    assert_blocks("template <int N> void run() { k<<<1, N * 2>>>(); } int main() { run<32>(); }", &["64, 1, 1"]);
    assert_blocks("void run(int n) { k<<<1, n>>>(); }", &["?, 1, 1"]);
}

#[test]
fn a_label_fixes_what_its_switch_tests() {
    assert_blocks(
        "void f(int n) { switch (n) { case 64: k<<<1, n>>>(); break; default: k<<<1, n>>>(); } }",
        &["64, 1, 1", "?, 1, 1"],
    );
}

#[test]
fn what_may_change_is_only_a_hint() {
    for change in [
        "if (c) n = atoi(c);",
        "while (*c++) n++;",
        "missing(n);",
        "int* p = &n; *p = 1;",
        "[&] { n = 1; }();",
        "std::cin >> n;",
    ] {
        assert_blocks(&format!("void f(char* c) {{ int n = 256; {change} k<<<1, n>>>(); }}"), &["256?, 1, 1"]);
    }
    assert_blocks("int n = 256; void f() { k<<<1, n>>>(); }", &["256?, 1, 1"]);
    assert_blocks("void show(int); void f() { int n = 256; show(n); k<<<1, n>>>(); }", &["256, 1, 1"]);
}

#[test]
fn a_macro_may_hold_the_configuration_alone() {
    let args = "#ifdef EDITOR\n#define ARGS(g, b)\n#else\n#define ARGS(g, b) <<< g, b >>>\n#endif\n";
    assert_blocks(&format!("{args}void f(int n) {{ if (n) k ARGS(n, 96) (n); }}"), &["96, 1, 1"]);
    assert_blocks(&format!("{args}#define RUN(kernel) kernel ARGS(1, 48)()\nvoid f() {{ RUN(k); }}"), &["48, 1, 1"]);
    assert_blocks("#define SHAPE <<<1, 64>>>\nvoid f() { k SHAPE(); k SHAPE (1); }", &["64, 1, 1", "64, 1, 1"]);
    assert_blocks(&format!("{args}#define WIDE(b) ARGS(1, b)\nvoid f() {{ k WIDE(80)(); }}"), &["80, 1, 1"]);
}

#[test]
fn a_helper_may_set_the_shape_through_a_reference() {
    let after = |helper: &str, call: &str, wanted| {
        assert_blocks(&format!("{helper} void f(int n) {{ int g, b = 8; {call}; k<<<g, b>>>(); }}"), wanted);
    };
    after("void s(int n, int& g, int& b) { b = 256; g = n / b; }", "s(n, g, b)", &["256, 1, 1"]);
    after("void s(int n, int& b) { if (n) return; b *= 4; }", "s(n, b)", &["8, 1, 1", "32, 1, 1"]);
    after("void s(int n, int& b) { b = 256; if (n) b = n; }", "s(n, b)", &["256?, 1, 1"]);
    after("void s(int& a, int& b) { b = 256; a = 5; }", "s(b, b)", &["8?, 1, 1"]);
    assert_blocks("void s(dim3& b) { b.y = 4; } void f() { dim3 b(8); s(b); k<<<1, b>>>(); }", &["8, 4, 1"]);
}

#[test]
fn a_helper_may_set_the_shape_through_a_pointer() {
    let after = |helper: &str, call: &str, wanted| {
        assert_blocks(&format!("{helper} void f(int n) {{ int g, b = 8; {call}; k<<<g, b>>>(); }}"), wanted);
    };
    after("void s(int n, int* g, int* b) { *b = 256; *g = n / *b; }", "s(n, &g, &b)", &["256, 1, 1"]);
    after("void s(int n, int* b) { if (n) return; *b *= 4; }", "s(n, &b)", &["8, 1, 1", "32, 1, 1"]);
    after("void s(int n, int* b) { while (n--) *b *= 2; }", "s(n, &b)", &["8?, 1, 1"]);
    after("int* kept; void s(int* b) { *b = 256; kept = b; }", "s(&b); *kept = 5", &["8?, 1, 1"]);
    after("void s(int* a, int* b) { *b = 256; *a = 5; }", "s(&b, &b)", &["8?, 1, 1"]);
    assert_blocks("void s(dim3* b) { b->y = 4; } void f() { dim3 b(8); s(&b); k<<<1, b>>>(); }", &["8, 4, 1"]);
}

#[test]
fn a_const_field_counts_if_every_object_has_the_same() {
    let of =
        |class: &str, wanted| assert_blocks(&format!("{class} public: void f() {{ k<<<1, n>>>(); }} }};"), &[wanted]);
    of("class C { const int n; C() : n(96) {}", "96, 1, 1");
    of("class C { const int n = 96;", "96, 1, 1");
    of("struct C { const int n = 96; C() {} C(char) : n(96) {}", "96, 1, 1");
    for open in [
        "",
        "C() {} C(int m) : n(m) {}",
        "C() {} C(int);",
        "C() : n(gone()) {}",
        "C() {} template <class T> C(T m) : n(m) {}",
    ] {
        of(&format!("struct C {{ const int n = 96; {open}"), "?, 1, 1");
    }
    of("class C { int n = 96;", "?, 1, 1");
}

#[test]
fn a_kernel_used_as_a_value_may_have_any_shape() {
    assert_blocks("void keep(void (*)(int)); void f() { keep(k); k<<<1, 32>>>(); }", &["?, ?, ?", "32, 1, 1"]);
}

#[test]
fn a_kernel_is_followed_through_a_variable_and_into_a_helper() {
    assert_blocks("void f() { auto kernel = k; kernel<<<1, 96>>>(0); }", &["96, 1, 1"]);
    let helper = "template <class K> static void start(K kernel, int n) { kernel<<<1, n>>>(0); }\n";
    assert_blocks(&format!("{helper}int main() {{ start(k, 64); }}"), &["64, 1, 1"]);
    let kept = "void keep(void (*)(int)) {} void f() { auto kernel = k; keep(kernel); kernel<<<1, 96>>>(0); }";
    assert_blocks(kept, &["?, ?, ?", "96, 1, 1"]);
}

#[test]
fn two_branches_on_one_test_go_the_same_way() {
    let chosen = |between: &str| {
        format!("void f(int c) {{ int n; if (c % 8) n = 32; else n = 64; {between} if (c % 8) k<<<1, n>>>(); }}")
    };
    assert_blocks(&chosen(""), &["32, 1, 1"]);
    assert_blocks(&chosen("c++;"), &["32, 1, 1", "64, 1, 1"]);
}

#[test]
fn the_shape_survives_an_error_in_the_arguments() {
    assert_blocks("void f(missing_t x) { k<<<x.rows, 64>>>(x.data()); }", &["64, 1, 1"]);
}
