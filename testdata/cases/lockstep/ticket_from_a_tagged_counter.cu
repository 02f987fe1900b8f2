// The retry loop's count is used afterwards as a ticket, and each ticket must be given once.
// expect: proposed implicit-warp-sync
#include "harness.h"

__global__ void take_tickets(int* taken, const int* in) {
  __shared__ volatile unsigned next[4];
  const unsigned t = threadIdx.x, queue = in[t] % 4, tag = t << 27;
  if (t < 4) next[t] = 0;
  __syncthreads();
  unsigned count;
  do {
    count = next[queue] & 0x07ffffffu;
    count = tag | (count + 1);
    __threadfence_block();
    next[queue] = count;
  } while (next[queue] != count);
  atomicAdd(&taken[32 * queue + (count & 0x07ffffffu) - 1], 1);
}

int main() {
  int* taken = device_zeros<int>(128);
  take_tickets<<<1, 32>>>(taken, device_array<int>(32, sample));
  expect(taken, 128, [](int ticket) {
    int waiting = 0;
    for (int t = 0; t < 32; t++) waiting += sample(t) % 4 == ticket / 32;
    return ticket % 32 < waiting;
  });
}
