// Preloaded, this plays a machine with four cores that lets a process start only one thread.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t* cores) {
  (void)pid;
  CPU_ZERO_S(size, cores);
  for (int core = 0; core < 4; ++core) CPU_SET_S(core, size, cores);
  return 0;
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) {
  static int started;
  if (started++ > 0) return EAGAIN;
  __typeof__(&pthread_create) real = dlsym(RTLD_NEXT, "pthread_create");
  return real(thread, attributes, start, argument);
}
