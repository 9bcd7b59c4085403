/* Runs saved plans from C. Its library, expander::c, holds nothing of the compiler.
 *
 * A plan holds machine code. Open only one that you would trust as a library. */
#ifndef EXPANDER_C_API_H_
#define EXPANDER_C_API_H_

/* NOLINTBEGIN: this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  EXPANDER_OK = 0,
  /* A bad argument, input or file. */
  EXPANDER_INVALID = 1,
  /* A plan that is newer than this library or is for another machine, or sizes past a limit. */
  EXPANDER_UNSUPPORTED = 2,
  EXPANDER_OUT_OF_MEMORY = 3,
  EXPANDER_INTERNAL = 4
} expander_status;

/* Why this thread's last failed call failed. It lasts until the next one fails. */
const char* expander_last_error(void);

/* The numbers of ONNX's TensorProto.DataType, whose other numeric types are valid too. Those of
 * fewer than 8 bits take a byte for each element. */
enum {
  EXPANDER_F32 = 1,
  EXPANDER_U8 = 2,
  EXPANDER_I8 = 3,
  EXPANDER_U16 = 4,
  EXPANDER_I16 = 5,
  EXPANDER_I32 = 6,
  EXPANDER_I64 = 7,
  EXPANDER_BOOL = 9,
  EXPANDER_F16 = 10,
  EXPANDER_F64 = 11,
  EXPANDER_U32 = 12,
  EXPANDER_U64 = 13,
  EXPANDER_BF16 = 16
};

/* Of one element; 0 for a number that is no numeric dtype. */
size_t expander_dtype_bytes(int32_t dtype);

/* Dense and row-major, in the host's memory. */
typedef struct {
  int32_t dtype;
  int32_t rank;
  const int64_t* shape;
  const void* data;
} expander_tensor;

/* Kernels and weights on a device. Any number of threads may use one at once. */
typedef struct expander_plan expander_plan;

/* Does not read the weights to compare their checksums. */
enum { EXPANDER_TRUST_WEIGHTS = 1 };

/* Maps the file, so while the plan is in use, replace it only by a rename. `device` is a GPU's
 * index or part of its name; NULL takes the best. `flags` is 0 or EXPANDER_TRUST_WEIGHTS. */
expander_status expander_plan_open(const char* path, const char* device, uint32_t flags,
                                   expander_plan** plan);
/* Its instances keep what they need. NULL is allowed. */
void expander_plan_close(expander_plan* plan);

typedef enum { EXPANDER_INPUTS, EXPANDER_OUTPUTS, EXPANDER_STATES } expander_role;

typedef struct {
  const char* name;
  int32_t dtype;
  int32_t rank;
  /* -1 for a size that is not fixed. */
  const int64_t* shape;
  /* Each size as text, such as "batch" or "768". */
  const char* const* sizes;
} expander_value_info;

/* Inputs and outputs are those of a run, so without the states. */
size_t expander_plan_count(const expander_plan* plan, expander_role role);
/* It lasts as long as the plan is open. NULL past the last. */
const expander_value_info* expander_plan_value(const expander_plan* plan, expander_role role,
                                               size_t index);

/* State and working memory, for one thread at a time. Instances share their plan's weights. */
typedef struct expander_instance expander_instance;

/* `threads` of 0 takes every core. A state that grows has room for a length of `reserve` from the
 * start; past that, its room doubles. */
expander_status expander_instance_create(const expander_plan* plan, int32_t threads,
                                         int64_t reserve, expander_instance** instance);
/* NULL is allowed. */
void expander_instance_destroy(expander_instance* instance);

/* The instance owns the outputs' shapes and data, until its next run has succeeded. So they may be
 * inputs of that run. */
expander_status expander_run(expander_instance* instance, const expander_tensor* inputs,
                             size_t input_count, expander_tensor* outputs, size_t output_count);

/* Back to how it was before the first run. */
void expander_reset_state(expander_instance* instance);
/* A copy, which the instance owns until this is called again. */
expander_status expander_get_state(expander_instance* instance, const char* name,
                                   expander_tensor* value);
expander_status expander_set_state(expander_instance* instance, const char* name,
                                   const expander_tensor* value);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif /* EXPANDER_C_API_H_ */
