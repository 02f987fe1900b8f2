//! `build-flags`

use super::{UPGRADE, assert_refused, upgraded};
use crate::common::Project;
use crate::fixtures::CLEAN;

/// In `marked`, each `«old|new»` is an edit.
#[track_caller]
fn assert_edits(name: &str, marked: &str) {
    let edit = regex::Regex::new("«([^|]*)\\|([^»]*)»").unwrap();
    assert_eq!(upgraded(name, &edit.replace_all(marked, "$1")), edit.replace_all(marked, "$2"));
}

#[test]
fn makefiles() {
    assert_edits(
        "Makefile",
        "# nvcc -arch=sm_20
SMS ?= «30 35|90» 75
FLAGS := $(foreach sm,$(SMS),-gencode arch=compute_$(sm),code=sm_$(sm))
FLAGS += -gencode arch=compute_«20|90»,code=sm_«20|90»«
FLAGS += -gencode arch=compute_52,code=sm_52|»
FLAGS += -gencode arch=compute_80,code=sm_80
JOBS = 20 30
a.o: a.cu
\t@echo built for sm_20
\tnvcc -arch sm_«13|90» -c a.cu
\tnvcc -arch=compute_«60|90» -code=sm_«70|90» -c a.cu
",
    );
}

#[test]
fn cmake() {
    assert_edits(
        "CMakeLists.txt",
        "set(CMAKE_CUDA_ARCHITECTURES «35 60|90»)
set_target_properties(a PROPERTIES CUDA_ARCHITECTURES \"«52;61|90»;86\")
list(APPEND CUDA_NVCC_FLAGS -gencode arch=compute_«30|90»,code=sm_«30|90»)
set(FLAG -arch=sm_«20|90» CACHE STRING \"such as sm_13 or sm_20\")
if(CUDA_VERSION VERSION_LESS 9.0)
  list(APPEND CUDA_NVCC_FLAGS -gencode arch=compute_20,code=sm_20)
endif()
",
    );
}

#[test]
fn python_and_shell() {
    assert_edits(
        "setup.py",
        "os.environ['TORCH_CUDA_ARCH_LIST'] = '«6.0;7.0|9.0»;8.0'
nvcc = ['-O3', '-gencode', 'arch=compute_«35|90»,code=sm_«35|90»'«, '-gencode', 'arch=compute_50,code=sm_50'|»]
",
    );
    assert_edits("build.sh", "for sm in «30 35|90»; do\n  nvcc -arch=sm_$sm a.cu\ndone\n");
}

#[test]
fn each_target_takes_a_place_in_a_list() {
    let project = Project::of(&[("a.cu", CLEAN), ("CMakeLists.txt", "set(CMAKE_CUDA_ARCHITECTURES 35 60)\n")]);
    project.expect(0, &[&UPGRADE[..], &["--arch", "sm_80,sm_90a"]].concat());
    assert_eq!(project.text("CMakeLists.txt"), "set(CMAKE_CUDA_ARCHITECTURES 80 90a)\n");
}

#[test]
fn what_is_not_plain_is_reported() {
    assert_refused("Makefile", "GPU = sm_35\n", "it is not plain how this reaches nvcc");
    let branching = "SM = 35\nifeq ($(SM),35)\nFLAGS = -DKEPLER\nendif\nFLAGS += -arch=sm_$(SM)\n";
    assert_refused("Makefile", branching, "the build also branches on this value");
    assert_refused(
        "Makefile",
        "ifeq ($(CUDA_VER),$(OLD))\nFLAGS = -arch=sm_20\nendif\n",
        "a test of the toolkit's version",
    );
}

#[test]
fn lines_that_each_add_one_entry_go_whole() {
    assert_edits(
        "Makefile",
        "GPUS := -gencode arch=compute_«35|90»,code=sm_«35|90» # one
«GPUS += -gencode arch=compute_50,code=sm_50 # two
|»GPUS += -gencode arch=compute_80,code=sm_80 # three
«GPUS += -gencode arch=compute_60,code=sm_60 # four
|»OTHER += -gencode arch=compute_«60|90»,code=sm_«60|90»
",
    );
}

#[test]
fn an_arm_for_one_gpu_keeps_that_gpu() {
    let arm = |sm| format!("ifeq ($(GPU_ARCH),{sm})\nFLAGS = -arch=sm_{sm} -DSM{sm}\nendif\n");
    assert_refused("Makefile", &(arm(20) + &arm(35)), "none for a newer one");
    assert_edits("Makefile", &(arm(35) + &arm(80)));
    let with_default = "if(KEPLER)\n  set(CUDA_ARCH_BIN 3.5)\nelseif(USE_SM_80)\n  set(CUDA_ARCH_BIN 8.0)\nelse()\n  set(CUDA_ARCH_BIN «5.2|9.0»)\nendif()\n";
    assert_edits("CMakeLists.txt", with_default);
    assert_edits("Makefile", "ifeq ($(OS_ARCH),32)\nFLAGS = -arch=sm_«20|90»\nendif\n");
}

#[test]
fn a_bound_is_not_taken_for_a_target() {
    let text = "set(OLDEST_ARCH 50)\nif(GIVEN LESS OLDEST_ARCH)\n  set(CUDA_ARCH_BIN ${OLDEST_ARCH})\nendif()\n";
    assert_refused("CMakeLists.txt", text, "the build also branches on this value");
}

#[test]
fn an_option_that_ptxas_refuses_is_dropped() {
    assert_edits(
        "build.sh",
        "nvcc« -Xptxas -abi=no|» a.cu\nnvcc -Xptxas \"«-abi=no |»-v\" a.cu\nnvcc -Xptxas=-v«,-abi=no|» a.cu\n",
    );
}

#[test]
fn an_option_gets_its_new_name_and_a_longer_word_is_no_option() {
    assert_edits("Makefile", "FLAGS += «-po |-»maxrregcount=16 -lnppial\n");
}

#[test]
fn a_comment_silences_a_statement() {
    assert_edits(
        "Makefile",
        "# warpmend: allow(build-flags) the old cluster\nOLD = -arch=sm_20\nNEW = -arch=sm_«20|90»\n",
    );
}

#[test]
fn the_dialect_rises_only_where_a_header_needs_it() {
    let makefile = "CXXFLAGS = -std=c++11\nFLAGS = -std=c++11\nall:\n\tnvcc $(FLAGS) a.cu\n";
    assert_eq!(upgraded("Makefile", makefile), makefile);
    let project =
        Project::of(&[("a.cu", format!("#include <thrust/sort.h>\n{CLEAN}").as_str()), ("Makefile", makefile)]);
    project.expect(0, &UPGRADE);
    assert_eq!(project.text("Makefile"), makefile.replace("\nFLAGS = -std=c++11", "\nFLAGS = -std=c++17"));
}
