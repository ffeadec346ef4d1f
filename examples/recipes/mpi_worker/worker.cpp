// Each MPI rank launches a kernel from a worker thread. `naive` lets a CUDA error escape that
// thread; `corrected` carries it to the main thread, and every rank leaves in order.
#include <cuda.h>
#include <mpi.h>

#include <cstdio>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>

static const char PTX[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry work() { ret; }\n";

static void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char *text = "unknown CUDA error";
  cuGetErrorString(result, &text);
  throw std::runtime_error(text);
}

static void work() {
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoadData(&module, PTX));
  check(cuModuleGetFunction(&kernel, module, "work"));
  check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  check(cuStreamSynchronize(nullptr));
}

int main(int argc, char **argv) {
  int threading, rank;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  int failed = 0;
  try {
    if (argc > 1 && std::string(argv[1]) == "naive") {
      std::thread(work).join();
    } else {
      std::async(std::launch::async, work).get();
    }
    std::printf("rank %d: done\n", rank);
  } catch (const std::exception &error) {
    std::printf("rank %d: CUDA error: %s\n", rank, error.what());
    failed = 1;
  }
  std::fflush(stdout);

  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Finalize();
  return failed;
}
