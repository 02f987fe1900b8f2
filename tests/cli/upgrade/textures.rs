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

#[test]
fn units_share_a_reference_only_with_relocatable_code() {
    let reader = format!("extern {KERNEL}");
    let binder = "texture<float, 2> image;\nvoid run(cudaArray* pixels) { cudaBindTextureToArray(image, pixels); }\n";
    let project = Project::of(&[("a.cu", reader.as_str()), ("b.cu", binder)]);
    assert_says(&project.expect(1, &UPGRADE).stderr, &["Nothing to change", "needs relocatable device code"]);
    project.write("Makefile", "all:\n\tnvcc -rdc=true a.cu b.cu\n");
    project.expect(0, &UPGRADE);
    assert_says(&project.text("a.cu"), &["LEGACY_EXTERN __constant__ LegacyTexture<float, 2> image;"]);
}

#[test]
fn names_that_a_macro_pastes_and_written_template_arguments_are_followed() {
    let source = "#define DECLARE(name) texture<float> tex_##name;
DECLARE(x)
DECLARE(y)
__global__ void read(float* out) { *out = tex1Dfetch(tex_x, 0) + tex1Dfetch(tex_y, 0); }
void run(float* p) {
  tex_y.normalized = 0;
  cudaBindTexture<float, 1, cudaReadModeElementType>(0, tex_x, p);
}
";
    assert_says(
        &upgraded("a.cu", source),
        &["LegacyLiveSettings(tex_y)->normalized", "legacyBindTexture(0, tex_x, p)"],
    );
}
