// The declarations of Apple's SDK that metal-cpp's own headers need, enough for a type check.
#ifndef EXPANDER_TESTS_RUNTIME_STAND_INS_APPLE_SYSTEM_H_
#define EXPANDER_TESTS_RUNTIME_STAND_INS_APPLE_SYSTEM_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#define TARGET_OS_OSX 1

struct objc_object {};
using id = objc_object*;
using Class = struct objc_class*;
using SEL = struct objc_selector*;
using Protocol = objc_object;
using CFTimeInterval = double;
using IOSurfaceRef = struct IOSurface*;
using dispatch_data_t = struct dispatch_data*;
using dispatch_queue_t = struct dispatch_queue*;
using kern_return_t = int;
using task_id_token_t = unsigned;

extern "C" {
Class objc_lookUpClass(const char* name);
Protocol* objc_getProtocol(const char* name);
SEL sel_registerName(const char* name);
void objc_msgSend();
void objc_msgSend_fpret();
void objc_msgSend_stret();
}

#endif  // EXPANDER_TESTS_RUNTIME_STAND_INS_APPLE_SYSTEM_H_
