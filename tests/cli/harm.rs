//! Neither a slip of the hand nor anything in a checkout costs a file, runs a command or shows a secret.

use crate::common::Project;
use crate::fixtures::{assert_says, barrier};

const OUTPUTS: [&str; 3] = ["check --write-baseline", "diff --html", "diff --patches"];

/// A repository in `p`, beside files that are none of its business.
fn with_neighbours() -> Project {
    let project = Project::of(&[("p/a.cu", barrier("a")), ("secret", "TOKEN = it's SECRET\n".into())]);
    project.write("secret.json", r#"["SECRET"]"#);
    project.write("elsewhere/empty", "");
    project.sh("cd p && git init -q && git add -A && git commit -qm start && echo '# SECRET' > .git/token");
    project
}

#[test]
fn an_output_replaces_only_its_own_kind() {
    let project = Project::of(&[("a.cu", barrier("a")), ("empty.cu", String::new()), ("data.json", "{}".into())]);
    for command in OUTPUTS {
        for file in ["a.cu", "empty.cu", "data.json"] {
            project.refuses(&Vec::from_iter(command.split(' ').chain([file])), &[file, "holds something else"]);
        }
    }
    for _ in 0..2 {
        project.expect(0, &["check", "--write-baseline", "known"]);
        project.expect(1, &["diff", "--html", "page"]);
    }
}

#[test]
fn an_output_follows_no_link_out_of_the_checkout() {
    let project = with_neighbours();
    project.sh(
        "cd p && ln -s ../elsewhere folder && ln -s ../elsewhere/empty file && ln -s ../new dangling && ln -s .git g",
    );
    let before = project.contents();
    for command in OUTPUTS {
        for path in ["folder/new", "file", "dangling", "g/new", ".git/new", "missing/../folder/new"] {
            assert_eq!(
                project.shell(&format!("cd p && warpmend {command} {path}")).status,
                Some(2),
                "{command} {path}"
            );
        }
    }
    assert!(project.contents() == before);
    project.sh("cd p && mkdir real && ln -s real inside && warpmend check --write-baseline inside/b.json");
    project.sh("cd p && warpmend check --write-baseline ../elsewhere/b.json");
}

#[test]
fn no_file_from_outside_is_shown() {
    let database = |arguments: &str| {
        format!(
            r#"echo '[{{"directory": ".", "file": "a.cu", "command": "nvcc {arguments}"}}]' > compile_commands.json"#
        )
    };
    let includes = |name: &str| {
        format!(
            "echo 'SECRET(1)' > {name}; printf '__global__ void k() {{ if (\\n#include \"{name}\"\\n) __syncthreads(); }}' > b.cu"
        )
    };
    for (setup, flags) in [
        ("ln -s ../secret warpmend.toml".to_owned(), ""),
        ("ln -s .git/token warpmend.toml".to_owned(), ""),
        ("echo 'compile-db = \"../secret.json\"' > warpmend.toml".to_owned(), ""),
        ("ln -s ../secret.json compile_commands.json".to_owned(), "-p ."),
        ("ln -s ../secret.json known.json".to_owned(), "--baseline known.json"),
        (database("@../secret"), "-p ."),
        (database("--options-file /dev/zero"), "-p ."),
        (includes("../key"), ""),
        (includes(".git/key"), ""),
        ("ln -s /dev/zero .gitignore; ln -s /dev/zero Makefile".to_owned(), ""),
    ] {
        let ran = with_neighbours().shell(&format!("cd p; {setup}; warpmend check -v {flags} 2>&1"));
        assert!(matches!(ran.status, Some(1 | 2)) && !ran.stdout.contains("SECRET"), "{setup}\n{ran:?}");
    }
}

#[test]
fn a_macro_names_no_file_of_the_machine_even_with_no_temporary_folder() {
    let project = with_neighbours();
    let test = format!("#if __has_include(\"{}/secret\")\n{}#endif\n", project.path().display(), barrier("a"));
    project.write("p/a.cu", test);
    assert_says(&project.sh("cd p; TMPDIR=/missing warpmend check"), &["No findings", "1 in inactive code"]);
}

#[test]
fn a_build_outside_the_checkout_is_still_used() {
    let project = with_neighbours();
    project.write(
        "p/a.cu",
        format!("#include <on.h>\n{}#if __ON && MODE\n{}#endif\n", crate::fixtures::CLEAN, barrier("a")),
    );
    project.write("elsewhere/on.h", "#define __ON 1");
    project.write("elsewhere/flags", "-I. -DMODE");
    project.write(
        "elsewhere/compile_commands.json",
        r#"[{"directory": ".", "file": "../p/a.cu", "command": "nvcc @flags"}]"#,
    );
    project.write("p/warpmend.toml", "compile-db = '../elsewhere'");
    assert_eq!(project.found("function", &["p"]), ["a"]);
}

#[test]
fn the_settings_of_a_repository_run_no_command() {
    let project = Project::of(&[("a.cu", barrier("a")), (".gitattributes", "*.cu filter=f diff=f".into())]).committed();
    project.write_program(".git/hooks/post-index-change", "#!/bin/sh\ntouch ran");
    project
        .sh("for key in filter.f.clean filter.f.smudge filter.f.process diff.f.textconv core.fsmonitor core.pager; do
                  git config $key 'touch ran; cat'; done; touch -d '1 hour' a.cu");
    project.expect(1, &["diff", "--patches", "series"]);
    project.expect(0, &["apply"]);

    // A partial clone fetches an object that it lacks.
    let clone = Project::of(&[("a.cu", barrier("a"))]).committed();
    clone.sh("rm -f .git/objects/$(git rev-parse HEAD:a.cu | sed 's,..,&/,') && git config remote.o.promisor true
              git config remote.o.url 'ext::touch ran' && git config protocol.ext.allow always");
    clone.expect(2, &["apply"]);
    assert!(!project.path().join("ran").exists() && !clone.path().join("ran").exists());
}

#[test]
fn no_text_of_the_checkout_commands_a_terminal_or_a_runner() {
    let source = "__global__ void k() {\n  if (threadIdx.x < sizeof(\"\x1b[2J ##[error]\")) __syncthreads();\n}\n";
    let project = Project::of(&[("::notice::.cu", source)]);
    for setup in ["true", r#"echo 'define = ["\n::notice::x"]' > warpmend.toml"#] {
        for format in ["human", "short", "github"] {
            let log = project.shell(&format!("{setup}; warpmend check --format {format} 2>&1")).stdout;
            let commands = log.lines().any(|line| line.trim_start().starts_with("::notice"));
            assert!(!commands && !log.contains('\x1b') && !log.contains("##["), "{log}");
            assert_says(&log, &["notice"]);
        }
    }
}
