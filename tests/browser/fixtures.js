// Small projects, and their reports as the binary that WARPMEND names writes them.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const warpmend = resolve(process.env.WARPMEND ?? fileURLToPath(new URL("../../target/debug/warpmend", import.meta.url)));
const scratch = mkdtempSync(join(tmpdir(), "warpmend-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

/** The address of the report on these files. */
export function report(files) {
  const folder = mkdtempSync(join(scratch, "project-"));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  const ran = spawnSync(warpmend, ["diff", "--html", "report.html"], { cwd: folder, encoding: "utf8", maxBuffer: 1 << 28 });
  assert.ok(ran.status === 0 || ran.status === 1, ran.error ?? ran.stderr);
  return pathToFileURL(join(folder, "report.html")).href;
}

const kernel = (name, body, threads = 64) => `__global__ void ${name}(int* out, int n) {
${body}
}
void run_${name}(int* out) { ${name}<<<1, ${threads}>>>(out, 40); }
`;

/** A divergent barrier on line 5, with a safe fix. */
export const barrier = (name, comment = "") => kernel(name, `  __shared__ int row[64];
  if (threadIdx.x < n) {
    row[threadIdx.x] = out[threadIdx.x];
    __syncthreads();${comment}
    out[threadIdx.x] = row[0];
  }`);

export const shuffle = (name, more = "") => kernel(name, `  out[threadIdx.x] = ${more}__shfl_xor(out[threadIdx.x], 1);`);

/** Nothing calls it, so its fix rests on `callers`. */
export const helper = (name) => `__device__ int ${name}(int x) { return x + __shfl_xor(x, 1); }\n`;

/** Two warps write one element, which has no fix. */
export const race = kernel("clash", `  __shared__ int row[64];
  row[threadIdx.x] = n;
  out[threadIdx.x + 1] = out[threadIdx.x] + row[threadIdx.x];`);

export const twoWriters = kernel("writers", `  __shared__ volatile int row[65];
  row[threadIdx.x] = out[threadIdx.x];
  row[threadIdx.x + 1] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = row[threadIdx.x];`, 32);

export const halfMask = kernel("half", "  out[threadIdx.x] = __shfl_xor_sync(0xffff, out[threadIdx.x], 1);", 128);

export const threeIntrinsics = kernel("three", `  int x = __shfl_xor(out[threadIdx.x], 1);
  x += __shfl_up(x, 1);
  out[threadIdx.x] = __ballot(x);`);

/** Its fix puts the later lines under a test. */
export const earlyReturn = kernel("early", `  __shared__ int row[64];
  if (threadIdx.x >= n) return;
  row[threadIdx.x] = out[threadIdx.x];
  out[threadIdx.x + 64] = 7;
  __syncthreads();
  out[threadIdx.x] = row[0];`);

export const tail = kernel("tail", `  __shared__ volatile int v[64];
  int t = threadIdx.x;
  v[t] = out[t];
  __syncthreads();
  if (t < 32) {
${[32, 16, 8, 4, 2, 1].map((offset) => `    v[t] += v[t + ${offset}];`).join("\n")}
  }
  if (t == 0) out[0] = v[0];`);

export const clean = kernel("fill", "  out[threadIdx.x] = 1;\n  __syncthreads();");
