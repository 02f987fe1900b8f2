//! What git tracks, ignores, converts and nests.

use crate::common::{Project, entries};
use crate::fixtures::{assert_says, barrier};

#[test]
fn all_that_git_tracks_is_read_and_what_it_ignores_is_not() {
    let project = Project::of(&[("gpu/build_tools/a.cu", barrier("a")), ("gpu/.ci/b.cu", barrier("b"))]).committed();
    project.write(".gitignore", "build*");
    project.write("gpu/.ignore", "*.cu");
    project.write("gpu/warpmend.toml", "");
    for (path, name) in [("gpu/build/made.cu", "made"), ("gpu/build_tools/made.cu", "made"), ("gpu/new.cu", "new")] {
        project.write(path, barrier(name));
    }
    assert_eq!(project.found("function", &["gpu"]), ["b", "a", "new"]);
    assert_eq!(entries(&project.report(&["gpu"]), "unanalyzed").len(), 0);
    assert_eq!(project.found("function", &["gpu/build"]), ["made"]);
}

#[test]
fn work_that_git_was_told_not_to_watch_is_protected() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let project = Project::of(&[("a.cu", barrier("a"))]).committed();
        project.sh(&format!("git update-index {flag} a.cu"));
        project.sh("warpmend apply && git apply .warpmend/undo-1.patch");
        assert_eq!(project.text("a.cu"), barrier("a"));
        project.sh("echo '// mine' >> a.cu");
        project.refuses(&["apply"], &["uncommitted", "a.cu"]);
    }
}

#[test]
fn a_hard_link_that_is_excluded_or_ignored_keeps_its_text() {
    let project = Project::of(&[("a.cu", barrier("a")), (".gitignore", "backup.cu".into())]);
    project.sh("ln a.cu backup.cu && ln a.cu excluded.cu && ln a.cu twin.cu");
    let project = project.committed();
    project.expect(0, &["apply", "--exclude", "excluded.cu"]);
    assert_eq!([project.text("backup.cu"), project.text("excluded.cu")], [barrier("a"), barrier("a")]);
    project.sh("test a.cu -ef twin.cu");
}

#[test]
fn the_work_tree_of_another_branch_is_edited_only_by_name() {
    let project = Project::of(&[("a.cu", barrier("a"))]).committed();
    project.sh("git worktree add -q other && warpmend apply");
    assert_eq!(project.text("other/a.cu"), barrier("a"));
    project.expect(0, &["apply", "other"]);
    assert_eq!(project.text("other/a.cu"), project.text("a.cu"));
}

#[test]
fn a_submodule_gets_its_own_series() {
    let library = Project::of(&[("l.cu", barrier("l"))]).committed();
    let project = Project::of(&[("a.cu", barrier("a"))]).committed();
    project.sh(&format!(
        "git -c protocol.file.allow=always submodule -q add '{}' lib && git commit -qm lib",
        library.path().display()
    ));
    assert_says(&project.expect(1, &["diff", "--patches", ".series"]).stderr, &["`git am` in lib to .series/lib"]);
    project.sh("git am .series/*.patch && git -C lib am \"$PWD\"/.series/lib/*.patch && warpmend check");
}

#[test]
fn patches_apply_where_git_converts_line_ends() {
    for way in ["warpmend diff --patches .s; git am .s/*", "warpmend diff | git apply", "warpmend apply"] {
        let project =
            Project::of(&[("a.cu", barrier("a")), (".gitattributes", "*.cu text eol=crlf".into())]).committed();
        project.sh(&format!("rm a.cu && git checkout -q . && {{ {way}; }} && warpmend check"));
        let text = project.text("a.cu");
        assert_eq!(text.matches("\r\n").count(), text.lines().count(), "{way}");
    }
}

#[test]
fn a_diff_with_files_above_the_folder_is_never_applied_in_part() {
    let project = Project::of(&[("src/a.cu", barrier("a")), ("b.cu", barrier("b"))]).committed();
    project.sh("cd src && ! warpmend diff .. | git apply && git diff --quiet");
}

#[test]
fn paths_for_ci_start_at_the_top_of_the_repository() {
    let project = Project::of(&[("gpu/a.cu", barrier("a")), ("gpu/warpmend.toml", String::new())]).committed();
    for (format, path) in [("github", "file=gpu/a.cu"), ("gitlab", "\"gpu/a.cu\""), ("sarif", "\"uri\": \"gpu/a.cu\"")]
    {
        assert_says(&project.shell(&format!("cd gpu && warpmend check --format {format}")).stdout, &[path]);
    }
}

#[test]
fn sarif_has_what_github_requires_and_no_empty_fix() {
    let source = "#include <cooperative_groups.h>\n\
                  __global__ void k(int n) { if (blockIdx.x < n) cooperative_groups::this_grid().sync(); }\n";
    let sarif = Project::of(&[("a.cu", source)]).expect(1, &["check", "--format", "sarif"]).stdout;
    assert_says(&sarif, &["fullDescription", "primaryLocationLineHash"]);
    assert!(!sarif.contains("\"artifactChanges\": []"));
}
