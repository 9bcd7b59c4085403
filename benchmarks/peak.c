// Prints one core's f32 GFLOP/s on independent fused multiply-adds in registers.
#include <stdio.h>
#include <time.h>

typedef float Vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
enum { kChains = 12, kSteps = 20000000 };

int main(void) {
  volatile float seed = 0.5F;
  Vector totals[kChains];
  for (int i = 0; i < kChains; ++i) totals[i] = (Vector){0} + seed * (float)i;
  const Vector factor = (Vector){0} + seed;
  const clock_t start = clock();
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) totals[i] = totals[i] * factor + factor;
  }
  const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
  for (int i = 0; i < kChains; ++i) seed = totals[i][0];
  printf("%f\n", 2e-9 * kChains * kSteps * (double)sizeof(Vector) / sizeof(float) / seconds);
  return 0;
}
