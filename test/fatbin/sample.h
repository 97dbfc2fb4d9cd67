#pragma once

struct Mixed {
  char small;
  double large;
};

// The host's compiler lays this out as a launch of `padded` lays out its arguments.
struct PaddedArguments {
  char first;
  Mixed mixed;
  short third;
  double* result;
};
