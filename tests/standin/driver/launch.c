/* Modules, kernels and host functions. PTX is not run: an entry does nothing, unless it is one of
 * those that raise an exception. */
#include <stdio.h>

#include "driver.h"

struct CUmod_st {
  char *ptx;
  CUfunction functions;
};

static const struct {
  const char *entry;
  CUresult error;
} exceptions[] = {
    {"cufaultinj_trap", CUDA_ERROR_LAUNCH_FAILED},
    {"cufaultinj_assert", CUDA_ERROR_ASSERT},
    {"cufaultinj_illegal_address", CUDA_ERROR_ILLEGAL_ADDRESS},
    {"cufaultinj_misaligned_address", CUDA_ERROR_MISALIGNED_ADDRESS},
};

BODY(cuModuleLoadData) {
  CUcontext context;
  TRY(usable_context(&context));
  if (!p->module || !p->image) return CUDA_ERROR_INVALID_VALUE;
  if (!strstr(p->image, ".version")) return CUDA_ERROR_INVALID_IMAGE;
  *p->module = calloc(1, sizeof **p->module);
  (*p->module)->ptx = strdup(p->image);
  return CUDA_SUCCESS;
}

BODY(cuModuleUnload) {
  CUcontext context;
  TRY(usable_context(&context));
  if (!p->hmod) return CUDA_ERROR_INVALID_HANDLE;
  TRY(synchronize_device(context));
  for (CUfunction next, function = p->hmod->functions; function; function = next) {
    next = function->next;
    free(function);
  }
  free(p->hmod->ptx);
  free(p->hmod);
  return CUDA_SUCCESS;
}

static bool has_entry(const char *ptx, const char *name) {
  char found[128];
  for (const char *at = ptx; (at = strstr(at, ".entry")); at++)
    if (sscanf(at, ".entry %127[A-Za-z0-9_$]", found) == 1 && !strcmp(found, name)) return true;
  return false;
}

BODY(cuModuleGetFunction) {
  CUcontext context;
  TRY(usable_context(&context));
  if (!p->hfunc || !p->name) return CUDA_ERROR_INVALID_VALUE;
  if (!p->hmod) return CUDA_ERROR_INVALID_HANDLE;
  if (!has_entry(p->hmod->ptx, p->name)) return CUDA_ERROR_NOT_FOUND;
  CUfunction function = *p->hfunc = malloc(sizeof *function);
  *function = (struct CUfunc_st){.next = p->hmod->functions};
  p->hmod->functions = function;
  snprintf(function->symbol, sizeof function->symbol, "%s", p->name);
  for (size_t i = 0; i < sizeof exceptions / sizeof *exceptions; i++)
    if (!strcmp(p->name, exceptions[i].entry)) function->exception = exceptions[i].error;
  return CUDA_SUCCESS;
}

/* The stand-in's runtime passes each kernel as a library of its own. */
BODY(cuLibraryGetKernel) {
  if (!p->pKernel || !p->library) return CUDA_ERROR_INVALID_VALUE;
  *p->pKernel = (CUkernel)p->library;
  return CUDA_SUCCESS;
}

/* Each getter refuses the other's kind of handle. */
static int give_name(const char **name, CUfunction function, bool of_module) {
  if (!name || !function) return CUDA_ERROR_INVALID_VALUE;
  if ((function->run == NULL) != of_module) return CUDA_ERROR_INVALID_HANDLE;
  *name = function->symbol;
  return CUDA_SUCCESS;
}

BODY(cuFuncGetName) { return give_name(p->name, p->hfunc, true); }
BODY(cuKernelGetName) { return give_name(p->name, (CUfunction)p->hfunc, false); }

static void run_kernel(const struct work *work) {
  void *arguments[STANDIN_MAX_ARGUMENTS];
  for (int i = 0; work->kernel->sizes[i]; i++) arguments[i] = (void *)&work->arguments[i];
  int exception = work->kernel->run ? work->kernel->run(arguments) : work->kernel->exception;
  if (exception) work->context->raised = exception;
}

BODY(cuLaunchKernelEx) {
  const CUlaunchConfig *c = p->config;
  if (!c) return CUDA_ERROR_INVALID_VALUE;
  CUstream stream;
  TRY(resolve_stream(c->hStream, per_thread, &stream));
  if (!p->f) return refuse(stream, CUDA_ERROR_INVALID_HANDLE);
  if (!c->gridDimX || !c->gridDimY || !c->gridDimZ || !c->blockDimX || !c->blockDimY ||
      !c->blockDimZ)
    return refuse(stream, CUDA_ERROR_INVALID_VALUE);
  struct work work = {.run = run_kernel, .kernel = p->f};
  for (int i = 0; p->f->sizes[i]; i++)
    memcpy(&work.arguments[i], p->kernelParams[i], p->f->sizes[i]);
  return submit(stream, work);
}

BODY(cuLaunchKernel) {
  CUlaunchConfig config = {p->gridDimX,  p->gridDimY,  p->gridDimZ,  p->blockDimX,
                           p->blockDimY, p->blockDimZ, .hStream = p->hStream};
  struct cuLaunchKernelEx_params ex = {&config, p->f, p->kernelParams, p->extra};
  return cuLaunchKernelEx_body(&ex, per_thread);
}

/* The driver runs them one at a time, whatever their streams. */
static void run_host_function(const struct work *work) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&turn);
  work->function(work->data);
  pthread_mutex_unlock(&turn);
}

BODY(cuLaunchHostFunc) {
  CUstream stream;
  TRY(resolve_stream(p->hStream, per_thread, &stream));
  if (!p->fn) return refuse(stream, CUDA_ERROR_INVALID_VALUE);
  struct work work = {.run = run_host_function, .on_host = true};
  work.function = p->fn;
  work.data = p->userData;
  return submit(stream, work);
}
