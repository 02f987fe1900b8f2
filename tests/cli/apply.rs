//! `apply`: git, links, permissions and the summary.

use crate::common::Project;
use crate::fixtures::{assert_says, barrier, demo, shuffle};

fn two_files() -> Project {
    Project::of(&[("a.cu", barrier("a")), ("sub/b.cu", shuffle("b"))])
}

#[test]
fn the_summary_accounts_for_every_finding_and_says_what_to_run() {
    let project = demo().committed();
    let summary = project.expect(1, &["apply", "--arch", "sm_80"]).stderr;
    assert_says(&summary, &["Fixed 3 findings in 3 functions of 2 files", "Held back 1 finding on assumptions"]);
    assert_says(&summary, &["Left for a person: 1 finding", "stencil.cu:", "0 unanalyzed"]);
    assert_says(&summary, &["warpmend diff --accept-assumptions --arch sm_80"]);
    assert_eq!(project.sh("git status --short --ignored"), " M reduce.cu\n M stencil.cu\n");
}

#[test]
fn uncommitted_work_is_not_touched_unless_allowed() {
    for spoil in ["echo >> a.cu", "echo >> a.cu && git add a.cu", "git rm -q --cached a.cu && git commit -qm out"] {
        let project = two_files().committed();
        project.sh(spoil);
        project.refuses(&["apply"], &["uncommitted", "a.cu", "--allow-dirty"]);
        let before = project.bytes("a.cu");
        project.expect(0, &["apply", "sub"]);
        project.expect(0, &["apply", "--allow-dirty"]);
        project.sh("git apply .warpmend/undo-1.patch");
        assert_eq!(project.bytes("a.cu"), before);
    }
}

#[test]
fn outside_git_each_run_saves_a_patch_that_undoes_it() {
    let project = two_files();
    assert_says(&project.expect(0, &["apply", "a.cu"]).stderr, &["git apply .warpmend/undo-1.patch"]);
    project.expect(0, &["apply"]);
    assert_says(&project.expect(0, &["apply"]).stderr, &["Nothing to change"]);
    assert_eq!(project.sh("ls .warpmend"), "undo-1.patch\nundo-2.patch\n");
    project.sh("patch -p1 < .warpmend/undo-2.patch && git apply .warpmend/undo-1.patch");
    assert!(project.contents() == two_files().contents());
}

#[test]
fn permissions_and_links_survive() {
    let project = two_files();
    project.sh("chmod 750 a.cu && ln -s a.cu soft.cu && ln sub/b.cu hard.txt");
    project.expect(0, &["apply"]);
    assert_ne!(project.text("soft.cu"), barrier("a"));
    assert_ne!(project.text("hard.txt"), shuffle("b"));
    assert_eq!(project.sh("stat -c %a a.cu && readlink soft.cu && test hard.txt -ef sub/b.cu"), "750\na.cu\n");
}

#[test]
fn attributes_and_access_lists_survive() {
    // Linux's form of `user::rw- user:1234:rw- group::--- mask::rw- other::---`.
    let entries = [(0x01, 6, !0), (0x02, 6, 1234), (0x04, 0, !0), (0x10, 6, !0), (0x20, 0, !0)];
    let words = entries.into_iter().flat_map(|(tag, rights, id): (u32, u32, u32)| [tag | rights << 16, id]);
    let list = Vec::from_iter([2].into_iter().chain(words).flat_map(u32::to_le_bytes));
    let project = two_files();
    let [listed, folder, plain] = ["a.cu", "sub", "sub/b.cu"].map(|name| project.path().join(name));
    xattr::set(&listed, "system.posix_acl_access", &list).unwrap();
    xattr::set(&listed, "user.origin", b"mine").unwrap();
    xattr::set(&folder, "system.posix_acl_default", &list).unwrap();
    project.expect(0, &["apply"]);
    assert_eq!(xattr::get(&listed, "system.posix_acl_access").unwrap(), Some(list));
    assert_eq!(xattr::get(&listed, "user.origin").unwrap(), Some(b"mine".to_vec()));
    assert_eq!(xattr::get(&plain, "system.posix_acl_access").unwrap(), None);
}

#[test]
fn a_read_only_file_stops_the_whole_change() {
    let project = two_files();
    project.sh("chmod a-w sub/b.cu");
    project.refuses(&["apply"], &["b.cu is read-only"]);
}

#[test]
fn nothing_outside_the_root_is_edited() {
    let outside =
        [("lib/included.h", shuffle("included")), ("lib/soft.cu", shuffle("soft")), ("lib/hard.cu", shuffle("hard"))];
    let project = Project::of(&outside);
    project.write("app/main.cu", format!("#include \"../lib/included.h\"\n{}", barrier("a")));
    project.sh("cd app && touch warpmend.toml && ln -s ../lib folder && ln -s ../lib/soft.cu . && ln ../lib/hard.cu .");
    for paths in [".", "soft.cu", "folder", ". ../lib"] {
        project.shell(&format!("cd app && warpmend apply --accept-assumptions {paths}"));
        for (name, text) in &outside {
            assert_eq!(&project.text(name), text, "apply {paths}");
        }
    }
    assert!(!project.text("app/main.cu").contains(&barrier("a")));
}

#[test]
fn its_state_folder_may_not_be_a_link() {
    let project = two_files();
    project.sh("ln -s sub .warpmend");
    project.refuses(&["apply"], &[".warpmend is a link"]);
}

#[test]
fn two_runs_do_not_write_at_once() {
    let project = two_files();
    let other = std::fs::File::open(project.path()).unwrap();
    other.lock().unwrap();
    project.refuses(&["apply"], &["another `warpmend apply`"]);
}
