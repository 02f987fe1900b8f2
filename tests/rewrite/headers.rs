//! Where `cooperative_groups.h` goes, and where it may not.

use crate::common::Project;
use crate::kernel;

const HELPER: &str = "__device__ inline int across(int x) { return __shfl_xor(x, 1); }\n";
const INCLUDE: &str = "#include <cooperative_groups.h>\n";

/// The helper's header after `apply`. `includer` is how `main.cu` takes it.
fn header_after(header: &str, includer: &str, flags: &[&str]) -> String {
    let main = format!("{includer}\n{}", kernel(" out[threadIdx.x] = across(in[threadIdx.x]); ", "64"));
    let project = Project::of(&[("main.cu", &*main), ("across.h", header)]);
    assert_eq!(project.run(&[&["apply"], flags].concat()).status, Some(0));
    project.text("across.h")
}

#[test]
fn the_include_follows_the_banner_and_the_guard() {
    let opening = "/* Licence. */\n\n#ifndef ACROSS_H\n#define ACROSS_H\n";
    let text = header_after(&format!("{opening}#define size 4\n{HELPER}#endif\n"), "#include \"across.h\"", &[]);
    assert!(text.starts_with(&format!("{opening}{INCLUDE}#define size 4\n")), "{text}");
}

#[test]
fn a_header_that_a_host_compiler_reads_includes_it_only_for_nvcc() {
    let text =
        header_after(&format!("#pragma once\n#ifdef __CUDACC__\n{HELPER}#endif\n"), "#include \"across.h\"", &[]);
    assert!(text.starts_with(&format!("#pragma once\n#ifdef __CUDACC__\n{INCLUDE}#endif\n")), "{text}");
}

#[test]
fn a_header_that_cannot_take_it_gets_intrinsics() {
    let ways: [(&str, &[&str]); 4] = [
        ("#ifndef __CUDA_ARCH__\n#define __ldg(p) (*(p))\n#endif\n#include \"across.h\"", &[]),
        ("extern \"C\" {\n#include \"across.h\"\n}", &[]),
        ("#define T float\n#include \"across.h\"", &[]),
        ("#include \"across.h\"", &["-Dsize=64"]),
    ];
    for (includer, flags) in ways {
        assert_eq!(
            header_after(HELPER, includer, flags),
            HELPER.replace("__shfl_xor(", "__shfl_xor_sync(0xffffffffu, ")
        );
    }
}

#[test]
fn an_old_dialect_gets_intrinsics() {
    let main = kernel(" out[threadIdx.x] = __ballot(in[threadIdx.x]); ", "64");
    let project = Project::of(&[("main.cu", &*main), ("Makefile", "NVCCFLAGS = -std=c++11\n")]);
    assert_eq!(project.run(&["apply"]).status, Some(0));
    assert_eq!(project.text("main.cu"), main.replace("__ballot(", "__ballot_sync(0xffffffffu, "));
}
