/* Runs a saved plan from plain C, on inputs of ones, and shows the start of each output.
 *
 *   expander compile examples/transformer.xir -o transformer.xplan
 *   run_plan transformer.xplan batch=1 seq=8
 *
 * A size that is not named is 1. */
#include <expander/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void check(expander_status status) {
  if (status == EXPANDER_OK) return;
  fprintf(stderr, "error: %s\n", expander_last_error());
  exit(1);
}

static void* allocate(size_t count, size_t size) {
  void* memory = calloc(count + 1, size);
  if (memory == NULL) abort();
  return memory;
}

static double milliseconds(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* `arguments` ends with NULL. */
static int64_t size_named(const char* name, char** arguments) {
  const size_t length = strlen(name);
  for (; *arguments != NULL; ++arguments) {
    if (strncmp(*arguments, name, length) == 0 && (*arguments)[length] == '=')
      return atoll(*arguments + length + 1);
  }
  return 1;
}

static size_t count_of(const expander_tensor* tensor) {
  size_t count = 1;
  for (int32_t axis = 0; axis < tensor->rank; ++axis) count *= (size_t)tensor->shape[axis];
  return count;
}

/* Dtypes other than f32 and i64 get zeros. */
static expander_tensor ones(const expander_value_info* input, char** arguments) {
  int64_t* shape = allocate((size_t)input->rank, sizeof(int64_t));
  for (int32_t axis = 0; axis < input->rank; ++axis) {
    const int64_t fixed = input->shape[axis];
    shape[axis] = fixed >= 0 ? fixed : size_named(input->sizes[axis], arguments);
  }
  expander_tensor tensor = {input->dtype, input->rank, shape, NULL};
  const size_t count = count_of(&tensor);
  void* data = allocate(count, expander_dtype_bytes(input->dtype));
  for (size_t i = 0; i < count; ++i) {
    if (input->dtype == EXPANDER_F32) ((float*)data)[i] = 1;
    if (input->dtype == EXPANDER_I64) ((int64_t*)data)[i] = 1;
  }
  tensor.data = data;
  return tensor;
}

static void show(const char* name, const expander_tensor* tensor) {
  printf("%s [", name);
  for (int32_t axis = 0; axis < tensor->rank; ++axis)
    printf(axis > 0 ? ", %lld" : "%lld", (long long)tensor->shape[axis]);
  printf("]");
  for (size_t i = 0; tensor->dtype == EXPANDER_F32 && i < 4 && i < count_of(tensor); ++i)
    printf(" %g", ((const float*)tensor->data)[i]);
  printf("\n");
}

int main(int argc, char** argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: run_plan PLAN [SIZE=N...]\n");
    return 2;
  }
  const double start = milliseconds();
  expander_plan* plan = NULL;
  check(expander_plan_open(argv[1], NULL, 0, &plan));
  expander_instance* instance = NULL;
  check(expander_instance_create(plan, 0, 0, &instance));
  const double opened = milliseconds();

  const size_t input_count = expander_plan_count(plan, EXPANDER_INPUTS);
  const size_t output_count = expander_plan_count(plan, EXPANDER_OUTPUTS);
  expander_tensor* inputs = allocate(input_count, sizeof(expander_tensor));
  expander_tensor* outputs = allocate(output_count, sizeof(expander_tensor));
  for (size_t i = 0; i < input_count; ++i)
    inputs[i] = ones(expander_plan_value(plan, EXPANDER_INPUTS, i), argv + 2);
  check(expander_run(instance, inputs, input_count, outputs, output_count));
  const double done = milliseconds();

  for (size_t i = 0; i < output_count; ++i)
    show(expander_plan_value(plan, EXPANDER_OUTPUTS, i)->name, &outputs[i]);
  printf("open after %.1f ms, first result after %.1f ms\n", opened - start, done - start);

  for (size_t i = 0; i < input_count; ++i) {
    free((void*)inputs[i].shape);
    free((void*)inputs[i].data);
  }
  free(inputs);
  free(outputs);
  expander_instance_destroy(instance);
  expander_plan_close(plan);
  return 0;
}
