/* libcudnn. Like the real one, it loads a library with the same names, and passes each call on. */
#include <cudnn.h>
#include <dlfcn.h>

#define PASS_ON(result, name, parameters, arguments)                                               \
  result name parameters {                                                                         \
    return ((__typeof__(&name))dlsym(dlopen("libcudnn_graph.so.9.0", RTLD_NOW), #name))arguments;  \
  }
CUDNN_FUNCTIONS(PASS_ON)
