//! Texture and surface references.

use super::{UPGRADE, assert_refused, upgraded};
use crate::common::Project;
use crate::fixtures::assert_says;

const KERNEL: &str = "texture<float, 2> image;\n__global__ void read(float* out) { *out = tex2D(image, 0, 0); }\n";

#[test]
fn kernels_keep_their_text() {
    let host = "struct Options { int texture, filterMode; } options;
void run(float* out, cudaArray* pixels) {
  options.filterMode = 1;
  image.filterMode = cudaFilterModeLinear;
  cudaBindTextureToArray(image, pixels);
  read<<<1, 1>>>(out);
  image.addressMode[0] = cudaAddressModeWrap;
  read<<<1, 1>>>(out);
  cudaUnbindTexture(image);
}
";
    insta::assert_snapshot!(upgraded("a.cu", &format!("#include <stdio.h>\n\n{KERNEL}{host}")));
}

#[test]
fn a_class_of_the_projects_own_is_no_reference() {
    let source = "namespace gfx {\ntemplate <class T> struct texture {};\ntexture<float> image;\n}\n";
    assert_eq!(upgraded("a.cu", source), source);
}

#[test]
fn what_an_object_cannot_keep_is_reported() {
    let refused = |host: &str, reason| assert_refused("a.cu", &format!("{KERNEL}{host}\n"), reason);
    refused("", "nothing here binds `image`");
    refused("void f(const textureReference** r) { cudaGetTextureReference(r, \"image\"); }", "named by a string");
    refused("void f(texture<float, 2> copy) { cudaBindTextureToArray(copy, 0); }", "host code copies a reference");
    refused("void f(cudaStream_t s) { cudaBindTextureToArray(image, 0); cudaStreamBeginCapture(s, 0); }", "a graph");
}

#[test]
fn files_that_share_a_reference_move_together_or_not_at_all() {
    let host =
        "#include \"../gpu/image.cuh\"\nvoid run(cudaArray* pixels) { cudaBindTextureToArray(image, pixels); }\n";
    let project = Project::of(&[("gpu/image.cuh", KERNEL), ("app/main.cu", host)]);
    let before = project.contents();
    project.expect(1, &[&UPGRADE[..], &["--exclude", "gpu"]].concat());
    assert!(project.contents() == before);
    project.expect(0, &UPGRADE);
    assert_says(&project.text("app/main.cu"), &["legacyBindTextureToArray"]);
    assert_says(
        &project.text("gpu/image.cuh"),
        &["#include \"../legacy_textures.h\"", "LegacyTexture<float, 2> image"],
    );
}
