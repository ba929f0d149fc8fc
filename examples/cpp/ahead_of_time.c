/* Plain C calls a kernel that tileworkc has compiled. The program needs no part of Tilework to run. */
#include <math.h>
#include <stdio.h>

#include "compiled.h"

enum { ROWS = 8, WIDTH = 1000 };

int main(void) {
  static float x[ROWS * WIDTH], out[ROWS * WIDTH];
  for (int i = 0; i < ROWS * WIDTH; ++i) x[i] = logf((float)(i % WIDTH + 1));

  const char* error = softmax(-1, NULL, ROWS, 1, 1, x, out, WIDTH);
  if (error) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }

  int wrong = 0;
  for (int i = 0; i < ROWS * WIDTH; ++i) wrong += !(fabsf(out[i] * (WIDTH * (WIDTH + 1) / 2) / expf(x[i]) - 1) < 1e-5f);
  puts(wrong ? "wrong" : "right");
  return wrong != 0;
}
