//! `removed-api`, through the binary.

use crate::common::{Project, entries, field};

const KERNEL: (&str, &str) = ("kernel.cu", "__global__ void kernel(int* out) { out[threadIdx.x] = 1; }\n");
const SELECT: [&str; 2] = ["--select", "removed-api"];

/// The line and level of each finding.
fn findings(project: &Project, flags: &[&str]) -> Vec<(u64, String)> {
    let report = project.report(flags);
    entries(&report, "findings")
        .iter()
        .map(|found| (found["line"].as_u64().unwrap(), field(found, "level").into()))
        .collect()
}

/// The lines marked `// found` are reported, and no others.
#[track_caller]
fn assert_marked_lines(name: &str, source: &str, flags: &[&str]) {
    let found = findings(&Project::of(&[KERNEL, (name, source)]), &[&SELECT, flags].concat());
    let marked = source.lines().zip(1..).filter(|(line, _)| line.ends_with("// found")).map(|(_, number)| number);
    assert_eq!(found.into_iter().map(|(line, _)| line).collect::<Vec<_>>(), marked.collect::<Vec<_>>());
}

#[test]
fn it_is_graded_by_the_toolkit_and_off_by_default() {
    let project = Project::of(&[KERNEL, ("host.cpp", "void wait() { cudaThreadSynchronize(); }\n")]);
    let with_toolkit =
        |toolkit| findings(&project, &[&SELECT[..], &["--toolkit", toolkit, "--arch", "sm_60"]].concat());
    assert_eq!(findings(&project, &[]), []);
    assert_eq!(with_toolkit("9.0"), []);
    assert_eq!(with_toolkit("12.0"), [(1, "warning".into())]);
    assert_eq!(findings(&project, &SELECT), [(1, "error".into())]);
}

#[test]
fn an_upgrade_shows_only_what_it_makes_worse() {
    let source =
        "void a() { cudaThreadExit(); }\nvoid b() { cudaMemcpyToArray(); }\nvoid c() { cudaUnbindTexture(0); }\n";
    let project = Project::of(&[KERNEL, ("host.cpp", source)]);
    assert_eq!(findings(&project, &["--from-toolkit", "12.0"]), [(1, "error".into())]);
}

#[test]
fn apply_renames_and_leaves_the_rest() {
    let source = "#define WAIT() cudaThreadSynchronize()\r\n\
        void end() { ::cudaThreadExit(); cudaSetDoubleForHost(0); puts(\"cudaThreadExit\"); }  // cudaThreadExit\r\n";
    let project = Project::of(&[KERNEL, ("host.cpp", source), ("run.cu", "void run() { cudaThreadSynchronize(); }")]);
    assert_eq!(project.run(&["apply", "--select", "removed-api"]).status, Some(1));
    let renamed =
        source.replace("ThreadSynchronize", "DeviceSynchronize").replace("::cudaThreadExit", "::cudaDeviceReset");
    assert_eq!(project.text("host.cpp"), renamed);
    assert_eq!(project.text("run.cu"), "void run() { cudaDeviceSynchronize(); }");
}

#[test]
fn version_tests_are_decided_in_host_files() {
    let source = "void wait() {
#if 0
  cudaThreadExit();
#elif !defined(CUDART_VERSION) || (CUDART_VERSION < 4000 && OLD)
  cudaThreadExit();
#elif FAST
  cudaThreadExit();  // found
#elif __CUDACC_VER_MAJOR__ >= 9
  cudaThreadExit();  // found
#else
  cudaThreadExit();
#endif
#ifdef cudaThreadExit
#endif
}";
    assert_marked_lines("host.cpp", source, &[]);
}

#[test]
fn the_host_pass_counts_and_inactive_code_does_not() {
    let source = "__host__ __device__ void wait() {
#ifndef __CUDA_ARCH__
  cudaThreadSynchronize();  // found
  cudaDeviceSynchronize();
#endif
#ifdef NEVER_DEFINED
  cudaThreadSynchronize();
#endif
}";
    assert_marked_lines("wait.cu", source, &[]);
}

#[test]
fn a_wait_for_the_device_is_found_only_in_device_code() {
    let source = "__global__ void parent() {
  cudaDeviceSynchronize();  // found
#if __CUDA_ARCH__ < 900
  cudaDeviceSynchronize();
#endif
}
void run() {
  auto twice = [] __device__(int x) { return 2 * x; };
  cudaDeviceSynchronize();
}";
    assert_marked_lines("parent.cu", source, &["--toolkit", "11.8"]);
}

#[test]
fn the_projects_own_names_are_left_alone() {
    let shim = "#define cudaThreadSynchronize cudaDeviceSynchronize\n\
        #if CUDART_VERSION < 4000\n#define cudaThreadExit() 0\n#endif\n";
    let user = "#include \"shim.h\"\nvoid a() { cudaThreadSynchronize(); mock.cudaThreadExit(); old::cudaThreadExit(); }\n\
        void b() { cudaThreadExit(); }\n";
    let other = "\n\n\nvoid c() { cudaThreadSynchronize(); }\n";
    let project = Project::of(&[KERNEL, ("shim.h", shim), ("a.cpp", user), ("b.cpp", other)]);
    assert_eq!(findings(&project, &SELECT), [(3, "error".into()), (4, "error".into())]);
}

#[test]
fn a_wrapper_of_the_new_name_is_not_made_to_call_itself() {
    let source = "inline int cudaDeviceReset() { return cudaThreadExit(); }\n";
    let project = Project::of(&[KERNEL, ("shim.h", source)]);
    assert_eq!(project.run(&["apply", "--select", "removed-api"]).status, Some(1));
    assert_eq!(project.text("shim.h"), source);
}

#[test]
fn fields_and_templates_are_told_from_other_uses_of_their_names() {
    let source = "struct Card { int clockRate; };
texture<unsigned char, 2, cudaReadModeElementType> image;  // found
int rate(Card card, const cudaDeviceProp* props, int texture, int computeMode) {
  if (texture < 3 && computeMode > 0) return card.clockRate;
  if (current().computeMode) return 0;  // found
  return props[0].clockRate;  // found
}";
    assert_marked_lines("host.cpp", source, &[]);
}
