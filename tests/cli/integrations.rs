//! `explain`, `doctor`, completions, the GitHub Action and the pre-commit hook.

use std::fs;

use warpmend::rules::Rule;

use crate::common::{Project, Ran, repository};
use crate::fixtures::{assert_says, barrier, demo};

#[test]
fn explain_prints_each_guide() {
    let project = Project::empty();
    let list = project.expect(0, &["explain"]).stdout;
    for name in Rule::ALL.map(Rule::name).into_iter().chain(["upgrading"]) {
        let guide = fs::read_to_string(repository(&format!("migration-guides/{name}.md"))).unwrap();
        assert_eq!(project.expect(0, &["explain", name]).stdout, guide);
        assert_says(&list, &[name]);
    }
}

#[test]
fn doctor_shows_what_it_found() {
    let project = demo();
    project.write_program("bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 12.4, V12.4.131'");
    let ran = Ran::of(project.command().arg("doctor").env("PATH", project.path().join("bin")));
    assert_eq!(ran.status, Some(0), "{ran:?}");
    assert_says(&ran.stdout, &["clang version", "release 12.4", "git: not found", "with warpmend.toml"]);
}

#[test]
fn bash_completes_options_and_rules() {
    let complete = |words: &str, last: &str| {
        Project::empty().sh(&format!(
            "source <(warpmend completions bash); COMP_WORDS=(warpmend {words} {last}); COMP_CWORD=2
             _warpmend warpmend {last} {words}; echo \"${{COMPREPLY[@]}}\""
        ))
    };
    assert_eq!(complete("apply", "--allow"), "--allow-dirty\n");
    assert_eq!(complete("explain", "div"), "divergent-barrier\n");
}

#[test]
fn the_action_annotates_and_writes_sarif() {
    let project = demo();
    project.write("a $(b)/c.cu", barrier("c"));
    let script = repository("scripts/action.sh");
    let inputs = "INPUT_PATHS=$'reduce.cu\\na $(b)\\n' INPUT_TOOLKIT=12.4 INPUT_ARCH=sm_60 INPUT_BASELINE= INPUT_SARIF_FILE=out.sarif";
    let ran = project.shell(&format!("{inputs} '{}'", script.display()));
    assert_eq!(ran.status, Some(1), "{ran:?}");
    assert_eq!(ran.stdout.lines().filter(|line| line.starts_with("::warning ")).count(), 3);
    assert_says(&project.text("out.sarif"), &["\"ruleId\": \"divergent-barrier\""]);
}

#[test]
fn the_action_passes_on_every_option_of_check() {
    let project = Project::empty();
    project.write_program("bin/warpmend", "#!/bin/sh\necho \"$@\"");
    let (help, action) =
        (project.expect(0, &["check", "-h"]).stdout, fs::read_to_string(repository("action.yml")).unwrap());
    let option = regex::Regex::new(r"(?m)^ +(?:-\w, )?--([\w-]+)( <)?").unwrap();
    let options = Vec::from_iter(option.captures_iter(&help).filter(|found| &found[1] != "help"));
    assert!(options.len() > 15);
    for found in options {
        let (name, variable) = (&found[1], format!("INPUT_{}", found[1].to_uppercase().replace('-', "_")));
        assert_says(&action, &[&format!("\n  {name}:\n"), &format!("{variable}: ${{{{ inputs.{name} }}}}")]);
        let passed =
            project.sh(&format!("PATH=bin:$PATH {variable}=true '{}'", repository("scripts/action.sh").display()));
        assert_says(&passed, &[&format!(" --{name}{} ", if found.get(2).is_some() { "=true" } else { "" })]);
    }
}

#[test]
fn the_hook_stops_a_commit_with_a_finding() {
    let hooks = fs::read_to_string(repository(".pre-commit-hooks.yaml")).unwrap();
    let entry = hooks.lines().find_map(|line| line.strip_prefix("  entry: ")).unwrap();
    let project = Project::of(&[("a.cu", barrier("a"))]).committed();
    project.write_program(".git/hooks/pre-commit", &format!("#!/bin/sh\n{entry}\n"));
    let refused = project.shell("git commit --allow-empty -m next");
    assert_eq!(refused.status, Some(1));
    assert_says(&refused.stderr, &["a.cu:5:5: error[divergent-barrier]"]);
    project.sh("warpmend apply && git commit -am next");
}

#[test]
fn the_action_writes_its_sarif_or_fails() {
    let project = Project::of(&[("p/a.cu", crate::fixtures::CLEAN), ("mine", "kept")]);
    let run =
        |file| project.shell(&format!("cd p; INPUT_SARIF_FILE={file} '{}'", repository("scripts/action.sh").display()));
    assert_eq!(run("new/out.sarif").status, Some(0));
    assert_says(&project.text("p/new/out.sarif"), &["2.1.0"]);
    assert_ne!(run("a.cu/out.sarif").status, Some(0));
    project.sh("ln -s .. p/up");
    assert_eq!((run("up/mine").status, project.text("mine").as_str()), (Some(2), "kept"));
}

#[test]
fn verbose_says_why_a_file_is_skipped_and_a_fix_declined() {
    let project =
        Project::of(&[("a.cu", crate::fixtures::RACE), ("old/b.cu", ""), (".gitignore", "build")]).committed();
    project.write("build/c.cu", "");
    let log = project.expect(1, &["check", "-v", "--exclude", "old"]).stderr;
    assert_says(&log, &["build: git ignores it", "b.cu: it is excluded", "no fix for thread-order in `chain`"]);
    assert_eq!(project.expect(1, &["check", "--exclude", "old"]).stderr, "");
}
