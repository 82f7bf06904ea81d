// What the driver tells a kernel before it runs each of its threads.
#pragma once

struct Triple {
  unsigned x, y, z;
};

struct ThreadState {
  Triple thread, block, block_size, grid_size;
  char* shared_memory;
  void (*barrier)();
};
