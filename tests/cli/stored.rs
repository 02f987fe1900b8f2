//! What release 0.1.0 wrote or read still opens whole. That release made the files of `testdata/stored-0.1.0`.

use crate::common::{Project, repository};
use crate::fixtures::assert_says;

fn stored(name: &str) -> Vec<u8> {
    std::fs::read(repository("testdata/stored-0.1.0").join(name)).unwrap()
}

fn sources() -> Project {
    Project::of(&["reduce.cu", "stencil.cu"].map(|name| (name, stored(name))))
}

#[test]
fn a_baseline() {
    let project = sources();
    project.write("baseline.json", stored("baseline.json"));
    let summary = project.expect(0, &["check", "--baseline", "baseline.json"]).stdout;
    assert!(summary.contains("5 in the baseline") && !summary.contains("stale"), "{summary}");
    project.expect(0, &["check", "--write-baseline", "baseline.json"]);
}

#[test]
fn a_configuration_with_every_key() {
    let project = sources();
    project.write("warpmend.toml", stored("every-key.toml"));
    project.write("include/empty.h", "");
    project.write("third_party/copy.cu", stored("reduce.cu"));
    project.write("build/compile_commands.json", r#"[{"directory": "..", "file": "reduce.cu", "command": "nvcc"}]"#);
    let short = project.expect(1, &["check", "--format", "short"]);
    let places = |text: &str| Vec::from_iter(text.lines().map(|line| line.split("]: ").next().unwrap().to_owned()));
    assert_eq!(places(&short.stdout), places(&String::from_utf8(stored("every-key.txt")).unwrap()));
    assert_says(&short.stderr, &["from CUDA 8.0 on sm_60 to CUDA 12.4 on sm_80"]);
}

#[test]
fn a_journal() {
    // The run was killed between its two files.
    let project = sources();
    project.write(".warpmend/journal", stored("journal"));
    project.expect(0, &["apply", "--resume"]);
    assert_eq!(project.found("rule", &[]), ["legacy-intrinsic", "thread-order"]);

    project.write("stencil.cu", stored("stencil.cu"));
    project.write(".warpmend/journal", stored("journal"));
    project.expect(0, &["apply", "--rollback"]);
    assert!(project.contents() == sources().contents());
}
