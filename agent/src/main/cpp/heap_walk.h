// Asks the JVM, through JVMTI, what the application can still reach. A walk stops the world and collects nothing.
#pragma once

#include <jni.h>

#include <cstdint>

namespace headroom::heap_walk {

// How a walk treats the instances of a class. HeapWalk.Role has the same order, and says what each means.
enum Role : int8_t { kPlain, kApplication, kLeaf, kOpaque, kWeak, kResource, kManager };

struct Request {
  jobjectArray classes;
  jbyteArray roles;
  int64_t nanos;  // of its own CPU time, after which the walk gives up
};

// Null if the JVM refuses to be walked.
jobjectArray loaded_classes(JNIEnv* env);

// The resources and managers that can be reached. Null if the time ran out. Unless `only` is null, resources that are
// not in it are passed over, since noting one costs several times as much as meeting it.
jobjectArray reachable(JNIEnv* env, const Request& request, jobjectArray only);

// The CPU time that the latest walk took to follow references. Walks are for one thread at a time.
int64_t latest_cpu_nanos();

// What keeps most of `wanted`: a class, the name of its field or of a method with "()", and the class of what that
// field or a local variable of that method refers to. Null if the walk found none of them in time.
jobjectArray keeper(JNIEnv* env, const Request& request, jobjectArray wanted);

}  // namespace headroom::heap_walk
