//! The project root, the paths given, and `warpmend.toml`.

use crate::common::{Project, Ran, entries};
use crate::fixtures::{CLEAN, assert_says, assumed_shuffle, barrier, shuffle};

#[test]
fn the_file_sets_options_and_the_command_line_overrides_it() {
    let guarded = format!("#include <on.h>\n#if ON && LEVEL == 2\n{}#endif\n", shuffle("b"));
    let project = Project::of(&[("a.cu", barrier("a")), ("b.cu", guarded), ("old/c.cu", barrier("c"))]);
    project.write("x/on.h", "#define ON 0\n");
    project.write("y/on.h", "#define ON 1\n");
    project.write(
        "warpmend.toml",
        r#"version = 1
        include = ["y"]
        define = ["LEVEL=2"]
        exclude = ["old/**"]
        ignore = ["divergent-barrier"]
        toolkit = "11.8"
        arch = ["sm_60"]
        style = "intrinsics""#,
    );
    assert_eq!(project.found("function", &[]), ["b"]);
    assert_eq!(project.found("level", &[]), ["warning"]);
    assert_eq!(project.found("level", &["--arch", "sm_80"]), ["error"]);
    assert_eq!(project.found("function", &["--select", "divergent-barrier"]), ["a"]);
    assert_eq!(project.found("function", &["-I", "x"]), [""; 0]);
    assert_says(&project.expect(1, &["diff"]).stdout, &["__shfl_xor_sync("]);
    assert_says(&project.expect(1, &["diff", "--style", "groups"]).stdout, &["tiled_partition"]);
}

#[test]
fn a_broken_file_is_refused_by_name() {
    let project = Project::of(&[("a.cu", CLEAN)]);
    for (text, word) in [
        ("selct = []", "unknown field `selct`"),
        ("[kernel.k]\nblock = 32", "unknown field `block`"),
        ("version = 2\nlater = true", "format version 2"),
        ("select = [\"barier\"]", "unknown rule `barier`"),
        ("assume = [\"hole-warps\"]", "unknown variant `hole-warps`"),
        ("toolkit = 12.4", "quoted string"),
        ("block-shapes = [[64, 32]]", "1024 threads"),
        ("select = [", "line 1"),
    ] {
        project.write("warpmend.toml", text);
        project.refuses(&["apply"], &["warpmend.toml", word]);
    }
}

#[test]
fn a_file_with_a_bom_and_crlf_is_read() {
    let project = Project::of(&[("a.cu", barrier("a"))]);
    project.write("warpmend.toml", "\u{feff}version = 1\r\nignore = [\"divergent-barrier\"]\r\n");
    project.expect(0, &["check"]);
}

fn assumption_ids(project: &Project) -> String {
    entries(&project.report(&[]), "findings")[0]["fix"]["assumption_ids"].to_string()
}

#[test]
fn an_assumption_is_accepted_for_one_kernel_or_for_the_project() {
    let project = Project::of(&[("a.cu", assumed_shuffle("a")), ("b.cu", assumed_shuffle("b"))]);
    let ids = assumption_ids(&project);
    assert_says(&project.expect(1, &["apply"]).stderr, &["Held back 2 findings", "--accept-assumptions"]);

    project.expect(0, &["diff", "--assume", "callers"]);
    project.expect(1, &["diff", "--assume", "callers", "--assume", "unseen-body"]);

    project.write("warpmend.toml", format!("[kernel.a]\nassume = {ids}"));
    project.expect(1, &["apply"]);
    assert_eq!(project.found("function", &[]), ["b"]);

    project.write("warpmend.toml", format!("assume = {ids}"));
    project.expect(0, &["apply"]);
}

#[test]
fn a_shared_callee_needs_the_assumption_for_each_of_its_kernels() {
    let kernel = |name| assumed_shuffle(name).replace("__shfl_xor(", "swap(");
    let source =
        format!("__device__ int swap(int v, int m) {{ return __shfl_xor(v, m); }}\n{}{}", kernel("a"), kernel("b"));
    let project = Project::of(&[("a.cu", source)]);
    let ids = assumption_ids(&project);
    project.write("warpmend.toml", format!("kernel.a.assume = {ids}"));
    project.expect(0, &["diff"]);
    project.write("warpmend.toml", format!("kernel.a.assume = {ids}\nkernel.b.assume = {ids}"));
    project.expect(1, &["diff"]);
}

#[test]
fn a_stated_block_shape_lets_a_fix_use_a_tile() {
    let of_any_size = |name| shuffle(name).replace("1, 64>>>", "1, *out>>>");
    let project = Project::of(&[("a.cu", of_any_size("a")), ("b.cu", of_any_size("b"))]);
    let tiles = || project.expect(1, &["diff"]).stdout.matches("tiled_partition").count();
    assert_eq!(tiles(), 0);
    project.write("warpmend.toml", "[kernel.b]\nblock-shapes = [128]");
    assert_eq!(tiles(), 1);
    project.write("warpmend.toml", "block-shapes = [64, [96, 1]]");
    assert_eq!(tiles(), 2);
}

#[test]
fn context_comes_from_the_root_and_paths_are_relative_to_the_current_folder() {
    let header = "__device__ void wait() { __syncthreads(); }\n";
    let user = format!("#include \"../lib/wait.h\"\n{}", barrier("a").replace("__syncthreads()", "wait()"));
    let files = [("lib/wait.h", header), ("src/a.cu", &user), ("src/other.cu", &barrier("other"))];
    let configured = Project::of(&files);
    configured.write("warpmend.toml", "");
    for project in [configured, Project::of(&files).committed()] {
        let ran =
            Ran::of(project.command().current_dir(project.path().join("lib")).args(["check", "--format", "short"]));
        assert!(ran.stdout.starts_with("../src/a.cu:6:5: error[divergent-barrier]"), "{ran:?}");
        assert_eq!(ran.stdout.lines().count(), 1);
    }
}

#[test]
fn a_tree_elsewhere_is_its_own_project() {
    let (here, there) =
        (Project::of(&[("warpmend.toml", "ignore = [\"all\"]")]), Project::of(&[("a.cu", barrier("a"))]));
    here.expect(1, &["check", there.path().to_str().unwrap()]);
    here.refuses(&["check", ".", there.path().to_str().unwrap()], &["outside the project root"]);
}

#[test]
fn unanalyzed_code_is_shown_and_can_be_denied() {
    let utf16: Vec<u8> = format!("\u{feff}{}", barrier("a")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let project = Project::of(&[("a.cu", &utf16[..]), ("b.cu", CLEAN.as_bytes())]);
    assert_says(&project.expect(0, &["check"]).stdout, &["a.cu:", "unanalyzed[", "1 unanalyzed"]);
    for command in ["check", "diff", "apply"] {
        project.expect(1, &[command, "--deny-unanalyzed"]);
    }
    for format in ["short", "sarif", "github", "gitlab"] {
        assert_says(&project.expect(0, &["check", "--format", format]).stdout, &["unanalyzed", "a.cu"]);
    }
    project.write("a.cu", format!("#if 0\n{}#endif\n", barrier("a")));
    assert_says(&project.expect(0, &["check", "--deny-unanalyzed"]).stdout, &["1 in inactive code"]);
}

#[test]
fn a_misspelt_kernel_is_pointed_out() {
    let project = Project::of(&[("a.cu", CLEAN), ("warpmend.toml", "kernel.fil1.block-shapes = [64]")]);
    assert_says(&project.expect(0, &["check"]).stderr, &["warning", "`fil1`"]);
}

#[test]
fn the_manuals_examples_are_valid() {
    let project = Project::of(&[("a.cu", CLEAN), ("third_party/cub/cub.cuh", "")]);
    project.write("build/compile_commands.json", r#"[{"directory": "..", "file": "a.cu", "command": "nvcc a.cu"}]"#);
    let manual = include_str!("../../docs/configuration.md");
    let examples: Vec<_> = manual.split("```").filter_map(|block| block.strip_prefix("toml")).collect();
    assert!(!examples.is_empty());
    for example in examples {
        project.write("warpmend.toml", example);
        project.expect(0, &["check"]);
    }
}
