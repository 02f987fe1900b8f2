//! Thrust and CUB.

use super::{UPGRADE, assert_refused, upgraded};
use crate::common::Project;
use crate::fixtures::assert_says;

#[test]
fn a_header_is_added_only_where_nothing_may_bring_it_in() {
    let user = "void f(int* p) { thrust::host_vector<int> v; thrust::reduce(p, p); }\n";
    let lacking = format!("#include <thrust/device_vector.h>\n#include <stdio.h>\n{user}");
    assert_eq!(upgraded("a.cu", &lacking), lacking.replace("void f", "#include <thrust/host_vector.h>\nvoid f"));
    let unknown = lacking.replace("stdio.h", "cusp/array1d.h");
    assert_eq!(upgraded("a.cu", &unknown), unknown);
}

#[test]
fn removed_classes_are_replaced_or_reported() {
    let functor = "struct Twice : thrust::unary_function<int, int> {};\n";
    assert_says(&upgraded("a.cu", functor), &["struct Twice : LegacyUnaryFunction<int, int>"]);
    assert_refused("a.cu", "cub::CountingInputIterator<int> first(0);\n", "counting_iterator");
    assert_refused("a.cu", "using thrust::identity;\n", "a `using`");
}

#[test]
fn a_copy_in_the_tree_and_an_arm_for_older_releases_are_left_alone() {
    let user = "#include \"cub/operators.cuh\"\n__global__ void k(int* p) { *p = cub::Sum()(1, 2); }\n";
    let copy = "namespace cub { struct Sum { __device__ int operator()(int, int); }; }\n";
    let guarded = "#if CUB_VERSION < 200800\nusing Add = cub::Sum;\n#endif\n";
    let project = Project::of(&[("a.cu", user), ("cub/operators.cuh", copy), ("b.cu", guarded)]);
    assert_says(&project.expect(0, &UPGRADE).stderr, &["Nothing to change"]);
}
