//! `apply --from-toolkit`. `gpu/run.py` runs what it makes of the programs in `gpu/upgrades`.

mod build_files;
mod calls;
mod definitions;
mod libraries;
mod textures;

use crate::common::{Project, repository};
use crate::fixtures::{CLEAN, assert_says, assumed_shuffle};

const UPGRADE: [&str; 3] = ["apply", "--from-toolkit", "8.0"];

/// The text of a file beside a clean kernel, after an upgrade that leaves nothing to do.
#[track_caller]
fn upgraded(name: &str, text: &str) -> String {
    let project = Project::of(&[("kernel.cu", CLEAN), (name, text)]);
    project.expect(0, &UPGRADE);
    project.text(name)
}

/// The upgrade changes no file, and its list of what blocks the build says why.
#[track_caller]
fn assert_refused(name: &str, text: &str, reason: &str) {
    let project = Project::of(&[("kernel.cu", CLEAN), (name, text)]);
    let before = project.contents();
    let summary = project.expect(1, &UPGRADE).stderr;
    assert_says(summary.split_once("Still blocks the build").expect(&summary).1, &[reason]);
    assert!(project.contents() == before, "a file changed");
}

fn old_project() -> Project {
    let main = "texture<float> table;\n\
        __global__ void read(float* out) { *out = tex1Dfetch(table, 0); }\n\
        void run(float* memory) { cudaBindTexture(0, table, memory); read<<<1, 1>>>(memory); }\n";
    Project::of(&[("src/main.cu", main), ("Makefile", "all:\n\tnvcc -arch=sm_20 src/main.cu\n")])
}

#[test]
fn the_programs_for_the_gpu_are_upgraded_whole_and_once() {
    let project = Project::empty();
    project.sh(&format!("cp '{}'/* .", repository("gpu/upgrades").display()));
    assert_says(&project.expect(0, &UPGRADE).stderr, &["Nothing that warpmend knows of still blocks the build"]);
    assert_says(&project.expect(0, &UPGRADE).stderr, &["Nothing to change"]);
}

#[test]
fn the_diff_and_the_series_make_what_apply_makes() {
    let (applied, patched, mailed) = (old_project(), old_project(), old_project().committed());
    applied.expect(0, &UPGRADE);
    patched.sh("warpmend diff --from-toolkit 8.0 | git apply");
    mailed.sh("warpmend diff --from-toolkit 8.0 --patches .series; git am .series/*");
    assert_says(&applied.text("src/legacy_textures.h"), &["Written by warpmend."]);
    assert!(patched.contents() == applied.contents() && mailed.contents() == applied.contents());
}

#[test]
fn the_undo_takes_the_new_header_away() {
    let project = old_project();
    project.expect(0, &UPGRADE);
    project.sh("git apply .warpmend/undo-1.patch");
    assert!(project.contents() == old_project().contents());
}

#[test]
fn one_list_has_all_that_still_blocks_the_build() {
    let project = Project::of(&[
        ("a.cu", assumed_shuffle("a").as_str()),
        ("b.cpp", "void b() {\n  cudaSetDoubleForHost(0);\n  cudaMemcpyToArray();\n  cudaSetDoubleForHost(0);\n}\n"),
        ("Makefile", "all:\n\tnvcc a.cu -lcublas_device\n"),
    ]);
    let summary = project.expect(1, &UPGRADE).stderr;
    let (before, list) = summary.split_once("Still blocks the build with CUDA 13.0").expect(&summary);
    assert_says(list, &["where: b.cpp:2, b.cpp:4\n    to do: delete the call", "where: Makefile:2"]);
    assert_says(before, &["b.cpp:3"]);
    assert!(!list.contains("b.cpp:3") && !before.contains("b.cpp:2"), "{summary}");
}

#[test]
fn a_plain_run_points_to_the_upgrade_in_one_line() {
    let project = old_project();
    let line = "CUDA 13.0 has removed what this tree uses in 3 places";
    assert_says(project.expect(0, &["check"]).stdout.lines().last().unwrap(), &[line, "--from-toolkit"]);
    assert_says(project.expect(0, &["apply"]).stderr.lines().last().unwrap(), &[line]);
    assert!(project.contents() == old_project().contents());
    project.expect(0, &UPGRADE);
    assert!(!project.expect(0, &["check"]).stdout.contains("has removed"));
}

#[test]
fn line_ends_and_a_byte_order_mark_are_kept() {
    let text = old_project().text("src/main.cu");
    let odd = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    assert_eq!(upgraded("a.cu", &odd(&text)), odd(&upgraded("a.cu", &text)));
    let makefile = "SMS = 30 \\\n  35\nall:\n\tnvcc $(foreach s,$(SMS),-gencode arch=compute_$(s),code=sm_$(s))\n";
    assert_eq!(upgraded("Makefile", &odd(makefile)), odd(&upgraded("Makefile", makefile)));
}

#[test]
fn a_file_or_link_of_the_headers_name_is_not_written() {
    for script in ["echo '// Ours.' > src/legacy_textures.h", "ln -s ../.elsewhere src/legacy_textures.h"] {
        let project = old_project();
        project.sh(script);
        assert_ne!(project.run(&UPGRADE).status, Some(0));
        assert_eq!(project.text("src/main.cu"), old_project().text("src/main.cu"));
        assert!(!project.path().join(".elsewhere").exists());
    }
}

#[test]
fn a_start_that_is_too_new_does_not_pass_for_a_tree_that_builds() {
    let summary = old_project().run(&["apply", "--from-toolkit", "12.4"]).stderr;
    assert_says(&summary, &["2 places did not compile at the upgrade's start either"]);
}
