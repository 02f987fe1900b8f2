use warpmend::frontend::parse_text;
use warpmend::ir::{ExprKind, Node, StmtKind, Templating};

use crate::assert_lowers;

const MANY_CONSTRUCTS: &str = r#"
#include <cooperative_groups.h>
#include <cub/cub.cuh>
namespace cg = cooperative_groups;
#define STEP(v, d) v[t] += v[t + d]; __syncwarp();
#define BOTH(v) STEP(v, 2) STEP(v, 1)
#define UP(op) asm volatile("shfl." #op ".b32 %0, %1, 1, 31;" : "=r"(x) : "r"(t));
template <class T, int N> struct Rows {
  enum { WARPS = N / 32, SPARE };
  T* at;
  int lane = threadIdx.x % 32;
  __device__ Rows(T* at) : at(at) {}
  template <int M> __device__ T next(bool sync = false);
};
template <class T, int N> template <int M> __device__ T Rows<T, N>::next(bool sync) { return at[SPARE * lane + M]; }
__global__ void __launch_bounds__(2 * 64) all(float* out, int n) {
  __shared__ volatile float v[64];
  int t = threadIdx.x, x = warpSize;
  BOTH(v)
  for (; t < 3;) t++;
  UP(up)
  switch (int k = n; k) { case 1: x = 0; [[fallthrough]]; default: break; }
  Rows<float, 128>(out).next<3>();
  auto add = [&](auto y) { return y + t; };
  cg::tiled_partition<16>(cg::this_thread_block()).sync();
  __shared__ cub::BlockReduce<int, 128>::TempStorage room;
  cub::BlockReduce<int, 128>(room).Sum(add(1));
}
"#;

#[test]
fn lowers_macros_templates_lambdas_and_libraries() {
    assert_lowers(
        MANY_CONSTRUCTS,
        &[
            "#2 Kernel Free Plain owned bound=128 all<>(out: f32*, n: i32) {",
            "let shared volatile v: [f32; 64];",
            "let t: i32 = ThreadIdx.x, x: i32 = WarpSize;",
            "v[t] Add= v[(t Add 2)];",
            "For (t Lt 3);  PostIncrement(t);",
            r#"asm "shfl.up.b32 %0, %1, 1, 31;" : x : t;"#,
            "switch let k: i32 = n; k {",
            "init lane = (ThreadIdx.x Rem 32);",
            "return this->at[((SPARE Mul this->lane) Add M)];",
            "return this->at[((5 Mul this->lane) Add 3)];",
            "@tiled_partition<16>(@this_thread_block()).@sync();",
        ],
    );
}

#[test]
fn an_error_elsewhere_changes_nothing() {
    let [clean, beside_error] =
        ["", "missing_t broken;"].map(|more| parse_text(&format!("{MANY_CONSTRUCTS}{more}")).unwrap().1);
    assert!(clean.errors.is_empty() && !beside_error.errors.is_empty());
    assert_eq!(clean.to_string(), beside_error.to_string());
}

#[test]
fn code_that_uses_missing_names_is_read_from_its_tokens() {
    let source = "
        #include <missing/thing.h>
        MY_KERNEL void broken(const ns::view<int> in, index_t* out, index_t n) {
          index_t i = blockIdx.x * blockDim.x + threadIdx.x;
          __shared__ scalar_t s[32][BLOCK + 1];
          int m = 0;
          m = ns::f<index_t>(i);
          if (i < n && in.at(i) > (scalar_t)0) s[0][i] = static_cast<scalar_t>(in[i]) >> 2; else return;
          MY_UNROLL
          for (index_t k = 0; k < m; k++) __syncthreads();
        }";
    assert_lowers(
        source,
        &[
            "#0 Device Free Plain owned damaged broken<>(in: ?, out: ?*, n: ?) {",
            "let i: ? = ((BlockIdx.x Mul BlockDim.x) Add ThreadIdx.x);",
            "let shared s: [[?; (`BLOCK` Add 1)]; 32];",
            "m = f?[]<?>(i);",
            "if ((i Lt n) And (in.at?[](i) Gt (?)0)) s[0][i] = ((?)in[i] Shr 2); else return ;",
            "For let k: ? = 0; (k Lt m); PostIncrement(k) @__syncthreads();",
        ],
    );
}

#[test]
fn what_no_parser_reads_is_lost_with_its_variables() {
    assert_lowers("__global__ void k(int a, int b, int c) { a = b @ 2; c = 1; }", &["LOST(; a, b);", "c = 1;"]);
}

#[test]
fn a_projects_overload_wins_over_the_model() {
    let source = "
        __device__ double atomicAdd(double* at, double x) { return *at += x; }
        __global__ void k(double* d, float* f) { atomicAdd(d, 1.0); atomicAdd(f, 1.0f); }";
    assert_lowers(source, &["atomicAdd#0(d, 1.0);", "@atomicAdd(f, 1.0);"]);
}

#[test]
fn the_unprefixed_votes_are_the_intrinsics() {
    let source = "__device__ bool all(float2); __global__ void k(int x, float2 v) { any(x); ballot(x > 1); all(v); }";
    assert_lowers(source, &["@__any(x);", "@__ballot((x Gt 1));", "all?[](v);"]);
}

#[test]
fn a_macro_may_expand_to_a_pragma_line() {
    let source = "#define HINT #pragma unroll\n__global__ void k(int n) {\n HINT\n while (n) n--; }";
    assert_lowers(source, &["#0 Kernel Free Plain owned k<>(n: i32) {", "While n;  PostDecrement(n);"]);
}

#[test]
fn a_dependent_auto_is_lowered() {
    let source = "template <class C> __device__ void f(C& c) { auto other = c.at[1]; c.at[0] = other; }";
    assert_lowers(source, &["let other: ? = c.at[1];"]);
}

#[test]
fn instances_of_one_pattern_are_bounded() {
    let calls: String = (0..200).map(|n| format!("step<{n}>();")).collect();
    let source =
        format!("template <int N> __device__ void step() {{ __syncwarp(N); }} __global__ void k() {{ {calls} }}");
    let unit = parse_text(&source).unwrap().1;
    assert_eq!(unit.functions.iter().filter(|function| function.templating == Templating::Instance).count(), 64);
    assert_lowers(&source, &["step#0<199>();"]);
}

#[test]
fn places_are_exact_in_macros_and_launches() {
    let source = "
        #define DOWN(x, d) __shfl_down(x, (d) + 1)
        #define ADD(v) v += DOWN(v, 2);
        __global__ void child() {}
        __global__ void k(int sum, int width) {
          ADD(sum)
          #pragma unroll 4
          for (;;) child<< <1, width * 2>> >();
        }";
    let (sources, unit) = parse_text(source).unwrap();
    let mut written = Vec::new();
    Node::Stmt(&unit.functions[1].body).walk(&mut |node| {
        let loc = match node {
            Node::Stmt(stmt) if !matches!(stmt.kind, StmtKind::Block(_)) => stmt.loc,
            Node::Expr(expr) if matches!(expr.kind, ExprKind::Call(_) | ExprKind::Binary(..) | ExprKind::Var(_)) => {
                expr.loc
            }
            _ => return,
        };
        written.push(
            sources.quote(loc.span)
                + &loc.in_macro.map(|inner| format!(" | {}", sources.quote(inner))).unwrap_or_default(),
        );
    });
    let launch = "child<< <1, width * 2>> >()";
    let wanted = [
        "ADD(sum) | v += DOWN(v, 2);",
        "sum",
        "ADD(sum) | __shfl_down(x, (d) + 1)",
        "sum",
        "ADD(sum) | (d) + 1",
        &format!("#pragma unroll 4 for (;;) {launch};"),
        &format!("{launch};"),
        launch,
        "width * 2",
        "width",
    ];
    assert_eq!(written, wanted);
}

#[test]
fn keeps_captures_designators_tables_and_bit_casts() {
    let source = r#"
struct Place { int base, lane; };
__constant__ int weights[2][2] = {1, 2, 3, 4};
__global__ void k(float f, int n) {
  int x = weights[0][n];
  auto copies = [=, &n, y = x + 1] { return x + n + y; };
  Place place = {.lane = __builtin_bit_cast(int, f)};
}"#;
    assert_lowers(
        source,
        &["let copies:  = lambda#1[&n, y: i32 = (x Add 1), x];", "let place: Place = Place{.lane = bits<i32>(f)};"],
    );
    let unit = parse_text(source).unwrap().1;
    let table = unit.variables.iter().find(|variable| &*variable.name == "weights").unwrap();
    assert_eq!(unit.show_expr(table.default.as_ref().unwrap()), "[[i32; 2]; 2]{[i32; 2]{1, 2}, [i32; 2]{3, 4}}");
}

#[test]
fn places_bases_and_bit_fields_as_the_compiler_does() {
    let source = r#"
struct Empty {};
struct First { double wide; char tail; };
struct Second { int number; };
struct Dynamic { __device__ virtual void f() {} int held; };
struct Both : Empty, First, Second { unsigned low : 3, : 2, high : 9; };
struct Mixed : Second, Dynamic {};
__global__ void k(Both* both, Mixed* mixed) { both->high = mixed->number; }"#;
    let unit = parse_text(source).unwrap().1;
    let fields = |class: &str| {
        let record = unit.records.iter().find(|record| &*record.name == class).unwrap();
        let place =
            |field: &warpmend::ir::Field| (field.offset.unwrap(), field.bits.map(|it| (it.shift, it.width.unwrap())));
        Vec::from_iter(record.fields.iter().map(place))
    };
    assert_eq!(fields("Both"), [(0, None), (8, None), (16, None), (20, Some((0, 3))), (20, Some((5, 9)))]);
    assert_eq!(fields("Mixed"), [(12, None), (8, None)]);
}
