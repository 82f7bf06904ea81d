// The stream, and its capture as a graph, whose nodes replay in a random legal order.
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "emulator.h"

struct Node {
  std::function<void()> work;
  const void* resource;
  std::vector<Node*> children;
  int parents = 0, parents_left = 0;
};
using Graph = std::shared_ptr<std::vector<std::unique_ptr<Node>>>;

static Graph capture;
static std::thread::id capturer;
static std::vector<Node*> next_parents;
static const void* next_resource;
static bool spoilt;

extern "C" {
long emulator_captures, emulator_graph_launches, emulator_waits;  // for the tests to read
}

static void fail(const char* reason) {
  fprintf(stderr, "emulator: %s\n", reason);
  abort();
}

void claim_in_capture(const void* resource) { next_resource = capture ? resource : nullptr; }

int enqueue(std::function<void()> work) {
  if (!capture) {
    work();
    return SUCCESS;
  }
  if (capturer != std::this_thread::get_id()) fail("another thread's work entered a capture");
  Node* node = capture->emplace_back(new Node{work, next_resource}).get();
  for (Node* parent : next_parents) parent->children.push_back(node), node->parents++;
  next_parents = {node}, next_resource = nullptr;
  return SUCCESS;
}

int synchronise(const char* call) {
  emulator_waits++;
  if (!capture) return SUCCESS;
  fprintf(stderr, "emulator: %s during a capture\n", call);
  spoilt = true;
  return CAPTURE_UNSUPPORTED;
}

extern "C" {

int cuStreamBeginCapture_v2() {
  NEED_CONTEXT;
  if (capture) return ILLEGAL_STATE;
  capture = std::make_shared<Graph::element_type>();
  capturer = std::this_thread::get_id(), next_parents = {}, spoilt = false;
  emulator_captures++;
  return SUCCESS;
}

int cuStreamEndCapture(void*, Graph** graph) {
  if (!capture) return ILLEGAL_STATE;
  *graph = spoilt ? nullptr : new Graph(capture);
  capture = nullptr;
  return spoilt ? CAPTURE_INVALIDATED : SUCCESS;
}

int cuStreamGetCaptureInfo_v2(void*, int* status, void*, void*, Node*** parents, size_t* count) {
  *status = spoilt ? 2 : bool(capture);
  *parents = next_parents.data(), *count = next_parents.size();
  return SUCCESS;
}

int cuStreamUpdateCaptureDependencies(void*, Node** parents, size_t count) {
  if (!capture) return ILLEGAL_STATE;
  next_parents.assign(parents, parents + count);
  return SUCCESS;
}

int cuGraphInstantiateWithFlags(Graph** executable, Graph* graph) {
  *executable = new Graph(*graph);
  return SUCCESS;
}

int cuGraphDestroy(Graph* graph) {
  delete graph;
  return SUCCESS;
}

int cuGraphExecDestroy(Graph* executable) { return cuGraphDestroy(executable); }

int cuGraphLaunch(Graph* graph) {
  NEED_CONTEXT;
  if (capture) fail("a graph was launched during a capture");
  emulator_graph_launches++;
  std::vector<Node*> ready;
  std::map<const void*, int> ready_users;
  auto make_ready = [&](Node* node) {
    ready.push_back(node);
    if (node->resource && ready_users[node->resource]++) fail("two nodes share a workspace");
  };
  for (auto& node : **graph)
    if (!(node->parents_left = node->parents)) make_ready(node.get());
  // Always taking the newest node lets one branch run far ahead of the others.
  for (bool newest_first = rand() % 2; !ready.empty();) {
    if (!newest_first) std::swap(ready[rand() % ready.size()], ready.back());
    Node* node = ready.back();
    ready.pop_back();
    node->work();
    if (node->resource) ready_users[node->resource]--;
    for (Node* child : node->children)
      if (!--child->parents_left) make_ready(child);
  }
  return SUCCESS;
}
}
